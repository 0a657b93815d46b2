package live

import (
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/agent/units/declared"
	"github.com/holdfast-gitops/holdfast/apply/fields"
	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/interop/argocd/translate"
	"github.com/holdfast-gitops/holdfast/interop/tool/live"
	"github.com/holdfast-gitops/holdfast/object"
)

const (
	skipReconcile = "argocd.argoproj.io/skip-reconcile"
	// formerFinalizers has those that an Application had, for one that git does not have.
	formerFinalizers = object.Prefix + "finalizers"
	// A set has no switch, but does nothing while its patch is no mapping.
	haltingPatch = "Holdfast has taken this set over"
	// formerPatch has a set's own meanwhile.
	formerPatch = object.Prefix + "template-patch"
	takenOver   = "TakenOverInfo"
)

func isSet(obj *live.Object) bool { return obj.GetKind() == translate.ApplicationSet.Kind }

// Look implements live.Tool.
func (ArgoCD) Look(obj *live.Object, declaration json.RawMessage, _ live.Objects) live.Look {
	isSkipped := obj.GetAnnotations()[skipReconcile] == "true"
	look := live.Look{IsPaused: isSkipped, IsOffered: isSkipped, IsReady: isSet(obj) || live.At[string](obj.Object, "status", "health", "status") == "Healthy"}
	if declaration == nil {
		return look
	}
	inGit := manifest.Parse(declaration)
	look.IsOffered = isSkipped && inGit.GetAnnotations()[skipReconcile] != "true"
	look.IsHeldByHand = isAutomated(inGit) && !isAutomated(obj)
	own := obj.DeepCopy()
	unshield(own, inGit)
	ours, theirs := withoutZeros(own.Object["spec"]), withoutZeros(inGit.Object["spec"])
	look.IsAsDeclared = fields.Equal(ours, theirs)
	return look
}

func isAutomated(app *live.Object) bool {
	policy := live.At[map[string]any](app.Object, "spec", "syncPolicy", "automated")
	return policy != nil && policy["enabled"] != false
}

// withoutZeros leaves out what Argo CD does when it writes an object. An empty mapping means something to it.
func withoutZeros(value any) any {
	switch value := value.(type) {
	case map[string]any:
		kept := map[string]any{}
		for key, field := range value {
			if items, isList := field.([]any); isList && len(items) == 0 || field == nil || field == "" || field == false {
				continue
			}
			kept[key] = withoutZeros(field)
		}
		return kept
	case []any:
		kept := make([]any, len(value))
		for i, item := range value {
			kept[i] = withoutZeros(item)
		}
		return kept
	default:
		return value
	}
}

// Inventory implements live.Tool.
func (ArgoCD) Inventory(obj *live.Object) (ids []object.ID) {
	for _, entry := range live.Items(obj.Object, "status", "resources") {
		text := func(key string) string { return live.At[string](entry, key) }
		if entry["hook"] != true {
			ids = append(ids, object.ID{Group: text("group"), Kind: text("kind"), Namespace: text("namespace"), Name: text("name")})
		}
	}
	return ids
}

// IsRoot implements live.Tool.
func (ArgoCD) IsRoot(obj *live.Object, unit units.Spec, home declared.Home) bool {
	return unit.Source == nil && translate.IsForThisCluster(obj, home) && slices.ContainsFunc(sourcesOf(obj), func(s map[string]any) bool {
		return home.IsAt(live.At[string](s, "repoURL")) && folderOf(s) == path.Clean(unit.Path)
	})
}

// Folders implements live.Tool.
func (ArgoCD) Folders(obj *live.Object) (all []string) {
	for _, s := range sourcesOf(obj) {
		all = append(all, folderOf(s))
	}
	return all
}

func sourcesOf(app *live.Object) []map[string]any {
	all := live.Items(app.Object, "spec", "sources")
	if one := live.At[map[string]any](app.Object, "spec", "source"); len(all) == 0 && one != nil {
		all = append(all, one)
	}
	return all
}

func folderOf(source map[string]any) string { return path.Join(".", live.At[string](source, "path")) }

// Disarm implements live.Tool. While a parent applies the object, all that git says of it stays, since the parent would
// sync for that and run its hooks. A finalizer does nothing for an Application that is skipped.
func (a ArgoCD) Disarm(obj *live.Object, parent live.Parent) {
	if isSet(obj) {
		a.Shield(obj)
		if own := live.At[string](obj.Object, "spec", "templatePatch"); own != haltingPatch && (own == "" || parent == live.ParentIsIdle) {
			live.Annotate(obj, formerPatch, own)
			a.Pause(obj)
		}
		return
	}
	a.Pause(obj)
	live.Set(obj, nil, "operation")
	if finalizers := obj.GetFinalizers(); len(finalizers) > 0 && (parent == live.ParentIsIdle || obj.GetDeletionTimestamp() != nil) {
		live.Annotate(obj, formerFinalizers, strings.Join(finalizers, ","))
		obj.SetFinalizers(nil)
	}
}

// Pause implements live.Tool.
func (ArgoCD) Pause(obj *live.Object) {
	if isSet(obj) {
		live.Set(obj, haltingPatch, "spec", "templatePatch")
	} else {
		live.Annotate(obj, skipReconcile, "true")
	}
}

// shielded are the annotations that a set must leave on its Applications.
var shielded = []any{skipReconcile, formerFinalizers, object.AnnotationTakenBy, object.AnnotationTakenAs, object.AnnotationWasSuspended, object.AnnotationHandedBack}

// Shield implements live.Tool. A set has two lists for that. The one that git leaves empty is used, so that no parent undoes it.
func (ArgoCD) Shield(parent *live.Object) {
	preserved, ignored := live.At[[]any](parent.Object, "spec", "preservedFields", "annotations"), live.At[[]any](parent.Object, "spec", "ignoreApplicationDifferences")
	switch {
	case !isSet(parent), slices.Contains(preserved, shielded[1]), slices.ContainsFunc(ignored, isShield):
	case len(preserved) == 0 || len(ignored) > 0:
		live.Set(parent, slices.Concat(preserved, shielded), "spec", "preservedFields", "annotations")
	default:
		live.Set(parent, []any{shieldRule()}, "spec", "ignoreApplicationDifferences")
	}
}

func shieldRule() map[string]any {
	var pointers []any
	for _, key := range shielded {
		pointers = append(pointers, "/metadata/annotations/"+strings.ReplaceAll(key.(string), "/", "~1"))
	}
	return map[string]any{"jsonPointers": pointers}
}

func isShield(rule any) bool { return fields.Equal(rule, shieldRule()) }

// unshield gives a set its own patch and lists again. The declaration may be empty.
func unshield(set, declaration *live.Object) {
	if !isSet(set) {
		return
	}
	if live.At[string](set.Object, "spec", "templatePatch") == haltingPatch {
		live.Set(set, nil, "spec", "templatePatch")
		if own := set.GetAnnotations()[formerPatch]; own != "" {
			live.Set(set, own, "spec", "templatePatch")
		}
	}
	live.Annotate(set, formerPatch, "")
	if slices.ContainsFunc(live.At[[]any](set.Object, "spec", "ignoreApplicationDifferences"), isShield) {
		live.Set(set, nil, "spec", "ignoreApplicationDifferences")
	}
	preserved := maps.Clone(live.At[map[string]any](set.Object, "spec", "preservedFields"))
	keys := live.At[[]any](preserved, "annotations")
	if !slices.Contains(keys, shielded[1]) {
		return
	}
	if preserved["annotations"] = keys[:max(slices.Index(keys, shielded[1])-1, 0)]; len(keys) == len(shielded) {
		delete(preserved, "annotations")
	}
	if live.Set(set, preserved, "spec", "preservedFields"); len(preserved) == 0 {
		live.Set(set, live.At[any](declaration.Object, "spec", "preservedFields"), "spec", "preservedFields")
	}
}

// Report implements live.Tool. A set says by itself that it has stopped.
func (ArgoCD) Report(obj *live.Object, s live.Standing) {
	if isSet(obj) {
		return
	}
	sync, health := "Unknown", "Unknown"
	if s.ReadyAt != "" {
		sync, health = "Synced", "Healthy"
		live.Set(obj, s.ReadyAt, "status", "sync", "revision")
	}
	live.Set(obj, sync, "status", "sync", "status")
	live.Set(obj, health, "status", "health", "status")
	live.Set(obj, []any{map[string]any{"type": takenOver, "message": s.Message}}, "status", "conditions")
}
