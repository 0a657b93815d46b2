package test

import (
	"fmt"
	"strings"
	"testing"
)

func TestEachWaveIsHealthyBeforeTheNextAndANewerCommitOvertakes(t *testing.T) {
	w := newWorld(t)
	waves := func(args string) files {
		return files{"a.yaml": documents(
			configMap("first", args, `holdfast.dev/wave: "-1"`), unready("web", args), configMap("last", args, `argocd.argoproj.io/sync-wave: "2"`),
		)}
	}
	w.deploy(files{"old.yaml": configMap("old", "1")})
	w.commit(files{"old.yaml": ""})
	w.push(waves("one")).is("Waiting", "wave 0", "web: 0 of 1 ready")
	w.restart(nil).is("Waiting")
	w.has("ConfigMap/old", "data/key", "1")

	revision := w.push(waves("two")).is("Waiting").fields["attempted-revision"]
	w.has("ConfigMap/first", "data/key", "two")
	w.has("Deployment/web", mainContainer+"args/0", "two")
	w.absent("ConfigMap/last")
	w.runPodsUntil("web", "", "applied-revision", revision)
	w.has("ConfigMap/last", "data/key", "two")
	w.absent("ConfigMap/old")
}

func TestDependsOnHoldsOnlyTheDependant(t *testing.T) {
	w := newWorld(t)
	on := func(kind, name string) string {
		return "config.kubernetes.io/depends-on: " + strings.Replace(kind, "/", "/namespaces/$NS/", 1) + "/" + name
	}
	w.deploy(files{"kept.yaml": kept})
	w.push(files{"a.yaml": documents(unready("web", ""), configMap("after-web", "1", on("apps/Deployment", "web")),
		configMap("free", "1"), configMap("after-free", "1", on("/ConfigMap", "free")))}).is("Waiting", "after-web depends on Deployment")
	w.has("ConfigMap/after-free", "data/key", "1")
	w.absent("ConfigMap/after-web")
	w.runPodsUntil("web", "", "state", "Synced")
	w.has("ConfigMap/after-web", "data/key", "1")

	w.push(files{"b.yaml": documents(configMap("x", "1", on("/ConfigMap", "z")), configMap("z", "1", on("/ConfigMap", "x")))}).is("Failed", "b.yaml:1", "cycle")
}

// finishJob ends a hook's Job, and waits for the unit's message to move on from it.
func (w *world) finishJob(app, phase string) {
	w.t.Helper()
	waiting := "hook Job " + w.name + "/" + app
	w.awaitText("root", "message", waiting, "has not ended")
	w.setPods(app, phase, func() string {
		message := w.status("root").fields["message"]
		return unless(!strings.Contains(message, waiting) || !strings.Contains(message, "has not ended"), "still waiting: %s", message)
	})
}

func TestHooksRunInOrderOncePerChange(t *testing.T) {
	w := newWorld(t)
	hooks := documents(
		job("pre", "", "i", "holdfast.dev/hook: pre-sync"),
		job("cleaned", "ttlSecondsAfterFinished: 0,", "i", "argocd.argoproj.io/hook: Sync"),
		strings.Replace(job("post", "", "i", "argocd.argoproj.io/hook: PostSync"), "name: post,", "generateName: post-,", 1),
		configMap("scaffold", "1", "argocd.argoproj.io/hook: PreSync", "argocd.argoproj.io/hook-delete-policy: HookSucceeded"),
		job("test", "", "i", "helm.sh/hook: test"),
	)
	w.commit(files{"hooks.yaml": hooks})
	var runs []string
	for i, before := range []string{"", "1"} {
		w.commit(files{"a.yaml": configMap("a", fmt.Sprint(i+1))})
		if i == 0 {
			w.start()
		}
		w.sync().is("Waiting")
		w.has("ConfigMap/scaffold", "data/key", "1")
		started := w.survivors("Job/pre")
		w.restart(nil).is("Waiting", "Job "+w.name+"/pre")
		started()
		w.has("ConfigMap/a", "data/key", before)
		w.finishJob("pre", "Succeeded")
		w.finishJob("cleaned", "Succeeded")
		w.has("ConfigMap/a", "data/key", fmt.Sprint(i+1))
		w.finishJob("post", "Succeeded")
		w.await("", "Synced")
		w.absent("ConfigMap/scaffold", "Job/test")
		jobs := w.list("Job", "$NS", "holdfast.dev/agent")
		w.eventually(func() string {
			jobs = w.list("Job", "$NS", "holdfast.dev/agent")
			return unless(len(jobs) == 2, "want one run each of pre and post, have %d Jobs", len(jobs))
		})
		runs = append(runs, string(jobs[0].GetUID()), string(jobs[1].GetUID()))
	}
	if runs[0] == runs[2] || runs[1] == runs[3] {
		t.Errorf("a hook did not run again for the second change")
	}
	w.awaitText("root", "data.skipped", "Job "+w.name+"/test")

	// Neither a restart, a comment, a deleted hook nor a lost store runs one.
	since := w.tally()
	w.delete("Job/pre")
	w.restart(func() { w.commit(files{"hooks.yaml": "# comment\n" + hooks}) }).is("Synced")
	w.restart(func() {
		w.delete("Secret/$NS-system/$NS.root.store")
		w.commit(files{"a.yaml": configMap("a", "3")})
	}).is("Synced")
	w.none("write of a Job", since.where(func(r request) bool { return r.IsWrite() && r.ObjectRef.Resource == "jobs" }))
}

func TestFailedHookFailsTheSyncUntilAskedOrOvertaken(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{"a.yaml": configMap("a", "1")})
	hooks := func(image string) string {
		return documents(job("migrate", "", image, "holdfast.dev/hook: pre-sync"), configMap("alarm", "1", "holdfast.dev/hook: sync-fail"))
	}
	w.push(files{"a.yaml": configMap("a", "2"), "hooks.yaml": hooks("stuck")}).is("Waiting")
	w.push(files{"hooks.yaml": hooks("failing")}).is("Waiting")
	w.has("Job/migrate", mainContainer+"image", "failing")
	w.absent("ConfigMap/alarm")

	w.finishJob("migrate", "Failed")
	w.await("root", "Failed").is("Failed", "hooks.yaml:1: Job "+w.name+"/migrate: the hook failed")
	w.has("ConfigMap/alarm", "data/key", "1")
	survived, uid := w.survivors("Job/migrate"), w.uid("Job/migrate")
	w.agent.Kill()
	w.annotate(w.record("root"), "holdfast.dev/message", "written before the restart")
	w.start()
	w.awaitText("root", "message", "the hook failed")
	survived()
	w.has("ConfigMap/a", "data/key", "1")

	w.sync().is("Waiting")
	w.awaitRecreated("Job/migrate", uid)
	w.finishJob("migrate", "Succeeded")
	w.await("", "Synced")
	w.has("ConfigMap/a", "data/key", "2")
}

func TestHookIsDeletedOnFailureIfItAsks(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{"kept.yaml": kept})
	w.push(files{"hook.yaml": job("check", "", "i", "helm.sh/hook: post-upgrade", "helm.sh/hook-delete-policy: hook-failed")})
	w.finishJob("check", "Failed")
	w.awaitGone("Job/check")
	w.await("root", "Failed").is("Failed", "the hook failed")
}

func TestHelmHooksTellInstallsFromUpgradesAndAdoptions(t *testing.T) {
	for live, want := range map[string]string{"": "install", "1": "", "other": "upgrade"} {
		t.Run("live "+live, func(t *testing.T) {
			w := newWorld(t)
			if live != "" {
				w.createAs("helm", configMap("app", live))
			}
			w.deploy(files{"app.yaml": configMap("app", "1"), "hooks.yaml": documents(
				configMap("install", "ran", "helm.sh/hook: pre-install"), configMap("upgrade", "ran", `helm.sh/hook: "post-upgrade,pre-delete"`))})
			for _, hook := range []string{"install", "upgrade"} {
				if ran := w.get("ConfigMap/"+hook) != nil; ran != (hook == want) {
					t.Errorf("whether the %s hook ran is %v", hook, ran)
				}
			}
			w.push(files{"app.yaml": configMap("app", "2")}).is("Synced")
			w.has("ConfigMap/upgrade", "data/key", "ran")
		})
	}
}

func TestNamespaceAndCRDComeWithTheFirstStepThatNeedsThem(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{"a.yaml": documents(namespace("$NS-new"), configMap("$NS-new/hook", "1", "holdfast.dev/hook: pre-sync"),
		widgetCRD(), widget("early", "", `holdfast.dev/wave: "-1"`))})
	if strings.Contains(w.log(), "SyncFailed") {
		t.Errorf("the first attempt failed")
	}
}

func TestWaveThatFallsIllBlocksNoFix(t *testing.T) {
	w := newWorld(t)
	revision := w.commit(files{"web.yaml": unready("web", ""), "a.yaml": configMap("a", "1", `holdfast.dev/wave: "1"`)})
	w.start()
	w.runPodsUntil("web", "root", "healthy-revision", revision)
	w.kubectl("", "delete", "pods", "--all")
	w.await("root", "Synced", "health", "Progressing")
	w.push(files{"a.yaml": configMap("a", "2", `holdfast.dev/wave: "1"`)}).is("Synced")
}

func TestInvalidCommitDoesNotMakeAHookRunTwice(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{"kept.yaml": kept})
	w.push(files{"a.yaml": documents(job("migrate", "", "i", "holdfast.dev/hook: pre-sync"), configMap("alarm", "1", "holdfast.dev/hook: sync-fail"),
		unready("web", ""), configMap("last", "1", `holdfast.dev/wave: "1"`))})
	w.finishJob("migrate", "Succeeded")
	survived := w.survivors("Job/migrate")
	w.push(files{"bad.yaml": deployment("bad", "replicas: -1,", "")}).is("Failed")
	w.push(files{"bad.yaml": ""}).is("Waiting", "wave 0")
	survived()
}
