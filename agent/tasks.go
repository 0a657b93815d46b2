package agent

import (
	"context"
	"slices"
	"time"

	"github.com/holdfast-gitops/holdfast/agent/internal/catalog"
	"github.com/holdfast-gitops/holdfast/agent/internal/feeds"
	"github.com/holdfast-gitops/holdfast/agent/internal/lifecycle"
	"github.com/holdfast-gitops/holdfast/apply"
)

// homePatience is how long a sync waits to learn of suspensions, after an outage.
const homePatience = 5 * time.Second

// worker is one unit's turn on the queue of tasks. No other has the unit meanwhile.
type worker struct {
	*term
	workshop
	name    string
	objects *apply.Unit
	desk    *desk
}

// workerFor returns nil for a unit that does not exist.
func (t *term) workerFor(name string) *worker {
	t.mu.Lock()
	defer t.mu.Unlock()
	u := t.machine.Unit(name)
	if u == nil {
		return nil
	}
	return &worker{term: t, workshop: t.workshopFor(u.Spec), name: name, objects: t.applier.Unit(name), desk: t.desks[name]}
}

func (t *term) workshopFor(spec catalog.Spec) workshop {
	if spec.Source != nil {
		return t.tenants
	}
	return t.platform
}

// runTasks makes the renders that a unit needs, and then one sync.
func (t *term) runTasks(ctx context.Context, name string) time.Duration {
	w := t.workerFor(name)
	if w == nil {
		return 0
	}
	t.working.Add(1)
	defer t.finishWork()
	leave, err := w.road.Share().Enter(ctx)
	if err != nil {
		return 0
	}
	defer leave()
	for w.next(ctx) {
	}
	return 0
}

func (t *term) finishWork() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.working.Add(-1)
	t.wake()
}

// next runs the unit's next task, and reports whether another follows.
func (w *worker) next(ctx context.Context) bool {
	blind := w.awaitHome(ctx)
	if ctx.Err() != nil {
		return false
	}
	rendering, cancel := context.WithCancel(ctx)
	defer cancel()
	switch task := w.take(cancel).(type) {
	case lifecycle.Render:
		rendered := w.render(rendering, task)
		rendered.Cancelled = rendering.Err() != nil
		w.step(rendered)
		return true
	case lifecycle.Sync:
		w.sync(ctx, task, blind)
	}
	return false
}

// awaitHome returns an error if a suspension, or a restore of etcd, might go unseen.
func (t *term) awaitHome(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, homePatience)
	defer cancel()
	return t.home.AwaitCurrent(ctx)
}

func (w *worker) take(cancelRender context.CancelFunc) lifecycle.Action {
	taken := lifecycle.Taken{Unit: w.name}
	// The health may have changed since it was last looked at.
	isOverdue := look(w.term, func(m *lifecycle.Machine) bool { return m.IsOverdue(w.name, time.Now()) })
	if isOverdue && w.detector.Listed() {
		w.observe()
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

func (w *worker) render(ctx context.Context, task lifecycle.Render) lifecycle.Rendered {
	tree, spec, memo := task.Snapshot.Tree, task.Spec.Unit, &w.desk.memo
	if task.Pin != "" {
		snapshot, release, err := w.feeds.At(ctx, feeds.Key{Feed: task.Spec.Feed(), Pin: task.Pin})
		defer release()
		if err == nil {
			spec, err = catalog.Earlier(snapshot.Tree, w.options.Path, spec)
		}
		if err != nil {
			return lifecycle.Rendered{Task: task, Err: err}
		}
		tree, memo = snapshot.Tree, nil
	}
	began, env := time.Now(), environment{term: w.term, spec: spec, since: task.Since, acceptsStale: true}.forRender()
	env.Memo = memo
	result, err := w.workshopFor(task.Spec).renderer.Render(ctx, tree, spec.Render(), env)
	observe(w.metrics.render, began, err == nil)
	return lifecycle.Rendered{Task: task, Namespace: spec.Namespace, Result: result, Err: err}
}

// sync runs the task unless there is an obstacle, which is then its error.
func (w *worker) sync(ctx context.Context, task lifecycle.Sync, obstacle error) {
	synced := lifecycle.Synced{Task: task, Err: obstacle}
	if obstacle == nil {
		began := time.Now()
		synced.Outcome, synced.Err = w.objects.Pursue(ctx, task.Order)
		if task.Order.Render != nil && !synced.Outcome.Interrupted {
			observe(w.metrics.apply, began, synced.Err == nil && len(synced.Outcome.Problems) == 0)
		}
	}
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
