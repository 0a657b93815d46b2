package agent

import (
	"context"
	"maps"
	"os"
	"reflect"
	"time"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/feeds"
	"github.com/holdfast-gitops/holdfast/agent/lifecycle"
	"github.com/holdfast-gitops/holdfast/agent/plans"
	"github.com/holdfast-gitops/holdfast/agent/promotion/fleet"
	"github.com/holdfast-gitops/holdfast/agent/remotes"
	"github.com/holdfast-gitops/holdfast/agent/rollout"
	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/apply"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/render/pipeline"
	"github.com/holdfast-gitops/holdfast/sources"
)

const (
	// planPace is the least time between two plans, and planYield the longest that one step of a plan waits for the agent's other work.
	planPace  = 200 * time.Millisecond
	planYield = 10 * time.Second
)

// planner answers for the repository's branches. It has its own connections, cache and worker processes, and does one thing at a time.
type planner struct {
	*session
	source   *sources.Source
	renderer *pipeline.Renderer
	desk     plans.Desk
	// pushed is what the fleet's repository has, and failure the last that was announced.
	pushed  *plans.Book
	failure string
}

func (s *session) makePlans(ctx context.Context) {
	s.asMember(ctx, s.plannings, func(member membership, toFleet *sources.Source) func() {
		p := &planner{session: s}
		p.desk.Open = p.open
		return func() {
			hasMore, err := p.round(ctx, member, toFleet)
			if ctx.Err() == nil && err != nil && err.Error() != p.failure {
				p.failure = err.Error()
				s.emit(record.Event{Warning: true, Reason: "PlansFailed", Message: "cannot answer for branches: " + p.failure})
			}
			if hasMore && err == nil {
				pause(ctx, nil, planPace, 0)
				return
			}
			p.rest()
			pause(ctx, s.plannings, planPace, s.options.Interval)
		}
	})
}

// rest frees the workers and the connections between bursts of plans. The cache on disk stays.
func (p *planner) rest() {
	if p.renderer != nil {
		p.renderer.Close()
		p.renderer = nil
	}
	if p.source != nil {
		p.source.Close()
	}
}

// round makes at most one plan, and pushes what has changed.
func (p *planner) round(ctx context.Context, member membership, toFleet *sources.Source) (hasMore bool, err error) {
	last := look(p.session, func(m *lifecycle.Machine) units.Commit { return m.Branch.Last })
	if last.Tree == nil || len(last.Plans.Branches) == 0 && p.pushed == nil {
		return false, nil
	}
	if err := fleet.CheckName(member.cluster); err != nil {
		return false, err
	}
	if p.source == nil {
		p.source = p.newSource(feeds.Key{}, p.cacheDir("plans/tip"))
	}
	tips, err := p.source.Branches(ctx, func(string, string) bool { return false }, nil)
	if err != nil {
		return false, err
	}
	maps.DeleteFunc(tips, func(branch, _ string) bool { return plans.IsFleets(branch) || !last.Plans.Covers(branch) })
	tip, err := p.source.Poll(ctx)
	if err != nil || tip.Revision != last.Revision {
		return false, err // The agent is about to follow, or is pinned.
	}
	history, err := p.source.History(ctx)
	if err != nil {
		return false, err
	}
	branch := p.desk.Due(tips, tip.Revision, history)
	if branch != "" {
		c, err := p.cluster(ctx, tip)
		if err != nil || c.Units == nil {
			return err == nil, err
		}
		p.desk.Make(ctx, c, history, branch, tips[branch])
	}
	return branch != "", p.push(ctx, plans.Book{Cluster: member.cluster, Plans: p.desk.Plans()}, member, toFleet)
}

func (p *planner) push(ctx context.Context, book plans.Book, member membership, toFleet *sources.Source) error {
	if reflect.DeepEqual(p.pushed, &book) || ctx.Err() != nil {
		return ctx.Err()
	}
	signer, err := p.signerOf(ctx, member)
	if err == nil {
		err = book.Push(ctx, toFleet, signer)
	}
	if err == nil {
		p.pushed, p.failure = &book, ""
	}
	return err
}

func (p *planner) open(ctx context.Context, commit string) (tree sources.Tree, history []string, done func(), err error) {
	dir := p.cacheDir("plans/" + commit)
	source := p.newSource(feeds.Key{Pin: commit}, dir)
	done = func() {
		source.Close()
		_ = os.RemoveAll(dir) // It is a cache.
	}
	snapshot, err := source.Poll(ctx)
	if err == nil {
		history, err = source.History(ctx)
	}
	if err != nil {
		done()
	}
	return snapshot.Tree, history, done, err
}

func (p *planner) yield(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, planYield)
	defer cancel()
	p.await(ctx, func() bool { return p.working.Load() == 0 })
}

// cluster has no units if the agent has moved on from that tip.
func (p *planner) cluster(ctx context.Context, tip sources.Snapshot) (c plans.Cluster, err error) {
	p.yield(ctx)
	if p.renderer == nil {
		p.renderer = pipeline.New()
	}
	o := p.options
	c = plans.Cluster{Tip: tip, Renderer: p.renderer, Fetch: p.fetch, Yield: p.yield, Credentials: p.applier.Credentials()}
	c.Options = apply.Options{Name: o.Name, Namespace: o.Namespace, Namespaces: o.WatchNamespaces, Managers: o.managers()}
	if c.DryRun, err = p.writer.DryRun(); err != nil {
		return c, err
	}
	if c.Served, err = (environment{session: p.session}).Capabilities(ctx); err != nil {
		return c, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.engine.Branch.Last.Revision != tip.Revision {
		return c, nil
	}
	c.Home, c.Units = p.engine.Home(), map[string]plans.Unit{}
	for _, u := range p.engine.Units() {
		c.Units[u.Name] = p.standingOf(u)
	}
	return c, nil
}

// standingOf needs the session's lock.
func (p *planner) standingOf(u *rollout.Unit) plans.Unit {
	declares := len(u.Said.Declarations) > 0 || len(u.Children) > 0 || u.Newest.Render != nil && len(u.Newest.Render.Declarations) > 0
	unit := plans.Unit{Spec: u.Spec, Inputs: u.Newest.Inputs, IsLeaf: !declares, Gates: plans.GatesOf(u.Spec.Unit), Desired: p.engine.Desired(u), Inventory: u.Inventory}
	if p.engine.IsSuspended(u) {
		unit.Gates = append(unit.Gates, "the end of its suspension")
	}
	if p.engine.PinOf(u) != "" {
		unit.Gates = append(unit.Gates, "the end of its pin")
	}
	if p.engine.IsFrozen(u, time.Now()) {
		unit.Gates = append(unit.Gates, "the end of a freeze")
	}
	return unit
}

func (p *planner) fetch(ctx context.Context, as *config.Unit, remote render.Remote) (render.Fetched, error) {
	since := time.Now().Add(-p.options.Interval)
	if as == nil {
		return p.remotes.Fetch(ctx, remotes.Key{Remote: remote}, since)
	}
	return environment{session: p.session, spec: *as, since: since, acceptsStale: true}.Fetch(ctx, remote)
}
