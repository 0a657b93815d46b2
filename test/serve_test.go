package test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

// unitRoutes are all that are about one unit, with an object and a pod of the same name.
func unitRoutes(unit string) []string {
	base := "/units/" + unit
	return []string{"GET " + base, "GET " + base + "/actions", "POST " + base + "/actions/suspend", "GET " + base + "/manifest?kind=ConfigMap&namespace=$NS&name=" + unit,
		"GET " + base + "/logs/$NS/" + unit, "GET " + base + "/logs/$NS/" + unit + "/follow"}
}

// overviewWith reads the stream until it has some texts, and returns all that it has sent.
func (u user) overviewWith(parts ...string) (all string) {
	u.t.Helper()
	reply := u.request(http.MethodGet, "/events", "")
	defer func() { _ = reply.Body.Close() }()
	defer time.AfterFunc(patience, func() { _ = reply.Body.Close() }).Stop()
	for lines := bufio.NewReader(reply.Body); ; {
		line, err := lines.ReadString('\n')
		if all += line; containsAll(line, parts) {
			return all
		} else if err != nil {
			u.t.Fatalf("want %q in the stream, have %.3000s", parts, all)
		}
	}
}

type offer struct{ Verb, Token, Refusal, Diff string }

func (u user) offerOf(unit, verb string) (found offer) {
	u.t.Helper()
	u.eventually(func() string {
		var all []offer
		_, text := u.call(http.MethodGet, "/units/"+unit+"/actions", "")
		_ = json.Unmarshal([]byte(text), &all)
		for _, one := range all {
			if one.Verb == verb {
				found = one
			}
		}
		return unless(found.Verb != "", "%s is not among %s", verb, text)
	})
	return found
}

func (u user) takeOnShop(o offer, want int, headers ...string) {
	u.t.Helper()
	if status, text := u.call(http.MethodPost, "/units/shop/actions/"+o.Verb, `{"token": "`+o.Token+`"}`, headers...); status != want {
		u.t.Fatalf("%s: %d %s, want %d", o.Verb, status, text, want)
	}
}

func TestOnlyAGoodLoginGivesASession(t *testing.T) {
	w := newWorld(t)
	page := w.servePageWith(w.newProvider())
	isOut := func(u user, why string) {
		t.Helper()
		if status, text := u.call(http.MethodGet, "/me", ""); status != http.StatusUnauthorized {
			t.Errorf("%s gives %d %s", why, status, text)
		}
	}
	for _, route := range append(unitRoutes("a"), "GET /events", "GET /fleet", "GET /main.js", "GET /index.html", "GET /nothing") {
		method, path, _ := strings.Cut(route, " ")
		if status, text := page.newUser().call(method, path, ""); status != http.StatusUnauthorized {
			t.Errorf("without a session %s gives %d %s", route, status, text)
		}
	}
	for refusal, bad := range map[string]claims{
		"which is empty": {"email": ""}, "no claim email": {"email": 1}, "not verified": {"email_verified": false}, "has not verified": {"email_verified": nil},
		"system:admin": {"email": "system:admin"}, "system:masters": {"groups": []string{"system:masters"}}, "malformed": {"email": "a\nb"},
		"is expired": {"exp": time.Now().Add(-time.Hour).Unix()}, "another login": {"nonce": "earlier"}, "audience": {"aud": "another"}, "different provider": {"iss": "https://example.com"},
	} {
		u := page.newUser()
		_, text := u.logIn(person("a", nil, bad))
		w.says(text, refusal)
		isOut(u, refusal)
	}

	t.Log("The provider's answer works once, and only in the browser that asked.")
	ann, site := page.newUser(), must(url.Parse(page.url))
	var callback string
	var attempt []*http.Cookie
	ann.CheckRedirect = func(r *http.Request, _ []*http.Request) error {
		if r.URL.Path == "/login/callback" {
			callback, attempt = r.URL.String(), ann.Jar.Cookies(site)
			_, text := page.newUser().call(http.MethodGet, callback, "")
			w.says(text, "did not begin in this browser")
		}
		return nil
	}
	manyGroups := make([]string, 200)
	for i := range manyGroups {
		manyGroups[i] = fmt.Sprintf("a-group-with-a-long-name-%d", i)
	}
	ann.logIn(person("ann", manyGroups, nil))
	_, me := ann.call(http.MethodGet, "/me", "")
	w.says(me, "$NS:ann@example.com")
	thief := page.newUser()
	thief.Jar.SetCookies(site, attempt)
	_, text := thief.call(http.MethodGet, callback, "")
	w.says(text, "refuses the code")
	isOut(thief, "a replay")

	session := ann.Jar.Cookies(site)
	altered := *session[0]
	altered.Value = altered.Value[:40] + strings.Repeat("A", 8) + altered.Value[48:]
	thief.Jar.SetCookies(site, append([]*http.Cookie{&altered}, session[1:]...))
	isOut(thief, "an altered cookie")
	thief.Jar.SetCookies(site, []*http.Cookie{{Name: "holdfast-session-0", Value: attempt[0].Value}, {Name: "holdfast-session-1", MaxAge: -1}, {Name: "holdfast-session-2", MaxAge: -1}})
	isOut(thief, "the cookie of an attempt")

	second := w.freeAddress()
	page.replica(second)
	_, me = ann.call(http.MethodGet, "http://"+second+"/me", "")
	w.says(me, "$NS:ann@example.com")
	third := w.freeAddress()
	page.replica(third, "--claim-prefix=other:")
	_, me = ann.call(http.MethodGet, "http://"+third+"/me", "")
	w.says(me, "your session has ended")
	ann.call(http.MethodPost, "/logout", "")
	isOut(ann, "a logout")
	thief.Jar.SetCookies(site, session)
	isOut(thief, "a copy from before the logout")

	brief := page
	brief.url = "http://" + w.freeAddress()
	brief.replica(strings.TrimPrefix(brief.url, "http://"), "--public-url="+brief.url, "--session-life=2s")
	bob := brief.loggedIn("bob")
	bob.call(http.MethodGet, "/events", "") // It returns once the stream has ended.
	isOut(bob, "a session past its time")

	hasty := page.loggedIn("hasty")
	w.eventually(func() string {
		status := 0
		for i := 0; i < 200 && status != http.StatusTooManyRequests; i++ {
			status, _ = hasty.call(http.MethodGet, "/me", "")
		}
		return unless(status == http.StatusTooManyRequests, "there is no limit")
	})
}

func TestATeamHasItsOwnUnitsOnThePageAndNothingOfOthers(t *testing.T) {
	w := newWorld(t)
	f := newFleet(w)
	child := func(name string) files {
		return files{"shop/" + name + ".yaml": "{apiVersion: holdfast.dev/v1, kind: Unit, metadata: {name: " + name + "}, spec: {path: ../" + name + ", namespace: $NS}}", name + "/a.yaml": value(name, "1")}
	}
	all := f.settingsOf(w, "one", "", "{path: ../shop, approval: required}, {path: ../payroll}")
	all["one/holdfast.yaml"] += "\nteams: [{name: shop, units: [shop], may: [steer]}]\n"
	f.commit(together(all, files{"shop/a.yaml": documents(value("shop", "1"), secret("db", "password: correct-horse")), "payroll/a.yaml": value("payroll", "1")}))
	w.join("one")
	page := w.servePageWith(w.newProvider(), "--url="+f.reports.url)
	w.bindOperators("ops")
	w.bind("shop", "Role", "$NS-team.shop", "$NS-system")
	w.bind("shop", "ClusterRole", "cluster-admin", "$NS")
	operator, member, stranger := page.loggedIn("olga", "ops"), page.loggedIn("mia", "shop"), page.loggedIn("sam")
	operator.overviewWith(`"shop"`, `"payroll"`)
	member.overviewWith(`"shop"`, "Approval")

	t.Log("Promoting is a right of its own, and a token is for one change.")
	first := member.offerOf("shop", "promote")
	w.says(first.Refusal, "you lack the right promote")
	member.takeOnShop(first, http.StatusForbidden)
	operator.takeOnShop(first, http.StatusForbidden, "Sec-Fetch-Site", "cross-site")
	f.commit(together(child("cart"), files{"shop/a.yaml": documents(value("shop", "2"), secret("db", "password: correct-horse"))}))
	w.eventually(func() string {
		return unless(operator.offerOf("shop", "promote").Token != first.Token, "the first change still waits")
	})
	operator.takeOnShop(first, http.StatusConflict)
	w.absent("ConfigMap/shop")
	second := operator.offerOf("shop", "promote")
	w.says(second.Diff, `+  key: "2"`, "It has secret values")
	operator.takeOnShop(second, http.StatusNoContent)
	w.awaitValue("shop", "2")
	w.awaitText("shop", "data.history", `"healthy":true`)
	healthy := w.status("shop").fields["applied-revision"]

	t.Log("A unit that the team's own declares is the team's too, and other units are nowhere.")
	f.commit(files{"payroll/a.yaml": "kind: ["})
	w.await("payroll", "Failed")
	seen := member.overviewWith(`"name":"cart"`)
	member.takeOnShop(member.offerOf("shop", "suspend"), http.StatusNoContent)
	w.eventually(func() string {
		_, detail := member.call(http.MethodGet, "/units/shop", "")
		return unless(containsAll(detail, []string{w.name + ":mia@example.com", w.name + ":olga@example.com"}), "the history is %s", detail)
	})
	_, manifest := member.call(http.MethodGet, "/units/shop/manifest?kind=Secret&namespace=$NS&name=db", "")
	w.says(manifest, "password: (hidden)")
	w.eventually(func() string {
		_, reports := member.call(http.MethodGet, "/fleet", "")
		seen += reports
		return unless(strings.Contains(reports, "cart"), "the fleet is %s", reports)
	})
	for _, route := range append(unitRoutes("shop"), "GET /units/payrol", "GET /units/shop/manifest?kind=ConfigMap&namespace=$NS&name=payroll") {
		method, path, _ := strings.Cut(route, " ")
		_, text := member.call(method, path, "{}")
		seen += text
	}
	if seen += second.Diff + manifest; strings.Contains(seen, "payroll") || strings.Contains(seen, "horse") || strings.Contains(seen, "Y29ycmVj") {
		t.Errorf("the team has seen %s", seen)
	}
	theirs := operator.offerOf("payroll", "suspend")
	for who, unit := range map[*user]string{&member: "payroll", &stranger: "shop"} {
		for _, route := range unitRoutes(unit) {
			method, path, _ := strings.Cut(route, " ")
			_, text := who.call(method, path, `{"token": "`+theirs.Token+`"}`)
			if _, ofNone := who.call(method, strings.ReplaceAll(path, unit, "nothing"), "{}"); text != strings.ReplaceAll(ofNone, "nothing", unit) || !strings.Contains(text, "no unit") {
				t.Errorf("%s gives %s", route, text)
			}
		}
	}
	if _, reports := stranger.call(http.MethodGet, "/fleet", ""); strings.Contains(stranger.overviewWith(`"refused":true`)+reports, "shop") {
		t.Errorf("a stranger has seen %s", reports)
	}
	w.gitDown.Store(true)
	member.overviewWith(`"sourceFailed":true`)
	w.gitDown.Store(false)

	t.Log("The policy holds without the page too.")
	config := rest.CopyConfig(w.cluster.Config)
	config.Impersonate = rest.ImpersonationConfig{UserName: "mia", Groups: []string{w.name + ":shop"}}
	records := kubernetes.NewForConfigOrDie(config).CoreV1().ConfigMaps(w.system())
	annotate := func(pairs string) string { return `{"metadata": {"annotations": {` + pairs + `}}}` }
	for patch, refusal := range map[string]string{
		annotate(`"holdfast.dev/approve-prune": "a"`): "right approve", annotate(`"holdfast.dev/promote": "a"`): "right promote", annotate(`"holdfast.dev/override-window": "a"`): "right promote",
		annotate(`"holdfast.dev/pin": "` + strings.Repeat("a", 40) + `"`): "right promote", annotate(`"holdfast.dev/requested-by": "olga"`): "your own name",
		annotate(`"holdfast.dev/requested-with": "now holdfast.dev/pin"`): "your own name", `{"data": {"held": "[]"}}`: "only the agent",
		`{"immutable": true}`: "only the agent", `{"metadata": {"labels": null}}`: "only the agent",
		annotate(`"holdfast.dev/pin": "last-healthy"`): "", annotate(`"holdfast.dev/pin": "` + healthy + `"`): "",
		annotate(`"holdfast.dev/suspend": null, "holdfast.dev/requested-by": "mia"`): "", annotate(`"holdfast.dev/freeze-until": "forever"`): "",
	} {
		_, err := records.Patch(t.Context(), w.name+".shop", types.MergePatchType, []byte(patch), metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}})
		if (err == nil) != (refusal == "") || !strings.Contains(fmt.Sprint(err), refusal) {
			t.Errorf("%s gives %v, want %q", patch, err, refusal)
		}
	}
	for _, r := range must(w.cluster.Audit.Requests("system:serviceaccount:" + w.system() + ":" + w.name + "-page")) {
		if r.As.Username == "" {
			t.Errorf("the page has made a request as itself: %s", r)
		}
	}
}

// BenchmarkPages gives what 200 people, half of them in teams, cost the API server on 2,500 units.
func BenchmarkPages(b *testing.B) {
	w := sharedWorld(b)
	w.program = must(plainBinary())
	all := files{"holdfast.yaml": settings("units: [{path: apps/*}]\nteams: [{name: shop, units: [a1, a2, a3]}]")}
	for i := range 2500 {
		all[fmt.Sprintf("apps/a%d/a.yaml", i)] = configMap(fmt.Sprint("a", i), "1")
	}
	w.deploy(all)
	page := w.servePageWith(w.newProvider())
	w.bindOperators("ops")
	w.bind("shop", "Role", "$NS-team.shop", "$NS-system")
	var last user
	for i := range 200 {
		last = page.loggedIn(fmt.Sprint("person", i), []string{"ops", "shop"}[i%2])
		go func(u user) {
			// A stream ends with the page's process.
			if reply, err := u.Do(must(http.NewRequestWithContext(b.Context(), http.MethodGet, u.url+"/events", nil))); err == nil {
				_, _ = io.Copy(io.Discard, reply.Body)
				_ = reply.Body.Close()
			}
		}(last)
	}
	last.overviewWith(`"a1"`)
	count := func() int {
		return len(must(w.cluster.Audit.Requests("system:serviceaccount:" + w.system() + ":" + w.name + "-page")))
	}
	before := count()
	for b.Loop() {
		<-time.After(30 * time.Second)
	}
	b.ReportMetric(float64(count()-before)/b.Elapsed().Seconds(), "requests/s")
	w.cli(0, "suspend", "a1")
	began := time.Now()
	last.overviewWith("Suspended")
	b.ReportMetric(time.Since(began).Seconds(), "s/change-for-a-team")
}
