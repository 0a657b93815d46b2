package agent

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/holdfast-gitops/holdfast/agent/lifecycle"
	"github.com/holdfast-gitops/holdfast/agent/rollout"
	"github.com/holdfast-gitops/holdfast/agent/status"
	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/apply/fields"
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
func (s *session) touch(name string) { s.records.AddAfter(name, gather) }

// touchAll follows news of the watches.
func (s *session) touchAll() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for name := range s.recordStates {
		s.touch(name)
	}
	s.wake()
}

// touchOrphans has the records deleted that have no unit.
func (s *session) touchOrphans() {
	for _, name := range s.recordClient.Units() {
		if s.recordStates[name] == nil {
			s.touch(name)
		}
	}
}

// report must be used under the lock.
func (s *session) report(w status.Watching) status.Report {
	o := s.options
	settings := record.Settings{Source: address.Redact(o.Repo), Ref: o.Ref, Path: o.Path, Namespaces: o.WatchNamespaces}
	settings.Read, settings.Refs, settings.IsVerified = o.Read, s.engine.Branch.Home.Refs, o.verification() != nil
	settings.Cluster, settings.Version = o.Cluster, o.Version
	settings.Secrets = o.secrets()
	if !slices.Equal(o.InteractiveManagers, fields.UsualInteractive) {
		settings.InteractiveManagers = &o.InteractiveManagers
	}
	self := status.Agent{Name: o.Name, Namespace: o.Namespace, Settings: settings, HasHeartbeat: o.LeaderElect || s.hasBeaten.Load()}
	return status.Report{Agent: self, State: s.engine.State, Promoter: s.engine.Promoter, Records: s.recordClient, Watching: w, Now: time.Now()}
}

func (s *session) watching() status.Watching {
	w := status.Watching{Problems: map[string]string{}, Fights: map[string][]object.Drift{}, Inputs: s.inputCache.Failures()}
	for kind, problem := range s.detector.Problems() {
		w.Problems[kind.String()] = problem
	}
	for _, fight := range s.detector.Fights() {
		name := s.applier.UnitOf(fight.ID)
		w.Fights[name] = append(w.Fights[name], fight)
	}
	return w
}

// writeRecord brings one record up to date, if it differs and is worth a write now.
func (s *session) writeRecord(ctx context.Context, name string) (again time.Duration) {
	defer s.vitals.begin("writing a record", recordTimeout)()
	s.mu.Lock()
	d, phase, followed := s.recordStates[name], s.engine.Branch.Phase, s.engine.Branch.Followed
	s.mu.Unlock()
	// Neither git nor the store has this unit.
	if d == nil && followed != "" && s.recordClient.Delete(ctx, name) != nil {
		return maxWriteRetry
	}
	if d == nil || phase == rollout.Starting {
		return 0
	}
	// Whoever sees a token go looks at the record next, so that must show what came of it.
	answered := s.requestsOf(name).Answered
	again, err := s.writeStatus(ctx, name)
	signal(s.reports)
	signal(s.teamings)
	if err == nil {
		err = s.restoreHolds(ctx, name)
	}
	if err == nil && again == 0 {
		err = s.clearAnswered(ctx, name, answered)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil || ctx.Err() != nil {
		d.pace.failures = 0
		return again
	}
	if d.pace.failures == 0 {
		s.log.Warn("cannot write status", "record", record.Name(s.options.Name, name), "cause", kube.Explain(err))
	}
	d.pace.failures++
	return min(minWriteRetry<<min(d.pace.failures-1, 10), maxWriteRetry)
}

func (s *session) writeStatus(ctx context.Context, name string) (again time.Duration, err error) {
	if name == "" {
		return s.writeAgentRecord(ctx)
	}
	if w := s.workerFor(name); w != nil {
		return w.writeRecord(ctx)
	}
	return 0, nil
}

// draft is a unit's record, with what decides on its write.
type draft struct {
	record.Record
	work rollout.Work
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
		err = cmp.Or(w.write(ctx, w.name, w.recordState, d.Record), saveErr)
	}
	if d.work == rollout.Unreported {
		w.step(lifecycle.Reported{Unit: w.name})
	}
	// Summing up all units after each of many would cost their number squared.
	switch {
	case w.records.Len() > 0 || w.working.Load() > 1:
		w.records.AddAfter("", moment)
	case d.work == rollout.Unreported:
		w.records.Add("")
	default:
		w.touch("")
	}
	return d.delay, err
}

func (w *worker) draft(listed bool, watching status.Watching) (d draft, exists bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	u := w.engine.Unit(w.name)
	if u == nil {
		return draft{}, false
	}
	d = draft{Record: w.report(watching).Unit(u), work: u.Work}
	awaitsFirstSync := u.IsBusy() && u.Meta().Began == 0
	d.leavesSave = u.Work.IsRunning() || awaitsFirstSync
	w.recordState.pace.listed = listed
	d.delay = w.delay(w.name, &d.Record, u.Began, !u.IsBusy())
	if left := time.Until(u.Deadline()); left > 0 {
		w.records.AddAfter(w.name, left)
	}
	return d, true
}

func (s *session) writeAgentRecord(ctx context.Context) (time.Duration, error) {
	listed, watching := s.detector.Listed(), s.watching()
	s.mu.Lock()
	// delay would say the same, after a walk over all units that holds their syncs up.
	young := moment - time.Since(s.engine.Branch.TakenUp)
	if young > 0 && !s.finishing.Load() && !s.engine.IsIdle() {
		s.mu.Unlock()
		return young, nil
	}
	s.stepLocked(lifecycle.SummingUp{})
	d, rep := s.recordStates[""], s.report(watching)
	r := rep.Summary()
	d.pace.listed = listed && !slices.ContainsFunc(s.engine.Units(), func(u *rollout.Unit) bool { return !s.recordStates[u.Name].pace.listed })
	again := s.delay("", &r, s.engine.Branch.TakenUp, rep.IsSettled())
	s.mu.Unlock()
	s.metrics.setFights(watching.Fights)
	if again > 0 {
		return again, nil
	}
	if err := s.write(ctx, "", d, r); err != nil {
		return 0, err
	}
	return 0, s.mirror(ctx, r)
}

func (s *session) write(ctx context.Context, name string, d *recordState, r record.Record) error {
	before := record.Read(s.recordClient.Get(name))
	if r.Equal(before) {
		return nil
	}
	err := s.recordClient.Write(ctx, name, r)
	if apierrors.IsNotFound(err) && s.ensureNamespace(ctx) == nil {
		err = s.recordClient.Write(ctx, name, r)
	}
	if err == nil {
		s.notify(name, before, r)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	d.pace.written, d.pace.differs = time.Now(), time.Time{}
	return err
}

// requestsOf returns a copy of a record's requests, which are blank for an unknown unit.
func (s *session) requestsOf(name string) rollout.Requests {
	return look(s, func(m *lifecycle.Machine) rollout.Requests {
		return *cmp.Or(m.RequestsOf(name), &rollout.Requests{})
	})
}

// restoreHolds puts back the suspension, the pin and the freeze that a record has lost.
func (s *session) restoreHolds(ctx context.Context, name string) error {
	owed, requests := s.requestsOf(name).Owed, map[string]string{}
	if owed.IsEmpty() || s.recordClient.Get(name) == nil {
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
	if err := s.recordClient.Annotate(ctx, name, requests); err != nil {
		return err
	}
	s.step(lifecycle.RecordSeen{Unit: name})
	s.emit(record.Event{Unit: name, Warning: true, Reason: "RequestsKept", Message: "the record was deleted or restored, and has got back " + kept + "; only holdfast resume, unpin or unfreeze ends that"})
	return nil
}

// clearAnswered removes a token that has been used or refused.
func (s *session) clearAnswered(ctx context.Context, name, token string) error {
	if token == "" {
		return nil
	}
	if c := s.recordClient.Get(name); record.ReadRequests(c).ApprovePrune == token {
		if err := s.recordClient.Clear(ctx, name, object.AnnotationApprovePrune, c.Annotations[object.AnnotationApprovePrune]); err != nil {
			return err
		}
	}
	s.step(lifecycle.TokenCleared{Unit: name, Token: token})
	return nil
}
