package test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/holdfast-gitops/holdfast/internal/testing/sandbox"
)

func TestAnInputThatCannotBeWatchedIsNamedAndStillFollowed(t *testing.T) {
	const cause = "RequestWatchProgress is disabled"
	t.Run("refused", func(t *testing.T) {
		followUnwatchable(t, func(rw http.ResponseWriter) { http.Error(rw, cause, http.StatusInternalServerError) })
	})
	t.Run("accepted and then ended", func(t *testing.T) {
		followUnwatchable(t, func(rw http.ResponseWriter) {
			rw.Header().Set("Content-Type", "application/json")
			_, _ = fmt.Fprintf(rw, `{"type": "ERROR", "object": {"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": 500, "message": %q}}`, cause)
		})
	})
}

func followUnwatchable(t *testing.T, fail func(http.ResponseWriter)) {
	w := newWorld(t)
	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(w.config.Host)))
	proxy.Transport, proxy.FlushInterval = must(rest.TransportFor(w.config)), -1
	var isMended atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if query := r.URL.Query(); query.Has("watch") && query.Get("fieldSelector") == "metadata.name=vars" && !isMended.Load() {
			fail(rw)
			return
		}
		proxy.ServeHTTP(rw, r)
	}))
	defer server.Close()
	defer func() { w.agent.Kill() }()
	w.must(sandbox.WriteKubeconfig(w.file("kubeconfig"), &rest.Config{Host: server.URL}))
	w.create(configMapWith("vars", "HOST: one"))
	w.deploy(files{"holdfast.yaml": units("{path: app, varsFrom: [{configMap: vars, namespace: $NS}]}"), "app/a.yaml": configMap("app", "${HOST}")})
	w.awaitText("app", "data.notes", "/vars is seen late", "cannot be watched")
	w.edit("ConfigMap/vars", `{"data": {"HOST": "two"}}`)
	w.awaitValue("app", "two")
	isMended.Store(true)
	w.eventually(func() string { return unless(w.status("app").fields["data.notes"] == "", "the note stays") })
}

func TestDiffSaysWhatTheAgentWouldWaitForAndHold(t *testing.T) {
	w := newWorld(t)
	const listed = "{path: free}, {path: frozen}, {path: pinned}, {path: stopped}, {path: after, dependsOn: [frozen]}, {path: parent}"
	all := func(value string) files {
		changes := files{}
		for _, name := range []string{"free", "frozen", "pinned", "stopped", "after"} {
			changes[name+"/a.yaml"] = configMap(name, value)
		}
		return changes
	}
	first := w.deploy(together(all("1"), files{
		"holdfast.yaml": units(listed), "parent/k.yaml": kept, "child/a.yaml": configMap("child", "1"),
		"parent/child.yaml": strings.Replace(unit("child", "path: ../child"), "metadata: {", "metadata: {annotations: {holdfast.dev/prune: confirm}, ", 1),
	})).fields["applied-revision"]
	w.cli(0, "freeze", "frozen", "--for=1h")
	w.cli(0, "pin", "pinned", first)
	w.cli(0, "suspend", "stopped")
	w.writeFiles(together(all("2"), files{"parent/child.yaml": ""}))
	w.says(w.cli(1, "diff", w.repo.Dir),
		"update ConfigMap $NS/free (unit free)", "(unit frozen, once the freeze ends)", "(unit pinned, once it is unpinned)", "(unit stopped, once it is resumed)",
		"(unit after, after other units)", "hold ConfigMap $NS/child (unit child)", "5 to update", "1 to hold")
	w.says(w.cli(1, "diff", w.repo.Dir, "--unit=frozen", "-o", "json"), `"waitsFor": "Frozen"`)

	w.push(together(all("2"), files{"parent/child.yaml": ""}))
	w.await("child", "Held")
	for name, want := range map[string]string{"free": "2", "frozen": "1", "pinned": "1", "stopped": "1", "after": "1"} {
		w.has("ConfigMap/"+name, "data/key", want)
	}
}

func TestDiffShowsNoSecretOfAStoredManifest(t *testing.T) {
	w := newWorld(t)
	w.create(secret("$NS-system/vars", "PASSWORD: hunter2"))
	w.deploy(files{"holdfast.yaml": units("{path: app, varsFrom: [{secret: vars}]}"), "app/a.yaml": configMap("app", "${PASSWORD}")})
	w.cli(0, "suspend", "app")
	w.delete("ConfigMap/app")
	w.writeFiles(files{"app/broken.yaml": "kind: ["})
	if said := w.cli(1, "diff", w.repo.Dir); strings.Contains(said, "hunter2") || !strings.Contains(said, "create ConfigMap") {
		t.Errorf("diff says %s", said)
	}
}
