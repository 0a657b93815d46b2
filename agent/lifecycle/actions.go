package lifecycle

import (
	"time"

	"github.com/holdfast-gitops/holdfast/agent/config"

	"github.com/holdfast-gitops/holdfast/agent/inputs"
	"github.com/holdfast-gitops/holdfast/agent/promotion/proof"
	"github.com/holdfast-gitops/holdfast/agent/rollout"
	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/agent/units/declared"
	"github.com/holdfast-gitops/holdfast/apply"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/apply/plan"
	"github.com/holdfast-gitops/holdfast/interop/takeover/custody"
	"github.com/holdfast-gitops/holdfast/sources"
)

// Action is something that the Machine asks its caller to do.
type Action interface{ isAction() }

// Amend changes what a unit's inventory says of its renders. The change is saved with the unit's next sync or record.
type Amend struct {
	Unit   string
	Change func(*inventory.Meta)
}

// Desire replaces what all units are to hold.
type Desire struct{ State *desired.State }

// Configure gives a unit its settings.
type Configure struct {
	Unit     string
	Settings apply.Settings
}

// Relisted says that a new list of units has been taken up.
type Relisted struct{}

// Drop forgets a unit whose store has been destroyed.
type Drop struct{ Unit string }

// Queue asks for a Taken event, once no task of the unit runs.
type Queue struct {
	Unit  string
	After time.Duration
}

// Render is a task, and is answered by Rendered.
type Render struct {
	Unit string
	// Candidate only tells this task from others, and must not be read.
	Candidate *rollout.Candidate
	Spec      units.Spec
	Home      declared.Home
	// Snapshot is what to render, unless Pin is a commit that must be fetched first.
	Snapshot sources.Snapshot
	Pin      string
	// Proof, if it has revisions, stands for Snapshot: the unit is to have the files and the settings that it had there,
	// which come by way of Declarers. Applied are the inputs that make a render needless. Its versions hold in any case.
	Proof     proof.Proof
	Declarers []string
	Applied   units.Inputs
	// Rejected are the inputs of the render that was rolled back, if any.
	Rejected units.Inputs
	// Inputs are the ConfigMaps and Secrets that come from the desired state.
	Inputs inputs.Declared
	// NeedsContents is set in a cluster with a fleet.
	NeedsContents bool
	// Floor has the versions that no remote may go back from.
	Floor proof.Versions
	// Since is the oldest that an answer from outside git may be.
	Since time.Time
	// Rerun is the newest request to run the hooks again, and Recorded the release that a lost store had.
	Rerun    string
	Recorded record.Release
}

// CancelRender ends a unit's running Render, which nothing waits for any more.
type CancelRender struct{ Unit string }

// Sync is a task, and is answered by Synced.
type Sync struct {
	Order plan.Order
	Spec  units.Spec
	// IsSuspended is set if the order will do nothing.
	IsSuspended bool
	// Custody, if it is a tool's, has the task write no object.
	Custody custody.State
	// Examine takes the place of the order. It is a render of which to find out whether it changes anything.
	Examine *desired.Render
	// Retire asks for the unit's store to be destroyed, if no object is left.
	Retire bool
	// Committed is the time of the commit, if the order applies git's newest.
	Committed time.Time

	choice rollout.Choice
	change *rollout.Candidate
	pin    *rollout.Candidate
	// request is the sync request that the task answers.
	request rollout.Ticket
}

// Follow starts to poll a feed.
type Follow struct{ Feed units.Feed }

// Unfollow ends that.
type Unfollow struct{ Feed units.Feed }

// Poll asks for a poll of a feed now.
type Poll struct{ Feed units.Feed }

// Review asks whether the facts that a unit's render rests on still hold.
type Review struct{ Unit string }

// Listen asks for a reading of other clusters' reports now.
type Listen struct{}

// Ask asks for the Questions to be put now, and is answered by Answered.
type Ask struct{}

// Survey asks for a look at the other tools' objects for the Wards, and is answered by Surveyed.
type Survey struct{}

// Probe asks for a unit's question to be put, for as long as it has one.
type Probe struct{ Unit string }

// Report says that a record may differ. The agent's own is "".
type Report struct{ Unit string }

// Announce says one thing, in the log and as an Event.
type Announce record.Event

// Log says one thing in the log alone. Its Reason may be empty.
type Log struct{ Unit, Reason, Message string }

// AnnounceHold says that a unit holds other deletions than before.
type AnnounceHold struct{ Unit string }

// AnnounceRemoval says that a unit is gone. Repo is that of the commit, unless it is the agent's.
type AnnounceRemoval struct {
	Entry record.Sync
	Repo  string
	// Declared are the targets that declarations have given the unit.
	Declared []config.Notification
}

func (Amend) isAction()           {}
func (Desire) isAction()          {}
func (Configure) isAction()       {}
func (Relisted) isAction()        {}
func (Drop) isAction()            {}
func (Queue) isAction()           {}
func (Render) isAction()          {}
func (CancelRender) isAction()    {}
func (Sync) isAction()            {}
func (Follow) isAction()          {}
func (Unfollow) isAction()        {}
func (Poll) isAction()            {}
func (Review) isAction()          {}
func (Listen) isAction()          {}
func (Ask) isAction()             {}
func (Survey) isAction()          {}
func (Probe) isAction()           {}
func (Report) isAction()          {}
func (Announce) isAction()        {}
func (Log) isAction()             {}
func (AnnounceHold) isAction()    {}
func (AnnounceRemoval) isAction() {}
