package preview

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/holdfast-gitops/holdfast/agent/explore"
	"github.com/holdfast-gitops/holdfast/agent/lifecycle"
	"github.com/holdfast-gitops/holdfast/agent/rollout"
	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/interop/takeover"
	"github.com/holdfast-gitops/holdfast/render"
)

// maxTasksPerUnit only ends a run that does not come to rest.
const maxTasksPerUnit = 200

var (
	errOwnSource = errors.New("it has its own source")
	errEarlier   = errors.New("an earlier commit is not rendered for a preview")
)

// settle takes in the events, and runs tasks until there are none. All renders go before
// any sync, since each decides what others may delete.
func (p *preview) settle(ctx context.Context, events ...lifecycle.Event) error {
	for _, event := range events {
		if _, err := p.step(event); err != nil {
			return err
		}
	}
	for tasks := 0; tasks <= maxTasksPerUnit*len(p.engine.Units()); tasks++ {
		if err := cmp.Or(ctx.Err(), p.renderAll(ctx)); err != nil {
			return err
		}
		due := p.takeDue(func(*rollout.Unit) bool { return true })
		if len(due) == 0 {
			return nil
		}
		if err := p.runTasks(ctx, due); err != nil {
			return err
		}
		tasks += len(due) - 1
	}
	return errors.New("the units' syncs do not come to an end")
}

// renderAll goes on until no unit has anything left to render.
func (p *preview) renderAll(ctx context.Context) error {
	for range explore.MaxRounds {
		err := cmp.Or(p.answerQuestions(ctx), p.pollFeeds(ctx))
		due := p.takeDue(p.engine.NeedsRender)
		if err != nil || len(due) == 0 {
			return err
		}
		if err := p.runTasks(ctx, due); err != nil {
			return err
		}
	}
	return nil
}

func (p *preview) takeDue(match func(*rollout.Unit) bool) (names []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, name := range sets.List(p.due) {
		if u := p.engine.Unit(name); u != nil && match(u) {
			names = append(names, name)
			p.due.Delete(name)
		}
	}
	return names
}

// runTasks runs the syncs one after the other, and then the renders together.
func (p *preview) runTasks(ctx context.Context, due []string) error {
	var renders []lifecycle.Render
	for _, name := range due {
		task, err := p.step(lifecycle.Taken{Unit: name})
		switch task := task.(type) {
		case lifecycle.Render:
			renders = append(renders, task)
		case lifecycle.Sync:
			err = cmp.Or(err, p.sync(ctx, task))
		}
		if err != nil {
			return err
		}
	}
	return p.renderTogether(ctx, renders)
}

func (p *preview) sync(ctx context.Context, task lifecycle.Sync) error {
	name := task.Order.Unit
	synced := p.engine.Sync(ctx, task)
	synced.Status = p.engine.Applier.Unit(name).Status()
	p.takeEffects()
	if synced.Err != nil && p.isCompared(name) {
		return fmt.Errorf("unit %s: %w", name, synced.Err)
	}
	// A unit that is gone can still be asked for by its name.
	p.seen.Insert(name)
	_, err := p.step(synced)
	return err
}

func (p *preview) renderTogether(ctx context.Context, tasks []lifecycle.Render) error {
	if len(tasks) == 0 {
		return nil
	}
	results := make([]lifecycle.Rendered, len(tasks))
	var group errgroup.Group
	group.SetLimit(explore.AtOnce)
	for i, task := range tasks {
		group.Go(func() error {
			results[i] = p.render(ctx, task)
			return nil
		})
	}
	_ = group.Wait() // No call returns an error.
	for _, rendered := range results {
		if !errors.Is(rendered.Err, errEarlier) {
			p.renders[rendered.Task.Unit] = rendered.Result
		}
		if _, err := p.step(rendered); err != nil {
			return err
		}
	}
	return nil
}

func (p *preview) render(ctx context.Context, task lifecycle.Render) lifecycle.Rendered {
	if task.Pin != "" {
		return lifecycle.Rendered{Task: task, Err: errEarlier}
	}
	live := liveCluster{preview: p, unit: p.engine.Applier.Unit(task.Unit)}
	return p.engine.Render(task, task.Spec.Unit, render.Environment{Cluster: live}, func(env render.Environment) (units.Rendered, error) {
		return p.Render(ctx, task.Snapshot.Tree, task.Spec.Unit, task.Home, env)
	})
}

// answerQuestions asks with the user's rights. Where those fall short, what the agent has stored stands.
func (p *preview) answerQuestions(ctx context.Context) error {
	for len(p.engine.Asking) > 0 && ctx.Err() == nil {
		if _, err := p.step(lifecycle.Answered{Answers: p.otherTools().Answer(ctx, p.engine.Asking)}); err != nil {
			return err
		}
	}
	return nil
}

func (p *preview) otherTools() *takeover.Tools { return p.Client.OtherTools(p.Agent.Namespaces) }

// pollFeeds reads the sources of declared units. That of a listed unit is no part of these files.
func (p *preview) pollFeeds(ctx context.Context) error {
	for _, feed := range slices.Collect(maps.Keys(p.engine.Feeds)) {
		polled := lifecycle.FeedPolled{Feed: feed, Subscriptions: p.engine.Subscriptions(feed), Err: errOwnSource, IsOfPreview: true}
		all := polled.Subscriptions
		if !slices.ContainsFunc(all, func(s lifecycle.Subscription) bool { return s.Source.Stale }) {
			continue
		}
		if !slices.ContainsFunc(all, func(s lifecycle.Subscription) bool { return !s.Spec.IsDeclared() }) {
			polled.Snapshot, polled.Err = p.Poll(ctx, *all[0].Spec.Source)
		}
		for i, s := range all {
			all[i].Changed, p.unread[s.Spec.Name] = s.Source.Stale, polled.Err
		}
		if _, err := p.step(polled); err != nil {
			return err
		}
	}
	return nil
}
