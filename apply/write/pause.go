package write

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/object/policy"
)

// pauseOf returns the pause that holds for an object, which may be missing.
func pauseOf(e inventory.Entry, live *unstructured.Unstructured) policy.Pause {
	if live == nil || undoChangedPause(e, live) {
		return e.Pause
	}
	return policy.PauseOf(live)
}

// undoChangedPause reports whether "kubectl rollout undo" has removed a pause or
// brought an old one back. It replaces a Deployment's annotations with those
// that an earlier ReplicaSet copied, and nobody means that by it.
func undoChangedPause(e inventory.Entry, live *unstructured.Unstructured) bool {
	if e.ID.GroupKind() != kinds.Deployment || policy.PauseOf(live) == e.Pause {
		return false
	}
	return slices.ContainsFunc(live.GetManagedFields(), func(m metav1.ManagedFieldsEntry) bool {
		var owned map[string]any
		if m.Manager != "kubectl" || m.Operation != metav1.ManagedFieldsOperationUpdate || m.Subresource != "" ||
			m.FieldsV1 == nil || json.Unmarshal(m.FieldsV1.GetRawBytes(), &owned) != nil {
			return false
		}
		_, restored, _ := unstructured.NestedFieldNoCopy(owned, "f:metadata", "f:annotations", "f:"+object.AnnotationPauseUntil)
		return restored || policy.PauseOf(live) == "" && templateDigest(live) != e.PausedTemplate
	})
}

func templateDigest(live *unstructured.Unstructured) string {
	encoded, _ := json.Marshal(manifest.PodTemplate(live)) // It came from JSON.
	return manifest.Digest(encoded)
}

// NotePause keeps an object's pause in its entry. It reports whether the pause
// is in force, and for how much longer if it ends by itself.
func NotePause(owner Owner, e inventory.Entry, live *unstructured.Unstructured) (bool, time.Duration) {
	pause, template := pauseOf(e, live), e.PausedTemplate
	paused, left := pause.At(time.Now())
	if !paused {
		pause, template = "", ""
	} else if live != nil && !undoChangedPause(e, live) {
		template = templateDigest(live)
	}
	if pause != e.Pause || template != e.PausedTemplate {
		owner.Update(e.ID, func(e *inventory.Entry) {
			if e.Newest() != nil {
				e.Pause, e.PausedTemplate = pause, template
			}
		})
		owner.Changed()
	}
	return paused, left
}

func (o *operation) notePause() (bool, time.Duration) {
	return NotePause(o.asked.Owner, o.entry, o.live)
}

// restorePause makes the annotation say again what it did before an undo, so
// that people can see the pause and end it.
func (o *operation) restorePause(ctx context.Context) error {
	if o.live == nil || !undoChangedPause(o.entry, o.live) {
		return nil
	}
	var value *string
	if o.entry.Pause != "" {
		value = new(string(o.entry.Pause))
	}
	return o.patchMetadata(ctx, metadataPatch{Annotations: map[string]*string{object.AnnotationPauseUntil: value}, ManagedFields: o.live.GetManagedFields()})
}
