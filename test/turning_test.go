package test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
)

const preSync = "holdfast.dev/hook: pre-sync"

func TestObjectKeepsItsUIDAsItTurnsFromAHookAndBack(t *testing.T) {
	w := newWorld(t)
	asHook, ordinary := configMap("x", "1", preSync), configMap("x", "2")
	first := w.deploy(files{"holdfast.yaml": units("{path: a}, {path: b, dependsOn: [a]}"),
		"a/k.yaml": kept, "a/x.yaml": asHook, "b/k.yaml": configMap("b", "1")}).fields["applied-revision"]
	survived := w.survivors("ConfigMap/x")
	w.push(files{"a/x.yaml": ordinary}).is("Synced")
	w.cli(0, "pin", first)
	survived()
	w.cli(0, "unpin")

	w.push(files{"a/x.yaml": asHook}).is("Synced")
	for _, move := range []files{{"a/x.yaml": "", "b/x.yaml": ordinary}, {"a/x.yaml": asHook, "b/x.yaml": ""}} {
		w.await("", "Synced", "applied-revision", w.push(move).fields["attempted-revision"], "message", "")
		survived()
	}
	w.has("ConfigMap/x", unitLabel, "a")
}

func TestRollbackKeepsWhatWasAHook(t *testing.T) {
	w := newWorld(t)
	first := w.deploy(files{"k.yaml": kept, "x.yaml": configMap("x", "1", preSync)}).fields["applied-revision"]
	w.await("root", "Synced", "healthy-revision", first)
	survived := w.survivors("ConfigMap/x")
	w.push(files{"x.yaml": configMap("x", "2"), "bad.yaml": deployment("bad", "replicas: 1,", "")})
	w.cli(0, "rollback", "root")
	w.awaitGone("Deployment/bad")
	survived()
}

func TestChangeThatWaitedForAPauseOutlivesARefusal(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{"a.yaml": configMap("a", "1")})
	w.cli(0, "pause", "configmap/a", "-n", "$NS", "--for=1h")
	w.awaitText("root", "message", "is paused")
	w.push(files{"a.yaml": configMap("a", "2")}).is("Synced")
	var refuses atomic.Bool
	refuses.Store(true)
	w.webhook(func(r *admissionv1.AdmissionRequest) verdict {
		if refuses.Load() && writesValue("2")(r) {
			return verdict{refusal: "not now"}
		}
		return verdict{}
	})
	w.cli(0, "unpause", "configmap/a", "-n", "$NS")
	w.await("root", "Failed")
	refuses.Store(false)
	w.sync().is("Synced")
	w.has("ConfigMap/a", "data/key", "2")
}

func TestPinOfTheAgentSkipsNoHookForGood(t *testing.T) {
	w := newWorld(t)
	w.create(configMap("$NS-system/vars", "1"))
	first := w.deploy(files{"holdfast.yaml": units("{path: app, varsFrom: [{configMap: vars}]}"),
		"app/a.yaml": configMap("a", "${key}"), "app/hook.yaml": configMap("hook", "${key}", preSync)}).fields["applied-revision"]

	// A change outside git waits for the end of the pin.
	w.cli(0, "pin", first)
	w.edit("ConfigMap/$NS-system/vars", `{data: {key: "2"}}`)
	w.sync()
	w.has("ConfigMap/a", "data/key", "1")
	w.cli(0, "unpin")
	w.awaitField("ConfigMap/a", "data/key", "2")
	w.has("ConfigMap/hook", "data/key", "2")

	// A commit that a pin has brought runs its hooks when git takes over.
	w.cli(0, "pin", first)
	second := w.commit(files{"app/hook.yaml": configMap("hook", "3", preSync)})
	w.cli(0, "pin", second)
	w.has("ConfigMap/hook", "data/key", "2")
	w.cli(0, "unpin")
	w.awaitField("ConfigMap/hook", "data/key", "3")
}

func TestFaultOfAManifestQuotesNoSecretVariable(t *testing.T) {
	w := newWorld(t)
	w.create(secret("$NS-system/vars", "word: correct-horse"))
	w.deploy(files{"holdfast.yaml": settings("defaults: {varsFrom: [{secret: vars}]}"), "k.yaml": kept})
	failed := w.push(files{"a.yaml": configMap("a", "1", `holdfast.dev/prune: "${word}"`)}).is("Failed", "holdfast.dev/prune")
	if seen := fmt.Sprint(failed.fields, w.log()); strings.Contains(seen, "correct-horse") {
		t.Errorf("the value has leaked: %s", seen)
	}
}
