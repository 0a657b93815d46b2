package policy

import (
	"fmt"
	"path"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/interop"
	"github.com/holdfast-gitops/holdfast/object"
)

const forever = "forever"

// Pause is a live object's request to be left alone: a time, "forever", or empty.
type Pause string

// PauseOf returns the pause that a live object asks for.
func PauseOf(live metav1.Object) Pause {
	if OtherToolsPause(live) != "" {
		return forever
	}
	return Pause(live.GetAnnotations()[object.AnnotationPauseUntil])
}

// OtherToolsPause names the request, in another tool's words, that pauses a live object, if any.
func OtherToolsPause(live metav1.Object) string {
	live, _ = withoutUnheeded(live)
	for _, settings := range []map[string]string{live.GetLabels(), live.GetAnnotations()} {
		for key, value := range settings {
			for _, t := range interop.Tools {
				if t.Pause.Key != "" && strings.EqualFold(key, t.Pause.Key) && strings.EqualFold(value, t.Pause.Word) {
					return t.Title + "'s " + path.Base(t.Pause.Key) + ": " + t.Pause.Word
				}
			}
		}
	}
	return ""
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
