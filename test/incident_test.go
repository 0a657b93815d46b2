package test

import (
	"context"
	"fmt"
	"sync"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const pauseUntil = "metadata/annotations/holdfast.dev~1pause-until"

func TestRolloutUndoNeitherEndsNorRevivesAPause(t *testing.T) {
	w := newWorld(t)
	const web, revision = "Deployment/web", "metadata/annotations/deployment.kubernetes.io~1revision"
	w.deploy(files{"web.yaml": deployment("web", "replicas: 0,", "args: [one],")})
	w.awaitField(web, revision, "1")
	w.push(files{"web.yaml": deployment("web", "replicas: 0,", "args: [two],")}).is("Synced")
	w.awaitField(web, revision, "2")

	w.annotate(web, "holdfast.dev/pause-until", "forever")
	w.awaitText("root", "message", "is paused")
	w.kubectl("", "rollout", "undo", "deployment/web")
	w.awaitField(web, pauseUntil, "forever")
	w.awaitField(web, revision, "3")
	w.has(web, mainContainer+"args/0", "one")
	w.eventually(func() string {
		for _, set := range w.list("ReplicaSet", "$NS", "") {
			if a := set.GetAnnotations(); a["deployment.kubernetes.io/revision"] == "3" && a["holdfast.dev/pause-until"] != "" {
				return ""
			}
		}
		return "the ReplicaSet has not copied the pause"
	})

	w.annotate(web, "holdfast.dev/pause-until", "")
	w.awaitField(web, revision, "4")
	w.kubectl("", "rollout", "undo", "deployment/web")
	w.awaitField(web, mainContainer+"args/0", "two")
	w.has(web, pauseUntil, "")
}

func TestScaleAndDeletionOfAWorkloadWithoutDeclaredReplicas(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{"a.yaml": documents(deployment("web", "", ""), deployment("scaled", "", ""), autoscaler("scaled"))})
	w.kubectl("", "scale", "deployment/web", "--replicas=0")
	w.awaitField("Deployment/web", "spec/replicas", "1")

	since, uid := w.tally(), w.uid("Deployment/scaled")
	w.autoscale("Deployment/scaled", 3)
	since.awaitCheck("scaled")
	w.delete("Deployment/scaled")
	w.awaitRecreated("Deployment/scaled", uid)
	w.has("Deployment/scaled", "spec/replicas", "3")
}

func TestFieldThatCannotBeRemovedIsReportedAndHidesNoOther(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{"a.yaml": configMap("a", "1")})
	w.edit("ConfigMap/a", "{immutable: true, data: {extra: x}, metadata: {labels: {hand: x}}}")
	w.awaitText("root", "drift", "data.extra and immutable changed by kubectl-edit", "not repaired")
	w.has("ConfigMap/a", "metadata/labels/hand", "")

	w.stop()
	w.delete("ConfigMap/a")
	w.create(`{apiVersion: v1, kind: ConfigMap, ` + meta("a", nil) + `, immutable: true, data: {key: other}}`)
	if code := w.once(); code != 1 {
		t.Errorf("exit code %d after a repair that failed, want 1", code)
	}
}

func TestChangeThatAPausePutOffDoesNotWaitForAValidCommit(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{"a.yaml": configMap("a", "1")})
	w.annotate("ConfigMap/a", "holdfast.dev/pause-until", "forever")
	w.push(files{"a.yaml": configMap("a", "2")}).is("Synced", "is paused")
	w.push(files{"bad.yaml": deployment("bad", "replicas: -2,", "")}).is("Failed")
	w.annotate("ConfigMap/a", "holdfast.dev/pause-until", "")
	w.awaitField("ConfigMap/a", "data/key", "2")
}

func TestPauseMadeDuringASuspensionOutlivesItsObject(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{"kept.yaml": kept, "a.yaml": configMap("a", "1")})
	w.ask("", "suspend", "true")
	w.await("root", "Suspended")
	w.annotate("ConfigMap/a", "holdfast.dev/pause-until", "forever")
	w.delete("ConfigMap/a")
	w.await("root", "Suspended", "health", "Progressing")
	w.ask("", "suspend", "")
	w.await("root", "Synced", "health", "Degraded").is("Synced", "is paused")
	w.absent("ConfigMap/a")
	w.sync()
	w.awaitField("ConfigMap/a", "data/key", "1")
}

func TestReportedReplacementSurvivesAnUnrelatedCommit(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{"a.yaml": configMap("a", "1", "holdfast.dev/drift: report")})
	w.restoreFromBackup("ConfigMap/a")
	w.edit("ConfigMap/a", "{data: {key: edited}}")
	w.awaitText("root", "drift", "data.key")
	w.restart(func() { w.restoreFromBackup("ConfigMap/a") })
	w.push(files{"kept.yaml": kept}).is("Synced")
	w.has("ConfigMap/a", "data/key", "edited")
}

func TestRivalThatNeverPausesIsNamed(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{"a.yaml": configMap("a", "1")})
	ctx, stop := context.WithCancel(t.Context())
	var rival sync.WaitGroup
	defer rival.Wait()
	defer stop()
	rival.Go(func() {
		for n := 0; ctx.Err() == nil; n++ {
			patch := fmt.Appendf(nil, `{"data": {"key": "mine %d"}}`, n)
			_, _ = w.cluster.Client.CoreV1().ConfigMaps(w.name).Patch(ctx, "a", types.MergePatchType, patch, metav1.PatchOptions{FieldManager: "rival"})
		}
	})
	w.awaitText("root", "message", "data.key changed by rival", "fight")
}
