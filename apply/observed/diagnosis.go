package observed

import (
	"strings"
	"time"

	"github.com/holdfast-gitops/holdfast/object"
)

// No pod is watched. The cause of ill health is looked up once that has lasted a
// moment, and again ever less often, for the few objects that a status names.
const (
	firstLookUp    = 2 * time.Second
	maxLookUpPause = time.Minute
	// newWordsLookUp bounds the wait when only the wording changes, which some controllers do at every turn.
	newWordsLookUp = 10 * time.Second
)

// Diagnosis is the search for why one object is ill.
type Diagnosis struct {
	Cause string
	// Due is when to look next, or zero for an object that is well. Pause is how long after the last look that is.
	Due   time.Time
	Pause time.Duration
}

// Postpone sets the time of the next look, after one has been made.
func (i *Diagnosis) Postpone(now time.Time) {
	i.Pause = min(2*i.Pause, maxLookUpPause)
	i.Due = now.Add(i.Pause)
}

// after returns the Diagnosis once the object has been seen again.
func (i Diagnosis) after(before, now State, at time.Time) Diagnosis {
	isSameTry := before.UID == now.UID && before.Digest == now.Digest
	switch {
	case now.Gone || now.Health.State == object.Healthy:
		return Diagnosis{}
	case isSameTry && before.Health == now.Health:
		return i
	case isSameTry && before.Health.State == now.Health.State && before.Health.Awaits == now.Health.Awaits:
		if soon := at.Add(newWordsLookUp); soon.Before(i.Due) {
			i.Due = soon
		}
		return i
	case !isSameTry:
		i.Cause = ""
	}
	// What has failed, or was ill before the agent started, is reported with its cause from the first.
	i.Due, i.Pause = at.Add(firstLookUp), firstLookUp
	if now.Health.State == object.Degraded || before.Version == "" && now.IsOld {
		i.Due = at
	}
	return i
}

// Explain adds the cause, if one is known, to why the object is ill.
func (i Diagnosis) Explain(reason string) string {
	if i.Cause == "" || strings.Contains(reason, i.Cause) {
		return reason
	}
	return reason + ": " + i.Cause
}
