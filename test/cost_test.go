package test

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/holdfast-gitops/holdfast/internal/sandbox"
)

// How many requests status takes depends on how long a sync does, so that is left
// to the benchmark. Those for objects and for the store do not.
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
			w.deploy(apps.Files(1), fastPolls)
			costs("the first sync", 120, 3*30)

			revision := w.commit(apps.App(7, 2))
			w.await("", "Synced", "healthy-revision", revision)
			if records := since.where(func(r request) bool { return r.ObjectRef.Name == w.name+".app-8" }); len(records) > 0 {
				t.Errorf("an unchanged unit's record got %v", records)
			}
			costs("a commit", 2, 3)

			w.edit("Service/"+apps.Name(3), "{spec: {selector: {app: edited}}}")
			w.awaitField("Service/"+apps.Name(3), "spec/selector/app", "web")
			costs("a repair", 3, 1)

			w.stop()
			since = w.tally()
			w.start(fastPolls, "--listen="+address)
			w.awaitPolls(2)
			w.settle()
			if all, writes := since.all(), since.where(request.IsWrite); len(all) > 50 || len(writes) > 0 {
				t.Errorf("a restart made %d requests, and wrote %v", len(all), writes)
			}
			if _, metrics := w.page("http://" + address + "/metrics"); !strings.Contains(metrics, "holdfast_fetch") || strings.Contains(metrics, "holdfast_render") {
				t.Errorf("a restart rendered, or did not poll")
			}
		})
	}
}

func TestTheAgentBoundsItsRequestsAndBacksOffOn429(t *testing.T) {
	w := newWorld(t)
	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(w.config.Host)))
	proxy.Transport, proxy.FlushInterval = must(rest.TransportFor(w.config)), -1
	var seen, running, most atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPatch && strings.Contains(r.URL.Path, "/namespaces/"+w.name+"/") {
			defer running.Add(-1)
			if now := running.Add(1); now > most.Load() {
				most.Store(now)
			}
			if seen.Add(1) <= 32 {
				rw.Header().Set("Retry-After", "1")
				rw.WriteHeader(http.StatusTooManyRequests)
				return
			}
		}
		proxy.ServeHTTP(rw, r)
	}))
	defer server.Close()
	defer func() { w.agent.Kill() }()
	w.must(sandbox.WriteKubeconfig(w.file("kubeconfig"), &rest.Config{Host: server.URL}))
	manifest, _ := configMaps("c", 100)
	w.deploy(files{"a.yaml": manifest})
	if seen.Load() != 132 || most.Load() > 16 || strings.Contains(w.log(), "SyncFailed") {
		t.Errorf("100 objects and 32 refusals took %d requests, up to %d at a time", seen.Load(), most.Load())
	}
}
