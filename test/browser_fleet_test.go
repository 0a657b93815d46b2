//go:build browser

package test

import (
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
)

func TestTheFleetInABrowser(t *testing.T) {
	prod := newWorld(t)
	f := newFleet(prod)
	staging := f.member(shared)
	const both = "{path: ../shop}, {path: ../search}"
	f.commit(together(f.settingsOf(staging, "staging", "", both), f.settingsOf(prod, "prod", "after: {clusters: [staging]}", both),
		files{"shop/a.yaml": value("a", "1"), "search/a.yaml": neverReady}))
	staging.join("staging")
	prod.join("prod")
	prod.awaitValue("a", "1")
	const markup = "<img src=x onerror=alert(1)>"
	f.reports.git("checkout", "--quiet", "--orphan", "status/lab")
	f.reports.commit(files{"report.json": `{"version": 1, "cluster": "lab", "time": "2020-01-01T00:00:00Z",
	  "units": {"shop": {"state": "Synced", "health": "Healthy"}, "` + markup + `": {"state": "Synced", "health": "Healthy"}}}`})

	b := prod.browse()
	b.awaitValue(`document.getElementById("fleet-link").hidden`, "false")
	b.do(chromedp.Click("#fleet-link"))
	b.shows("#matrix", "lab", "its report is stale", "prod", "Goes first", "runs there, and it is Progressing", "Healthy", markup)
	b.awaitValue(`document.querySelectorAll("#matrix img, #matrix tr:not(.stages) td:nth-child(2) .good").length`, "0")
	b.photograph("fleet")
	b.do(chromedp.EmulateViewport(390, 800), chromedp.Click("#search"), chromedp.KeyEvent("prod shop"))
	b.awaitValue(`[...document.querySelectorAll("#matrix strong")].map(name => name.textContent)`, "prod,shop")
	b.photograph("fleet-narrow")
	b.do(chromedp.KeyEvent(" nothing"))
	b.shows("#matrix", "No cluster or unit matches")
	f.reports.gitDown.Store(true)
	b.shows("#warning", "503")
	if shown := b.eval(`document.getElementById("matrix").textContent`); strings.Contains(shown, "Healthy") {
		t.Errorf("without reports it shows %q", shown)
	}
}
