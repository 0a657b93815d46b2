package test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

// hang keeps the agent's applies of objects named slow* from the API server, while
// it is on. They never time out, so whatever happens meanwhile has not waited for them.
type hang struct {
	on      atomic.Bool
	waiting atomic.Int64
	end     func()
}

func (w *world) hang() (h *hang, flag string) {
	ended := make(chan struct{})
	h = &hang{end: sync.OnceFunc(func() { close(ended) })}
	flag, _ = w.proxy(func(rw http.ResponseWriter, r *http.Request, forward http.Handler) {
		if h.on.Load() && r.Method == http.MethodPatch && strings.Contains(r.URL.Path, "/configmaps/slow") {
			h.waiting.Add(1)
			defer h.waiting.Add(-1)
			// Only a request that has been read notices that its client has gone.
			body, _ := io.ReadAll(r.Body)
			r.Body = io.NopCloser(bytes.NewReader(body))
			select {
			case <-ended:
			case <-r.Context().Done():
				return
			}
		}
		forward.ServeHTTP(rw, r)
	})
	w.t.Cleanup(h.end)
	return h, flag
}

func (w *world) awaitHanging(h *hang, n int64) {
	w.t.Helper()
	w.eventually(func() string {
		return unless(h.waiting.Load() >= n, "only %d of %d requests hang", h.waiting.Load(), n)
	})
}

// noneTimedOut fails if the agent got on only because a hanging request was given up.
func (w *world) noneTimedOut() {
	w.t.Helper()
	if log := w.log(); strings.Contains(log, "SyncFailed") || strings.Contains(log, "RepairFailed") {
		w.t.Fatalf("a request timed out first")
	}
}

func TestSlowUnitsDelayNoOtherAndTheirRevertOvertakes(t *testing.T) {
	w := newWorld(t)
	h, proxied := w.hang()
	version := func(value string) files {
		all := files{}
		for i := range 40 {
			all[fmt.Sprint("apps/slow", i, "/a.yaml")] = withValue(fmt.Sprint("slow", i, "-"), 2, value)
		}
		return all
	}
	w.commit(version("1"))
	w.deploy(files{"holdfast.yaml": units("{path: apps/*}"), "apps/quick/a.yaml": configMap("quick", "1")}, proxied, fastPolls)
	h.on.Store(true)
	w.commit(version("2"))
	w.awaitHanging(h, 64)
	w.commit(files{"apps/quick/a.yaml": configMap("quick", "2")})
	w.awaitField("ConfigMap/quick", "data/key", "2")
	w.await("", "Synced", "applied-revision", w.commit(version("1")))
	w.noneTimedOut()
}

func TestSlowRepairsDelayNoOtherUnits(t *testing.T) {
	w := newWorld(t)
	h, proxied := w.hang()
	manifest, refs := configMaps("slow", 40)
	w.deploy(files{"holdfast.yaml": units("{path: slow}, {path: quick}"), "slow/a.yaml": manifest, "quick/a.yaml": configMap("quick", "1")}, proxied)
	h.on.Store(true)
	for _, ref := range refs {
		w.edit(ref, "{data: {key: edited}}")
	}
	w.awaitHanging(h, 16)
	w.edit("ConfigMap/quick", "{data: {key: edited}}")
	w.awaitField("ConfigMap/quick", "data/key", "1")
	w.noneTimedOut()
}

func TestEndlessBuildsOfTenantsDelayNoCommitOfThePlatform(t *testing.T) {
	w := newWorld(t)
	team := w.tenant()
	// A lookup that is never answered stands for a long build, and costs no CPU.
	var building atomic.Int64
	proxied, _ := w.proxy(func(rw http.ResponseWriter, r *http.Request, forward http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/configmaps/endless") {
			building.Add(1)
			<-r.Context().Done()
			return
		}
		forward.ServeHTTP(rw, r)
	})
	team.commit(files{"chart/Chart.yaml": chartFile, "chart/templates/a.yaml": `{{ lookup "v1" "ConfigMap" "$NS" "endless" }}`})
	list := "{path: platform}"
	for i := range 40 {
		list += fmt.Sprintf(", {name: t%d, path: chart, source: {url: %q}, serviceAccount: $NS/team}", i, team.url)
	}
	w.commit(files{"holdfast.yaml": units(list), "platform/kustomization.yaml": "resources: [k.yaml]", "platform/k.yaml": kept})
	w.start(proxied, fastPolls)
	w.eventually(func() string { return unless(building.Load() >= 2, "the tenants are not building") })
	w.commit(files{"platform/k.yaml": configMap("kept", "2")})
	w.awaitField("ConfigMap/kept", "data/key", "2")
	w.noneTimedOut()
}

func TestCacheOfASourceGoesWithItsLastUse(t *testing.T) {
	w := newWorld(t)
	team := w.tenant()
	at := func(value string) files {
		revision := team.commit(files{"team/a.yaml": configMap("team", value)})
		return files{"holdfast.yaml": units(fmt.Sprintf("{path: team, source: {url: %q, ref: %q}, serviceAccount: $NS/team}", team.url, revision))}
	}
	cached := func() (n int) {
		_ = filepath.WalkDir(w.file("cache"), func(_ string, entry os.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				n++
			}
			return nil
		})
		return n
	}
	w.deploy(at("1"))
	w.awaitField("ConfigMap/team", "data/key", "1")
	want := cached()
	w.push(at("2"))
	w.restart(func() { w.commit(at("3")) })
	w.awaitField("ConfigMap/team", "data/key", "3")
	w.eventually(func() string { return unless(cached() == want, "the cache has %d folders, want %d", cached(), want) })
}

func TestFailedElectionIsLogged(t *testing.T) {
	w := newWorld(t)
	proxied, _ := w.proxy(func(rw http.ResponseWriter, r *http.Request, forward http.Handler) {
		if strings.Contains(r.URL.Path, "/leases") {
			http.Error(rw, "no leases for you", http.StatusForbidden)
			return
		}
		forward.ServeHTTP(rw, r)
	})
	w.start(proxied, "--leader-elect")
	w.awaitOutput(w.agent, "cannot take part in the election", "no leases for you")
}
