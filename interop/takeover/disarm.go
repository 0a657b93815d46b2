package takeover

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/interop/takeover/custody"
	"github.com/holdfast-gitops/holdfast/interop/tool/live"
	"github.com/holdfast-gitops/holdfast/object"
)

// change writes an object with the rights of whoever declares it.
func (s *surveyor) change(ctx context.Context, c counterpart, account string, change func(*live.Object)) error {
	cluster, err := s.as(s.cluster, account)
	if err != nil {
		return err
	}
	changed, err := cluster.Change(ctx, c.object(), live.Manager, change)
	if err == nil {
		c.in.objects[c.id] = changed
	}
	return err
}

func (s *surveyor) disarm(ctx context.Context, w custody.Ward, c counterpart, isHeldByHand bool) (err error) {
	parent := live.ParentIsIdle
	if above := s.wards[w.Spec.Origin.Parent]; s.above(w).IsTools() {
		if c.in.activity() != custody.IsDown {
			parent = live.ParentApplies
		}
		for _, theirs := range s.counterparts[above.Spec.Name] {
			if theirs.object() != nil {
				err = cmp.Or(err, s.change(ctx, theirs, above.Spec.Origin.Account, theirs.in.Shield))
			}
		}
	}
	if err == nil {
		err = s.change(ctx, c, w.Spec.Origin.Account, func(obj *live.Object) {
			c.in.Disarm(obj, parent)
			markTaken(obj, s.agent(), w.Spec.Name)
			if live.Annotate(obj, object.AnnotationWasSuspended, ""); isHeldByHand {
				live.Annotate(obj, object.AnnotationWasSuspended, "true")
			}
		})
	}
	if err != nil {
		return fmt.Errorf("cannot disarm %s, which %s would go on with: %w", c.id, c.in.title(), err)
	}
	return s.disarmDropped(ctx, w, c)
}

// disarmDropped is for what git has dropped while the tool was down, or after it had gone back alone. The tool would prune what other units have now.
func (s *surveyor) disarmDropped(ctx context.Context, w custody.Ward, c counterpart) error {
	if w.Progress < custody.Rendered || w.Spec.Origin.Suspended {
		return nil
	}
	for _, id := range c.in.Inventory(c.object()) {
		obj := c.in.objects[id]
		if obj == nil || !declaresUnit(id) || s.inGit.Has(id) {
			continue
		}
		if mark := markOf(obj, s.agent()); mark != custody.HandedBack && (mark != custody.Unmarked || c.in.activity() != custody.IsDown) {
			continue
		}
		dropped := counterpart{c.in, id}
		if err := s.change(ctx, dropped, w.Spec.ServiceAccount, func(obj *live.Object) {
			c.in.Disarm(obj, live.ParentIsIdle)
			c.in.Report(obj, live.Standing{Message: "git has dropped it, and Holdfast has disarmed it"})
			markTaken(obj, s.agent(), "")
		}); err != nil {
			return fmt.Errorf("cannot disarm %s, which git has dropped: %w", id, err)
		}
		if err := s.disarmDropped(ctx, w, dropped); err != nil {
			return err
		}
	}
	return nil
}

// report has a disarmed object say that it is. Only while the tool waits for it does it say how the unit stands.
func (s *surveyor) report(ctx context.Context, w custody.Ward) {
	standing := live.Standing{Message: "Holdfast applies this; see " + record.Command(s.options.Namespace, s.options.Name, "get "+w.Spec.Name)}
	for name, other := range s.wards {
		if isWaiting := name == w.Spec.Origin.Parent || slices.Contains(other.Spec.DependsOn, w.Spec.Name); isWaiting && s.Findings[name].State.IsTools() {
			standing.ReadyAt, s.IsInTransition = w.ReadyAt, true
		}
	}
	for _, c := range s.counterparts[w.Spec.Name] {
		if c.object() == nil {
			continue
		}
		// The mark shows that the declarer may change the object. Few accounts may write a status.
		if err := s.change(ctx, c, "", func(obj *live.Object) { c.in.Report(obj, standing) }); err != nil {
			s.noteFailure(fmt.Errorf("cannot write the status of %s: %w", c.id, err))
		}
	}
}
