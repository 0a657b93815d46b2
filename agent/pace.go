package agent

import (
	"time"

	"github.com/holdfast-gitops/holdfast/agent/rollout"
	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/object"
)

const (
	// settle lets health that changes and changes back go unwritten, as after a repair.
	settle = 250 * time.Millisecond
	// moment is how long a sync may run before its record says Syncing, and the
	// least time between writes that change no outcome.
	moment = time.Second
	// firstRecordWait is how long a new unit that waits its turn may go without a record. The agent's own names it meanwhile.
	firstRecordWait = 10 * time.Second
	// restPerObject spaces the walks over a unit's objects, so that they take a small part of a core while many roll out.
	restPerObject = 25 * time.Microsecond
)

// pace is how the writes of one record have gone.
type pace struct {
	// written is when it was last written, and failures how often since it could not be.
	written  time.Time
	failures int
	// differs is since when it has been out of date.
	differs time.Time
	// looked is when its unit's objects were last walked, and listed whether the watches had listed them.
	looked time.Time
	listed bool
}

// spaceLooks limits how often a unit is looked at, since that walks all its objects. It
// also holds a running sync up, whose end asks for a look anyway.
func (w *worker) spaceLooks() (again time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	u, sinceLook := w.engine.Unit(w.name), time.Since(w.recordState.pace.looked)
	switch {
	case u == nil, w.finishing.Load(), u.Work == rollout.Unreported:
	case u.Work.IsRunning():
		again = moment - min(sinceLook, time.Since(u.Began))
	default:
		again = min(time.Duration(u.Meta().Size)*restPerObject, moment) - sinceLook
	}
	if again > 0 {
		return again
	}
	w.recordState.pace.looked = time.Now()
	return 0
}

// delay returns how long a record should wait for more news. It may hold back
// parts of r that are not yet known. The caller holds the lock.
func (s *session) delay(name string, r *record.Record, began time.Time, settled bool) time.Duration {
	before, p := record.Read(s.recordClient.Get(name)), &s.recordStates[name].pace
	// After a restart, objects are unseen until their watch has listed them.
	if !p.listed && r.Health == object.HealthUnknown && before.Health != "" {
		r.Health, r.HealthySince = before.Health, before.HealthySince
		if r.State == record.Synced && before.State == record.Synced {
			r.Message = before.Message
		}
	}
	if r.Equal(before) {
		p.differs = time.Time{}
		return 0
	}
	if p.differs.IsZero() {
		p.differs = time.Now()
	}
	answers := r.SyncHandled != before.SyncHandled || r.PollHandled != before.PollHandled
	mayGoOn := !settled || r.State == record.Waiting
	switch {
	case s.finishing.Load():
		return 0
	case name != "" && answers && s.hasUnwrittenFault():
		return gather
	case mayGoOn && time.Since(began) < moment:
		return moment - time.Since(began)
	case name != "" && before.State == "" && r.State == record.Syncing && s.working.Load() > syncsAtOnce && time.Since(began) < firstRecordWait:
		return firstRecordWait - time.Since(began)
	case r.Outcome != before.Outcome || r.Pin != before.Pin:
		return 0
	default:
		return max(moment-time.Since(p.written), settle-time.Since(p.differs), 0)
	}
}

// hasUnwrittenFault reports whether the agent's record is about to say otherwise of its
// repository. Whoever sees a unit's request handled looks there next.
func (s *session) hasUnwrittenFault() bool {
	hasFailed := s.engine.Branch.Fault != ""
	return record.Read(s.recordClient.Get("")).SourceFailed != hasFailed && s.recordStates[""].pace.failures == 0
}
