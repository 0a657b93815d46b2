package preview

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/holdfast-gitops/holdfast/agent/lifecycle"
	"github.com/holdfast-gitops/holdfast/agent/rollout"
	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/cmd/holdfast/diff"
	"github.com/holdfast-gitops/holdfast/object"
)

// runStages first lets the engine do what the agent would do at once. Then it takes away what
// holds the rest back, one kind after the other, so that each change is shown with what it waits for.
func (p *preview) runStages(ctx context.Context) (diff.Report, error) {
	if err := p.settle(ctx); err != nil {
		return diff.Report{}, err
	}
	for _, stage := range []func(context.Context) error{p.lift, p.dropOrder} {
		p.noteWaits()
		if err := stage(ctx); err != nil {
			return diff.Report{}, err
		}
	}
	report, err := p.judgeUnits(ctx)
	if err != nil {
		return diff.Report{}, err
	}
	if err := p.approveHolds(ctx); err != nil {
		return diff.Report{}, err
	}
	report.Changes = p.sortedChanges()
	return report, nil
}

// noteWaits keeps the first reason that each unit has had.
func (p *preview) noteWaits() {
	p.isPastFirstStage = true
	for _, u := range p.engine.Units() {
		reason := u.Result.Wait.Reason
		switch {
		case p.engine.IsSuspended(u):
			reason = record.ReasonSuspended
		case u.Pinned != nil:
			reason = record.ReasonPinned
		case p.engine.IsRolledBack(u):
			reason = record.ReasonRolledBack
		}
		p.waits[u.Name] = cmp.Or(p.waits[u.Name], reason)
	}
}

// lift ends the suspensions and the pins, and opens the gates that people can open.
func (p *preview) lift(ctx context.Context) error {
	var wereSuspended []string
	for _, u := range p.engine.Units() {
		if p.engine.IsSuspended(u) {
			wereSuspended = append(wereSuspended, u.Name)
		}
	}
	events := []lifecycle.Event{keepGates(func(g rollout.Gate) bool { return g.OnlyOrders || g.IsAbsolute })}
	for _, name := range slices.Sorted(maps.Keys(p.records.byUnit)) {
		p.records.remove(name, object.AnnotationSuspend, object.AnnotationPin)
		events = append(events, lifecycle.RecordSeen{Unit: name})
	}
	if err := p.settle(ctx, events...); err != nil {
		return err
	}
	for _, name := range wereSuspended {
		p.findDrift(ctx, name)
	}
	return nil
}

// dropOrder is for the units that wait for one which has failed, or whose checks only a real rollout can pass.
func (p *preview) dropOrder(ctx context.Context) error {
	return p.settle(ctx, keepGates(func(g rollout.Gate) bool { return g.IsAbsolute }))
}

func keepGates(keep func(rollout.Gate) bool) lifecycle.Regated {
	return lifecycle.Regated{Gates: slices.DeleteFunc(slices.Clone(rollout.Gates), func(g rollout.Gate) bool { return !keep(g) })}
}

// findDrift shows the repairs that a suspension has put off.
func (p *preview) findDrift(ctx context.Context, unit string) {
	if !p.isCompared(unit) {
		return
	}
	applier := p.engine.Applier
	var group errgroup.Group
	group.SetLimit(driftAtOnce)
	for id := range applier.InventoryOf(unit).Entries() {
		group.Go(func() error {
			applier.Doubt(id)
			if _, _, err := applier.Repair(ctx, id); err != nil {
				p.mu.Lock()
				defer p.mu.Unlock()
				p.failedRepairs = append(p.failedRepairs, fmt.Sprintf("unit %s: cannot repair %s: %v", unit, id, err))
			}
			return nil
		})
	}
	_ = group.Wait() // No call returns an error.
	p.takeEffects()
}

const driftAtOnce = 16

// approveHolds shows the held deletions, and then what would follow them, such as delete hooks.
func (p *preview) approveHolds(ctx context.Context) error {
	approved := sets.New[string]()
	for {
		var events []lifecycle.Event
		for _, u := range p.engine.Units() {
			if token := u.Health.Token; token != "" && !approved.Has(token) && p.isCompared(u.Name) {
				approved.Insert(token)
				p.noteHolds(u)
				p.records.set(u.Name, object.AnnotationApprovePrune, token)
				events = append(events, lifecycle.RecordSeen{Unit: u.Name})
			}
		}
		if len(events) == 0 {
			return nil
		}
		for _, u := range p.engine.Units() {
			p.waits[u.Name] = record.ReasonPruneHeld
		}
		if err := p.settle(ctx, events...); err != nil {
			return err
		}
	}
}
