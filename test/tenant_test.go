package test

import (
	"fmt"
	"strings"
	"testing"
)

// tenant returns a second repository, and makes the ServiceAccount $NS/team,
// which may do anything to ConfigMaps in $NS and in the agent's namespace.
func (w *world) tenant() *world {
	w.t.Helper()
	team := &world{t: w.t, name: w.name, dir: w.file("team")}
	team.serveRepo()
	for _, namespace := range []string{"$NS", "$NS-system"} {
		w.create(`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, `+meta(namespace+"/team", nil)+`, rules: [{apiGroups: [""], resources: [configmaps], verbs: ["*"]}]}`,
			`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, `+meta(namespace+"/team", nil)+`,
			  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: team}, subjects: [{kind: ServiceAccount, name: team, namespace: $NS}]}`)
	}
	return team
}

func tenantUnit(name, url string) string {
	return fmt.Sprintf("{name: %s, path: %[1]s, source: {url: %q}, serviceAccount: $NS/team}", name, url)
}

func TestTenantUnitsShareAFetchAndActAsTheirServiceAccount(t *testing.T) {
	w := newWorld(t)
	team := w.tenant()
	revision := team.commit(files{"a/x.yaml": documents(configMap("a", "1"), configMap("old", "1")), "b/x.yaml": configMap("b", "1")})
	w.deploy(files{"holdfast.yaml": units("{path: platform}, " + tenantUnit("a", team.url) + ", " + tenantUnit("b", team.url)), "platform/k.yaml": kept})
	w.await("a", "Synced", "applied-revision", revision)
	w.await("b", "Synced", "applied-revision", revision)
	if n := team.fetches.Load(); n != 1 {
		t.Errorf("two units of one source made %d fetches", n)
	}

	team.commit(files{"a/x.yaml": configMap("a", "2")})
	w.sync().is("Synced")
	w.absent("ConfigMap/old")
	team.gitDown.Store(true)
	head := w.push(files{"platform/k.yaml": configMap("kept", "2")}).is("Failed", "503").fields["attempted-revision"]
	w.await("", "Failed", "applied-revision", head)
	w.gitDown.Store(true)
	w.restart(func() { w.edit("ConfigMap/a", "{data: {key: edited}}") })
	w.awaitField("ConfigMap/a", "data/key", "2")

	for _, r := range (tally{w: w}).managed() {
		if own := r.ObjectRef.Name == "kept" || r.ObjectRef.Resource == "namespaces"; own != (r.As.Username == "") {
			t.Errorf("%s was made as %q", r, r.As.Username)
		}
	}
}

func TestTenantCannotWidenItsRights(t *testing.T) {
	w := newWorld(t)
	team := w.tenant()
	team.commit(files{"team/k.yaml": configMap("team", "1"),
		"holdfast.yaml": units("{name: wide, path: team}"), "team/holdfast.yaml": settings("defaults: {serviceAccount: $NS-system/$NS}")})
	w.deploy(files{"holdfast.yaml": units("{path: platform}, " + tenantUnit("team", team.url)),
		"platform/k.yaml": kept, "platform/a.yaml": configMap("a", "1"), "platform/b.yaml": configMap("b", "1")})
	w.await("team", "Synced")
	w.absent(w.record("wide"))
	for manifest, cause := range map[string]string{
		secret("s", "a: b"): `User "system:serviceaccount:` + w.name + `:team" cannot`,
		`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: $NS-wide},
		  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}}`: "forbidden",
		configMap("kept", "theirs"):               "unit platform owns it",
		configMap("$NS-system/$NS.platform", "x"): "its own status or store",
	} {
		team.commit(files{"team/x.yaml": manifest})
		w.sync().is("Failed", "unit team", cause)
	}
	w.has("ConfigMap/kept", "data/key", "1")

	// Its tree has none of the platform's files, and its being broken holds no deletion.
	team.commit(files{"team/x.yaml": "", "team/sub/kustomization.yaml": "resources: [../../platform/a.yaml]"})
	w.push(files{"platform/a.yaml": ""}).is("Failed", "platform/a.yaml: file does not exist")
	w.absent("ConfigMap/a")

	// What it declares itself, and may write, becomes its own once the platform drops that.
	survived := w.survivors("ConfigMap/b")
	team.commit(files{"team/sub": "", "team/x.yaml": configMap("b", "theirs")})
	w.sync().is("Failed", "unit platform owns it")
	w.push(files{"platform/b.yaml": ""})
	w.awaitValue("b", "theirs")
	survived()
	if w.await("", "Synced"); strings.Contains(w.log(), "PruneHeld") {
		t.Errorf("a deletion of the platform was held")
	}
}

func TestNameThatATenantHoldsDelaysNoDeletionAndMovesOnceDropped(t *testing.T) {
	w := newWorld(t)
	team := w.tenant()
	team.commit(files{"team/k.yaml": configMap("team", "1"), "team/x.yaml": configMap("x", "theirs")})
	w.deploy(files{"holdfast.yaml": settings("defaults: {dependsOn: [platform]}\nunits: [{path: platform}, " + tenantUnit("team", team.url) + "]"),
		"platform/k.yaml": kept, "platform/old.yaml": configMap("old", "1")})
	w.await("team", "Synced")
	w.push(files{"platform/old.yaml": "", "platform/x.yaml": configMap("x", "ours")}).is("Failed", "unit team owns it", "team/x.yaml")
	w.absent("ConfigMap/old")

	// The tenant's commit waits for the platform, which waits for the name.
	team.commit(files{"team/x.yaml": ""})
	w.sync()
	w.await("", "Synced")
	w.has("ConfigMap/x", "data/key", "ours")

	// Tenants go on while the platform's own repository is down, also after a restart.
	w.gitDown.Store(true)
	w.restart(func() { team.commit(files{"team/k.yaml": configMap("later", "1")}) })
	w.awaitGone("ConfigMap/team")
}

func TestRemovingUnitsWithServiceAccountsCountsTogetherAndEndsWithoutTheirRights(t *testing.T) {
	w := newWorld(t)
	w.tenant()
	a, refs := configMaps("a", 6)
	b, _ := configMaps("b", 6)
	w.deploy(files{"holdfast.yaml": units("{path: kept}, {path: a, serviceAccount: $NS/team}, {path: b}"), "kept/k.yaml": kept, "a/x.yaml": a, "b/x.yaml": b})
	survived := w.survivors(refs...)
	w.push(files{"holdfast.yaml": units("{path: kept}")}).is("Held", "12 of 13")
	w.delete("RoleBinding/team")
	w.eventually(func() string {
		w.sync()
		return unless(strings.Contains(w.status("a").fields["message"], "may no longer delete it"), "the lost rights are not reported")
	})
	w.approve("")
	w.await("", "Synced", "data.kinds", `{"ConfigMap":1}`)
	survived()
}

func TestRenameThatChangesTheServiceAccountKeepsTheObjects(t *testing.T) {
	w := newWorld(t)
	w.tenant()
	w.deploy(files{"holdfast.yaml": units("{path: app}"), "app/x.yaml": documents(configMap("a", "1"), configMap("hook", "1", "helm.sh/hook: pre-install"))})
	survived := w.survivors("ConfigMap/a", "ConfigMap/hook")
	w.push(files{"holdfast.yaml": units("{path: app, name: renamed, serviceAccount: $NS/team}")})
	w.awaitGone(w.record("app"))
	w.await("", "Synced")
	w.has("ConfigMap/a", unitLabel, "renamed")
	survived()
}

func TestAUnitThatComesBackFromAnotherSourceSeesWhatChangedMeanwhile(t *testing.T) {
	w := newWorld(t)
	own := units("{path: a}")
	w.deploy(files{"holdfast.yaml": own, "a/x.yaml": configMap("a", "1")})
	w.restart(func() { w.commit(files{"holdfast.yaml": units(tenantUnit("a", w.url+"/none"))}) })
	w.await("a", "Failed")
	w.push(files{"a/x.yaml": configMap("a", "2")}).is("Failed")
	w.push(files{"holdfast.yaml": own}).is("Synced")
	w.has("ConfigMap/a", "data/key", "2")
}
