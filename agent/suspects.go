package agent

import (
	"cmp"
	"context"
	"fmt"

	"github.com/holdfast-gitops/holdfast/agent/lifecycle"
	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/render"
)

// renderUnlessAside is render for an agent that may have died of this unit.
func (w *worker) renderUnlessAside(ctx context.Context, task lifecycle.Render) lifecycle.Rendered {
	if w.journal.IsSuspect(w.name) {
		inputs := w.survey(ctx, task)
		w.journal.NoteInputs(w.name, fmt.Sprint(task.Spec.Digest(), cmp.Or(inputs.Digest, task.Snapshot.Revision), inputs.Facts, task.Rerun))
		if err := w.journal.Check(w.name); err != nil {
			return lifecycle.Rendered{Task: task, Settings: task.Spec.Unit, Result: units.Rendered{Result: render.Result{Inputs: inputs}}, Err: err}
		}
	}
	defer w.journal.Begin(ctx, w.name)()
	return w.render(ctx, task)
}

// survey is blank for an earlier commit, whose tree is not at hand.
func (w *worker) survey(ctx context.Context, task lifecycle.Render) render.Inputs {
	if task.Snapshot.Tree == nil {
		return render.Inputs{}
	}
	cluster := environment{session: w.session, spec: task.Spec.Unit, since: task.Since}
	earlier := units.DecodeInputs(w.objects.Inventory().Meta().Inputs)
	return units.Survey(ctx, w.capacity.of(task.Spec).renderer, task.Snapshot.Tree, task.Spec.Unit, cluster, earlier)
}

// syncUnlessAside lets a unit that is set aside be removed or go back, but not finish what it has died on.
func (w *worker) syncUnlessAside(ctx context.Context, task lifecycle.Sync) lifecycle.Synced {
	aside := w.journal.Check(w.name)
	if aside != nil && task.Order.Render == nil {
		return lifecycle.Synced{Task: task, Err: aside}
	}
	defer w.journal.Begin(ctx, w.name)()
	synced := w.syncIfSafe(ctx, task)
	// A sync without a render may come before the render that kills the agent.
	if synced.Retired || aside == nil && task.Order.Render != nil {
		w.journal.Clear(w.name)
	}
	return synced
}
