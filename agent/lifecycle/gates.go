package lifecycle

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/internal/schedule"
	"github.com/holdfast-gitops/holdfast/object/policy"
)

// clockCheck bounds a wait for a window, since timers do not follow a clock that is set.
const clockCheck = time.Minute

// Wait says why git's newest render is not applied now. The zero value does not wait.
type Wait struct {
	Reason record.Reason
	// Unit is the one that is waited for, if any.
	Unit string
	// Opens is when a window does, unless it never will.
	Opens time.Time
	// Text is set by a wait that a sync has worded.
	Text string
	// Advice is for when it has lasted past the timeout.
	Advice string
}

// isForPeople reports whether the unit stays as it is by a gate that people have set, and that one of them can open.
func (w Wait) isForPeople() bool {
	return slices.Contains([]record.Reason{record.ReasonWindow, record.ReasonFrozen, record.ReasonApproval, record.ReasonPromotion}, w.Reason)
}

// Choice is a unit's target, and what a sync is to do about it now.
type Choice struct {
	Target desired.Intent
	// Render is nil if a sync can only finish what earlier ones left.
	Render *desired.Render
	// Current is set if objects that the target lacks may be deleted.
	Current bool
	Wait    Wait
	// Fault says why there is no render to go on with, and Err is its text.
	Fault record.Reason
	Err   error

	// job is set if the render is a commit's that has passed the gates.
	job *Job
}

var asApplied = desired.Intent{Knowledge: desired.AsApplied}

// choose takes a pinned render, git's newest, the last healthy one, or none. It changes nothing.
func (m *Machine) choose(u *Unit) Choice {
	if j := u.Pin.Job; j != nil {
		return Choice{Target: j.intent(), Render: j.Render, Current: j.Render != nil, Fault: record.ReasonPinFailed, Err: pinError(u.Pin.Request, j.Err)}
	}
	c := m.follow(u)
	isAdmitted := c.Render != nil && !u.Rollback.Returning
	meta := u.Meta()
	switch {
	case isAdmitted || m.PinOf(u) != "":
	case u.Rollback.render != nil:
		c.Target, c.Render, c.Current = desired.Of(u.Rollback.render), u.Rollback.render, true
		c.job = nil
	case c.Wait.isForPeople() && u.Return != nil:
		c.Target, c.Render, c.Current = u.Return.intent(), u.Return.Render, u.Return.Render != nil
		c.Fault, c.Err = record.ReasonPinFailed, returnError(u.Return)
	case c.Wait.isForPeople() && u.isInMidRender(meta):
		c.Target, c.Render = desired.Of(u.begun), u.begun
	}
	return c
}

func (u *Unit) isInMidRender(meta inventory.Meta) bool {
	hasEnded := meta.Whole || meta.HasFailedHook()
	return u.begun != nil && meta.HasBegun(u.begun) && !hasEnded
}

func returnError(j *Job) error {
	if j.Err == nil {
		return nil
	}
	return fmt.Errorf("cannot return to %s, which it had before the pin: %w", prose.Revision(j.snapshot.Revision), j.Err)
}

// follow is the choice of a unit that follows git: its newest commit, or else an earlier one that is proved.
func (m *Machine) follow(u *Unit) Choice {
	newest := m.followNewest(u)
	interim := u.Promotion.Interim
	if interim == nil || interim.Phase != Ready || newest.Target.Knowledge == desired.Rendered {
		return newest
	}
	if c := m.admit(u, interim); c.Render != nil || c.Wait.Reason != "" {
		return c
	}
	return newest
}

func (m *Machine) followNewest(u *Unit) Choice {
	j := u.Change
	c := Choice{Target: j.intent(), Fault: record.ReasonRenderFailed, Err: j.Err}
	switch {
	case j.Phase == Unread && m.lacksPin(u):
		c.Fault, c.Err = record.ReasonPinFailed, errors.New(m.Branch.Failure)
	case j.isDone():
		c.Current = m.isCurrent(u)
	case j.mayBeEarly() && m.dependencyGate(u).Reason != "":
		// A unit that goes first may be about to make the Secret.
		c.Wait, c.Err = m.dependencyGate(u), nil
	case u.Listing == Faulty:
		c.Fault = record.ReasonDeclarationInvalid
	case j.Phase == Ready:
		return m.admit(u, j)
	}
	return c
}

// lacksPin reports whether the branch's pin cannot be read, and the unit has not reached it before.
func (m *Machine) lacksPin(u *Unit) bool {
	hasReached := !u.Pin.Turning && u.Result.Failure == ""
	return m.Branch.Fault == record.ReasonPinFailed && !u.HasOwnFeed() && !hasReached
}

// admit leads a job's render past the gates. A dependency only orders the work, so the
// render is the target all the same. The other gates keep the unit as it is.
func (m *Machine) admit(u *Unit, j *Job) Choice {
	meta, render := u.Meta(), j.Render
	admitted := Choice{Target: desired.Of(render), Render: render, Current: m.isCurrent(u), job: j}
	isPromoted := u.isPromoted(render)
	awaitsProof := j == u.Change && !u.isProved() && !isPromoted
	if !render.Past {
		// A render that has begun is finished, whatever has closed since, unless it is to start over.
		startsOver := meta.HasFailedHook() && u.Asked.Retry != NotAsked
		switch {
		case isRejected(meta, render):
			return Choice{Target: asApplied}
		case u.blocked != nil:
			return Choice{Target: asApplied, Fault: record.ReasonConfigInvalid, Err: u.blocked}
		case meta.HasBegun(render) && !startsOver && !awaitsProof:
			return admitted
		}
	}
	if awaitsProof {
		// The removals of the commit that it is at were proved with that.
		mayPrune := m.isCurrent(u) && u.Listing != Removed && meta.IsGitsWord() && m.windowGate(u).Reason == ""
		return Choice{Target: asApplied, Current: mayPrune, Wait: Wait{Reason: record.ReasonPromotion}}
	}
	if wait := m.peoplesGate(u, render); wait.Reason != "" && !isPromoted && !u.wasAdmitted(j) {
		return Choice{Target: asApplied, Wait: wait}
	}
	if wait := m.dependencyGate(u); wait.Reason != "" {
		return Choice{Target: desired.Of(render), Wait: wait}
	}
	return admitted
}

func isRejected(meta inventory.Meta, head *desired.Render) bool {
	// It may have proved itself since, under a pin.
	hasProved := meta.HasBegun(head) && meta.IsProven()
	return meta.Rejected != nil && bytes.Equal(meta.Rejected.Inputs, head.Inputs) && !hasProved
}

// TokenOf returns what a promotion names a render by. It is void once any render has begun.
func (u *Unit) TokenOf(render *desired.Render) string {
	meta := u.Meta()
	sum := sha256.Sum256(fmt.Append(nil, meta.Render, meta.Began, render.Fingerprint(), u.digest))
	return hex.EncodeToString(sum[:8])
}

func (u *Unit) isPromoted(render *desired.Render) bool {
	token := u.Board.Requests.Promote
	return token != "" && token == u.TokenOf(render)
}

// peoplesGate is approval, freezes and the windows. A pin of the agent passes only the windows, since it is not about any one unit.
func (m *Machine) peoplesGate(u *Unit, head *desired.Render) Wait {
	switch {
	case u.Spec.NeedsApproval() && (!head.Past || !u.Meta().HasBegun(head)):
		return Wait{Reason: record.ReasonApproval}
	case head.Past:
		return Wait{}
	default:
		return m.windowGate(u)
	}
}

// Gated returns a job's render if a promotion would let it through, and what it changes. The job may be nil.
func (m *Machine) Gated(u *Unit, j *Job) (render *desired.Render, changes []string) {
	if j == nil || j.Phase != Ready || u.Pin.Job != nil || !m.admit(u, j).Wait.isForPeople() {
		return nil, nil
	}
	return j.Render, u.book.Differences(j.Render, u.Spec.Prune)
}

// Freeze returns the requests that freeze a unit at a time, if any, and for how much longer if that ends by itself.
func (m *Machine) Freeze(u *Unit, now time.Time) (by *record.Requests, left time.Duration) {
	for _, requests := range []*record.Requests{&u.Board.Requests, &m.Board.Requests} {
		isFrozen, rest := policy.Pause(requests.FreezeUntil).At(now)
		switch {
		case isFrozen && rest == 0:
			return requests, 0
		case isFrozen && rest > left:
			by, left = requests, rest
		}
	}
	return by, left
}

func (m *Machine) windowGate(u *Unit) Wait {
	for _, commit := range []string{u.Board.Requests.OverrideWindow, m.Board.Requests.OverrideWindow} {
		if prose.IsRevision(commit, u.Attempted) || prose.IsRevision(commit, u.Source.Latest.Revision) {
			return Wait{}
		}
	}
	if by, left := m.Freeze(u, m.now); by != nil {
		wait := Wait{Reason: record.ReasonFrozen}
		if left > 0 {
			wait.Opens = m.now.Add(left).Round(time.Second)
		}
		return wait
	}
	windows, _, err := u.Spec.Schedule()
	if err != nil {
		return Wait{Reason: record.ReasonWindow}
	}
	if opens := schedule.Opens(windows, m.now); !opens.Equal(m.now) {
		return Wait{Reason: record.ReasonWindow, Opens: opens}
	}
	return Wait{}
}

// dependencyGate names a unit that must go first. For units that are removed together
// the order is reversed, so that custom resources go before their operator.
func (m *Machine) dependencyGate(u *Unit) Wait {
	if wait := m.parentGate(u); wait.Reason != "" || u.Listing == Faulty {
		return wait
	}
	if u.Listing == Removed {
		for _, other := range m.units {
			leavesToo := other.Listing == Removed && other.rules.Source == u.rules.Source
			if leavesToo && slices.Contains(other.Spec.DependsOn, u.Name) && !slices.Contains(m.ancestors(u), other) {
				return Wait{Reason: record.ReasonDependant, Unit: other.Name}
			}
		}
		return Wait{}
	}
	for _, other := range m.dependencies(u) {
		if !m.isReadyFor(other, u) && !other.hasGivenUpBefore(u) {
			return Wait{Reason: record.ReasonDependency, Unit: other.Name}
		}
	}
	return Wait{}
}

// dependencies returns the units whose changes go before this one's.
func (m *Machine) dependencies(u *Unit) (first []*Unit) {
	// Sync waves order only the making of Applications, and not their later changes.
	if u.Change.past || u.Spec.Derived.ArgoCD != nil && u.Meta().Began != 0 {
		return nil
	}
	for _, name := range u.Spec.DependsOn {
		if other := m.Unit(name); other != nil {
			first = append(first, other)
		}
	}
	return first
}

// isReady reports whether a unit has no change under way, and has been healthy
// at its render. Its health now does not count: that would block a fix.
func (m *Machine) isReady(u, dependant *Unit) bool {
	meta := u.Meta()
	isEnough := meta.IsProven() || meta.Whole && !u.InForce().Waits()
	if !isEnough {
		return false
	}
	if m.PinOf(u) != "" {
		return true
	}
	// A name that a tenant holds must not stop the platform.
	lacksOnlyLeftOut := u.Change.Phase == Ready && meta.HasBegun(u.Change.Render) && meta.LeftOut > 0
	// What other clusters have yet to prove of it may come after the dependant's commit.
	isFarEnough := u.Promotion.Awaited != "" && m.Fleet.lines.IsAtLeast(u.Promotion.reached, cmp.Or(dependant.Promotion.Interim, dependant.Change).place)
	isThrough := !u.Change.IsOpen() || lacksOnlyLeftOut || isFarEnough
	return isThrough && !u.Source.Stale && meta.Rejected == nil
}

// hasGivenUpBefore reports whether the unit was rolled back from another commit
// than the one that changed its dependant, so that it has no change under way.
func (u *Unit) hasGivenUpBefore(dependant *Unit) bool {
	meta := u.Meta()
	isBack := meta.Rejected != nil && meta.IsProven() && !u.IsBusy()
	return isBack && u.Attempted != dependant.Attempted && u.Began.Before(dependant.Began)
}

// awaitUnit has a unit synced once it no longer waits for another.
func (m *Machine) awaitUnit(u *Unit, other string) {
	if !slices.Contains(m.waiters[other], u.Name) {
		m.waiters[other] = append(m.waiters[other], u.Name)
	}
}

func (m *Machine) releaseWaiters(name string) {
	waiters := m.waiters[name]
	delete(m.waiters, name)
	for _, waiter := range waiters {
		switch u := m.Unit(waiter); {
		case u == nil:
		case m.stillAwaits(u, name):
			m.waiters[name] = append(m.waiters[name], waiter)
		default:
			m.demand(u)
		}
	}
}

func (m *Machine) stillAwaits(u *Unit, other string) bool {
	if !m.hasSameHorizon(u) {
		return false
	}
	hasNothingToApply := m.follow(u).Target.Knowledge != desired.Rendered
	return m.dependencyGate(u).Unit == other || u.Promotion.behind == other && (hasNothingToApply || u.Result.Wait.Unit != other)
}
