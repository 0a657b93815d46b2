//go:build browser

package test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/holdfast-gitops/holdfast/internal/testing/sandbox"
)

const giteaPassword = "a-long-password"

// startGitea has the organisation acme, with olga in its team ops and mia in shop. It returns the flags for a page at an address.
func (w *world) startGitea(page string) []string {
	address, dir := w.freeAddress(), w.file("gitea")
	host, port, _ := strings.Cut(address, ":")
	w.must(os.MkdirAll(dir, 0o700))
	w.must(os.WriteFile(dir+"/app.ini", fmt.Appendf(nil, `I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
WORK_PATH = %s
[server]
HTTP_ADDR = %s
HTTP_PORT = %s
ROOT_URL = http://%s/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[cron.update_checker]
ENABLED = false
`, dir, host, port, address), 0o600))
	w.run("gitea", "--config", dir+"/app.ini", "migrate")
	for _, name := range []string{"owner", "olga", "mia", "sam"} {
		w.run("gitea", "--config", dir+"/app.ini", "admin", "user", "create", "--username", name, "--password", giteaPassword, "--email", name+"@example.com", "--must-change-password=false")
	}
	server := must(sandbox.Start(w.file("gitea.log"), must(sandbox.Tool("gitea")), w.home.Env(), "--config", dir+"/app.ini", "web"))
	w.t.Cleanup(server.Kill)
	w.awaitPage("http://"+address+"/api/healthz", "pass")
	var made struct {
		ID     int
		Client string `json:"client_id"`
		Secret string `json:"client_secret"`
	}
	api := func(method, path, body string) {
		status, text := sharedPage{world: w, url: "http://" + address}.newUser().call(method, "http://owner:"+giteaPassword+"@"+address+"/api/v1"+path, body, "Content-Type", "application/json")
		if _ = json.Unmarshal([]byte(text), &made); status >= http.StatusMultipleChoices {
			w.t.Fatalf("%s: %s", path, text)
		}
	}
	api(http.MethodPost, "/orgs", `{"username": "acme"}`)
	for team, member := range map[string]string{"ops": "olga", "shop": "mia"} {
		api(http.MethodPost, "/orgs/acme/teams", `{"name": "`+team+`", "permission": "read", "units": ["repo.code"]}`)
		api(http.MethodPut, fmt.Sprintf("/teams/%d/members/%s", made.ID, member), "")
	}
	api(http.MethodPost, "/user/applications/oauth2", `{"name": "Holdfast", "confidential_client": true, "redirect_uris": ["http://`+page+`/login/callback"]}`)
	w.must(os.WriteFile(w.file("client-secret"), []byte(made.Secret), 0o600))
	var settings struct{ Issuer string }
	_, text := sharedPage{world: w, url: "http://" + address}.newUser().call(http.MethodGet, "/.well-known/openid-configuration", "")
	w.must(json.Unmarshal([]byte(text), &settings))
	return []string{"--oidc-issuer=" + settings.Issuer, "--oidc-client-id=" + made.Client, "--oidc-secret=" + w.file("client-secret")}
}

func (p sharedPage) browserOf(name string) browser {
	b := p.openBrowser(p.url + "/")
	b.do(chromedp.SendKeys("#user_name", name), chromedp.SendKeys("#password", giteaPassword), chromedp.Click("form button.primary"), chromedp.Click("#authorize-app"), chromedp.WaitVisible("#logout"))
	return b
}

func (b browser) open(unit string) {
	b.eval(fmt.Sprintf("location.hash = %q", unit))
	b.shows("#detail-name", unit)
}

// ask opens an action, which must say some things.
func (b browser) ask(verb string, parts ...string) {
	b.t.Helper()
	b.awaitValue(fmt.Sprintf(`document.querySelector("[data-verb=%s]:enabled")?.click(), document.getElementById("confirm").open`, verb), "true")
	b.shows("#confirm", parts...)
}

func (b browser) press(verb string, parts ...string) {
	b.t.Helper()
	b.ask(verb, parts...)
	b.do(chromedp.Click("#go"))
	b.awaitValue(`document.getElementById("confirm").open && document.getElementById("confirm").textContent`, "false")
}

func TestPeopleLogInAndActInABrowser(t *testing.T) {
	w := newWorld(t)
	address := w.freeAddress()
	page := w.servePage(address, w.startGitea(address)...)
	w.bindOperators("acme:ops")
	w.bind("acme:shop", "Role", "$NS-team.shop", "$NS-system")
	w.bind("acme:shop", "ClusterRole", "view", "$NS")
	shop := func(version string) files {
		return files{"shop/app.yaml": documents(deployment("shop", "replicas: 0,", ""), configMap("shop", version))}
	}
	w.deploy(together(shop("1"), files{
		"holdfast.yaml":  settings("units: [{path: database}, {path: shop, drift: report, dependsOn: [database]}, {path: payroll, dependsOn: [database]}]\nteams: [{name: shop, units: [shop], may: [steer]}]"),
		"shop/data.yaml": claim("data", "storageClassName: later,"), "database/a.yaml": configMap("database", "1"), "payroll/a.yaml": configMap("payroll", "1"),
	}), "--interval=300ms")
	w.await("shop", "Synced", "health", "Healthy")
	operator, member := page.browserOf("olga"), page.browserOf("mia")
	operator.shows("#units", "payroll", "shop")
	member.shows("#count", "1")
	member.open("shop")
	operator.open("shop")

	member.press("freeze", "New commits wait")
	member.shows("#windows", "Frozen", "shop")
	w.commit(together(shop("2"), files{"shop/data.yaml": ""}))
	member.shows("#detail", "Changes that wait", "by sandbox", `+  key: "2"`, "Promote: you lack the right promote", "Restart: you may not patch")
	member.photograph("team-waiting")
	operator.ask("promote", `-  key: "1"`, "remove PersistentVolumeClaim")
	operator.photograph("promote")
	w.commit(shop("3"))
	member.shows("#detail", `+  key: "3"`)
	operator.do(chromedp.Click("#go"))
	operator.shows("#confirm", "nothing was done")
	operator.do(chromedp.Click("#cancel"))
	operator.shows("#detail .diff", `+  key: "3"`)
	operator.awaitValue(`document.getElementById("confirm").close(), document.querySelector("[data-verb=promote]").click(), document.getElementById("confirm").textContent.includes('key: "3"')`, "true")
	operator.press("promote")
	w.awaitValue("shop", "3")
	member.press("unfreeze")
	member.shows("#actions", "Approve deletions: you lack the right approve")
	operator.prefer("dark")
	operator.ask("approve", "PersistentVolumeClaim", "cannot be undone")
	operator.photograph("approve-dark")
	operator.press("approve")
	w.await("shop", "Synced", "health", "Healthy")

	w.edit("ConfigMap/shop", "{data: {key: edited}}")
	member.press("force", "data.key")
	w.awaitValue("shop", "3")
	member.press("sync")
	operator.press("restart", "Deployment "+w.name+"/shop")
	member.press("suspend")
	member.shows("#drift", "not looked for in 1 suspended unit")
	member.press("resume")
	w.push(shop("4"))
	w.await("shop", "Synced", "health", "Healthy")
	member.shows("#detail dl", w.status("shop").fields["applied-revision"][:7])
	member.eval(`location.hash = ""`)
	member.open("shop")
	member.press("rollback", "back to")
	w.awaitValue("shop", "3")
	member.press("unpin")
	w.awaitValue("shop", "4")
	member.shows("#history", "olga@example.comrestarted the pods", "mia@example.comsuspended", "olga@example.comapproved")
	member.eval(`document.querySelector(".manifest").click()`)
	member.shows(".manifest-text", `key: "4"`)
	member.do(chromedp.EmulateViewport(390, 800))
	member.photograph("team-narrow")

	stranger := page.browserOf("sam")
	stranger.shows("body", "No access", "You may see no unit")
	stranger.photograph("stranger")
	stranger.do(chromedp.Click("#logout"), chromedp.WaitVisible(".notice"))
	stranger.shows("body", "You are logged out")
	stranger.photograph("logged-out")
}
