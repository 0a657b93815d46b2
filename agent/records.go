package agent

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/holdfast-gitops/holdfast/internal/above/record"
	"github.com/holdfast-gitops/holdfast/internal/below/cluster"
	"github.com/holdfast-gitops/holdfast/object"
)

const (
	// gather lets a burst of changes share one look at the state.
	gather = 50 * time.Millisecond
	// settle lets health that changes and changes back go unwritten, as after a repair.
	settle = 250 * time.Millisecond
	// moment is how long a sync may run before its record says Syncing, and the
	// least time between writes that change no outcome.
	moment = time.Second
)

// touch has a record looked at soon. It may be called with any lock held.
func (a *agent) touch(name string) { a.records.AddAfter(name, gather) }

func (a *agent) touchAll() {
	a.update(func() {
		for name := range a.units {
			a.touch(name)
		}
	})
	a.touch("")
}

// writeRecord brings one record up to date, if it differs and is worth a write now.
func (a *agent) writeRecord(ctx context.Context, name string) (again time.Duration) {
	defer a.vitals.begin("writing a record", recordPatience)()
	a.mu.Lock()
	u, b, polled, loaded := a.units[name], a.boardOf(name), a.polled, a.loaded
	a.mu.Unlock()
	// Neither git nor the store has this unit.
	if b == nil && loaded && a.book.Delete(ctx, name) != nil {
		return maxRetry
	}
	if b == nil || !polled {
		return 0
	}
	var err error
	if u == nil {
		again, err = a.writeAgentRecord(ctx)
	} else {
		again, err = a.writeUnitRecord(ctx, u)
	}
	if err == nil {
		err = a.clearAnswered(ctx, name, b)
	}
	a.update(func() {
		if err == nil || ctx.Err() != nil {
			b.failures = 0
			return
		}
		if b.failures == 0 {
			a.log.Warn("cannot write status", "record", record.Name(a.options.Name, name), "cause", cluster.Explain(err))
		}
		again = min(minRetry<<min(b.failures, 10), maxRetry)
		b.failures++
	})
	return again
}

func (a *agent) writeUnitRecord(ctx context.Context, u *unit) (again time.Duration, err error) {
	if again := a.spareSync(u); again > 0 {
		return again, nil
	}
	var r record.Record
	var concluded, running bool
	w := a.readWatching()
	a.refresh(u, false, func() {
		u.listed = w.listed
		r, concluded, running = a.unitRecord(u, w), u.unwritten && !u.running, u.running
		again = a.delay(u.name, &r, u.began, !u.isBusy() && r.State != record.Waiting, w)
		if deadline := time.Until(u.deadline()); deadline > 0 {
			a.records.AddAfter(u.name, deadline)
		}
	})
	if again == 0 {
		// What repairs have added to the store goes first, so that status is never ahead of
		// it. A sync saves by itself.
		var saveErr error
		if u.objects.Refused() == nil && !running {
			saveErr = u.objects.Save(ctx, false)
			a.check(saveErr)
		}
		if err = a.write(ctx, u.name, &u.board, r); err == nil {
			err = saveErr
		}
	}
	if concluded {
		a.update(func() { u.unwritten = false })
	}
	// Summing up all units after each of many would cost their number squared.
	switch {
	case a.syncs.Len()+a.records.Len() > 0 || len(a.slots) > 1:
		a.records.AddAfter("", moment)
	case concluded:
		a.records.Add("")
	default:
		a.touch("")
	}
	return again, err
}

// spareSync lets a running sync's unit be looked at only once a moment, since that
// walks all its objects and holds the sync up. The sync's end asks for a look anyway.
func (a *agent) spareSync(u *unit) (again time.Duration) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if again = time.Until(u.nextLook); u.running && !u.unwritten && !a.finishing && again > 0 {
		return again
	}
	u.nextLook = time.Now().Add(moment)
	return 0
}

func (a *agent) writeAgentRecord(ctx context.Context) (time.Duration, error) {
	w := a.readWatching()
	a.mu.Lock()
	// delay would say the same, after a walk over all units that holds their syncs up.
	if young := moment - time.Since(a.takenUp); young > 0 && !a.finishing && !a.isIdle() {
		a.mu.Unlock()
		return young, nil
	}
	r, settled := a.agentRecord(w)
	for _, u := range a.units {
		w.listed = w.listed && u.listed
	}
	again := a.delay("", &r, a.takenUp, settled && r.State != record.Waiting, w)
	a.mu.Unlock()
	a.metrics.setFights(w.fights)
	if again > 0 {
		return again, nil
	}
	if err := a.write(ctx, "", &a.board, r); err != nil {
		return 0, err
	}
	return 0, a.mirror(ctx, r)
}

// delay returns how long a record should wait for more news. It may hold back
// parts of r that are not yet known.
func (a *agent) delay(name string, r *record.Record, began time.Time, settled bool, w watching) time.Duration {
	before := record.Read(a.book.Get(name))
	// After a restart, objects are unseen until their watch has listed them.
	if !w.listed && r.Health == object.HealthUnknown && before.Health != "" {
		if r.Health = before.Health; r.State == record.Synced && before.State == record.Synced {
			r.Message = before.Message
		}
	}
	b := a.boardOf(name)
	if r.Equal(before) {
		b.differs = time.Time{}
		return 0
	} else if b.differs.IsZero() {
		b.differs = time.Now()
	}
	switch {
	case a.finishing:
		return 0
	case !settled && time.Since(began) < moment:
		return moment - time.Since(began)
	case r.Outcome != before.Outcome:
		return 0
	default:
		return max(moment-time.Since(b.written), settle-time.Since(b.differs), 0)
	}
}

func (a *agent) write(ctx context.Context, name string, b *board, r record.Record) error {
	before := record.Read(a.book.Get(name))
	if r.Equal(before) {
		return nil
	}
	err := a.book.Write(ctx, name, r)
	if apierrors.IsNotFound(err) && a.ensureNamespace(ctx) == nil {
		err = a.book.Write(ctx, name, r)
	}
	if err == nil {
		a.notify(name, before, r)
	}
	a.update(func() { b.written, b.differs = time.Now(), time.Time{} })
	return err
}

// clearAnswered removes a token that has been used or refused.
func (a *agent) clearAnswered(ctx context.Context, name string, b *board) error {
	a.mu.Lock()
	token := b.answered
	a.mu.Unlock()
	if token == "" {
		return nil
	}
	if c := a.book.Get(name); record.ReadRequests(c).ApprovePrune == token {
		if err := a.book.Clear(ctx, name, object.AnnotationApprovePrune, c.Annotations[object.AnnotationApprovePrune]); err != nil {
			return err
		}
	}
	a.update(func() {
		if b.answered == token {
			b.answered = ""
		}
	})
	return nil
}
