package test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"

	"github.com/holdfast-gitops/holdfast/internal/testing/sandbox"
)

func (w *world) page(url string) (code int, body string) {
	request, err := http.NewRequestWithContext(w.t.Context(), http.MethodGet, url, nil)
	w.must(err)
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer func() { _ = reply.Body.Close() }()
	content, _ := io.ReadAll(reply.Body)
	return reply.StatusCode, string(content)
}

func (w *world) awaitPage(url string, parts ...string) {
	w.t.Helper()
	w.eventually(func() string {
		code, body := w.page(url)
		return unless(code == http.StatusOK && containsAll(body, parts), "%s gives %d, without all of %q: %.3000s", url, code, parts, body)
	})
}

// replica starts one more agent, and waits until it is ready.
func (w *world) replica(flags ...string) (process *sandbox.Process, url string) {
	address := w.freeAddress()
	w.start(append(flags, "--leader-elect", "--listen="+address)...)
	w.t.Cleanup(w.agent.Kill)
	w.awaitPage("http://" + address + "/readyz")
	return w.agent, "http://" + address
}

func TestAStandbyWritesNothingAndTakesOver(t *testing.T) {
	w := newWorld(t)
	var slow atomic.Bool
	arrived, release := make(chan struct{}, 10), make(chan struct{})
	w.webhook(func(*admissionv1.AdmissionRequest) verdict {
		if slow.Load() {
			arrived <- struct{}{}
			<-release
		}
		return verdict{}
	})
	w.create(secret("$NS-system/hook", "token: shared"))
	w.commit(files{"a.yaml": configMap("a", "1")})
	leader, _ := w.replica("--webhook-listen="+w.freeAddress(), "--webhook-secret=hook", fastPolls)
	w.await("", "Synced", "health", "Healthy")
	w.settle()
	since, hooks := w.tally(), w.freeAddress()
	_, standby := w.replica("--webhook-listen="+hooks, "--webhook-secret=hook")
	w.awaitPage(standby+"/metrics", "holdfast_leader 0")
	w.awaitPolls(10)
	w.none("write by a standby", since.where(isChange))

	slow.Store(true)
	w.commit(files{"a.yaml": configMap("a", "2")})
	<-arrived
	slow.Store(false)
	leader.Send(syscall.SIGTERM)
	// By its second look at the Lease, the leader has long seen the signal.
	since = w.tally()
	w.eventually(func() string {
		return unless(len(since.where(func(r request) bool { return r.Verb == "get" && r.ObjectRef.Resource == "leases" })) >= 2, "the standby does not look")
	})
	w.awaitPage(standby+"/metrics", "holdfast_leader 0")
	close(release)
	if code := leader.ExitCode(); code != 0 {
		t.Errorf("the leader exited with %d", code)
	}
	if holder := w.field("Lease/$NS-system/$NS", "spec/holderIdentity"); holder != "" && !strings.HasSuffix(holder, hooks) {
		t.Errorf("the Lease is still held by %s", holder)
	}
	w.has("ConfigMap/a", "data/key", "2")
	w.awaitPage(standby+"/metrics", "holdfast_leader 1")
	w.sync().is("Synced")

	hooks = w.freeAddress()
	_, standby = w.replica("--webhook-listen="+hooks, "--webhook-secret=hook")
	w.commit(files{"a.yaml": configMap("a", "3")})
	w.eventually(func() string {
		w.callWebhook(hooks, "shared")
		return unless(w.field("ConfigMap/a", "data/key") == "3", "a call to the standby has not reached the leader")
	})
	w.awaitPage(standby+"/metrics", "holdfast_leader 0")
}

func TestALeaderThatLostItsLeaseWritesNothing(t *testing.T) {
	w := newWorld(t)
	w.commit(files{"a.yaml": configMap("a", "1")})
	frozen, _ := w.replica(fastPolls)
	w.await("", "Synced", "health", "Healthy")
	w.settle()
	frozen.Send(syscall.SIGSTOP)
	successor, url := w.replica()
	w.awaitPage(url+"/metrics", "holdfast_leader 1")
	successor.Kill()

	w.edit("ConfigMap/a", "{data: {key: edited}}")
	w.commit(files{"b.yaml": configMap("b", "1")})
	since := w.tally()
	frozen.Send(syscall.SIGCONT)
	if w.agent = frozen; w.exitCode() == 0 {
		t.Errorf("it exited as if all were well")
	}
	w.none("write without the Lease", since.where(isChange))
}

func TestStatusIsMirroredOnTheAgentsOwnDeployment(t *testing.T) {
	w := newWorld(t)
	const own = "Deployment/$NS-system/$NS"
	w.deploy(files{"self.yaml": deployment("$NS-system/$NS", "replicas: 0,", "")}, "--deployment=$NS", fastPolls)
	generation := w.field(own, "metadata/generation")
	w.push(files{"broken.yaml": "kind: [\nmetadata: {}"}).is("Failed")
	w.awaitField(own, "metadata/annotations/holdfast.dev~1state", "Failed")
	revision := w.push(files{"broken.yaml": ""}).fields["applied-revision"]
	w.awaitField(own, "metadata/annotations/holdfast.dev~1applied-revision", revision)
	w.awaitField(own, "metadata/annotations/holdfast.dev~1message", "")
	w.settle()
	w.has(own, "metadata/generation", generation)
	w.await("", "Synced", "drift", "")
}

func TestMetricsAndProbes(t *testing.T) {
	w := newWorld(t)
	w.commit(files{"a.yaml": documents(configMap("a", "1"), claim("data", ""))})
	_, url := w.replica()
	w.sync()
	w.push(files{"a.yaml": configMap("a", "2")}).is("Held")
	w.edit("ConfigMap/a", "{data: {key: edited}}")
	w.awaitPage(url+"/metrics", `holdfast_unit_state{state="Held",unit="root"} 1`, `holdfast_unit_health{health="Healthy",unit="root"} 1`,
		`holdfast_held_deletions{unit="root"} 1`, "holdfast_drift_total{", `holdfast_render_duration_seconds_count{result="success"} 2`)
	w.gitDown.Store(true)
	w.sync().is("Failed")
	w.awaitPage(url + "/healthz")

	_, metrics := w.page(url + "/metrics")
	for _, file := range []string{"alerts.yaml", "dashboard.json"} {
		content, err := os.ReadFile("../deploy/components/monitoring/" + file)
		w.must(err)
		for _, name := range regexp.MustCompile(`holdfast_\w+`).FindAllString(string(content), -1) {
			// It has no series without a fight.
			if !strings.Contains(metrics, "\n"+name) && name != "holdfast_fights" {
				t.Errorf("%s uses %s, which is not served", file, name)
			}
		}
	}
}

func TestNotificationsFollowStatesAndDelayNothing(t *testing.T) {
	w := newWorld(t)
	var mu sync.Mutex
	heard := map[string]string{}
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var body struct{ Unit, State string }
		content, _ := io.ReadAll(r.Body)
		if _ = json.Unmarshal(content, &body); r.URL.Path == "/stalls-in-secret" {
			<-r.Context().Done()
		}
		mu.Lock()
		defer mu.Unlock()
		heard[r.URL.Path] += body.Unit + ":" + body.State + " "
	}))
	defer receiver.Close()
	defer func() { w.agent.Kill() }()
	hears := func(path, want string) {
		t.Helper()
		w.eventually(func() string {
			mu.Lock()
			defer mu.Unlock()
			return unless(strings.HasSuffix(heard[path], want), "want %q at %s, have %q", want, path, heard)
		})
	}
	w.create(secret("$NS-system/hook", "token: t, url: '"+receiver.URL+"/hook'"), secret("$NS-system/host", "token: t, url: '"+receiver.URL+"'"),
		secret("$NS-system/slack", "url: '"+receiver.URL+"/stalls-in-secret'"))
	w.deploy(files{"a.yaml": configMap("a", "1"),
		"holdfast.yaml": settings("notifications: [{type: slack, secret: slack, states: [Synced]}, {type: webhook, secret: hook}, {type: gitea, secret: host}]")})
	broken := w.push(files{"a.yaml": "kind: [\nmetadata: {}"}).is("Failed").fields["attempted-revision"]
	hears("/repos/repo/statuses/"+broken, ":failure ")
	w.restart(nil).is("Failed")
	fixed := w.push(files{"a.yaml": configMap("a", "2")}).is("Synced").fields["applied-revision"]
	hears("/repos/repo/statuses/"+fixed, ":success ")
	hears("/hook", "root:Synced ")
	w.restart(func() { w.gitDown.Store(true) }).is("Failed")
	hears("/hook", "root:Failed root:Synced :Failed ")
	if strings.Count(heard["/hook"], "root:Failed") != 1 || strings.Contains(w.log(), "in-secret") {
		t.Errorf("a restart repeated a notification, or the log has a secret URL: %q", heard)
	}
}
