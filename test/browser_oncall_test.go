//go:build browser

package test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// press works a control with the mouse, where a person would see it, or with the keyboard.
type press func(b browser, selector string)

func byMouse(b browser, selector string) {
	b.t.Helper()
	var at struct{ X, Y float64 }
	b.eventually(func() string {
		found := b.eval(fmt.Sprintf(`(node => {
			node?.scrollIntoView({block: "center"});
			const box = node?.getClientRects()[0], x = box?.x + box?.width / 2, y = box?.y + box?.height / 2;
			return box && node.contains(document.elementFromPoint(x, y)) && JSON.stringify({x, y});
		})(document.querySelector(%q))`, selector))
		return unless(json.Unmarshal([]byte(found), &at) == nil, "%s cannot be reached with the mouse", selector)
	})
	b.do(chromedp.MouseClickXY(at.X, at.Y))
}

func byKeyboard(b browser, selector string) {
	b.t.Helper()
	b.eventually(func() string {
		if b.eval(fmt.Sprintf(`document.activeElement === document.querySelector(%q)`, selector)) == "true" {
			return ""
		}
		isRow := strings.HasPrefix(selector, "#units") && b.eval(`document.activeElement.matches("#units a")`) == "true"
		if isRow && b.eval(`document.activeElement.closest("li").nextSibling !== null`) == "true" {
			b.do(chromedp.KeyEvent(kb.ArrowDown))
		} else {
			b.do(chromedp.KeyEvent(kb.Tab))
		}
		return selector + " cannot be reached with the keyboard"
	})
	b.do(chromedp.KeyEvent(kb.Enter))
}

func (b browser) hasOpen(unit string) {
	b.t.Helper()
	want := "false "
	if unit != "" {
		want = "true #" + unit
		b.shows("#detail-name", unit)
		b.shows("#detail-body", "History")
	}
	b.awaitValue(`document.querySelector("dialog").open + " " + location.hash`, want)
}

// incident has a unit that crashes, holds a deletion and has drifted, and one that waits for its window.
func (w *world) incident() (pod string) {
	w.deploy(files{
		"holdfast.yaml":    units("{path: admin-api}, {path: api, dependsOn: [admin-api], timeout: 1s}, {path: batch}"),
		"admin-api/a.yaml": configMap("a", "1", "holdfast.dev/drift: report"), "batch/b.yaml": configMap("b", "1"),
		"api/api.yaml": documents(deployment("api", "replicas: 0,", ""), claim("data", "storageClassName: later,")),
	})
	w.await("", "Synced", "health", "Healthy")
	w.push(files{
		"holdfast.yaml": units(`{path: admin-api}, {path: api, dependsOn: [admin-api], timeout: 1s}, {path: batch, windows: [{kind: allow, schedule: "0 0 29 2 *", duration: 1m}]}`),
		"batch/b.yaml":  configMap("b", "2"), "api/api.yaml": deployment("api", "replicas: 1,", ""),
	})
	pod = w.crash("api")
	w.edit("ConfigMap/a", "{data: {key: edited}}")
	w.await("api", "Held", "health", "Degraded")
	w.cli(0, "freeze", "api", "--reason=an incident")
	return pod
}

func TestEveryControlInABrowser(t *testing.T) {
	w := newWorld(t)
	pod := w.incident()
	// This cluster has no kubelet. The test on a node reads a real one's logs through the same route.
	w.proxy(func(rw http.ResponseWriter, r *http.Request, forward http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/log") {
			_, _ = fmt.Fprint(rw, strings.Repeat("starting\n", 50), "\x1b[31m<b>panic</b>\x1b[0m: no database\n")
			for more := time.Tick(50 * time.Millisecond); r.URL.Query().Has("follow") && r.Context().Err() == nil; <-more {
				_, _ = fmt.Fprintln(rw, "trying again")
				_ = http.NewResponseController(rw).Flush()
			}
			return
		}
		forward.ServeHTTP(rw, r)
	})
	b := w.browseAs(w.file("proxied"))
	t.Cleanup(b.page.Kill)
	b.shows("header", "holdfast-sandbox", "http://127.0.0.1")
	b.shows("#banners .bad", "api", "0 of 1 ready")
	b.shows("#windows", "Closed", "holds a change of 1", "batch")
	b.shows("#drift .standing", "Differs from git now", "data.key")
	b.shows(`#units [data-key="batch"] code`, w.status("batch").fields["applied-revision"][:7]+" → ")
	b.eval(`navigator.clipboard.writeText = async text => { window.copied = text }`)

	for _, width := range []int64{1280, 390} {
		b.do(chromedp.EmulateViewport(width, 800))
		b.photograph(fmt.Sprint("incident-", width))
		for _, press := range []press{byMouse, byKeyboard} {
			b.pressAll(press, pod, fmt.Sprint("panel-", width))
		}
		byMouse(b, `#graph a[href="#api"]`)
		b.hasOpen("api")
		b.do(chromedp.KeyEvent(kb.Escape))
		b.hasOpen("")
	}
	b.awaitValue(`[...document.querySelectorAll(".note")].every(note => note.scrollHeight <= note.clientHeight && note.scrollWidth <= note.clientWidth)`, "true")
	b.awaitValue("navigation.currentEntry.index", "0")

	b.do(chromedp.EmulateViewport(1280, 800))
	byMouse(b, "#search")
	b.do(chromedp.KeyEvent("api" + kb.Enter))
	b.hasOpen("api")
	b.do(chromedp.MouseClickXY(10, 400))
	b.hasOpen("")
	byMouse(b, `#filters [data-key="Held"]`)
	b.do(chromedp.Reload())
	b.shows("#count", "1 of 3")
	b.awaitValue(`search.value + document.querySelector('[aria-pressed="true"]').textContent`, "apiHeld 1")
}

func (b browser) pressAll(press press, pod, picture string) {
	b.t.Helper()
	copies := func(selector, command string) {
		b.t.Helper()
		b.eval("window.copied = ''")
		press(b, selector)
		b.awaitValue("copied", b.expand("holdfast "+command+" -n $NS-system --name $NS --kubeconfig="+b.file("proxied")+" --context=holdfast-sandbox"))
	}
	copies("#held .copy", "approve api")
	press(b, `#filters [data-key="Waiting"]`)
	b.shows("#count", "1 of 3")
	press(b, `#filters [data-key="Waiting"]`)
	b.awaitValue(`document.getElementById("count").textContent`, "3")
	for selector, unit := range map[string]string{"#banners a": "api", "#held a": "api", `#windows [data-key="batch"]`: "batch", "#drift a": "admin-api"} {
		press(b, selector)
		b.hasOpen(unit)
		b.do(chromedp.KeyEvent(kb.Escape))
		b.hasOpen("")
	}
	press(b, `#units [data-key="batch"]`)
	b.shows("#detail-body", "Changes that wait", "ConfigMap", "holdfast promote batch")
	press(b, "#close")
	b.hasOpen("")

	press(b, `#units [data-key="api"]`)
	b.shows(".tree", "ReplicaSet", pod, "keeps crashing", "Back-off restarting")
	b.shows("#history", "frozen (an incident)", "as claimed")
	copies("#detail .copy", "logs api")
	press(b, "button.logs")
	b.shows(".log", "<b>panic</b>: no database")
	b.shows(".since:not([hidden]) .log", "trying again")
	b.eval(`document.querySelector(".since:not([hidden]) .log").scrollTop = 40`)
	before := b.eval(`document.querySelector(".since:not([hidden]) .log").textContent.length`)
	b.eval(`document.querySelector("button.manifest").click()`)
	b.shows(".manifest-text", "kind: Deployment")
	b.eval(`document.querySelector("button.manifest").click()`)
	b.awaitValue(`(log => log.textContent.length > `+before+` && log.scrollTop)(document.querySelector(".since:not([hidden]) .log"))`, "40")
	b.awaitValue(`document.querySelector("dialog").scrollWidth <= innerWidth`, "true")
	b.photograph(picture)
	press(b, "button.logs")
	b.awaitValue(`document.querySelector(".log")`, "null")
	press(b, `#detail [data-key="admin-api"]`)
	b.hasOpen("admin-api")
	press(b, `#detail [data-key="api"]`)
	b.hasOpen("api")
	press(b, "#close")
	b.hasOpen("")
}

// doubts checks the tab's title, the header, the rows and the panel.
func (b browser) doubts(headline, word string) {
	b.t.Helper()
	b.shows("title", headline)
	b.shows("#summary", headline)
	b.shows("#units", word)
	b.awaitValue(`document.querySelectorAll("header .good, #units .good, #graph .good, #detail-body > p .good").length`, "0")
}

func TestSevenTabsAndAStoppedAgentInABrowser(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{"a.yaml": configMap("a", "1")})
	b := w.browse()
	b.do(chromedp.Navigate("about:blank"))
	_, closeFirst := b.newTab("")
	var tabs []browser
	for range 7 {
		tab, _ := b.newTab("#root")
		tab.shows("#summary", "Synced", "Healthy")
		tab.hasOpen("root")
		tabs = append(tabs, tab)
	}
	closeFirst()
	w.agent.Kill()
	for _, tab := range tabs {
		tab.doubts("Agent stopped", "was Synced")
		tab.shows("#detail-body", "The agent has stopped", "was Synced")
	}
	last := tabs[len(tabs)-1]
	last.do(chromedp.EmulateViewport(1280, 800), chromedp.KeyEvent(kb.Escape))
	last.photograph("stopped")
	w.cli(0, "uninstall", "--purge")
	last.shows("#summary", "Agent removed")
	last.photograph("removed")
}

func TestAClusterThatHangsOrRefusesInABrowser(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{"a.yaml": configMap("a", "1")})
	var hangs, refuses atomic.Bool
	w.proxy(func(rw http.ResponseWriter, r *http.Request, forward http.Handler) {
		switch {
		case refuses.Load():
			rw.WriteHeader(http.StatusUnauthorized)
		case hangs.Load():
			<-r.Context().Done()
		default:
			forward.ServeHTTP(rw, r)
		}
	})
	b := w.browseAs(w.file("proxied"))
	t.Cleanup(b.page.Kill)
	for _, fault := range []struct {
		is   *atomic.Bool
		text string
	}{{&refuses, "refuses your credentials"}, {&hangs, "does not answer"}} {
		b.shows("#summary", "Healthy")
		fault.is.Store(true)
		b.doubts("Cannot tell", "Synced?")
		b.shows("#warning", fault.text)
		b.photograph("cannot-tell")
		fault.is.Store(false)
	}
	b.shows("#summary", "Healthy")
	b.page.Kill()
	b.doubts("Cannot tell", "Synced?")
}
