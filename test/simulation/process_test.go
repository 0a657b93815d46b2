package simulation

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing/synctest"
	"time"

	"github.com/holdfast-gitops/holdfast/agent/engine"
	"github.com/holdfast-gitops/holdfast/agent/lifecycle"
	"github.com/holdfast-gitops/holdfast/agent/rollout"
	"github.com/holdfast-gitops/holdfast/agent/status"
	"github.com/holdfast-gitops/holdfast/agent/status/notify"
	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/apply"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/apply/plan"
	"github.com/holdfast-gitops/holdfast/object"
)

// process is one life of the agent. It schedules the engine's tasks as package agent does, but
// one small step at a time: each runs until its next request, and goes on when that is picked.
type process struct {
	// chat is a receiver of notifications, and lastWord what it has last heard of each unit.
	chat     notify.Listener
	lastWord map[string]record.Summary

	*world
	script script
	engine *engine.Engine
	// ctx ends when the process is killed.
	ctx  context.Context
	kill context.CancelFunc

	// mu guards these four, since the goroutines of one sync reach them together.
	mu       sync.Mutex
	requests []request
	// queued has the units, and the poll under "", that are due and from when.
	queued     map[string]time.Time
	unreported map[string]bool
	suspects   map[object.ID]bool

	running map[string]*task
	// feeds are by the names under which their polls are queued.
	feeds map[string]units.Feed
	// mustListen is set when staging's report is to be read.
	mustListen bool
	unreviewed map[string]bool
}

// request waits until it is answered.
type request struct {
	unit, what string
	answer     chan struct{}
}

type task struct {
	// slow makes its requests less likely to be answered.
	slow, cancelled bool
	// order is that of a sync.
	order plan.Order
}

func (w *world) start() {
	p := &process{chat: notify.Listener{}, lastWord: map[string]record.Summary{}, world: w, running: map[string]*task{}, feeds: map[string]units.Feed{}, unreviewed: map[string]bool{}, queued: map[string]time.Time{"": w.now}, unreported: map[string]bool{}, suspects: map[object.ID]bool{}}
	p.ctx, p.kill = context.WithCancel(context.Background())
	w.agent, w.followed, p.script = p, nil, p
	if w.estate != nil {
		p.script = estateScript{p}
	}
	if w.pipeline != nil {
		p.script = stageScript{p}
	}
	for name, c := range w.records {
		_, c.Data = record.Record{Detail: w.details[name]}.Encode()
	}
	var stores []apply.Saved
	for _, unit := range slices.Sorted(maps.Keys(w.stores)) {
		inv := inventory.New(unit)
		inv.Load(w.stores[unit].meta, maps.Clone(w.stores[unit].entries))
		stores = append(stores, apply.Saved{Inventory: inv, Store: writer{p}.NewStore(inv)})
	}
	applier := apply.New(writer{p}, stores, apply.Options{Name: "agent", Namespace: "system", Signals: apply.Signals{
		Sync: func(unit string) { p.queue(unit, 0) }, Poll: func() { p.queue("", 0) }, Repair: p.suspect, Status: p.touch, Kinds: func() {},
	}})
	p.engine = engine.New(applier, engine.Options{Records: w})
	p.list()
	opened := p.engine.Opened()
	opened.Recalls = w.pipeline != nil
	p.step(opened)
}

// list does what the watches do when they begin.
func (p *process) list() {
	for _, u := range p.engine.Applier.Units() {
		for id, e := range u.Inventory().Entries() {
			seen := object.Observation{ID: id, Resource: resourceOf(e.Kind()), ResourceVersion: fmt.Sprint(p.versions), Gone: true}
			if now, exists := p.cluster[id.Name]; exists {
				seen = now.observation()
			}
			if p.engine.Applier.Observe(seen) {
				p.suspect(id)
			}
		}
	}
}

func (p *process) stop() {
	p.kill()
	synctest.Wait()
}

func (p *process) step(event lifecycle.Event) (task lifecycle.Action) {
	actions, err := p.engine.Step(event, p.now)
	if err != nil {
		p.fail("%v", err)
	}
	for _, action := range actions {
		switch a := action.(type) {
		case lifecycle.Render, lifecycle.Sync:
			task = a
		case lifecycle.Queue:
			p.queue(a.Unit, a.After)
		case lifecycle.Follow:
			p.askForPoll(a.Feed, 0)
		case lifecycle.Poll:
			p.askForPoll(a.Feed, 0)
		case lifecycle.Listen:
			p.mustListen = p.upstream != nil || p.pipeline != nil
		case lifecycle.Review:
			p.unreviewed[a.Unit] = true
		case lifecycle.CancelRender:
			p.running[a.Unit].cancelled = true
		case lifecycle.Report:
			p.touch(a.Unit)
		case lifecycle.Announce:
			p.trace("  %s %s: %s", a.Unit, a.Reason, a.Message)
		}
	}
	p.script.noteLastHealthy()
	return task
}

func (p *process) queue(name string, after time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if due, ok := p.queued[name]; !ok || p.now.Add(after).Before(due) {
		p.queued[name] = p.now.Add(after)
	}
}

func (p *process) askForPoll(feed units.Feed, after time.Duration) {
	name := ""
	if !feed.IsOwn() {
		name = feed.URL + " " + feed.Ref
		p.feeds[name] = feed
	}
	p.queue(name, after)
}

func (p *process) touch(name string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.unreported[name] = true
}

func (p *process) suspect(id object.ID) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.suspects[id] = true
}

// await returns when the request is picked, and an error if the process is killed first.
func (p *process) await(unit, what string) error {
	r := request{unit: unit, what: what, answer: make(chan struct{})}
	p.mu.Lock()
	p.requests = append(p.requests, r)
	p.mu.Unlock()
	select {
	case <-r.answer:
	case <-p.ctx.Done():
	}
	return p.ctx.Err()
}

// mustAwait ends the task instead of returning an error.
func (p *process) mustAwait(unit, what string) {
	if p.await(unit, what) != nil {
		runtime.Goexit()
	}
}

// moves returns all that could happen next, once every task waits.
func (p *process) moves() (moves []func()) {
	synctest.Wait()
	slices.SortStableFunc(p.requests, func(a, b request) int {
		return cmp.Or(strings.Compare(a.unit, b.unit), strings.Compare(a.what, b.what))
	})
	for i, r := range p.requests {
		weight := 6
		if t := p.running[r.unit]; t != nil && t.slow {
			weight = 1
		}
		moves = append(moves, slices.Repeat([]func(){func() {
			p.requests = slices.Delete(p.requests, i, i+1)
			close(r.answer)
		}}, weight)...)
	}
	for _, name := range slices.Sorted(maps.Keys(p.queued)) {
		if p.running[name] == nil && !p.queued[name].After(p.now) {
			moves = append(moves, slices.Repeat([]func(){func() { p.begin(name) }}, 3)...)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(p.cluster)) {
		if p.cluster[name].value == running {
			moves = append(moves, func() { p.endJob(name) })
		}
	}
	if p.mustListen {
		moves = append(moves, func() {
			p.mustListen = false
			p.script.listen()
		})
	}
	for _, name := range slices.Sorted(maps.Keys(p.unreviewed)) {
		moves = append(moves, func() { p.review(name) })
	}
	if p.engine.Branch.Phase == rollout.Starting {
		return moves
	}
	for _, id := range slices.SortedFunc(maps.Keys(p.suspects), object.ID.Compare) {
		moves = append(moves, func() {
			delete(p.suspects, id)
			go func() { _, _, _ = p.engine.Applier.Repair(p.ctx, id) }() // It fails only when the process is killed.
		})
	}
	for _, name := range slices.Sorted(maps.Keys(p.unreported)) {
		moves = append(moves, func() { p.writeRecord(name) })
	}
	return moves
}

func (p *process) review(name string) {
	delete(p.unreviewed, name)
	if u := p.engine.Unit(name); u != nil {
		reviewed := lifecycle.Reviewed{Unit: name, Digest: u.Newest.Inputs.Render.Digest, Asked: u.Asked.At}
		if p.engine.Promoter.LacksContent(u) {
			reviewed.Contents = p.script.contents(u)
		}
		p.step(reviewed)
	}
}

func (p *process) endJob(name string) {
	job := p.cluster[name]
	p.versions++
	job.value, job.version = complete, p.versions
	p.cluster[name] = job
	p.trace("  %s ends", name)
	p.engine.Applier.Observe(job.observation())
}

func (p *process) begin(name string) {
	delete(p.queued, name)
	p.running[name] = &task{slow: p.random.IntN(4) == 0}
	go func() {
		switch feed, isFeed := p.feeds[name]; {
		case name == "":
			p.script.poll()
		case isFeed:
			p.script.pollFeed(feed)
		default:
			p.work(name)
		}
		delete(p.running, name)
	}()
}

func (p *process) work(unit string) {
	if p.engine.Unit(unit) == nil {
		return
	}
	objects := p.engine.Applier.Unit(unit)
	p.step(lifecycle.Observed{Unit: unit, Status: objects.Status()})
	switch task := p.step(lifecycle.Taken{Unit: unit, Observed: true}).(type) {
	case lifecycle.Render:
		p.mustAwait(unit, "render")
		rendered := p.script.render(task)
		rendered.Cancelled = p.running[unit].cancelled
		p.step(rendered)
	case lifecycle.Sync:
		p.running[unit].order = task.Order
		p.mustAwait(unit, "sync")
		if task.Order.Stands(p.engine.Applier.Desired()) {
			p.script.checkPromotion(task.Order)
		}
		synced := p.engine.Sync(p.ctx, task)
		p.mustAwait(unit, "conclude")
		synced.Status = objects.Status()
		p.step(synced)
		p.touch(unit)
	}
}

func (p *process) report() status.Report {
	return status.Report{State: p.engine.State, Promoter: p.engine.Promoter, Records: p.world, Now: p.now}
}

func (p *process) writeRecord(name string) {
	delete(p.unreported, name)
	u := p.engine.Unit(name)
	switch {
	case name == "":
		p.step(lifecycle.SummingUp{})
		summary := p.report().Summary()
		p.script.checkWait(record.ReadSummary(p.recordOf("")), summary)
		p.write("", summary)
		return
	case u == nil:
		delete(p.records, name)
		return
	}
	objects := p.engine.Applier.Unit(name)
	p.step(lifecycle.Observed{Unit: name, Status: objects.Status()})
	if !u.Work.IsRunning() {
		_ = objects.Save(context.WithValue(p.ctx, saveAtOnce{}, true), false) // Such a save cannot fail.
	}
	r := p.report().Unit(u)
	p.script.checkStatus(name, r)
	p.script.checkNews(notify.Change{Unit: name, Before: record.ReadSummary(p.recordOf(name)), After: r.Summary})
	p.write(name, r)
	p.step(lifecycle.Reported{Unit: name})
	p.touch("")
}

// write leaves the record's data for the next start, since encoding that is slow.
func (p *process) write(name string, r record.Record) {
	c := p.recordOf(name)
	for key, value := range r.Changes(c.Annotations) {
		c.Annotations[key] = *cmp.Or(value, new(""))
	}
	p.details[name] = r.Detail
	if q := p.engine.RequestsOf(name); p.pipeline != nil && q.Record != c.UID && q.Owed.IsEmpty() {
		p.step(lifecycle.RecordSeen{Unit: name})
	}
}
