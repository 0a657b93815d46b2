package test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
)

func TestASecondRunFetchesNoPinnedChart(t *testing.T) {
	w := newWorld(t)
	h := w.newHost()
	w.publishChart(h, "published")
	var requests atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		http.FileServer(http.Dir(w.file("charts"))).ServeHTTP(rw, r)
	}))
	t.Cleanup(server.Close)
	fetches := func(version string) bool {
		t.Helper()
		w.commit(files{"holdfast.yaml": units(fmt.Sprintf("{name: db, helm: {chart: db, repo: %q, version: %q}}", server.URL, version))})
		rendered, problems, _ := holdfast(t, []string{"XDG_CACHE_HOME=" + w.file("users-cache")}, "render", w.repo.Dir)
		w.says(rendered+problems, "name: published")
		return requests.Swap(0) > 0
	}
	if !fetches("1.0.0") || fetches("1.0.0") || !fetches("1.x") || !fetches("1.x") {
		t.Error("an exact version must be fetched once, and a range each time")
	}
	for _, name := range must(filepath.Glob(w.file("users-cache/holdfast/charts/*/blobs/*"))) {
		w.must(os.WriteFile(name, []byte("altered"), 0o600))
	}
	if !fetches("1.0.0") || fetches("1.0.0") {
		t.Error("an altered copy must be fetched again, once")
	}
}

// The unit broken shows whether the units that a change does not touch are rendered.
func TestAReviewRendersWhatItsChangeReaches(t *testing.T) {
	w := newWorld(t)
	listed := func(more string) string {
		return settings("units: [{path: broken}, {path: overlay}, {path: plain" + more + "}, {path: top}]")
	}
	w.commit(files{
		"holdfast.yaml": listed(""), "broken/a.yaml": "kind: [", "plain/a.yaml": configMap("plain", "1"), "plain/b.yaml": configMap("other", "1"),
		"overlay/kustomization.yaml": "{resources: [../base], namePrefix: p-}", "base/kustomization.yaml": "resources: [../shared/a.yaml]", "shared/a.yaml": configMap("shared", "1"),
		"top/u.yaml": "{apiVersion: holdfast.dev/v1, kind: Unit, metadata: {name: child}, spec: {path: ../child}}", "child/a.yaml": configMap("child", "1"),
	})
	for want, change := range map[string]files{
		"update ConfigMap $NS/p-shared": {"shared/a.yaml": configMap("shared", "2")},
		"update ConfigMap $NS/child":    {"child/a.yaml": configMap("child", "2")},
		"team: a":                       {"holdfast.yaml": listed(", labels: {team: a}")},
	} {
		w.writeFiles(change)
		review := w.cliAs("", 1, "diff", w.repo.Dir, "--against=HEAD")
		w.says(review, want)
		w.neverSays(review, "broken")
		w.git("stash", "--include-untracked")
	}
	w.writeFiles(files{"plain/b.yaml": configMap("child", "2")})
	review, problems, _ := holdfast(t, nil, "diff", w.repo.Dir, "--against=HEAD")
	w.says(review+problems, "hold ConfigMap $NS/other", "unit child owns it", "unit broken")
	w.writeFiles(files{"plain/b.yaml": documents(configMap("other", "1"), configMap("child", "2"))})
	review, _, _ = holdfast(t, nil, "diff", w.repo.Dir, "--against=HEAD")
	w.says(review, "unit child declares it too")
	w.says(w.cliAs("", 0, "units", w.repo.Dir), ". child", "broken")
}

func TestAReviewShowsNoChangeForDataThatABrokenUnitHad(t *testing.T) {
	w := newWorld(t)
	w.commit(files{
		"holdfast.yaml": settings("units: [{path: vars}, {path: app, varsFrom: [{configMap: v}]}]"),
		"vars/v.yaml":   configMap("v", "1"), "app/a.yaml": configMap("a", "${key}"),
	})
	w.writeFiles(files{"vars/v.yaml": configMap("v", "2")})
	w.says(w.cliAs("", 1, "diff", w.repo.Dir, "--against=HEAD"), "update ConfigMap $NS/a")
	w.writeFiles(files{"vars/v.yaml": "kind: ["})
	review, problems, _ := holdfast(t, nil, "diff", w.repo.Dir, "--against=HEAD")
	w.says(review+problems, "unit vars")
	w.neverSays(review, "update")
}
