package test

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"path/filepath"
	"testing"
)

func fluxNotification(kind, name, spec string) string {
	return fluxObject("notification.toolkit.fluxcd.io/v1beta3", kind, name, spec)
}

// alertTo is an Alert with a generic Provider, whose address is a path of the inbox.
func (box *inbox) alertTo(name, spec string) string {
	return documents(fluxNotification("Provider", name, "type: generic, address: '"+box.url+"/"+name+"'"), fluxNotification("Alert", name, "providerRef: {name: "+name+"}, "+spec))
}

const invalidConfigMap = "{apiVersion: v1, kind: ConfigMap, metadata: {name: Invalid, namespace: $NS}}"

func TestAlertsKeepTheirFiltersAndATenantHearsOnlyOfItsOwn(t *testing.T) {
	w := newWorld(t)
	box := w.newInbox()
	w.tenant()
	const ofAll = "eventSources: [{kind: Kustomization, name: '*'}]"
	w.create(secret("chat", "address: '"+box.url+"/discord'"))
	w.deploy(files{
		"cluster/units.yaml": documents(pruning("a", "a"), pruning("b", "b"), kustomization("team", "prune: true, path: ./team, serviceAccountName: team")),
		"cluster/alerts.yaml": documents(box.alertTo("errors", "eventSeverity: error, eventMetadata: {env: prod}, "+ofAll),
			box.alertTo("only-b", "eventSources: [{kind: Kustomization, name: b}]"), box.alertTo("quiet", "eventSeverity: error, exclusionList: ['.*Invalid.*'], "+ofAll),
			fluxNotification("Provider", "chat", "type: discord, secretRef: {name: chat}"), fluxNotification("Alert", "chat", "providerRef: {name: chat}, eventSeverity: error, "+ofAll)),
		"a/x.yaml": configMap("a", "1"), "b/x.yaml": configMap("b", "1"), "team/x.yaml": documents(configMap("team", "1"), box.alertTo("team", "eventSeverity: error, "+ofAll)),
	}, readingFlux...)
	w.push(files{"a/y.yaml": invalidConfigMap})
	box.awaitLast("/errors", `"unit":"a"`, `"state":"Failed"`, `"label.env":"prod"`)
	box.awaitLast("/discord", "/a is Failed")
	second := w.commit(files{"b/x.yaml": configMap("b", "2"), "team/y.yaml": secret("forbidden", "a: b")})
	w.sync()
	for path, last := range map[string]string{"/only-b": second, "/quiet": `"unit":"team"`, "/team": `"unit":"team"`} {
		w.neverSays(box.awaitLast(path, last), `"unit":"a"`)
	}
}

func TestANamespaceCannotNameASecretOfTheAgents(t *testing.T) {
	w := newWorld(t)
	box := w.newInbox()
	w.tenant()
	w.create(secret("$NS-system/git", "username: platform, password: hunter2"), secret("own", "address: '"+box.url+"/sly'"),
		`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, `+meta("edit", nil)+`, roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin},
		  subjects: [{kind: ServiceAccount, name: team, namespace: $NS}]}`)
	const ofTeam = "eventSources: [{kind: Kustomization, name: team, namespace: $NS}]"
	sly := documents(fluxNotification("Provider", "'git,$NS'/sly", "type: generic, secretRef: {name: own}"), fluxNotification("Alert", "'git,$NS'/sly", "providerRef: {name: sly}, "+ofTeam))
	w.deploy(files{
		"cluster/team.yaml": kustomization("team", "prune: true, path: ./team, serviceAccountName: team"),
		"team/x.yaml":       documents(configMap("team", "1"), sly, box.alertTo("plain", ofTeam)),
	}, readingFlux...)
	for _, value := range []string{"2", "3"} {
		revision := w.commit(files{"team/y.yaml": configMap("more", value)})
		w.sync()
		box.awaitLast("/plain", revision)
	}
	box.mu.Lock()
	defer box.mu.Unlock()
	if sent := box.bodies["/sly"]; len(sent) > 0 {
		t.Errorf("with the agent's login it has sent %q", sent)
	}
}

func TestAReceiversTokenIsAcceptedAsItsSenderProvesIt(t *testing.T) {
	w := newWorld(t)
	address := w.freeAddress()
	w.create(secret("signed", "token: signed"), secret("plain", "token: plain"))
	w.deploy(files{"cluster/a.yaml": configMap("a", "0"), "cluster/receivers.yaml": documents(
		fluxNotification("Receiver", "github", "type: github, secretRef: {name: signed}"), fluxNotification("Receiver", "generic", "type: generic, secretRef: {name: plain}"))},
		append(readingFlux, "--webhook-listen="+address)...)
	// Flux's docs on Receivers give this path.
	pathOf := func(token, name string) string {
		return fmt.Sprintf("http://%s/hook/%x", address, sha256.Sum256([]byte(token+name+w.name)))
	}
	for sender, call := range map[string]func() int{
		"GitHub": func() int { return w.callWebhook(address, "signed") },
		"any":    func() int { return w.post(pathOf("plain", "generic"), nil) },
		"Azure":  func() int { return w.post("http://user:signed@"+address, nil) },
	} {
		w.commit(files{"cluster/a.yaml": configMap("a", sender)})
		if code := call(); code != http.StatusAccepted {
			t.Fatalf("%s gets %d", sender, code)
		}
		w.awaitField("ConfigMap/a", "data/key", sender)
	}
	if code := w.post(pathOf("signed", "github"), nil); code != http.StatusUnauthorized {
		t.Errorf("the path alone of a Receiver that signs gets %d", code)
	}
	w.push(files{"cluster/receivers.yaml": ""})
	w.eventually(func() string {
		return unless(w.callWebhook(address, "signed") != http.StatusAccepted, "a removed Receiver still takes calls")
	})
}

func TestSubscriptionsOfApplicationsAreSent(t *testing.T) {
	w := newWorld(t)
	box := w.newInbox()
	const subscribe = "notifications.argoproj.io/subscribe."
	w.create(secret("$NS-system/argocd-notifications-secret", "path: hunter2, token: t"))
	w.deploy(files{
		"cluster/all.yaml": documents(
			configMapWith("$NS-system/argocd-notifications-cm", fmt.Sprintf(`service.webhook.ci: "url: %s/$path", service.slack: "{token: $token, apiURL: '%[1]s/'}", service.email: "host: example.com"`, box.url)),
			w.application("a", "", fullyAutomated, subscribe+"on-deployed.ci: ''", subscribe+"on-sync-failed.slack: shop", subscribe+"on-deployed.email: a@example.com", subscribe+"on-deployed.slack: $path")),
		"a/x.yaml": configMap("a", "1"),
	}, readingArgo...)
	box.awaitLast("/hunter2", `"unit":"a"`, `"health":"Healthy"`)
	w.push(files{"a/y.yaml": invalidConfigMap})
	w.neverSays(box.awaitLast("/chat.postMessage", `"channel":"shop"`, "Failed"), "hunter2", "is Synced")
	plan, _, _ := holdfast(t, nil, "migrate", "plan", "--offline", "--repo", w.url, "--read=argocd", filepath.Join(w.repo.Dir, "cluster"))
	w.says(plan, "no receiver like the service email", "its recipient has a $")
}
