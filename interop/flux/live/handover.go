package live

import (
	"cmp"
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-gitops/holdfast/interop/flux"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/agent/units/declared"
	"github.com/holdfast-gitops/holdfast/apply/fields"
	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/interop/flux/translate"
	"github.com/holdfast-gitops/holdfast/interop/tool/live"
	"github.com/holdfast-gitops/holdfast/object"
)

// With these on a live object, a Kustomization neither applies nor prunes it, and a HelmRelease does not repair it.
var keptFromParents = []string{"kustomize.toolkit.fluxcd.io/reconcile", "helm.toolkit.fluxcd.io/driftDetection"}

// pauseKey stands for spec.suspend on a ResourceSet. With both of these, a ResourceSet leaves one of its objects alone.
const pauseKey = flux.OperatorPrefix + "reconcile"

var keptFromSets = []string{pauseKey, flux.OperatorPrefix + "prune"}

// keysThatKeep returns the annotations with which no parent touches an object.
func keysThatKeep(obj *live.Object) []string {
	if isSet(obj) || obj.GetLabels()[flux.SetPrefix+"name"] != "" || obj.GetAnnotations()[pauseKey] != "" {
		return slices.Concat(keptFromParents, keptFromSets)
	}
	return keptFromParents
}

func isSet(obj *live.Object) bool { return obj.GetKind() == translate.ResourceSet.Kind }

// longestApply bounds the wait for one that a controller's restart may have cut off.
const longestApply = 10 * time.Minute

// Look implements live.Tool.
func (Flux) Look(obj *live.Object, declaration json.RawMessage, others live.Objects) live.Look {
	ready, healthy := conditionOf(obj, "Ready"), conditionOf(obj, "Healthy")
	began, _ := time.Parse(time.RFC3339, live.At[string](ready, "lastTransitionTime")) // Without one it is long ago.
	isProgressing := ready["status"] == "Unknown" && ready["reason"] == "Progressing" && time.Since(began) < longestApply
	source := others[sourceOf(obj)]
	look := live.Look{
		IsPaused: isSuspended(obj), IsHeldByHand: isSuspended(obj) || source != nil && isSuspended(source), IsReady: ready["status"] == "True",
		// A Kustomization looks at health only after its last write.
		IsAtWork: isProgressing && healthy["status"] != "Unknown",
	}
	if declaration != nil {
		spec := maps.Clone(live.At[map[string]any](manifest.Parse(declaration).Object, "spec"))
		delete(spec, "suspend")
		look.IsAsDeclared = fields.Includes(obj.Object["spec"], spec)
	}
	return look
}

func isSuspended(obj *live.Object) bool {
	return live.At[bool](obj.Object, "spec", "suspend") || isSet(obj) && obj.GetAnnotations()[pauseKey] == "disabled"
}

func conditionOf(obj *live.Object, name string) map[string]any {
	for _, c := range live.Items(obj.Object, "status", "conditions") {
		if c["type"] == name {
			return c
		}
	}
	return nil
}

// sourceOf returns the source that an object names, or the zero value.
func sourceOf(obj *live.Object) object.ID {
	for _, path := range [][]string{{"spec", "sourceRef"}, {"spec", "chartRef"}, {"spec", "chart", "spec", "sourceRef"}} {
		if ref := live.At[map[string]any](obj.Object, path...); ref != nil {
			namespace := cmp.Or(live.At[string](ref, "namespace"), obj.GetNamespace())
			return object.ID{Group: sourceGroup, Kind: live.At[string](ref, "kind"), Namespace: namespace, Name: live.At[string](ref, "name")}
		}
	}
	return object.ID{}
}

// Inventory implements live.Tool. An entry is namespace_name_group_kind, in which "__" stands for a colon.
func (Flux) Inventory(obj *live.Object) (ids []object.ID) {
	for _, entry := range live.Items(obj.Object, "status", "inventory", "entries") {
		parts := strings.Split(live.At[string](entry, "id"), "_")
		if n := len(parts); n >= 4 {
			name := strings.ReplaceAll(strings.Join(parts[1:n-2], "_"), "__", ":")
			ids = append(ids, object.ID{Namespace: parts[0], Name: name, Group: parts[n-2], Kind: parts[n-1]})
		}
	}
	return ids
}

// IsRoot implements live.Tool.
func (Flux) IsRoot(obj *live.Object, unit units.Spec, _ declared.Home) bool {
	// The operator names the root as a FluxInstance's sync says, and labels it.
	isOperators := obj.GetKind() == translate.Kustomization.Kind && obj.GetLabels()[flux.OperatorPrefix+"name"] != ""
	return (live.IDOf(obj) == translate.Root || isOperators) && unit.Name == config.RootUnit
}

// Folders implements live.Tool.
func (Flux) Folders(obj *live.Object) []string {
	return []string{path.Join(".", live.At[string](obj.Object, "spec", "path"))}
}

// Disarm implements live.Tool. A controller that runs puts its finalizer back, but deletes nothing for a suspended object.
func (f Flux) Disarm(obj *live.Object, _ live.Parent) {
	f.Pause(obj)
	// The operator's documentation does not say that a paused set deletes nothing.
	if isSet(obj) || obj.GetAnnotations()[keptFromParents[0]] == "" || obj.GetAnnotations()[keptFromParents[1]] == "" {
		obj.SetFinalizers(nil)
	}
	for _, key := range keysThatKeep(obj) {
		live.Annotate(obj, key, "disabled")
	}
}

// Pause implements live.Tool.
func (Flux) Pause(obj *live.Object) {
	if isSet(obj) {
		live.Annotate(obj, pauseKey, "disabled")
		return
	}
	live.Set(obj, true, "spec", "suspend")
}

// Shield implements live.Tool. The children's own annotations do that.
func (Flux) Shield(*live.Object) {}

// Report implements live.Tool.
func (Flux) Report(obj *live.Object, s live.Standing) {
	status := metav1.ConditionUnknown
	if s.ReadyAt != "" {
		status = metav1.ConditionTrue
		live.Set(obj, obj.GetGeneration(), "status", "observedGeneration")
	}
	// A dependant with the same source waits until this is the source's revision.
	if name, _, isNamed := strings.Cut(live.At[string](obj.Object, "status", "lastAppliedRevision"), "@"); isNamed && s.ReadyAt != "" {
		digest := s.ReadyAt
		if !strings.Contains(digest, ":") {
			digest = "sha1:" + digest
		}
		live.Set(obj, name+"@"+digest, "status", "lastAppliedRevision")
	}
	live.Set(obj, []any{condition(obj, "Ready", status, "TakenOver", s.Message)}, "status", "conditions")
}

// condition keeps the time of one that says the same.
func condition(obj *live.Object, name string, status metav1.ConditionStatus, reason, message string) map[string]any {
	since := time.Now().UTC().Format(time.RFC3339)
	if before := conditionOf(obj, name); before["status"] == string(status) && before["reason"] == reason {
		since = live.At[string](before, "lastTransitionTime")
	}
	return map[string]any{"type": name, "status": string(status), "reason": reason, "message": message, "lastTransitionTime": since, "observedGeneration": obj.GetGeneration()}
}
