package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/apply/observed"
	"github.com/holdfast-gitops/holdfast/apply/plan"
	"github.com/holdfast-gitops/holdfast/apply/write"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/object"
)

// Repair holds one object to its entry in the store, and never deletes. It
// makes no request unless the object is under suspicion. It returns the drift
// that it newly found, if any, and when to call again, if ever.
func (a *Applier) Repair(ctx context.Context, id object.ID) (found *object.Drift, again time.Duration, err error) {
	return a.repair(ctx, id, func(*write.Request) {})
}

// force compares every object with its manifest, and repairs it whatever its policy for drift.
func (s *syncer) force(ctx context.Context) {
	s.forceAll(ctx, s.unit.inventory.Select(func(e inventory.Entry) bool { return e.Removal == nil }))
}

// undoDrift is force for the objects whose drift lasts only until the unit's next change.
func (s *syncer) undoDrift(ctx context.Context) {
	isChange := s.order.Render != nil && (!s.before.HasBegun(s.order.Render) || !s.before.Whole)
	if s.hasUndoneDrift || !isChange || s.before.Revision == "" {
		return
	}
	s.hasUndoneDrift = true
	s.forceAll(ctx, s.unit.inventory.Select(func(e inventory.Entry) bool {
		seen := s.unit.Observed(e.ID)
		mayDiffer := seen.Drift != nil || s.settings.ChangeUndoesDrift && seen.IsSuspect(e)
		if !mayDiffer || e.Removal != nil || s.plan.IsLeaving(e.ID) {
			return false
		}
		options := e.Options()
		return options.ChangeUndoesDrift || s.settings.ChangeUndoesDrift && !options.ReportDrift
	}))
}

func (s *syncer) forceAll(ctx context.Context, entries []inventory.Entry) {
	a := s.unit.applier
	each(s, entries, func(e inventory.Entry) {
		s.unit.doubt(e.ID)
		switch found, _, err := a.repair(ctx, e.ID, func(r *write.Request) { r.IsForced = true }); {
		case err != nil:
			s.fail(plan.Problem{ID: e.ID, Text: err.Error()})
			a.signals.Repair(e.ID) // That has the drift reported again.
		case found != nil && found.Repaired:
			s.report(func(o *plan.Outcome) { o.Written = append(o.Written, e.ID) })
		}
	})
}

func (a *Applier) repair(ctx context.Context, id object.ID, adjust func(*write.Request)) (found *object.Drift, again time.Duration, err error) {
	defer a.locks.lock(id)()
	u := a.Owner(id)
	// An outdated store would undo later commits.
	if u == nil || u.Desired().Suspended || u.inventory.Meta().Outdated {
		return nil, 0, nil
	}
	e, ok := u.inventory.Get(id)
	if ok && u.inventory.Meta().LeavesToHooks(e) {
		return nil, 0, nil
	}
	// A pause ends without an event.
	if !ok || e.Newest().Hook || !u.Observed(id).IsSuspect(e) && e.Pause == "" {
		return nil, 0, nil
	}
	u.observed.Update(id, func(s *observed.Object) { s.Doubted = false })
	// Until the object is compared, it keeps a new render from counting as healthy.
	if !u.inventory.Meta().IsProven() {
		defer u.healthChanged(id)
	}
	if err := u.CheckReach(id); err != nil {
		u.conclude(id, observed.Conclusion{Note: fmt.Sprintf("cannot repair %s: %v", id, err), Failed: true})
		return nil, 0, nil
	}
	request := u.Request(e, cmp.Or(e.Applied, e.Pending))
	request.Since = time.Now().Add(-time.Second)
	adjust(&request)
	repaired, err := a.writer.Repair(ctx, u, request)
	if repaired.NeedsSync {
		a.signals.Sync(u.name)
	}
	if repaired.NeedsPoll {
		a.signals.Poll()
	}
	if err == nil {
		return repaired.Drift, repaired.Again, nil
	}
	u.doubt(id)
	if errors.Is(err, write.ErrHalted) {
		return nil, 0, nil
	}
	if ctx.Err() == nil {
		u.conclude(id, observed.Conclusion{Note: fmt.Sprintf("cannot repair %s: %v", id, err), Failed: true, Deferred: u.Observed(id).Deferred})
	}
	return nil, 0, err
}

// repairSuspects asks for the repairs that a suspension has put off.
func (u *Unit) repairSuspects() {
	for id, e := range u.inventory.Entries() {
		if u.Observed(id).IsSuspect(e) {
			u.applier.signals.Repair(id)
		}
	}
}

// compareAll has every object compared with its manifest.
func (u *Unit) compareAll() {
	for id := range u.inventory.Entries() {
		u.doubt(id)
		u.applier.signals.Repair(id)
	}
}

// restore lets repair create the claims, paused objects and Jobs that are missing and not known to have succeeded.
func (u *Unit) restore() {
	for _, e := range u.inventory.Select(func(e inventory.Entry) bool {
		return e.ID.GroupKind() == kinds.Claim || e.Pause != "" || e.HasFailed() || e.LacksEnding()
	}) {
		if !u.Observed(e.ID).Gone {
			continue
		}
		u.inventory.Update(e.ID, func(e *inventory.Entry) { e.Pause = "" })
		u.observed.Update(e.ID, func(s *observed.Object) { s.Fate, s.Doubted = observed.FateReplaceable, true })
		u.applier.signals.Repair(e.ID)
	}
}

// renewJobs has a chart's new revision create the Jobs again that their TTL has removed, as Helm does.
func (s *syncer) renewJobs() {
	render := s.order.Render
	if !s.order.IsGitsWord() || render == nil || render.Release == nil || s.before.Release == nil || s.before.HasBegun(render) || render.Release.Key() == s.before.Release.Key() {
		return
	}
	for _, e := range s.unit.inventory.Select(func(e inventory.Entry) bool { return e.ID.GroupKind() == kinds.Job && !e.Newest().Hook }) {
		if s.unit.Observed(e.ID).Gone {
			s.unit.inventory.Update(e.ID, func(e *inventory.Entry) { e.RenewedBy = render.Release.Key() })
			s.unit.inventory.Stir(e.ID)
		}
	}
}

func (s *syncer) renews(e inventory.Entry) bool {
	render := s.order.Render
	return e.RenewedBy != "" && render != nil && render.Release != nil && render.Release.Key() == e.RenewedBy
}

// doubtTarget has the replicas of a deleted autoscaler's target checked, since they are git's again.
func (a *Applier) doubtTarget(autoscaler inventory.Entry) {
	ref, _, _ := unstructured.NestedStringMap(manifest.Parse(autoscaler.Newest().Manifest).Object, "spec", "scaleTargetRef")
	group := schema.FromAPIVersionAndKind(ref["apiVersion"], ref["kind"]).Group
	target := object.ID{Group: group, Kind: ref["kind"], Namespace: autoscaler.ID.Namespace, Name: ref["name"]}
	a.Doubt(target)
	a.signals.Repair(target)
}
