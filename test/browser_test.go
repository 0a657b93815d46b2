//go:build browser

package test

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/internal/testing/sandbox"
	holdfastobject "github.com/holdfast-gitops/holdfast/object"
)

// chromedp types a key even if the page has taken it.
var focusSearch = chromedp.KeyEvent("/" + kb.Backspace)

// browser is headless Chromium on the world's page.
type browser struct {
	*world
	ctx  context.Context
	url  string
	page *sandbox.Process
}

func (w *world) browse() browser { return w.browseAs(w.cluster.Kubeconfig) }

func (w *world) browseAs(kubeconfig string) browser {
	address := w.freeAddress()
	server := w.backgroundAs(kubeconfig, "ui", "--listen="+address)
	w.awaitOutput(server, "?key=")
	_, key, _ := strings.Cut(strings.TrimSpace(server.Output()), "?")
	b := w.openBrowser("http://" + address + "/?" + key)
	b.url, b.page = "http://"+address+"/", server
	return b
}

func (w *world) openBrowser(url string) browser {
	path, err := exec.LookPath(cmp.Or(os.Getenv("CHROMIUM"), "chromium"))
	w.must(err)
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	allocator, free := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, cancel := chromedp.NewContext(allocator)
	w.t.Cleanup(func() { cancel(); free() })
	b := browser{world: w, ctx: ctx, url: url}
	b.do(chromedp.EmulateViewport(1280, 800))
	must(chromedp.Call(b.ctx, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{Source: noteThrown}))
	b.do(chromedp.Navigate(b.url))
	return b
}

// newTab opens the page once more in the same browser.
func (b browser) newTab(fragment string) (tab browser, closeTab func()) {
	b.ctx, closeTab = chromedp.NewContext(b.ctx)
	b.t.Cleanup(closeTab)
	b.do(chromedp.Navigate(b.url + fragment))
	return b, closeTab
}

func (b browser) do(actions ...chromedp.Action[chromedp.Void]) {
	b.must(chromedp.Do(b.ctx, actions...))
}

const noteThrown = `addEventListener("error", e => window.thrown = e.error); addEventListener("unhandledrejection", e => window.thrown = e.reason)`

// eval fails once the page's own code has.
func (b browser) eval(expression string) string {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("if (window.thrown) throw window.thrown; String(("+expression+"))"))
	b.must(err)
	return value
}

func (b browser) awaitValue(expression, want string) {
	b.t.Helper()
	b.eventually(func() string {
		return unless(b.eval(expression) == want, "%s is %q, want %q", expression, b.eval(expression), want)
	})
}

func (b browser) shows(selector string, parts ...string) {
	b.t.Helper()
	b.eventually(func() string {
		text := b.eval(fmt.Sprintf("document.querySelector(%q)?.textContent", selector))
		return unless(containsAll(text, parts), "want %q in %s, have %.2000q", parts, selector, text)
	})
}

// photograph checks that nothing overflows, and saves a picture if HOLDFAST_SCREENSHOTS names a folder.
func (b browser) photograph(name string) {
	b.t.Helper()
	b.awaitValue("document.documentElement.scrollWidth <= innerWidth", "true")
	if dir := os.Getenv("HOLDFAST_SCREENSHOTS"); dir != "" {
		b.must(os.WriteFile(filepath.Join(dir, name+".png"), must(chromedp.Run(b.ctx, chromedp.FullScreenshot(100))), 0o600))
	}
}

func (b browser) prefer(scheme string) {
	must(chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}}))
}

func TestThePageInABrowser(t *testing.T) {
	w := newWorld(t)
	w.start()
	w.sync().is("Failed")
	b := w.browse()
	b.shows("body", "There are no units yet", "has no commits")
	b.photograph("empty")

	initial := files{"holdfast.yaml": settings(`units:
- {path: network}
- {path: certificates}
- {path: database, dependsOn: [network], windows: [{kind: deny, schedule: "0 0 1 7 *", duration: 1m}]}
- {path: ingress, dependsOn: [network, certificates]}
- {path: apps/*, dependsOn: [database, ingress]}`), "database/data.yaml": claim("data", "storageClassName: later,")}
	for _, dir := range []string{"network", "certificates", "database", "ingress", "apps/checkout", "apps/search", "apps/storefront"} {
		initial[dir+"/app.yaml"] = documents(deployment(filepath.Base(dir), "replicas: 0,", ""), configMap(filepath.Base(dir), "1"))
	}
	w.push(initial)
	b.shows("#summary", "Synced", "Healthy")
	b.shows("#windows", "Open", "database")
	b.awaitValue(`document.querySelectorAll("#graph .edge").length`, "9")
	b.photograph("healthy")

	w.edit("ConfigMap/storefront", "{data: {key: edited}}")
	w.push(files{"database/data.yaml": "", "apps/search/app.yaml": documents(deployment("search", "replicas: 2,", ""), configMap("search", "1"))})
	b.shows("#held", "PersistentVolumeClaim", "holdfast approve database -n "+w.system())
	b.shows("#drift", "storefront", "data.key", "kubectl-edit")
	b.shows("#units", "0 of 2 ready")
	b.photograph("held")
	const hostile = `<img src=x onerror="document.title='run'">`
	w.push(files{"apps/checkout/app.yaml": configMap("checkout", "1", "holdfast.dev/prune: '"+strings.ReplaceAll(hostile, "'", "''")+"'")})
	b.shows("#units li", "checkout", "Failed", "<img src=x")
	b.photograph("failing")

	b.do(focusSearch, chromedp.KeyEvent("check"))
	b.shows("#count", "1 of 7")
	b.do(chromedp.KeyEvent(kb.ArrowDown), chromedp.KeyEvent(kb.Enter))
	b.shows("dialog[open]", "Problems", "<img src=x", "Deployment "+w.name+"/checkout", "History")
	b.awaitValue(`document.images.length + document.title`, "1Failed, Progressing · holdfast-sandbox · "+w.name)
	b.awaitValue(`performance.getEntriesByType("resource").every(r => r.name.startsWith(location.origin))`, "true")
	b.prefer("light")
	light := b.eval("getComputedStyle(document.body).backgroundColor")
	b.prefer("dark")
	b.awaitValue(fmt.Sprintf("getComputedStyle(document.body).backgroundColor != %q", light), "true")
	b.photograph("unit-dark")
	b.do(chromedp.KeyEvent(kb.Escape), chromedp.EmulateViewport(380, 700))
	b.awaitValue(`document.querySelector("dialog").open + " " + document.activeElement.dataset.key`, "false checkout")
	b.photograph("narrow-dark")
}

// The records are written here, since their number is all that matters.
func TestAThousandUnitsInABrowser(t *testing.T) {
	w := newWorld(t)
	write := func(unit string, state record.State, dependsOn ...string) {
		var r record.Record
		r.State, r.Health, r.Settings.DependsOn, r.Kinds = state, holdfastobject.Healthy, dependsOn, map[string]int{"ConfigMap": 4}
		r.AppliedRevision, r.AttemptedRevision = "4f2a9c1d", "4f2a9c1d"
		annotations, data := r.Encode()
		must(w.cluster.Client.CoreV1().ConfigMaps(w.system()).Create(t.Context(), &corev1.ConfigMap{Data: data, ObjectMeta: metav1.ObjectMeta{
			Name: record.Name(w.name, unit), Annotations: annotations, Labels: map[string]string{holdfastobject.LabelRecord: w.name},
		}}, metav1.CreateOptions{}))
	}
	write("", record.Synced)
	w.create(`{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: $NS, namespace: $NS-system}, spec: {renewTime: "2999-01-01T00:00:00.000000Z"}}`)
	write("infra", record.Synced)
	write("database", record.Synced, "infra")
	for i := range 998 {
		write(fmt.Sprint("app-", i), record.Synced, []string{"infra", "database", "database"}[i%3])
	}
	b := w.browse()
	b.shows("#count", "1000")
	b.eval(`window.redrawn = 0, new MutationObserver(changes => redrawn += changes.length).observe(document.querySelector("#units"), {childList: true, subtree: true})`)
	w.annotate(w.record("app-500"), "holdfast.dev/state", "Failed")
	b.shows("#units li", "app-500", "Failed")
	b.awaitValue("redrawn < 10", "true")
	b.awaitValue(`[...document.querySelectorAll("#graph text:not(.small)")].map(name => name.textContent).sort()`, "app-500,database")
	b.photograph("thousand")
	b.do(chromedp.KeyEvent(kb.Tab + kb.Tab))
	b.awaitValue("document.activeElement.id", "search")
	b.eval("document.activeElement.blur()")
	b.do(focusSearch, chromedp.KeyEvent("app-99"))
	b.shows("#count", "9 of 1000")
	b.shows("#graph-section", "Around app-99", "infra")
}
