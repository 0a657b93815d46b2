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
	"github.com/holdfast-gitops/holdfast/internal/lanes"
	"github.com/holdfast-gitops/holdfast/render"
)

// namespaceTimeout is how long a sync waits to learn of suspensions, after an outage.
const namespaceTimeout = 5 * time.Second

// worker works on one unit: its next task, or its record.
type worker struct {
	*session
	name        string
	objects     *apply.Unit
	recordState *recordState
}

// workerFor returns nil for a unit that does not exist.
func (s *session) workerFor(name string) *worker {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.engine.Unit(name) == nil {
		return nil
	}
	return &worker{session: s, name: name, objects: s.applier.Unit(name), recordState: s.recordStates[name]}
}

// dispatch gives each queued unit a place in a lane, for one task, until the queue
// shuts down. A unit that waits for its place costs no goroutine.
func (s *session) dispatch(ctx context.Context) {
	var running sync.WaitGroup
	for name, closed := s.tasks.Get(); !closed && ctx.Err() == nil; name, closed = s.tasks.Get() {
		running.Add(1)
		s.working.Add(1)
		s.roadFor(name).Share().Go(func() {
			defer running.Done()
			defer s.finishWork(name)
			if w := s.workerFor(name); w != nil && ctx.Err() == nil {
				w.runTask(ctx)
			}
		})
	}
	running.Wait()
}

func (s *session) roadFor(name string) *lanes.Road {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch u := s.engine.Unit(name); {
	case u == nil:
		return s.capacity.platform.syncs
	case s.engine.NeedsRender(u):
		return s.capacity.of(u.Spec).renders
	default:
		return s.capacity.of(u.Spec).syncs
	}
}

func (s *session) finishWork(name string) {
	s.tasks.Done(name)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.working.Add(-1)
	s.wake()
}

func (w *worker) runTask(ctx context.Context) {
	rendering, cancel := context.WithCancel(ctx)
	defer cancel()
	switch task := w.take(ctx, cancel).(type) {
	case lifecycle.Render:
		rendered := w.renderUnlessAside(rendering, task)
		rendered.Cancelled = rendering.Err() != nil
		w.step(rendered)
	case lifecycle.Sync:
		w.sync(ctx, task)
	}
}

// awaitNamespace returns an error if a suspension, or a restore of etcd, might go unseen.
func (s *session) awaitNamespace(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, namespaceTimeout)
	defer cancel()
	return s.namespace.AwaitCurrent(ctx)
}

func (w *worker) take(ctx context.Context, cancelRender context.CancelFunc) lifecycle.Action {
	taken := lifecycle.Taken{Unit: w.name}
	// The health may have changed since it was last looked at.
	isOverdue := look(w.session, func(m *lifecycle.Machine) bool { return m.IsOverdue(w.name, time.Now()) })
	if isOverdue && w.detector.Listed() {
		w.observe()
		w.diagnose(ctx, health.AtOnce)
		taken.Observed = true
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	task := w.stepLocked(taken)
	w.recordState.cancelRender = cancelRender
	return task
}

// observe tells the lifecycle how the unit's objects stand.
func (w *worker) observe() {
	w.recordState.looking.Lock()
	defer w.recordState.looking.Unlock()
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
	if task.Proof.Revisions != nil {
		return w.renderProved(ctx, task)
	}
	if task.Pin == "" {
		return w.renderTree(ctx, task, task.Snapshot.Tree, task.Spec.Unit, &w.recordState.memo)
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
	began, env := time.Now(), environment{session: w.session, spec: settings, since: task.Since, acceptsStale: true, versions: task.Proof.Versions, floor: task.Floor}.forRender()
	env.Memo = memo
	rendered := w.engine.Render(task, settings, env, func(env render.Environment) (units.Rendered, error) {
		return units.Render(ctx, w.capacity.of(task.Spec).renderer, tree, settings, task.Home, env)
	})
	observe(w.metrics.render, began, rendered.Err == nil)
	if rendered.Err == nil && task.NeedsContents {
		if rendered.Contents, rendered.Err = (units.Inputs{Render: rendered.Result.Inputs}).Contents(tree, settings); rendered.Err != nil {
			rendered.Result = units.Rendered{} // Without its inputs it is tried again.
		}
	}
	rendered.IsAsRejected = task.Rejected.RenderedAs != nil && task.Rejected.HoldFor(tree, &settings)
	if rendered.Err == nil && w.objects.Inventory().Meta().Revision == "" {
		rendered.Result.Notices = append(rendered.Result.Notices, w.otherTools.Strays(ctx, task.Spec, rendered.Result)...)
	}
	return rendered
}

// earlier returns the unit's settings in another tree of its source.
func (w *worker) earlier(ctx context.Context, tree render.Tree, task lifecycle.Render) (config.Unit, error) {
	all := look(w.session, members)
	return all.Earlier(tree, task.Spec, func(parent config.Unit) ([]desired.Declaration, error) {
		return w.declarations(ctx, tree, parent, task)
	})
}

// declarations renders a unit above the task's.
func (w *worker) declarations(ctx context.Context, tree render.Tree, above config.Unit, task lifecycle.Render) ([]desired.Declaration, error) {
	env := environment{session: w.session, spec: above, since: task.Since, acceptsStale: true}.forRender()
	result, err := units.Render(ctx, w.capacity.of(task.Spec).renderer, tree, above, task.Home, env)
	return result.Declarations, err
}

// syncIfSafe first makes sure that no suspension can go unseen.
func (w *worker) syncIfSafe(ctx context.Context, task lifecycle.Sync) lifecycle.Synced {
	if err := w.awaitNamespace(ctx); err != nil {
		return lifecycle.Synced{Task: task, Err: err}
	}
	began := time.Now()
	synced := w.engine.Sync(ctx, task)
	if task.Order.Render != nil && !synced.Outcome.Interrupted {
		observe(w.metrics.apply, began, synced.Err == nil && len(synced.Outcome.Problems) == 0)
	}
	return synced
}

func (w *worker) sync(ctx context.Context, task lifecycle.Sync) {
	synced := w.syncUnlessAside(ctx, task)
	w.check(synced.Err)
	if ctx.Err() != nil {
		return
	}
	changed := slices.Concat(synced.Outcome.Written, synced.Outcome.Deleted)
	for _, id := range changed {
		w.detector.Forget(id)
	}
	w.seeWrites(changed)
	w.seeRights(changed)
	w.conclude(synced)
	w.records.Add(w.name)
}

func (w *worker) conclude(synced lifecycle.Synced) {
	w.recordState.looking.Lock()
	defer w.recordState.looking.Unlock()
	synced.Status = w.objects.Status()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stepLocked(synced)
	// Neither an old commit nor a second render of one says how quick the agent is.
	at := synced.Task.Committed
	isNew := at.After(w.started) && at.After(w.recordState.committed)
	if isNew && synced.Outcome.Applied && synced.Err == nil {
		w.metrics.commitToApplied.Observe(max(time.Since(at), 0).Seconds())
		w.recordState.committed = at
	}
}
