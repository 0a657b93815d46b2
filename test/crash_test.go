package test

import (
	"context"
	"fmt"
	"io"
	"log"
	"math"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/client-go/rest"

	"github.com/holdfast-gitops/holdfast/internal/testing/sandbox"
)

// proxy puts intercept between the agent and the API server. It returns the
// flag that makes the agent use it, and a function that drops all connections.
func (w *world) proxy(intercept func(rw http.ResponseWriter, r *http.Request, forward http.Handler)) (flag string, disconnect func()) {
	w.t.Helper()
	target, err := url.Parse(w.config.Host)
	w.must(err)
	forward := httputil.NewSingleHostReverseProxy(target)
	forward.FlushInterval, forward.ErrorLog = -1, log.New(io.Discard, "", 0)
	forward.Transport, err = rest.TransportFor(w.config)
	w.must(err)
	server := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) { intercept(rw, r, forward) }))
	w.t.Cleanup(func() {
		w.agent.Kill()
		server.Close()
	})
	w.must(sandbox.WriteKubeconfig(w.file("proxied"), &rest.Config{Host: server.URL}))
	return "--kubeconfig=" + w.file("proxied"), server.CloseClientConnections
}

// guillotine cuts an agent off at its nth write.
type guillotine struct {
	// land lets that write reach the server, and loses only the reply.
	land bool

	mu      sync.Mutex
	left    int
	fallen  chan string
	flights sync.WaitGroup
}

func (g *guillotine) arm(n int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.left, g.fallen = n, make(chan string, 1)
}

func (g *guillotine) intercept(rw http.ResponseWriter, r *http.Request, forward http.Handler) {
	g.mu.Lock()
	isWrite := r.Method != http.MethodGet && !r.URL.Query().Has("dryRun") && !strings.Contains(r.URL.Path, "selfsubjectreviews")
	dead, fallen := g.left <= 0, g.fallen
	if isWrite && !dead {
		g.left--
		g.flights.Add(1)
		defer g.flights.Done()
		r = r.WithContext(context.WithoutCancel(r.Context()))
	}
	falls := !dead && g.left == 0
	g.mu.Unlock()
	if !dead && !falls {
		forward.ServeHTTP(rw, r)
		return
	}
	if falls {
		if g.land {
			forward.ServeHTTP(httptest.NewRecorder(), r)
		}
		fallen <- r.Method + " " + r.URL.Path
	}
	panic(http.ErrAbortHandler)
}

// crashVersion is the content of a repository in one of two states. Going from
// either to the other changes, creates, deletes and recreates objects.
func crashVersion(v string) files {
	return files{"a.yaml": documents(kept, configMap("changed", v), configMap("only-"+v, "1"), service("only-"+v, "ports: [{port: 80}]"),
		job("replaced", "suspend: true,", v, recreate))}
}

func (w *world) isAt(v, when string) {
	w.t.Helper()
	var names []string
	for _, kind := range []string{"ConfigMap", "Service", "Job"} {
		for _, live := range w.list(kind, "$NS", "holdfast.dev/agent") {
			names = append(names, live.GetName())
		}
	}
	have := fmt.Sprintln(names, w.field("ConfigMap/changed", "data/key"), w.field("Job/replaced", mainContainer+"image"))
	if want := fmt.Sprintf("[changed kept only-%s only-%[1]s replaced] %[1]s %[1]s\n", v); have != want {
		w.t.Fatalf("%s: the cluster has %swant %s", when, have, want)
	}
}

func TestCrashAtEveryWriteConverges(t *testing.T) {
	for _, c := range []struct{ land, revert bool }{{false, false}, {true, false}, {false, true}, {true, true}} {
		t.Run(fmt.Sprintf("%+v", c), func(t *testing.T) {
			w := newWorld(t)
			g := &guillotine{land: c.land}
			proxied, _ := w.proxy(g.intercept)
			from, to := "a", "b"
			w.commit(crashVersion(from))
			w.once()
			w.create(configMap("bystander", "1"))
			survived := w.survivors("ConfigMap/kept", "ConfigMap/changed", "ConfigMap/bystander")
			for n := 1; ; n++ {
				w.commit(crashVersion(to))
				g.arm(n)
				w.start(proxied, "--once")
				var write string
				select {
				case write = <-g.fallen:
				case <-w.agent.Done():
					if w.isAt(to, "without a crash"); n < 10 {
						t.Fatalf("the sync made only %d writes", n-1)
					}
					return
				}
				w.agent.Kill()
				g.flights.Wait()
				if c.revert {
					from, to = to, from
					w.commit(crashVersion(to))
				}
				when := fmt.Sprintf("after a crash at write %d, %s", n, write)
				// The cache goes by the server's address, and has to know that the agent has come through.
				g.arm(math.MaxInt)
				if code := w.once(proxied); code != 0 {
					t.Fatalf("%s: exit code %d", when, code)
				}
				w.isAt(to, when)
				survived()
				from, to = to, from
			}
		})
	}
}

// Without git, a restarted agent has only its store to tell it what the crash interrupted.
func TestRepairAfterACrashNeverGoesBackwards(t *testing.T) {
	for _, last := range []string{"PATCH /configmaps/changed", "DELETE /configmaps/dropped"} {
		t.Run(last, func(t *testing.T) {
			w := newWorld(t)
			w.deploy(files{"kept.yaml": kept, "a.yaml": configMap("changed", "old"), "b.yaml": configMap("dropped", "1")})
			w.stop()
			method, path, _ := strings.Cut(last, " ")
			var cut atomic.Bool
			proxied, _ := w.proxy(func(rw http.ResponseWriter, r *http.Request, forward http.Handler) {
				if r.Method == method && strings.HasSuffix(r.URL.Path, path) && !r.URL.Query().Has("dryRun") {
					forward.ServeHTTP(httptest.NewRecorder(), r)
					cut.Store(true)
				}
				if cut.Load() {
					panic(http.ErrAbortHandler)
				}
				forward.ServeHTTP(rw, r)
			})
			w.commit(files{"a.yaml": configMap("changed", "new"), "b.yaml": ""})
			w.start(proxied)
			w.eventually(func() string { return unless(cut.Load(), "the agent has not got there") })
			w.agent.Kill()

			// The pending version cannot be written again, so it stays pending, and repair must choose.
			w.webhook(func(r *admissionv1.AdmissionRequest) verdict {
				if !*r.DryRun && r.UserInfo.Username == w.user() && strings.Contains(string(r.Object.Raw), `"key":"new"`) {
					return verdict{refusal: "not now"}
				}
				return verdict{}
			})
			w.gitDown.Store(true)
			since := w.tally()
			w.start()
			w.sync()
			w.edit("ConfigMap/kept", "{data: {key: edited}}")
			w.awaitField("ConfigMap/kept", "data/key", "1")
			if method == http.MethodPatch {
				w.edit("ConfigMap/changed", "{metadata: {labels: {holdfast.dev/unit: null}}}")
				since.awaitCheck("changed")
				w.eventually(func() string {
					return unless(strings.Contains(w.log(), "cannot repair ConfigMap"), "the repair did not use the pending version")
				})
			}
			w.stop()
			w.has("ConfigMap/changed", "data/key", "new")
			if method == http.MethodDelete {
				w.absent("ConfigMap/dropped")
			}
		})
	}
}

func TestDriftIsFoundAfterABrokenOrExpiredWatch(t *testing.T) {
	w := newWorld(t)
	var broken, expired atomic.Bool
	proxied, disconnect := w.proxy(func(rw http.ResponseWriter, r *http.Request, forward http.Handler) {
		switch query := r.URL.Query(); {
		case broken.Load() && query.Has("labelSelector"):
			http.Error(rw, "broken", http.StatusServiceUnavailable)
			return
		case query.Has("labelSelector") && query.Has("watch") && expired.CompareAndSwap(true, false):
			query.Set("resourceVersion", "1")
			r.URL.RawQuery = query.Encode()
		}
		forward.ServeHTTP(rw, r)
	})
	w.deploy(files{"a.yaml": documents(configMap("a", "1"), configMap("b", "1"))}, proxied)
	broken.Store(true)
	disconnect()
	w.awaitText("root", "message", "cannot be watched")
	w.delete("ConfigMap/a")
	expired.Store(true)
	broken.Store(false)
	w.awaitField("ConfigMap/a", "data/key", "1")
	w.eventually(func() string { return unless(!expired.Load(), "the agent has not watched again") })
	w.edit("ConfigMap/b", "{data: {key: edited}}")
	w.awaitField("ConfigMap/b", "data/key", "1")
	w.await("root", "Synced", "message", "")
}
