package agent

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/feeds"
	"github.com/holdfast-gitops/holdfast/agent/lifecycle"
	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/apply"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/apply/health"
	"github.com/holdfast-gitops/holdfast/apply/plan"
	"github.com/holdfast-gitops/holdfast/internal/lanes"
	"github.com/holdfast-gitops/holdfast/interop/takeover"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/render/helm/release"
)

// homePatience is how long a sync waits to learn of suspensions, after an outage.
const homePatience = 5 * time.Second

// worker works on one unit: its next task, or its record.
type worker struct {
	*term
	name    string
	objects *apply.Unit
	desk    *desk
}

// workerFor returns nil for a unit that does not exist.
func (t *term) workerFor(name string) *worker {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.machine.Unit(name) == nil {
		return nil
	}
	return &worker{term: t, name: name, objects: t.applier.Unit(name), desk: t.desks[name]}
}

func (t *term) workshopFor(spec units.Spec) workshop {
	if spec.Source != nil {
		return t.tenants
	}
	return t.platform
}

// dispatch gives each queued unit a place in a lane, for one task, until the queue
// shuts down. A unit that waits for its place costs no goroutine.
func (t *term) dispatch(ctx context.Context) {
	var running sync.WaitGroup
	for name, closed := t.tasks.Get(); !closed && ctx.Err() == nil; name, closed = t.tasks.Get() {
		running.Add(1)
		t.working.Add(1)
		t.roadFor(name).Share().Go(func() {
			defer running.Done()
			defer t.finishWork(name)
			if w := t.workerFor(name); w != nil && ctx.Err() == nil {
				w.runTask(ctx)
			}
		})
	}
	running.Wait()
}

func (t *term) roadFor(name string) *lanes.Road {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch u := t.machine.Unit(name); {
	case u == nil:
		return t.platform.syncs
	case t.machine.NeedsRender(u):
		return t.workshopFor(u.Spec).renders
	default:
		return t.workshopFor(u.Spec).syncs
	}
}

func (t *term) finishWork(name string) {
	t.tasks.Done(name)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.working.Add(-1)
	t.wake()
}

func (w *worker) runTask(ctx context.Context) {
	rendering, cancel := context.WithCancel(ctx)
	defer cancel()
	switch task := w.take(ctx, cancel).(type) {
	case lifecycle.Render:
		rendered := w.render(rendering, task)
		rendered.Cancelled = rendering.Err() != nil
		w.step(rendered)
	case lifecycle.Sync:
		w.sync(ctx, task)
	}
}

// awaitHome returns an error if a suspension, or a restore of etcd, might go unseen.
func (t *term) awaitHome(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, homePatience)
	defer cancel()
	return t.home.AwaitCurrent(ctx)
}

func (w *worker) take(ctx context.Context, cancelRender context.CancelFunc) lifecycle.Action {
	taken := lifecycle.Taken{Unit: w.name}
	// The health may have changed since it was last looked at.
	isOverdue := look(w.term, func(m *lifecycle.Machine) bool { return m.IsOverdue(w.name, time.Now()) })
	if isOverdue && w.detector.Listed() {
		w.observe()
		w.diagnose(ctx, health.AtOnce)
		taken.Observed = true
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	task := w.stepLocked(taken)
	w.desk.cancelRender = cancelRender
	return task
}

// observe tells the lifecycle how the unit's objects stand.
func (w *worker) observe() {
	w.desk.looking.Lock()
	defer w.desk.looking.Unlock()
	w.step(lifecycle.Observed{Unit: w.name, Status: w.objects.Status()})
}

// diagnose looks up why the objects that observe has found ill are so.
func (w *worker) diagnose(ctx context.Context, urgency health.Urgency) {
	learnt, again := w.objects.Diagnose(ctx, urgency)
	if learnt {
		w.observe()
	}
	if again > 0 {
		w.records.AddAfter(w.name, again)
	}
}

func (w *worker) render(ctx context.Context, task lifecycle.Render) lifecycle.Rendered {
	if task.Proof.Place != nil {
		return w.renderProved(ctx, task)
	}
	if task.Pin == "" {
		return w.renderTree(ctx, task, task.Snapshot.Tree, task.Spec.Unit, &w.desk.memo)
	}
	snapshot, unlock, err := w.feeds.At(ctx, feeds.Key{Feed: task.Spec.Feed(), Pin: task.Pin})
	defer unlock()
	var settings config.Unit
	if err == nil {
		settings, err = w.earlier(ctx, snapshot.Tree, task)
	}
	if err != nil {
		return lifecycle.Rendered{Task: task, Err: err}
	}
	return w.renderTree(ctx, task, snapshot.Tree, settings, nil)
}

func (w *worker) renderTree(ctx context.Context, task lifecycle.Render, tree render.Tree, settings config.Unit, memo *render.Memo) lifecycle.Rendered {
	began, env := time.Now(), environment{term: w.term, spec: settings, since: task.Since, acceptsStale: true, versions: task.Proof.Versions, floor: task.Floor}.forRender()
	env.Memo, env.History = memo, w.history(task, settings.Namespace)
	result, err := units.Render(ctx, w.workshopFor(task.Spec).renderer, tree, settings, task.Home, env)
	observe(w.metrics.render, began, err == nil)
	if err == nil && w.objects.Progress().Revision == "" {
		result.Notices = append(result.Notices, w.rival.Strays(ctx, task.Spec, result)...)
	}
	return lifecycle.Rendered{Task: task, Settings: settings, Result: result, Err: err}
}

// earlier returns the unit's settings in another tree of its source.
func (w *worker) earlier(ctx context.Context, tree render.Tree, task lifecycle.Render) (config.Unit, error) {
	family := look(w.term, (*lifecycle.Machine).Family)
	return family.Earlier(tree, task.Spec, func(parent config.Unit) ([]desired.Declaration, error) {
		return w.declarations(ctx, tree, parent, task)
	})
}

// declarations renders a unit above the task's.
func (w *worker) declarations(ctx context.Context, tree render.Tree, above config.Unit, task lifecycle.Render) ([]desired.Declaration, error) {
	env := environment{term: w.term, spec: above, since: task.Since, acceptsStale: true}.forRender()
	result, err := units.Render(ctx, w.workshopFor(task.Spec).renderer, tree, above, task.Home, env)
	return result.Declarations, err
}

func (w *worker) history(task lifecycle.Render, namespace string) release.History {
	history := w.objects.History(namespace)
	history.Rerun = task.Rerun
	if lost := task.Recorded; lost.Revision > 0 {
		history.Last = func(context.Context, release.Address) (release.Release, error) {
			return release.Numbered(lost.Revision), nil
		}
	}
	return history
}

func (w *worker) pursue(ctx context.Context, task lifecycle.Sync) (plan.Outcome, error) {
	if err := w.awaitHome(ctx); err != nil {
		return plan.Outcome{}, err
	}
	if task.Order.Render != nil && !task.IsSuspended {
		if why := w.rival.StillApplies(ctx, task.Spec); why != "" {
			return plan.Outcome{Wait: plan.Wait{For: plan.OtherTool, Text: why}, Again: takeover.Patience}, nil
		}
	}
	began := time.Now()
	outcome, err := w.objects.Pursue(ctx, task.Order)
	if task.Order.Render != nil && !outcome.Interrupted {
		observe(w.metrics.apply, began, err == nil && len(outcome.Problems) == 0)
	}
	return outcome, err
}

func (w *worker) sync(ctx context.Context, task lifecycle.Sync) {
	synced := lifecycle.Synced{Task: task}
	synced.Outcome, synced.Err = w.pursue(ctx, task)
	synced.Outcome.Locate(task.Order.Render)
	w.check(synced.Err)
	if ctx.Err() != nil {
		return
	}
	changed := slices.Concat(synced.Outcome.Written, synced.Outcome.Deleted)
	for _, id := range changed {
		w.detector.Forget(id)
	}
	w.seeWrites(changed)
	if task.Retire && synced.Err == nil && !synced.Outcome.Interrupted {
		synced.Retired, synced.Err = w.objects.Destroy(ctx)
	}
	w.conclude(synced)
	w.records.Add(w.name)
}

func (w *worker) conclude(synced lifecycle.Synced) {
	w.desk.looking.Lock()
	defer w.desk.looking.Unlock()
	synced.Status = w.objects.Status()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stepLocked(synced)
	// Neither an old commit nor a second render of one says how quick the agent is.
	at := synced.Task.Committed
	isNew := at.After(w.started) && at.After(w.desk.committed)
	if isNew && synced.Outcome.Applied && synced.Err == nil {
		w.metrics.commitToApplied.Observe(max(time.Since(at), 0).Seconds())
		w.desk.committed = at
	}
}
