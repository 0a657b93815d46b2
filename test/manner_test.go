package test

import (
	"strings"
	"testing"
)

func TestDriftOnChangeLastsUntilTheUnitChanges(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{
		"holdfast.yaml": units("{path: app, drift: on-change}"), "app/changed.yaml": configMap("changed", "1"),
		"app/rest.yaml": documents(configMap("edited", "1"), configMap("deleted", "1"), configMap("reported", "1", "holdfast.dev/drift: report")),
	})
	for _, name := range []string{"edited", "reported"} {
		w.edit("ConfigMap/"+name, "{data: {key: by hand}}")
	}
	w.delete("ConfigMap/deleted")
	w.awaitText("app", "data.standingDrift", `"name":"edited"`, `"name":"deleted"`, `"name":"reported"`)
	w.push(files{"README.md": "No part of the unit."})
	w.restart(nil)
	w.has("ConfigMap/edited", "data/key", "by hand")

	w.push(files{"app/changed.yaml": configMap("changed", "2")})
	w.has("ConfigMap/edited", "data/key", "1")
	w.has("ConfigMap/deleted", "data/key", "1")
	w.has("ConfigMap/reported", "data/key", "by hand")
}

func TestPruneConfirmHoldsEachDeletionAndEachRemovedChild(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{
		"holdfast.yaml": units("{path: app, prune: confirm}"), "app/k.yaml": kept, "app/a.yaml": configMap("a", "1"),
		"app/child.yaml": unit("child", "path: ../child, prune: true"), "child/a.yaml": configMap("child", "1"),
	})
	survived := w.survivors("ConfigMap/a", "ConfigMap/child")
	w.push(files{"app/child.yaml": ""})
	w.await("child", "Held")
	w.push(files{"app/a.yaml": ""})
	survived()
	w.approve("child")
	w.awaitGone("ConfigMap/child")
	w.await("app", "Held").is("Held", "prunes only with consent")
	w.approve("app")
	w.awaitGone("ConfigMap/a")
}

func TestPruneConfirmHoldsAHookThatLeavesGit(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{"holdfast.yaml": units("{path: app, prune: confirm}"), "app/k.yaml": kept, "app/a.yaml": configMap("a", "1", "holdfast.dev/hook: pre-sync")})
	survived := w.survivors("ConfigMap/a")
	w.push(files{"app/a.yaml": ""})
	w.await("app", "Held")
	survived()
}

func TestRetriesGoBeforeARollback(t *testing.T) {
	w := newWorld(t)
	good := w.deploy(files{"holdfast.yaml": units("{path: web, timeout: 1s, rollback: true, retries: 2}"), "web/a.yaml": deployment("web", "replicas: 0,", "")}).fields["applied-revision"]
	w.await("web", "Synced", "healthy-revision", good)
	w.push(release(1))
	w.await("web", "RolledBack")
	if log := w.log(); !strings.Contains(log, "(retry 2)") || strings.Contains(log, "(retry 3)") {
		t.Errorf("it was not tried again twice")
	}

	t.Log("Without an end to them, the unit is Degraded and stays.")
	w.push(together(files{"holdfast.yaml": units("{path: web, timeout: 1s, rollback: true, retries: -1}")}, release(2)))
	w.await("web", "Synced", "health", "Degraded")
	w.sync()
	w.await("web", "Synced", "health", "Degraded")
}

func TestAUnitWaitsForAnyObjectWithItsOwnRights(t *testing.T) {
	w := newWorld(t)
	w.tenant()
	w.create(secret("$NS-system/foreign", "key: hunter2"))
	w.commit(files{
		"holdfast.yaml": units(`{path: first}, {path: app, namespace: $NS, dependsOn: [first, {apiVersion: v1, kind: ConfigMap, name: gate, ready: "data.key == 'open'"}]},
		  {path: team, serviceAccount: $NS/team, dependsOn: [{apiVersion: v1, kind: Secret, namespace: $NS-system, name: foreign}]}`),
		"first/a.yaml": kept, "app/a.yaml": configMap("app", "1"), "team/a.yaml": configMap("team", "1"),
	})
	w.start()
	w.awaitText("app", "message", "it depends on ConfigMap "+w.name+"/gate: it does not exist")
	w.await("team", "Waiting", "reason", "Dependency").is("Waiting", "it cannot be read")
	w.create(configMap("gate", "shut"))
	w.eventually(func() string {
		return unless(!strings.Contains(w.status("app").fields["message"], "does not exist"), "it has not looked again")
	})
	w.absent("ConfigMap/app", "ConfigMap/team")
	w.edit("ConfigMap/gate", "{data: {key: open}}")
	w.awaitValue("app", "1")
}
