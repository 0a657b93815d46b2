package test

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/holdfast-gitops/holdfast/internal/testing/sandbox"
)

// The requests for objects and for the store are exact. Those for status depend on how
// long a sync and a rollout take, so they are bounded only where no controller has a say.
func TestRequestsFollowChange(t *testing.T) {
	for name, fleet := range map[string]bool{"fleet": true, "flat": false} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			apps, address := sandbox.Workload{Apps: 30, Namespace: w.name, Fleet: fleet}, w.freeAddress()
			since := w.tally()
			costs := func(what string, forObjects, forStore int) {
				t.Helper()
				w.await("", "Synced", "health", "Healthy")
				w.settle()
				stored := since.where(func(r request) bool { return r.ObjectRef.Resource == "secrets" && r.IsWrite() })
				if len(since.managed()) != forObjects || len(stored) > forStore {
					t.Errorf("%s made the requests %v and %v, want %d and at most %d", what, since.managed(), stored, forObjects, forStore)
				}
				since = w.tally()
			}
			inAll := func(what string, most int) {
				t.Helper()
				w.settle()
				if all := since.where(isNoWatch); len(all) > most {
					t.Errorf("%s made the requests %v, want at most %d", what, all, most)
				}
			}
			w.deploy(apps.Files(1), fastPolls)
			if events := since.where(func(r request) bool { return r.ObjectRef.Resource == "events" && r.IsWrite() }); fleet && len(events) > 0 {
				t.Errorf("the first sync made the Events %v", events)
			}
			costs("the first sync", 120, 3*30)

			revision := w.commit(apps.App(7, 2))
			w.await("", "Synced", "healthy-revision", revision)
			if records := since.where(func(r request) bool { return r.ObjectRef.Name == w.name+".app-8" }); len(records) > 0 {
				t.Errorf("an unchanged unit's record got %v", records)
			}
			costs("a commit", 2, 3)

			w.await("", "Synced", "healthy-revision", w.commit(withAnotherPort(apps, 5)))
			inAll("a commit to a Service", 12)
			costs("a commit to a Service", 2, 2)

			w.edit("Service/"+apps.Name(3), "{spec: {selector: {app: edited}}}")
			w.awaitField("Service/"+apps.Name(3), "spec/selector/app", "web")
			inAll("a repair", 5)
			costs("a repair", 2, 0)

			w.stop()
			since = w.tally()
			w.start(fastPolls, "--listen="+address)
			w.awaitPolls(2)
			w.settle()
			if all, writes := since.all(), since.where(isChange); len(all) > 50 || len(writes) > 0 {
				t.Errorf("a restart made %d requests, and wrote %v", len(all), writes)
			}
			if _, metrics := w.page("http://" + address + "/metrics"); !strings.Contains(metrics, "holdfast_fetch") || strings.Contains(metrics, "holdfast_render") {
				t.Errorf("a restart rendered, or did not poll")
			}
		})
	}
}

func withAnotherPort(apps sandbox.Workload, i int) files {
	changed := apps.App(i, 1)
	for name, content := range changed {
		if changed[name] = strings.Replace(content, "targetPort: 8080", "targetPort: 9090", 1); apps.Fleet {
			changed[name] += `patches: [{target: {kind: Service}, patch: "- {op: replace, path: /spec/ports/0/targetPort, value: 9090}"}]`
		}
	}
	return changed
}

func TestTheAgentBoundsItsRequestsAndBacksOffOn429(t *testing.T) {
	w := newWorld(t)
	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(w.config.Host)))
	proxy.Transport, proxy.FlushInterval = must(rest.TransportFor(w.config)), -1
	var seen, running atomic.Int64
	var tooMany atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPatch && strings.Contains(r.URL.Path, "/namespaces/"+w.name+"/") {
			if running.Add(1) > 16 {
				tooMany.Store(true)
			}
			// The reply is held back until the request is counted out, since the agent sends the next as soon as it has that.
			reply := httptest.NewRecorder()
			if seen.Add(1) <= 32 {
				reply.Header().Set("Retry-After", "1")
				reply.WriteHeader(http.StatusTooManyRequests)
			} else {
				proxy.ServeHTTP(reply, r)
			}
			running.Add(-1)
			maps.Copy(rw.Header(), reply.Header())
			rw.WriteHeader(reply.Code)
			_, _ = reply.Body.WriteTo(rw)
			return
		}
		proxy.ServeHTTP(rw, r)
	}))
	defer server.Close()
	defer func() { w.agent.Kill() }()
	w.must(sandbox.WriteKubeconfig(w.file("kubeconfig"), &rest.Config{Host: server.URL}))
	manifest, _ := configMaps("c", 100)
	w.deploy(files{"a.yaml": manifest})
	if seen.Load() != 132 || tooMany.Load() || strings.Contains(w.log(), "SyncFailed") {
		t.Errorf("100 objects and 32 refusals took %d requests, over 16 at a time: %v", seen.Load(), tooMany.Load())
	}
}

func TestARepairThatLosesARaceMakesNoSecondDryRunAndHeedsAPause(t *testing.T) {
	w := newWorld(t)
	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(w.config.Host)))
	proxy.Transport, proxy.FlushInterval = must(rest.TransportFor(w.config)), -1
	// Each token is an annotation that someone sets just before the agent's next write.
	rivals := make(chan [2]string, 1)
	var dryRuns atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		switch {
		case r.Method != http.MethodPatch || !strings.HasSuffix(r.URL.Path, "/configmaps/raced"):
		case r.URL.Query().Has("dryRun"):
			dryRuns.Add(1)
		case len(rivals) > 0:
			rival := <-rivals
			patch := fmt.Appendf(nil, `{"metadata": {"annotations": {%q: %q}}}`, rival[0], rival[1])
			if _, err := w.cluster.Client.CoreV1().ConfigMaps(w.name).Patch(r.Context(), "raced", types.MergePatchType, patch, metav1.PatchOptions{FieldManager: "controller"}); err != nil {
				t.Error(err)
			}
		}
		proxy.ServeHTTP(rw, r)
	}))
	defer server.Close()
	defer func() { w.agent.Kill() }()
	w.must(sandbox.WriteKubeconfig(w.file("kubeconfig"), &rest.Config{Host: server.URL}))
	w.deploy(files{"a.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: raced, namespace: $NS}, data: {key: git}}"})

	rivals <- [2]string{"example.com/seen", "yes"}
	// Only a dry run shows a field that nobody owns any more.
	w.edit("ConfigMap/raced", "{data: {key: null}}")
	w.awaitText("root", "drift", "data", "repaired")
	if len(rivals) > 0 || dryRuns.Load() != 1 {
		t.Errorf("the repair made %d dry runs, and met %d rivals", dryRuns.Load(), 1-len(rivals))
	}

	rivals <- [2]string{"holdfast.dev/pause-until", "forever"}
	w.edit("ConfigMap/raced", "{data: {key: mended}}")
	w.awaitText("root", "message", "paused")
	w.awaitField("ConfigMap/raced", "data/key", "mended")
}
