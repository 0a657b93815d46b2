package object

import (
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-gitops/holdfast/internal/prose"
)

// Drift describes an out-of-band change to one object. It names fields and
// never holds their values.
type Drift struct {
	ID ID `json:"object"`
	// APIVersion and UID let an Event refer to the object.
	APIVersion string    `json:"apiVersion"`
	UID        types.UID `json:"uid,omitempty"`
	Time       time.Time `json:"time"`
	// Deleted is set, instead of Fields, when the whole object was gone.
	Deleted bool     `json:"deleted,omitempty"`
	Fields  []string `json:"fields,omitempty"`
	// Managers are the field managers behind the change. The API server keeps
	// none for a removed field, a scale to zero or a deleted object.
	Managers []string `json:"managers,omitempty"`
	// Repaired is false when the change was only reported.
	Repaired bool `json:"repaired"`
	// Fight is set when the change keeps coming back.
	Fight bool `json:"fight,omitempty"`
}

// String says what changed, who changed it, when, and what became of it.
func (d Drift) String() string {
	var s strings.Builder
	s.WriteString(d.ID.String())
	if d.Deleted {
		s.WriteString(" was deleted")
	} else {
		s.WriteString(": " + prose.List(d.Fields, 5) + " changed")
	}
	if len(d.Managers) > 0 {
		s.WriteString(" by " + prose.List(d.Managers, 3))
	}
	s.WriteString(" at " + d.Time.UTC().Format(time.RFC3339))
	switch {
	case d.Fight && d.Deleted:
		s.WriteString("; this fight keeps recurring, so repairs are slowing down: stop what deletes it")
	case d.Fight:
		s.WriteString("; this fight keeps recurring, so repairs are slowing down: stop the rival, or yield the field with " + AnnotationIgnoreFields)
	case d.Repaired:
		s.WriteString("; repaired")
	default:
		s.WriteString("; not repaired")
	}
	if !d.Deleted && len(d.Managers) == 0 {
		s.WriteString(" (the API server names no manager for a removed field, or for a scale to 0)")
	}
	return s.String()
}
