package agent

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/holdfast-gitops/holdfast/agent/lifecycle"
	"github.com/holdfast-gitops/holdfast/agent/status"
	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/apply/health"
	"github.com/holdfast-gitops/holdfast/internal/address"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/object"
)

const (
	// gather lets a burst of changes share one look at the state.
	gather = 50 * time.Millisecond
	// A record that cannot be written is tried again for ever.
	minWriteRetry = 250 * time.Millisecond
	maxWriteRetry = 30 * time.Second
)

// touch has a record looked at soon. It may be called with any lock held.
func (t *term) touch(name string) { t.records.AddAfter(name, gather) }

// touchAll follows news of the watches.
func (t *term) touchAll() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for name := range t.desks {
		t.touch(name)
	}
	t.wake()
}

// touchOrphans has the records deleted that have no unit.
func (t *term) touchOrphans() {
	for _, name := range t.book.Units() {
		if t.desks[name] == nil {
			t.touch(name)
		}
	}
}

// report must be used under the lock.
func (t *term) report(w status.Watching) status.Report {
	o := t.options
	settings := record.Settings{Source: address.Redact(o.Repo), Ref: o.Ref, Path: o.Path, Namespaces: o.WatchNamespaces}
	settings.Read, settings.Refs, settings.IsVerified = o.Read, t.machine.Branch.Home.Refs, o.verification() != nil
	settings.Cluster = o.Cluster
	settings.Secrets = o.secrets()
	self := status.Agent{Name: o.Name, Namespace: o.Namespace, Settings: settings, HasHeartbeat: o.LeaderElect || t.hasBeaten.Load()}
	return status.Report{Agent: self, Machine: t.machine, Records: t.book, Watching: w, Now: time.Now()}
}

func (t *term) watching() status.Watching {
	w := status.Watching{Problems: map[string]string{}, Fights: map[string][]object.Drift{}}
	for kind, problem := range t.detector.Problems() {
		w.Problems[kind.String()] = problem
	}
	for _, fight := range t.detector.Fights() {
		name := t.applier.UnitOf(fight.ID)
		w.Fights[name] = append(w.Fights[name], fight)
	}
	return w
}

// writeRecord brings one record up to date, if it differs and is worth a write now.
func (t *term) writeRecord(ctx context.Context, name string) (again time.Duration) {
	defer t.vitals.begin("writing a record", recordPatience)()
	t.mu.Lock()
	d, phase, followed := t.desks[name], t.machine.Branch.Phase, t.machine.Branch.Followed
	t.mu.Unlock()
	// Neither git nor the store has this unit.
	if d == nil && followed != "" && t.book.Delete(ctx, name) != nil {
		return maxWriteRetry
	}
	if d == nil || phase == lifecycle.Starting {
		return 0
	}
	// Whoever sees a token go looks at the record next, so that must show what came of it.
	answered := t.board(name).Answered
	again, err := t.writeStatus(ctx, name)
	signal(t.reports)
	if err == nil {
		err = t.restoreHolds(ctx, name)
	}
	if err == nil && again == 0 {
		err = t.clearAnswered(ctx, name, answered)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if err == nil || ctx.Err() != nil {
		d.pace.failures = 0
		return again
	}
	if d.pace.failures == 0 {
		t.log.Warn("cannot write status", "record", record.Name(t.options.Name, name), "cause", kube.Explain(err))
	}
	d.pace.failures++
	return min(minWriteRetry<<min(d.pace.failures-1, 10), maxWriteRetry)
}

func (t *term) writeStatus(ctx context.Context, name string) (again time.Duration, err error) {
	if name == "" {
		return t.writeAgentRecord(ctx)
	}
	if w := t.workerFor(name); w != nil {
		return w.writeRecord(ctx)
	}
	return 0, nil
}

// draft is a unit's record, with what decides on its write.
type draft struct {
	record.Record
	work lifecycle.Work
	// leavesSave is set if a sync runs, or the unit's first is on its way. Either saves by itself.
	leavesSave bool
	delay      time.Duration
}

func (w *worker) writeRecord(ctx context.Context) (again time.Duration, err error) {
	if again := w.spaceLooks(); again > 0 {
		return again, nil
	}
	listed, watching := w.detector.Listed(), w.watching()
	w.observe()
	w.diagnose(ctx, health.WhenDue)
	d, exists := w.draft(listed, watching)
	if !exists {
		return 0, nil
	}
	if d.delay == 0 {
		// What repairs have added to the store goes first, so that status is never ahead of it.
		var saveErr error
		if w.objects.Refused() == nil && !d.leavesSave {
			saveErr = w.objects.Save(ctx, false)
			w.check(saveErr)
		}
		err = cmp.Or(w.write(ctx, w.name, w.desk, d.Record), saveErr)
	}
	if d.work == lifecycle.Unreported {
		w.step(lifecycle.Reported{Unit: w.name})
	}
	// Summing up all units after each of many would cost their number squared.
	switch {
	case w.records.Len() > 0 || w.working.Load() > 1:
		w.records.AddAfter("", moment)
	case d.work == lifecycle.Unreported:
		w.records.Add("")
	default:
		w.touch("")
	}
	return d.delay, err
}

func (w *worker) draft(listed bool, watching status.Watching) (d draft, exists bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	u := w.machine.Unit(w.name)
	if u == nil {
		return draft{}, false
	}
	d = draft{Record: w.report(watching).Unit(u), work: u.Work}
	awaitsFirstSync := u.IsBusy() && u.Meta().Began == 0
	d.leavesSave = u.Work.IsRunning() || awaitsFirstSync
	w.desk.pace.listed = listed
	d.delay = w.delay(w.name, &d.Record, u.Began, !u.IsBusy())
	if left := time.Until(u.Deadline()); left > 0 {
		w.records.AddAfter(w.name, left)
	}
	return d, true
}

func (t *term) writeAgentRecord(ctx context.Context) (time.Duration, error) {
	listed, watching := t.detector.Listed(), t.watching()
	t.mu.Lock()
	// delay would say the same, after a walk over all units that holds their syncs up.
	young := moment - time.Since(t.machine.Branch.TakenUp)
	if young > 0 && !t.finishing.Load() && !t.machine.IsIdle() {
		t.mu.Unlock()
		return young, nil
	}
	t.stepLocked(lifecycle.SummingUp{})
	d, rep := t.desks[""], t.report(watching)
	r := rep.Summary()
	d.pace.listed = listed && !slices.ContainsFunc(t.machine.Units(), func(u *lifecycle.Unit) bool { return !t.desks[u.Name].pace.listed })
	again := t.delay("", &r, t.machine.Branch.TakenUp, rep.IsSettled())
	t.mu.Unlock()
	t.metrics.setFights(watching.Fights)
	if again > 0 {
		return again, nil
	}
	if err := t.write(ctx, "", d, r); err != nil {
		return 0, err
	}
	return 0, t.mirror(ctx, r)
}

func (t *term) write(ctx context.Context, name string, d *desk, r record.Record) error {
	before := record.Read(t.book.Get(name))
	if r.Equal(before) {
		return nil
	}
	err := t.book.Write(ctx, name, r)
	if apierrors.IsNotFound(err) && t.ensureNamespace(ctx) == nil {
		err = t.book.Write(ctx, name, r)
	}
	if err == nil {
		t.notify(name, before, r)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	d.pace.written, d.pace.differs = time.Now(), time.Time{}
	return err
}

// board returns a copy of a record's board, which is blank for an unknown unit.
func (t *term) board(name string) lifecycle.Board {
	return look(t, func(m *lifecycle.Machine) lifecycle.Board { return *cmp.Or(m.BoardOf(name), &lifecycle.Board{}) })
}

// restoreHolds puts back the suspension, the pin and the freeze that a record has lost.
func (t *term) restoreHolds(ctx context.Context, name string) error {
	owed, requests := t.board(name).Owed, map[string]string{}
	if owed.IsEmpty() || t.book.Get(name) == nil {
		return nil
	}
	if owed.Suspend {
		requests[object.AnnotationSuspend] = "true"
	}
	if owed.Pin != "" {
		requests[object.AnnotationPin] = owed.Pin
	}
	if owed.FreezeUntil != "" {
		requests[object.AnnotationFreezeUntil] = owed.FreezeUntil
	}
	kept := prose.List(slices.Sorted(maps.Keys(requests)), len(requests))
	if owed.SuspendReason != "" {
		requests[object.AnnotationSuspendReason] = owed.SuspendReason
	}
	if owed.FreezeReason != "" {
		requests[object.AnnotationFreezeReason] = owed.FreezeReason
	}
	if err := t.book.Annotate(ctx, name, requests); err != nil {
		return err
	}
	t.step(lifecycle.RecordSeen{Unit: name})
	t.emit(record.Event{Unit: name, Warning: true, Reason: "RequestsKept", Message: "the record was deleted or restored, and has got back " + kept + "; only holdfast resume, unpin or unfreeze ends that"})
	return nil
}

// clearAnswered removes a token that has been used or refused.
func (t *term) clearAnswered(ctx context.Context, name, token string) error {
	if token == "" {
		return nil
	}
	if c := t.book.Get(name); record.ReadRequests(c).ApprovePrune == token {
		if err := t.book.Clear(ctx, name, object.AnnotationApprovePrune, c.Annotations[object.AnnotationApprovePrune]); err != nil {
			return err
		}
	}
	t.step(lifecycle.TokenCleared{Unit: name, Token: token})
	return nil
}
