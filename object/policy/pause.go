package policy

import (
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/object"
)

const forever = "forever"

// Pause is a live object's request to be left alone: a time, "forever", or empty.
type Pause string

// PauseOf returns the pause that a live object asks for.
func PauseOf(live metav1.Object) Pause {
	for _, settings := range []map[string]string{live.GetLabels(), live.GetAnnotations()} {
		for key, value := range settings {
			if strings.EqualFold(key, fluxReconcile) && strings.EqualFold(value, "disabled") {
				return forever
			}
		}
	}
	return Pause(live.GetAnnotations()[object.AnnotationPauseUntil])
}

// At reports whether the pause is in force, and for how much longer if it ends
// by itself. A time that cannot be read never ends: whoever wrote it is in an
// incident, and wants the agent's hands off.
func (p Pause) At(now time.Time) (paused bool, left time.Duration) {
	until, err := time.Parse(time.RFC3339, string(p))
	if err != nil {
		return p != "", 0
	}
	return until.After(now), max(until.Sub(now), 0)
}

// String completes "is paused …".
func (p Pause) String() string {
	if _, err := time.Parse(time.RFC3339, string(p)); err == nil {
		return "until " + string(p)
	}
	if p == forever {
		return "until its annotation is removed"
	}
	return fmt.Sprintf("until its annotation is removed, because %.40q is not an RFC 3339 time", string(p))
}
