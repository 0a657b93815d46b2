package simulation

import (
	"cmp"
	"encoding/json"
	"errors"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/holdfast-gitops/holdfast/agent/lifecycle"
	"github.com/holdfast-gitops/holdfast/agent/status"
	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/apply"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/apply/prune"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/object"
)

// process is one life of the agent. It carries out the lifecycle's actions as the
// package agent does, one small step at a time.
type process struct {
	*world
	books   *inventory.Index
	machine *lifecycle.Machine
	desired *desired.State

	// running has a task for each unit with a worker, and for the poll under "".
	running map[string]*task
	// queued has the units, and the poll, that are due and from when.
	queued     map[string]time.Time
	unreported map[string]bool
	// waiting has the units that want to hear of changes in others.
	waiting map[string]bool
	// mustListen is set when staging's report is to be read.
	mustListen bool
}

// task is work that pauses wherever the agent would wait for a reply.
type task struct {
	resume func() (struct{}, bool)
	kill   func()
	// slow makes it less likely to be resumed.
	slow      bool
	cancelled bool
}

type killed struct{}

func (w *world) start() {
	p := &process{
		world: w, books: inventory.NewIndex(), desired: &desired.State{},
		running: map[string]*task{}, queued: map[string]time.Time{"": w.now}, unreported: map[string]bool{}, waiting: map[string]bool{},
	}
	w.agent, w.followed = p, nil
	for name, c := range w.records {
		_, c.Data = record.Record{Detail: w.details[name]}.Encode()
	}
	var opened lifecycle.Opened
	for _, unit := range slices.Sorted(maps.Keys(w.stores)) {
		book := inventory.New(unit)
		book.Load(w.stores[unit].meta, w.stores[unit].entries)
		p.books.Add(book)
	}
	for _, unit := range slices.Sorted(maps.Keys(w.stores)) {
		opened.Stores = append(opened.Stores, lifecycle.OpenedStore{Unit: unit, Status: p.status(unit)})
	}
	p.machine = lifecycle.New(p.books, w)
	p.step(opened)
}

func (p *process) kill() {
	for _, t := range p.running {
		t.kill()
	}
}

func (p *process) step(event lifecycle.Event) (task lifecycle.Action) {
	for _, action := range p.machine.Step(event, p.now) {
		switch a := action.(type) {
		case lifecycle.Render, lifecycle.Sync:
			task = a
		case lifecycle.Desire:
			p.desired = a.State
			p.wakeWaiting("")
		case lifecycle.Configure:
			p.books.Of(a.Unit).UpdateMeta(func(m *inventory.Meta) { m.Settings, _ = json.Marshal(a.Settings) })
		case lifecycle.Drop:
			p.books.Drop(a.Unit)
			p.wakeWaiting("")
		case lifecycle.Queue:
			p.queue(a.Unit, a.After)
		case lifecycle.Poll:
			p.queue("", 0)
		case lifecycle.Listen:
			p.mustListen = p.upstream != nil
		case lifecycle.CancelRender:
			p.running[a.Unit].cancelled = true
		case lifecycle.Report:
			p.unreported[a.Unit] = true
		case lifecycle.Announce:
			p.trace("  %s %s: %s", a.Unit, a.Reason, a.Message)
		}
	}
	p.noteLastHealthy()
	return task
}

func (p *process) queue(name string, after time.Duration) {
	if due, ok := p.queued[name]; !ok || p.now.Add(after).Before(due) {
		p.queued[name] = p.now.Add(after)
	}
}

func (p *process) wakeWaiting(except string) {
	for unit := range p.waiting {
		if unit != except {
			p.queue(unit, 0)
		}
	}
}

// moves returns all that the agent could do next.
func (p *process) moves() (moves []func()) {
	for _, name := range slices.Sorted(maps.Keys(p.running)) {
		weight := 6
		if p.running[name].slow {
			weight = 1
		}
		moves = append(moves, slices.Repeat([]func(){func() { p.resume(name) }}, weight)...)
	}
	for _, name := range slices.Sorted(maps.Keys(p.queued)) {
		if p.running[name] == nil && !p.queued[name].After(p.now) {
			moves = append(moves, slices.Repeat([]func(){func() { p.begin(name) }}, 3)...)
		}
	}
	if p.mustListen {
		moves = append(moves, p.listen)
	}
	if p.machine.Branch.Phase == lifecycle.Starting {
		return moves
	}
	for _, name := range slices.Sorted(maps.Keys(p.unreported)) {
		moves = append(moves, func() { p.writeRecord(name) })
	}
	return moves
}

func (p *process) begin(name string) {
	delete(p.queued, name)
	t := &task{slow: p.random.IntN(4) == 0}
	t.resume, t.kill = iter.Pull(func(yield func(struct{}) bool) {
		defer func() {
			if cause := recover(); cause != nil && cause != (killed{}) {
				panic(cause)
			}
		}()
		await := func() {
			if !yield(struct{}{}) {
				panic(killed{})
			}
		}
		if name == "" {
			p.poll(await)
		} else {
			p.work(name, await)
		}
	})
	p.running[name] = t
	p.resume(name)
}

func (p *process) resume(name string) {
	if _, more := p.running[name].resume(); !more {
		delete(p.running, name)
	}
}

var errGitDown = errors.New("git is down")

func (p *process) poll(await func()) {
	round, asked := p.machine.NextRound(), p.pinChanges
	await()
	polled := lifecycle.Polled{Round: round, Head: p.head().revision, IsSettled: func(string) bool { return false }}
	wanted := cmp.Or(p.commits[round.Pin], p.head())
	switch {
	case p.gitDown && round.Pin != "" && round.Last.Revision != round.Pin:
		polled.FetchErr, polled.ReadErr = errGitDown, errGitDown
	case p.gitDown:
		polled.FetchErr = errGitDown
	case wanted.revision != round.Last.Revision:
		polled.Commit, polled.ReadErr = wanted.read(round.Last, p.machine.Known())
	}
	await()
	if polled.Commit != nil && asked == p.pinChanges {
		p.trace("  follows %s", prose.Revision(wanted.revision))
		p.followed = wanted
	}
	p.step(polled)
	if own := (units.Feed{}); polled.FetchErr == nil && p.machine.NeedsLine(own) && !p.machine.HasLineTo(own, polled.Head) {
		await()
		p.step(lifecycle.Lined{Head: polled.Head, History: p.history(p.indexOf(polled.Head))})
	}
	if polled.FetchErr == nil && p.machine.Branch.Traced() != polled.Head {
		p.step(lifecycle.Traced{Head: polled.Head})
	}
}

func (p *process) work(unit string, await func()) {
	if p.machine.Unit(unit) == nil {
		return
	}
	p.step(lifecycle.Observed{Unit: unit, Status: p.status(unit)})
	switch task := p.step(lifecycle.Taken{Unit: unit, Observed: true}).(type) {
	case lifecycle.Render:
		await()
		rendered := p.render(task)
		rendered.Cancelled = p.running[unit].cancelled
		p.step(rendered)
	case lifecycle.Sync:
		p.sync(task, await)
	}
}

func (p *process) render(task lifecycle.Render) lifecycle.Rendered {
	if task.Proof.Revisions != nil {
		return p.renderProved(task)
	}
	rendered := lifecycle.Rendered{Task: task, Settings: task.Spec.Unit}
	rendered.Result, rendered.Err = p.commits[task.Snapshot.Revision].folderOf(task.Unit).render()
	if task.Pin != "" && p.gitDown {
		rendered.Err = errGitDown
	}
	return rendered
}

func (p *process) sync(task lifecycle.Sync, await func()) {
	unit := task.Order.Unit
	s := &syncer{process: p, order: task.Order, book: p.books.Of(unit), await: await}
	synced := lifecycle.Synced{Task: task, Outcome: s.pursue()}
	if task.Retire && !synced.Outcome.Interrupted && s.book.Len() == 0 {
		await()
		delete(p.stores, unit)
		s.book.Load(inventory.Meta{Settings: s.book.Meta().Settings}, nil)
		synced.Retired = true
	}
	await()
	synced.Status = p.status(unit)
	p.step(synced)
	p.unreported[unit] = true
}

func (p *process) status(unit string) apply.Status {
	book := p.books.Of(unit)
	status := apply.Status{Health: object.Health{State: object.Healthy}, Kinds: map[string]int{"ConfigMap": book.Len()}}
	book.Each(func(e *inventory.Entry) {
		if !e.IsLeaving() && p.cluster[e.ID.Name].value == unhealthy {
			status.Health = object.Health{State: object.Progressing, Reason: "it is not ready"}
		}
	})
	status.Token = prune.Token(book.SelectEventful(inventory.Entry.IsHeld))
	return status
}

func (p *process) report() status.Report {
	return status.Report{Machine: p.machine, Records: p.world, Now: p.now}
}

func (p *process) writeRecord(name string) {
	delete(p.unreported, name)
	u := p.machine.Unit(name)
	switch {
	case name == "":
		p.step(lifecycle.SummingUp{})
		p.write("", p.report().Summary())
		return
	case u == nil:
		delete(p.records, name)
		return
	case !u.Work.IsRunning():
		p.repair(name)
		p.noteHealth(name)
		p.save(p.books.Of(name))
	}
	p.step(lifecycle.Observed{Unit: name, Status: p.status(name)})
	r := p.report().Unit(u)
	p.checkStatus(name, r)
	p.write(name, r)
	p.step(lifecycle.Reported{Unit: name})
	p.unreported[""] = true
}

// write leaves the record's data for the next start, since encoding that is slow.
func (p *process) write(name string, r record.Record) {
	c := p.recordOf(name)
	for key, value := range r.Changes(c.Annotations) {
		c.Annotations[key] = *cmp.Or(value, new(""))
	}
	p.details[name] = r.Detail
}
