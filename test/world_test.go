package test

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/testing/sandbox"
)

// patience bounds every wait. Only a failing test uses it up.
const patience = 3 * time.Minute

// tester is what a world needs of a test, or of one run of a property test.
type tester interface {
	Helper()
	Context() context.Context
	Cleanup(func())
	Failed() bool
	Logf(format string, args ...any)
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
}

// world is one agent with its repository. In manifests and arguments $NS stands
// for the world's name, which is also that of the agent and of a namespace to
// deploy to. The agent's own namespace is $NS-system.
type world struct {
	t       tester
	cluster *sandbox.Cluster
	kinds   *kube.Kinds
	name    string
	dir     string

	home       sandbox.Home
	repo       sandbox.Repo
	url        string
	gitHandler http.Handler
	// gitDown makes the git server answer 503. polls and fetches count its requests.
	gitDown        atomic.Bool
	polls, fetches atomic.Int64

	// config is that of the agent's ServiceAccount, a cluster administrator.
	config   *rest.Config
	agent    *sandbox.Process
	requests int
	// program is the agent's binary, if that is not this build.
	program string
	// env is added to the agent's environment.
	env []string
}

var worlds atomic.Int64

// newWorld makes a world in the shared cluster, for a test that runs in parallel.
func newWorld(t *testing.T) *world {
	t.Parallel()
	return sharedWorld(t)
}

func sharedWorld(t tester) *world {
	if err := sharedCluster(); err != nil {
		t.Fatalf("%v", err)
	}
	return worldIn(t, shared)
}

// newIsolatedWorld is for a test that needs an empty cluster, or would disturb others.
func newIsolatedWorld(t *testing.T) *world {
	t.Parallel()
	c, err := sandbox.StartCluster(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Stop)
	return worldIn(t, c)
}

func worldIn(t tester, c *sandbox.Cluster) *world {
	w := &world{t: t, cluster: c, kinds: kube.NewKinds(c.Client), name: fmt.Sprintf("w%d", worlds.Add(1))}
	w.dir = filepath.Join(scratch, w.name)
	w.serveRepo()
	w.create(namespace("$NS"), namespace("$NS-system"),
		`{apiVersion: v1, kind: ServiceAccount, metadata: {name: $NS, namespace: $NS-system}}`,
		`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: $NS-admin},
		  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin},
		  subjects: [{kind: ServiceAccount, name: $NS, namespace: $NS-system}]}`)
	// A claim of one of these classes is healthy without a volume.
	for _, class := range []string{"none", "later"} {
		obj, api := w.parse(storageClass(class))
		if _, err := api.Create(t.Context(), obj, metav1.CreateOptions{}); !apierrors.IsAlreadyExists(err) {
			w.must(err)
		}
	}
	token, err := c.Client.CoreV1().ServiceAccounts(w.system()).CreateToken(t.Context(), w.name, &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	w.must(err)
	w.config = rest.CopyConfig(c.Config)
	w.config.BearerToken = token.Status.Token
	w.must(sandbox.WriteKubeconfig(w.file("kubeconfig"), w.config))
	w.awaitReadable("namespaces", true)
	t.Cleanup(func() {
		w.agent.Kill()
		log := w.log()
		if strings.Contains(log, "DATA RACE") || strings.Contains(log, "panic:") {
			t.Errorf("the agent crashed or raced")
		}
		if t.Failed() {
			t.Logf("the agent's log:\n%s", log[max(len(log)-8000, 0):])
		}
	})
	return w
}

func (w *world) serveRepo() {
	var err error
	w.repo, err = sandbox.NewRepo(w.t.Context(), w.file("repo"))
	w.must(err)
	backend, err := w.repo.Handler()
	w.must(err)
	w.gitHandler = http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // What is cut short fails in the backend.
		r.Body = io.NopCloser(bytes.NewReader(body))
		if r.Method == http.MethodGet {
			w.polls.Add(1)
		} else if !bytes.Contains(body, []byte("command=ls-refs")) {
			w.fetches.Add(1)
		}
		if w.gitDown.Load() {
			rw.WriteHeader(http.StatusServiceUnavailable)
		} else {
			backend.ServeHTTP(rw, r)
		}
	})
	server := httptest.NewServer(w.gitHandler)
	w.t.Cleanup(server.Close)
	w.url = server.URL + "/repo.git"
}

func (w *world) system() string            { return w.name + "-system" }
func (w *world) user() string              { return "system:serviceaccount:" + w.system() + ":" + w.name }
func (w *world) file(name string) string   { return filepath.Join(w.dir, name) }
func (w *world) expand(text string) string { return strings.ReplaceAll(text, "$NS", w.name) }

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatalf("%v", err)
	}
}

// eventually waits until check has nothing to complain of.
func (w *world) eventually(check func() string) {
	w.t.Helper()
	for deadline, pause := time.Now().Add(patience), 10*time.Millisecond; ; pause = min(pause*3/2, 200*time.Millisecond) {
		complaint := check()
		if complaint == "" {
			return
		}
		if time.Now().After(deadline) {
			w.t.Fatalf("gave up waiting: %s", complaint)
		}
		time.Sleep(pause)
	}
}

func unless(ok bool, format string, args ...any) string {
	if ok {
		return ""
	}
	return fmt.Sprintf(format, args...)
}

// files maps names to content. Empty content removes a file.
type files map[string]string

func (w *world) commit(changes files) (revision string) {
	w.t.Helper()
	expanded := files{}
	for name, content := range changes {
		expanded[name] = strings.ReplaceAll(w.expand(content), "\t", " ")
	}
	revision, err := w.repo.Commit(w.t.Context(), expanded)
	w.must(err)
	return revision
}

// start runs the agent. It polls only when asked, unless flags say otherwise.
func (w *world) start(flags ...string) {
	w.t.Helper()
	args := []string{"run", "--repo", w.url, "--name", w.name, "--namespace", w.system(), "--kubeconfig", w.file("kubeconfig"),
		"--cache-dir", w.file("cache"), "--listen", "127.0.0.1:0", "--interval", "1h"}
	for _, flag := range flags {
		args = append(args, w.expand(flag))
	}
	var err error
	w.agent, err = sandbox.Start(w.file("agent.log"), cmp.Or(w.program, binary), append(w.env, "GORACE=atexit_sleep_ms=0"), args...)
	w.must(err)
}

// once runs the agent for one sync and returns its exit code.
func (w *world) once(flags ...string) int {
	w.t.Helper()
	w.start(append(flags, "--once")...)
	return w.exitCode()
}

func (w *world) exitCode() int {
	w.t.Helper()
	select {
	case <-w.agent.Done():
	case <-time.After(patience):
		w.t.Fatalf("the agent did not exit")
	}
	return w.agent.ExitCode()
}

func (w *world) stop() {
	w.t.Helper()
	if w.agent.Signal(syscall.SIGTERM); w.agent.ExitCode() != 0 {
		w.t.Fatalf("the agent exited with %d on SIGTERM", w.agent.ExitCode())
	}
}

// restart kills the agent, runs meanwhile, and waits for a new agent's first sync.
func (w *world) restart(meanwhile func()) status {
	w.t.Helper()
	w.agent.Kill()
	if meanwhile != nil {
		meanwhile()
	}
	w.start()
	return w.sync()
}

func (w *world) log() string {
	log, _ := os.ReadFile(w.file("agent.log"))
	return string(log)
}

// deploy commits files, starts the agent, and waits until it has applied them.
func (w *world) deploy(initial files, flags ...string) status {
	w.t.Helper()
	revision := w.commit(initial)
	w.start(flags...)
	return w.await("", "Synced", "applied-revision", revision)
}

// push commits, has the agent poll, and returns its status after the sync.
func (w *world) push(changes files) status {
	w.t.Helper()
	w.commit(changes)
	return w.sync()
}

func (w *world) sync() status {
	w.t.Helper()
	w.requests++
	request := fmt.Sprint(w.requests)
	w.ask("", "sync-requested", request)
	return w.await("", "", "sync-handled", request)
}

// status is a record: its holdfast.dev annotations without their prefix, and
// its data with the prefix "data.".
type status struct {
	t      tester
	fields map[string]string
}

func (w *world) record(unit string) string {
	return "ConfigMap/$NS-system/" + strings.TrimSuffix("$NS."+unit, ".")
}

func (w *world) status(unit string) status {
	w.t.Helper()
	s := status{t: w.t, fields: map[string]string{}}
	if record := w.get(w.record(unit)); record != nil {
		for key, value := range record.GetAnnotations() {
			s.fields[strings.TrimPrefix(key, "holdfast.dev/")] = value
		}
		data, _ := record.Object["data"].(map[string]any)
		for key, value := range data {
			s.fields["data."+key] = fmt.Sprint(value)
		}
	}
	return s
}

// await waits for a record to have a state, unless that is empty, and pairs of key and value.
func (w *world) await(unit, state string, pairs ...string) (s status) {
	w.t.Helper()
	w.eventually(func() string {
		s = w.status(unit)
		ok := state == "" || s.fields["state"] == state
		for pair := range slices.Chunk(pairs, 2) {
			ok = ok && s.fields[pair[0]] == pair[1]
		}
		return unless(ok, "want state %q and %q, have %q", state, pairs, s.fields)
	})
	return s
}

// awaitText waits for a field of a record to contain all parts.
func (w *world) awaitText(unit, key string, parts ...string) {
	w.t.Helper()
	w.eventually(func() string {
		text := w.status(unit).fields[key]
		return unless(containsAll(text, parts), "want %s to contain %q, have %q", key, parts, text)
	})
}

// is checks the state, and that the message contains all parts.
func (s status) is(state string, parts ...string) status {
	s.t.Helper()
	if s.fields["state"] != state || !containsAll(s.fields["message"], parts) {
		s.t.Fatalf("want state %s with a message containing %q, have %q", state, parts, s.fields)
	}
	return s
}

func containsAll(text string, parts []string) bool {
	return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(text, part) })
}

// ask puts a request on a record. An empty value removes it.
func (w *world) ask(unit, key, value string) {
	w.t.Helper()
	w.eventually(func() string { return unless(w.get(w.record(unit)) != nil, "the record does not exist") })
	w.annotate(w.record(unit), "holdfast.dev/"+key, value)
}

// approve releases the deletions that are held, and waits for the token to be used.
func (w *world) approve(unit string) {
	w.t.Helper()
	token := w.status(unit).fields["held-prune"]
	if token == "" {
		w.t.Fatalf("nothing is held")
	}
	w.ask(unit, "approve-prune", token)
	w.await(unit, "", "approve-prune", "")
}
