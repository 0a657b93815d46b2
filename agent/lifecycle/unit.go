package lifecycle

import (
	"cmp"
	"time"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/sources"
)

// Unit is the state of one unit, beyond its book.
type Unit struct {
	Name    string
	Spec    units.Spec
	Listing Listing
	Source  Source
	// Change is what git has newest, and Attempted the commit that brought it.
	Change    *Job
	Attempted string
	Pin       Pin
	Rollback  Rollback
	Promotion Promotion
	// Return is the render that a pin took the unit from, while it has to go back there.
	Return *Job
	Work   Work
	// Began is when the unit last got something new to do.
	Began  time.Time
	Result Result
	Board  Board
	Asked  Asked
	Health Health
	Store  Store
	Diary  Diary
	Family Family

	// digest is that of the Spec.
	digest string
	book   *inventory.Inventory
	rules  desired.Rules
	// blocked says why the unit's settings allow no change.
	blocked error
	// begun is a render that is partly applied, to be finished if a window holds a newer one.
	begun *desired.Render
	// syncing is the render of the latest sync that had one.
	syncing *desired.Render
	// earlier are the settings in force, if those are not the Spec's. settledBy is the job that was last let through.
	earlier   *config.Unit
	settledBy *Job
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

func (w Work) demanded() Work {
	if w.IsRunning() {
		return RunningAndDue
	}
	return Due
}

func (w Work) ended() Work {
	if w == RunningAndDue {
		return Due
	}
	return Unreported
}

// Asked is what people have asked of a unit's next sync.
type Asked struct {
	// Retry is a request to try again what has failed, vanished or been rolled back.
	Retry Request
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
	// These are the newest render's.
	Skipped, SkippedHooks, Notices []string
	Fetched                        []record.Fetched

	// Release is what the record said when the agent started.
	Release record.Release

	History []record.Sync
	Drifts  []object.Drift
	// healthyAtStart is the store's healthy revision, whose entry an earlier release has not marked.
	healthyAtStart string
}

// Meta returns what the unit's book says of its renders.
func (u *Unit) Meta() inventory.Meta { return u.book.Meta() }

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

// rerun returns the newest request to run the unit's hooks again. It stands when its annotation has gone.
func (u *Unit) rerun() string { return cmp.Or(u.Board.Requests.RerunRequested, u.Meta().Rerun) }

// Generation is that of the unit's store.
func (u *Unit) Generation() int64 { return u.book.Generation() }

// HasOwnFeed reports whether the unit follows another repository than the agent's.
func (u *Unit) HasOwnFeed() bool { return u.HasSource() && u.followsGit() }

// HasSource reports whether its settings name one.
func (u *Unit) HasSource() bool { return u.Spec.Source != nil }

func (u *Unit) followsGit() bool { return u.Listing == Remembered || u.Listing == Listed }

// IsBusy reports whether the unit's state is about to change by itself.
func (u *Unit) IsBusy() bool {
	isWorking := u.Work == Due || u.Work.IsRunning()
	return isWorking || u.awaitsAnswers()
}

// awaitsAnswers reports whether a sync now would not yet answer a request.
func (u *Unit) awaitsAnswers() bool { return u.Source.Stale || u.Asked.Answers != NotAsked }

// HasSnapshot reports whether there is something to render.
func (u *Unit) HasSnapshot() bool { return u.Source.Latest.Revision != "" }

func (u *Unit) seen() string {
	if !u.HasOwnFeed() {
		return ""
	}
	return u.Source.Latest.Revision
}
