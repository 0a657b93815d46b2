package fields

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/holdfast-gitops/holdfast/object/policy"
)

// Print is what is kept of a live object in place of its body.
type Print struct {
	// Fingerprint stays the same while nobody touches a field that the agent
	// owns and no person adds one. It is blind to a declared field that another
	// manager has taken.
	Fingerprint string
	// Content changes with anything but the status.
	Content string
}

// Print reduces a live object. For a kind that is watched as metadata only,
// whole must be false, and only metadata is read.
func (m Managers) Print(live *unstructured.Unstructured, whole bool) Print {
	metadata, _ := live.Object["metadata"].(map[string]any)
	both := []any{metadata["uid"], live.GetGeneration(), live.GetDeletionTimestamp() != nil}
	if whole && live.GetGeneration() == 0 {
		// Nothing else would show a reordered list.
		both = append(both, live.Object["spec"])
	}
	var owned []any
	entries, _ := metadata["managedFields"].([]any)
	for _, item := range entries {
		raw, _ := item.(map[string]any)
		var e metav1.ManagedFieldsEntry
		operation, _ := raw["operation"].(string)
		e.Operation = metav1.ManagedFieldsOperationType(operation)
		e.Manager, _ = raw["manager"].(string)
		e.Subresource, _ = raw["subresource"].(string)
		if m.isOurs(e) || m.isInteractive(e) {
			owned = append(owned, e.Manager, raw["fieldsV1"])
		}
	}
	p := Print{Fingerprint: hash(both, owned, policy.PauseOf(live))}
	if whole {
		p.Content = hash(p.Fingerprint, metadata["labels"], metadata["annotations"], metadata["finalizers"], metadata["ownerReferences"])
	} else {
		p.Content = hash(p.Fingerprint, live.GetResourceVersion())
	}
	return p
}

func hash(values ...any) string {
	h := sha256.New()
	_ = json.NewEncoder(h).Encode(values) // Values that came from JSON encode.
	return hex.EncodeToString(h.Sum(nil)[:8])
}
