package rollout

import (
	"cmp"
	"time"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/interop/takeover/custody"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/sources"
)

// Unit is the state of one unit.
type Unit struct {
	units.Node
	Listing Listing
	Source  Source
	// Inventory is what the unit has applied. Meta has its state with the amendments that are still to be made.
	Inventory *inventory.View
	Store     Store

	Candidates
	// Attempted is the commit that brought the newest candidate.
	Attempted string
	Change    desired.Change
	// BehindOn is the repository for whose new commit it was last asked to look.
	BehindOn string
	// Pin is the request, as it was written, that the pinned candidate stands for.
	Pin string
	// IsTurning is set from a change of that pin, or of the agent's, until a sync has followed it.
	IsTurning bool
	// IsReturning is set from a rollback until one sync has gone back, which no newer commit overtakes.
	IsReturning bool

	// EarlierSettings are those in force, if they are not the Spec's. Rules come from those in force.
	EarlierSettings *config.Unit
	Rules           desired.Rules
	// Blocked says why the unit's settings allow no change.
	Blocked error

	// Custody says whether another tool has the unit.
	Custody custody.Finding

	Requests Requests
	Asked    Asked
	Work     Work
	// Began is when the unit last got something new to do.
	Began time.Time
	// RetryAt is when its failed hooks run again, or zero.
	RetryAt time.Time
	Result  Result
	Health  Health
	Diary   Diary

	amendments []func(*inventory.Meta)
}

// Listing says whether git has a unit.
type Listing int

// The values of Listing.
const (
	// Remembered means that only its store has told of it so far.
	Remembered Listing = iota
	Listed
	// Faulty means that it is declared in a way that cannot be used.
	Faulty
	Removed
)

// Source is how a unit stands with its feed.
type Source struct {
	// Latest is the newest snapshot, unless the feed cannot be read.
	Latest sources.Snapshot
	// Stale is set while a unit with its own repository waits for a poll of that.
	Stale bool
}

// Work says whether a task of a unit runs, and whether one must before its state means anything.
type Work int

// The values of Work.
const (
	Idle Work = iota
	Due
	Running
	RunningAndDue
	// Unreported lasts from the end of a sync until the unit's record shows it.
	Unreported
)

// IsRunning reports whether a task is under way.
func (w Work) IsRunning() bool { return w == Running || w == RunningAndDue }

// Demanded returns the state once another task is needed.
func (w Work) Demanded() Work {
	if w.IsRunning() {
		return RunningAndDue
	}
	return Due
}

// Ended returns the state after a sync.
func (w Work) Ended() Work {
	if w == RunningAndDue {
		return Due
	}
	return Unreported
}

// Asked is what people have asked of a unit's next sync.
type Asked struct {
	// Retry is a request to try again what has failed, vanished or been rolled back.
	Retry Request
	// IsForced is set if that is also to undo reported drift.
	IsForced bool
	// By has signed that request.
	By string
	// Answers is a request for answers from outside git that are newer than At.
	Answers Request
	At      time.Time
	// Approval is a token that releases held deletions.
	Approval string
}

// Request says how far something that was asked for has got.
type Request int

// The values of Request.
const (
	NotAsked Request = iota
	Open
	BeingServed
)

// Store says whether a unit's store can be relied on.
type Store int

// The values of Store. Lost and Outdated last until a sync has applied git.
const (
	Sound Store = iota
	Lost
	Outdated
	// OfLaterRelease is one that this release must not touch.
	OfLaterRelease
)

// Diary is what a unit's record tells, and no decision rests on.
type Diary struct {
	// Notice is said until the unit's next commit.
	Notice        string
	ReviewFailure string
	// Faults is what was last announced of the declarations that give no unit.
	Faults string
	// These are the newest render's.
	Skipped, SkippedHooks, Notices []string
	Fetched                        []record.Fetched

	// Release is what the record said when the agent started.
	Release record.Release

	History []record.Sync
	Drifts  []object.Drift
}

// Meta returns a snapshot of what the unit's inventory says of its renders.
func (u *Unit) Meta() inventory.Meta {
	if len(u.amendments) == 0 {
		return u.Inventory.Meta()
	}
	amended := u.Inventory.Meta()
	for _, amend := range u.amendments {
		amend(&amended)
	}
	return amended
}

// NoteChange takes in a commit that is about to change the unit.
func (u *Unit) NoteChange(commit string) {
	if u.Newest.IsDone() && u.Newest.Inputs.Settings == u.Digest {
		u.Change = ""
	}
	u.Change = u.Change.With(commit)
}

// Release returns the latest revision of the unit's chart. Once its store is lost, only its record knows.
func (u *Unit) Release() record.Release {
	switch r := u.Meta().Release; {
	case r != nil:
		return record.Release{Name: r.Name, Revision: r.Revision}
	case u.Store == Lost:
		return u.Diary.Release
	default:
		return record.Release{}
	}
}

// Rerun returns the newest request to run the unit's hooks again. It stands when its annotation has gone.
func (u *Unit) Rerun() string { return cmp.Or(u.Requests.InForce.RerunRequested, u.Meta().Rerun) }

// Generation is that of the unit's store.
func (u *Unit) Generation() int64 { return u.Inventory.Generation() }

// HasOwnFeed reports whether the unit follows another repository than the agent's.
func (u *Unit) HasOwnFeed() bool { return u.HasSource() && u.FollowsGit() }

// HasSource reports whether its settings name one.
func (u *Unit) HasSource() bool { return u.Spec.Source != nil }

// FollowsGit is false for a unit that is removed or at fault.
func (u *Unit) FollowsGit() bool { return u.Listing == Remembered || u.Listing == Listed }

// IsTools reports whether another tool has the unit, or is about to get it back.
func (u *Unit) IsTools() bool {
	return u.Custody.State.IsTools() || u.Requests.InForce.Migrate == string(custody.Back) && custody.Concerns(u.Spec)
}

// IsThrough reports whether the latest render has got as far as dependants wait for.
func (u *Unit) IsThrough() bool {
	meta := u.Meta()
	isAwaiting := len(u.InForce().Derived.Awaits) > 0 && meta.IsAwaiting()
	return meta.IsProven() || meta.Whole && !u.InForce().Waits() && !isAwaiting
}

// IsBusy reports whether the unit's state is about to change by itself.
func (u *Unit) IsBusy() bool {
	isWorking := u.Work == Due || u.Work.IsRunning()
	return isWorking || u.AwaitsAnswers()
}

// AwaitsAnswers reports whether a sync now would not yet answer a request.
func (u *Unit) AwaitsAnswers() bool { return u.Source.Stale || u.Asked.Answers != NotAsked }

// HasSnapshot reports whether there is something to render.
func (u *Unit) HasSnapshot() bool { return u.Source.Latest.Revision != "" }

// InForce returns the settings that a unit is applied, repaired and judged with. They are those of an
// earlier commit while other clusters have not proved git's newest. Its gates are always the Spec's.
func (u *Unit) InForce() *config.Unit { return cmp.Or(u.EarlierSettings, &u.Spec.Unit) }

// HasFacts reports whether the newest render rests on anything outside git.
func (u *Unit) HasFacts() bool { return len(u.Newest.Inputs.Render.Facts) > 0 }

const defaultReviewInterval = 10 * time.Minute

// ReviewInterval is the time between a unit's reviews.
func (u *Unit) ReviewInterval() time.Duration {
	if u.Spec.Helm != nil && u.Spec.Helm.Interval != 0 {
		return time.Duration(u.Spec.Helm.Interval)
	}
	return cmp.Or(time.Duration(u.Spec.Derived.ReviewInterval), defaultReviewInterval)
}

// AnswersSince is the oldest answer that will do. Unless someone has asked for a
// newer one, units share their requests.
func (u *Unit) AnswersSince(now time.Time) time.Time {
	if since := now.Add(-u.ReviewInterval() / 2); since.After(u.Asked.At) {
		return since
	}
	return u.Asked.At
}

// Result is what became of a unit's last sync.
type Result struct {
	Wait Wait
	// Fault says why it failed, Failure is that in one sentence, and Problems are all of them.
	Fault    record.Reason
	Failure  string
	Problems []string
	// Attempts counts the failures in a row.
	Attempts int
	// RetryLimit is the longest wait before the next attempt, or zero if only a commit can help.
	RetryLimit time.Duration
}

// HasPinApplied reports whether the inventory holds all of the pinned commit. No sync may be running.
func (u *Unit) HasPinApplied() bool {
	meta := u.Meta()
	mayLackSome := meta.LeftOut > 0 || meta.Recalled || meta.Size == 0
	isWhole := meta.Whole && !meta.Outdated && !mayLackSome
	return isWhole && meta.Revision == u.Pinned.Snapshot.Revision
}
