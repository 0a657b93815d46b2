package apply

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/holdfast-gitops/holdfast/apply/health"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/apply/plan"
	"github.com/holdfast-gitops/holdfast/apply/write"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/internal/timing"
	"github.com/holdfast-gitops/holdfast/object"
)

// No watch sees an object that others make, so it is read again and again: at first this often, and later less.
const minDependencyPoll = 500 * time.Millisecond

// awaitsDependencies reports whether the render must not begin yet. A way back and a removal wait for nothing.
func (s *syncer) awaitsDependencies(ctx context.Context) bool {
	isNew := s.isGated() && !s.before.HasBegun(s.order.Render)
	if len(s.settings.DependsOn) == 0 || !isNew || s.unit.Desired().Removed {
		return false
	}
	why := s.firstUnready(ctx, s.settings.DependsOn)
	if why != "" {
		s.outcome.Wait = plan.Wait{For: plan.Dependency, Text: "it depends on " + why}
	}
	return why != ""
}

// lookAtAwaited notes when the objects that the unit awaits have been healthy with its render.
func (s *syncer) lookAtAwaited(ctx context.Context) {
	if !s.unit.isAwaiting() {
		return
	}
	why := s.firstUnready(ctx, s.settings.Awaits)
	if s.unit.unready.Store(&why); why == "" {
		s.unit.inventory.UpdateMeta(func(m *inventory.Meta) { m.Awaited = m.Render })
	}
}

func (u *Unit) isAwaiting() bool {
	return len(u.Settings().Awaits) > 0 && u.inventory.Meta().IsAwaiting()
}

func (u *Unit) awaitedHealth() object.Health {
	why := cmp.Or(*cmp.Or(u.unready.Load(), new("")), "the objects that it names")
	return object.Health{State: object.Progressing, Reason: "it waits for " + why}
}

// firstUnready names an object and what it lacks, and has it looked at again. It returns "" if all are ready.
func (s *syncer) firstUnready(ctx context.Context, all []health.Dependency) string {
	if s.unit.applier.options.IsDryRun {
		return ""
	}
	for _, d := range all {
		if lack := s.lackOf(ctx, d); lack != "" {
			pause := min(max(time.Since(s.turn.began)/10, minDependencyPoll), write.UnwatchedPoll)
			s.outcome.Again = timing.Sooner(s.outcome.Again, pause)
			return fmt.Sprintf("%s: %s", d.ID(), prose.Line(lack, maxReason))
		}
	}
	return ""
}

func (s *syncer) lackOf(ctx context.Context, d health.Dependency) string {
	content := d.Given
	if content == nil {
		err := s.settings.Limits.Check(d.ID())
		if err == nil {
			content, err = s.writer.Lookup(ctx, s.unit, d.GroupVersionKind(), d.Namespace, d.Name)
		}
		if err != nil {
			return "it cannot be read: " + err.Error()
		}
	}
	if content == nil {
		return "it does not exist"
	}
	setup := s.unit.setup.Load()
	switch verdict := d.Judge(manifest.Parse(content), setup.checks, setup.options.Queries); {
	case verdict.State == object.Healthy:
		return ""
	case d.ID().GroupKind() == kinds.Secret, d.Given != nil:
		return "its expression is not true" // An error in it may quote a value.
	default:
		return cmp.Or(verdict.Reason, "it is not ready")
	}
}
