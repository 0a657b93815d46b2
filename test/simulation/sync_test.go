package simulation

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/apply/plan"
	"github.com/holdfast-gitops/holdfast/apply/prune"
	"github.com/holdfast-gitops/holdfast/object"
)

// live is an object in the cluster.
type live struct {
	uid                 types.UID
	unit, value, digest string
	// moved is set once a second unit has owned it.
	moved bool
}

type store struct {
	meta    inventory.Meta
	entries map[object.ID]inventory.Entry
}

func (p *process) save(book *inventory.Inventory) {
	book.Snapshot(func(s inventory.Snapshot) { p.stores[book.Name()] = store{s.Meta, maps.Clone(s.Entries)} })
	book.NoteSaved(book.Meta())
}

func (p *process) put(book *inventory.Inventory, id object.ID, version *inventory.Version) {
	now, exists := p.cluster[id.Name]
	if !exists {
		p.uids++
		now = live{uid: types.UID(fmt.Sprint(p.uids)), unit: book.Name()}
	}
	now.moved = now.moved || now.unit != book.Name()
	now.unit, now.value, now.digest = book.Name(), valueOf(version.Manifest), version.Digest
	p.trace("  %s writes %s=%s", now.unit, id.Name, now.value)
	p.cluster[id.Name] = now
	book.Update(id, func(e *inventory.Entry) {
		*e = inventory.Entry{UID: now.uid, Applied: version, Healthy: e.Healthy, Handovers: e.Handovers, Reprieved: e.Reprieved}
	})
}

// repair brings back what a crash has kept the store from knowing as deleted.
func (p *process) repair(unit string) {
	book := p.books.Of(unit)
	for _, e := range book.Select(func(e inventory.Entry) bool { return e.Pending == nil && !e.IsLeaving() }) {
		if _, exists := p.cluster[e.ID.Name]; !exists && !p.desired.Unit(unit).Suspended {
			p.put(book, e.ID, e.Applied)
		}
	}
}

func (p *process) noteHealth(unit string) {
	if p.status(unit).Health.State == object.Healthy {
		p.books.Of(unit).NoteHealthy(p.desired.Unit(unit))
	}
}

// syncer makes the requests of one sync in the order of the package apply.
type syncer struct {
	*process
	order   plan.Order
	book    *inventory.Inventory
	await   func()
	outcome plan.Outcome
}

func (s *syncer) stands() bool { return s.order.Stands(s.desired) }

func (s *syncer) pursue() plan.Outcome {
	s.await()
	if s.stands() {
		delete(s.waiting, s.order.Unit)
		s.sync()
		s.noteHealth(s.order.Unit)
		s.await()
		s.save(s.book)
	}
	s.outcome.Interrupted = !s.stands()
	return s.outcome
}

func (s *syncer) sync() {
	p := plan.Make(s.desired, s.books, s.order, plan.Cluster{})
	if len(p.Contests) > 0 {
		s.waiting[s.order.Unit] = true
	}
	defer p.Conclude(&s.outcome)
	if p.WaitFor(plan.TooEarly).For != plan.Nothing || !s.passesPreflight(p) || !s.stands() {
		return
	}
	s.checkPromotion(s.order)
	if s.order.Render != nil {
		s.book.Begin(s.order.Render, s.now)
	}
	s.receive(p.Handovers)
	s.apply(p.Changes)
	if s.order.Render != nil && s.stands() {
		s.book.Declare(s.order.Render)
	}
	ending := p.End(true, len(s.outcome.Problems))
	if !s.stands() || ending == plan.LeftOff {
		return
	}
	s.outcome.Applied = p.Finish(s.book, s.order, ending, func(inventory.Entry) bool { return false })
	if !s.order.MayPrune(s.book) {
		return
	}
	s.prune(prune.Pass{Order: s.order, Ending: ending})
	if s.order.Approval != "" && s.stands() {
		s.outcome.Approval = prune.Approve(s.book, s.order.Approval)
		s.prune(prune.Pass{Order: s.order, Ending: ending})
	}
}

func (s *syncer) refuse(c plan.Change, why string) {
	s.outcome.Problems = append(s.outcome.Problems, plan.Invalid(c.ID, c.At, errors.New(why)))
}

func (s *syncer) passesPreflight(p plan.Plan) bool {
	if s.order.Render == nil || s.order.Render.Past || len(p.Changes) < 2 {
		return true
	}
	for _, c := range p.Changes {
		s.await()
		if valueOf(c.Version.Manifest) == invalid {
			s.refuse(c, "it is invalid")
		}
	}
	return len(s.outcome.Problems) == 0
}

func (s *syncer) receive(handovers []inventory.Handover) {
	for _, h := range handovers {
		h.Copy()
	}
	s.await()
	s.save(s.book)
	for _, h := range handovers {
		s.await()
		if plan.HandOver(s.desired, s.books, h) {
			s.queue(h.From.Name(), 0)
		}
	}
	for _, h := range handovers {
		s.await()
		if _, exists := s.stores[h.From.Name()]; exists {
			s.save(s.books.Find(h.From.Name()))
		}
	}
}

func (s *syncer) apply(changes []plan.Change) {
	changes = slices.DeleteFunc(slices.Clone(changes), func(c plan.Change) bool {
		if !s.stands() {
			return true
		}
		if s.books.Claim(s.book, c.ID) != s.book {
			s.waiting[s.order.Unit] = true
			s.refuse(c, "another unit owns it")
			return true
		}
		s.book.Update(c.ID, func(e *inventory.Entry) {
			if e.Pending != nil {
				e.Attempts = append(slices.Clip(e.Attempts), e.Pending.Digest)
			}
			e.Pending = c.Version
			e.Stay()
		})
		return false
	})
	s.await()
	s.save(s.book)
	for _, c := range changes {
		isSent := s.stands()
		s.await()
		switch {
		case s.books.Owner(c.ID) != s.book:
		case !isSent:
			s.withdraw(c.ID)
		case valueOf(c.Version.Manifest) == invalid:
			s.withdraw(c.ID)
			s.refuse(c, "it is invalid")
		default:
			s.put(s.book, c.ID, c.Version)
			s.outcome.Written = append(s.outcome.Written, c.ID)
		}
	}
}

func (s *syncer) withdraw(id object.ID) {
	switch e, _ := s.book.Get(id); {
	case len(e.Attempts) > 0, s.book.Meta().Whole:
	case e.Applied == nil:
		s.books.Forget(s.book, id)
	default:
		s.book.Update(id, func(e *inventory.Entry) { e.Pending = nil })
	}
}

func (s *syncer) view() prune.View { return prune.See(s.desired, s.books, s.order.Unit) }

func (s *syncer) prune(pass prune.Pass) {
	leaving := s.book.SelectEventful(inventory.Entry.IsLeaving)
	if len(leaving) == 0 {
		return
	}
	waits := s.waiting[s.order.Unit]
	s.waiting[s.order.Unit] = true
	s.view().Settle(pass)
	s.await()
	s.save(s.book)
	for _, e := range leaving {
		verdict := s.remove(pass, e.ID)
		s.outcome.Undecided = s.outcome.Undecided || verdict.Action == prune.AwaitRenders
		waits = waits || verdict.DependsOnOthers(e.ID)
	}
	if !waits {
		delete(s.waiting, s.order.Unit)
	}
}

func (s *syncer) remove(pass prune.Pass, id object.ID) prune.Verdict {
	facts := prune.Facts{Answers: map[prune.Question]prune.Answer{}}
	for {
		e, ok := s.book.Get(id)
		if !ok {
			return prune.Verdict{} // A sibling has taken it.
		}
		verdict := s.view().Judge(pass, e, facts)
		switch verdict.Action {
		case prune.Ask:
			s.await()
			facts.Live, facts.Answers[verdict.Question] = s.presence(e), prune.Answer{}
			continue
		case prune.Delete:
			s.trace("  %s deletes %s", s.order.Unit, id.Name)
			s.checkDeletion(s.order.Unit, id.Name)
			delete(s.cluster, id.Name)
			s.outcome.Deleted = append(s.outcome.Deleted, id)
		case prune.Release:
			s.fail("unit %s lets go of %s: %s", s.order.Unit, id.Name, verdict.Why)
		case prune.Forget:
		default:
			verdict.Record(s.book, id)
			return verdict
		}
		s.books.Forget(s.book, id)
		s.wakeWaiting(s.order.Unit)
		return verdict
	}
}

func (s *syncer) presence(e inventory.Entry) prune.Live {
	switch now, exists := s.cluster[e.ID.Name]; {
	case !exists:
		return prune.Gone
	case now.uid == e.UID || e.Knows(now.digest):
		return prune.Ours
	default:
		return prune.Stranger
	}
}
