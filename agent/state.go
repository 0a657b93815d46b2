package agent

import (
	"encoding/json"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/holdfast-gitops/holdfast/apply"
	"github.com/holdfast-gitops/holdfast/internal/above/config"
	"github.com/holdfast-gitops/holdfast/internal/above/record"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/sources"
)

// state is all that the agent knows beyond the store. agent.mu guards it.
type state struct {
	// opened is set once the records have been read, and polled once the first
	// poll has ended, well or not.
	opened, polled bool
	// finishing is set when a single sync has ended, and records must not wait.
	finishing bool
	// attempted is the newest commit that was fetched, and takenUp when.
	attempted string
	takenUp   time.Time
	// sourceFailure says why git or its holdfast.yaml cannot be used.
	sourceFailure string
	fetches       fetches
	// commits are those that the attempted one is known to contain.
	commits []string
	// apisChanged is when a sync last changed the cluster's APIs.
	apisChanged time.Time
	// applied and healthy are the newest commits that all units reached.
	applied, healthy string

	notifications []config.Notification
	// loaded is set once a commit's configuration has been taken up.
	loaded bool

	board
	units map[string]*unit
	feeds map[feedKey]*feed
}

// board is the traffic of one record.
type board struct {
	requests record.Requests
	// A sync request is first seen, then taken up by a poll, then handled.
	seen, taken, handled string
	// answered is a token that has been acted on, and is still to be cleared.
	answered string
	// written is when the record was last written, and failures how often since it could not be.
	written  time.Time
	failures int
	// differs is since when it has been out of date.
	differs time.Time
}

// unit is the agent's side of a unit.
type unit struct {
	name    string
	objects *apply.Unit
	board

	spec spec
	// configured is set once this process has seen the unit in git, and removed
	// while git no longer has it.
	configured, removed bool
	// latest is the newest snapshot of the unit's source.
	latest sources.Snapshot
	// feed is nil for the agent's own source. stale is set until its next poll.
	feed  *feed
	stale bool
	// blocked says why the unit's settings allow no change.
	blocked error
	// job is the newest change of the unit's inputs, until it is applied.
	job *job
	// inputs are those of the job once it is rendered, or else of the applied render.
	inputs    inputs
	attempted string
	// committed is the time of the newest commit that was applied.
	committed time.Time

	// asked is when someone last wanted fresh answers from outside git, and
	// inReview is set until the review has them.
	asked         time.Time
	inReview      bool
	reviewFailure string
	// memo is used only by the worker that has the unit.
	memo render.Memo
	// secrets are what the newest render decrypted.
	secrets render.Secrets

	// due is set when a sync must run before the unit's state means anything.
	// unwritten is set from its end until the record shows it.
	due, running, unwritten bool
	began, nextLook         time.Time
	suspended, restore      bool
	approval                string

	// failure is why the last sync failed, and attempts how often in a row it has.
	failure  string
	problems []string
	attempts int
	// waiting says what the last sync left off for, and closed that it is a window.
	waiting string
	closed  bool
	// turning is set from a rollback or a change of pin until its sync has ended.
	// undecided is set while removals wait for other units' renders.
	turning, undecided bool
	// ready is whether dependants were last told that they can go.
	ready bool
	// pin is the request in force, and pinned the render of that commit, once made.
	pin    string
	pinned *apply.Render
	// begun is a render that is partly applied, to be finished if a window holds a newer one.
	begun *apply.Render
	// resumed is when work on such a render could last go on. Its timeout counts from then.
	resumed time.Time
	// storeLost is set until a sync has adopted the unit's objects again.
	storeLost bool
	// final is set when trying again soon is unlikely to help.
	final bool
	// notice is said until the unit's next commit.
	notice                string
	skipped, skippedHooks []string
	// notices and fetched are those of the newest render.
	notices []string
	fetched []record.Fetched

	// refreshing keeps an older status from replacing a newer one.
	refreshing sync.Mutex
	status     apply.Status
	// listed is set if status was read after the watches had listed their objects.
	listed bool
	// unwell is since when the unit has not been healthy.
	unwell  time.Time
	history []record.Sync
	drifts  []object.Drift
	// repairFailure is the last one that was logged.
	repairFailure string
}

// spec is a unit's settings. Its store keeps them, for when git cannot be read
// or has dropped the unit.
type spec struct {
	config.Unit
	// File is the holdfast.yaml that they come from, if any.
	File string `json:"file,omitempty"`
}

// job is a commit for a unit to render and apply.
type job struct {
	snapshot sources.Snapshot
	spec     config.Unit
	// render is set once it has been made, and broken if it is bound to fail again.
	render *apply.Render
	broken error
	// cancel ends a render that a newer commit has overtaken.
	cancel func()
}

func newJob(snapshot sources.Snapshot, spec config.Unit) *job {
	return &job{snapshot: snapshot, spec: spec}
}

// inputs are all that a unit's objects depend on.
type inputs struct {
	Render   render.Inputs `json:"render"`
	Settings string        `json:"settings"`
}

func (in inputs) encode() json.RawMessage {
	encoded, _ := json.Marshal(in) // The type always encodes.
	return encoded
}

// unchanged takes the names that have changed since the inputs were last compared, or nil.
func (in inputs) unchanged(tree render.Tree, changes map[string]bool, spec *config.Unit, digest string) bool {
	return in.Settings == digest && in.Render.UnchangedBy(changes, tree, func() render.Unit { return spec.Render() })
}

// unit returns the named unit. One that is new to this process picks up from
// its store and its record.
func (a *agent) unit(name string) *unit {
	if u := a.units[name]; u != nil {
		return u
	}
	before := record.Read(a.book.Get(name))
	u := &unit{
		name: name, objects: a.applier.Unit(name),
		board:     board{seen: before.SyncHandled, taken: before.SyncHandled, handled: before.SyncHandled},
		attempted: before.AttemptedRevision,
		skipped:   before.Skipped, history: before.History, drifts: before.Drifts,
		notices: before.Notices, fetched: before.Fetched,
	}
	u.status = u.objects.Status()
	progress := u.objects.Progress()
	_ = json.Unmarshal(progress.Inputs, &u.inputs) // Without them the unit is rendered.
	_ = json.Unmarshal(u.objects.Settings().Caller, &u.spec)
	if before.Health == object.Degraded {
		u.unwell = time.Now().Add(-time.Duration(u.spec.Timeout))
	}
	switch {
	case before.State == record.Failed:
		u.failure, u.problems = before.Message, before.Problems
	case before.State == record.Waiting:
		u.waiting = before.Message
	case !progress.Whole:
		u.waiting = "the last sync did not finish, and goes on once git can be read"
	}
	if !progress.Whole {
		u.resumed = time.Now()
	}
	a.units[name] = u
	a.noteLostStore(u, progress.Began.IsZero() && before.AppliedRevision != "")
	a.obey(u)
	return u
}

func (a *agent) noteLostStore(u *unit, lost bool) {
	cause := u.objects.Damage()
	if cause == "" && (!lost || u.objects.Refused() != nil) {
		return
	}
	if cause == "" {
		cause = "the unit's store is lost"
	}
	u.storeLost = true
	u.notice = cause + ", so what git declares is adopted again, and what left git meanwhile is not deleted"
	a.announce(u.name, true, "StoreLost", u.notice)
}

func (s *state) sortedUnits() []*unit {
	units := make([]*unit, 0, len(s.units))
	for _, name := range slices.Sorted(maps.Keys(s.units)) {
		units = append(units, s.units[name])
	}
	return units
}

func (u *unit) isBusy() bool { return u.due || u.running || u.stale || u.inReview }

// isIdle reports whether the first poll and all syncs that it called for have ended.
func (s *state) isIdle() bool {
	for _, u := range s.units {
		if u.isBusy() {
			return false
		}
	}
	return s.polled
}

// boardOf returns a record's board, or nil for an unknown unit.
func (s *state) boardOf(name string) *board {
	if name == "" {
		return &s.board
	}
	if u := s.units[name]; u != nil {
		return &u.board
	}
	return nil
}
