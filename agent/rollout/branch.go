package rollout

import (
	"time"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/agent/units/declared"
	"github.com/holdfast-gitops/holdfast/sources"
)

// Branch is how the agent stands with its own repository.
type Branch struct {
	Phase BranchPhase
	// Pin is the commit that stands in for the newest one, if any.
	Pin string

	// Attempted is the newest commit that was fetched, and TakenUp when.
	Attempted string
	TakenUp   time.Time
	// Commits are those that the attempted one is known to contain.
	Commits []string
	// Followed is the commit whose list of units is in force, once there is one.
	Followed string
	// Applied and Healthy are the newest commits that all units reached.
	Applied, Healthy string
	// Reached and Proved are the latest values of Applied and Healthy, oldest first.
	Reached, Proved []string
	// LastRemoval is the newest commit at which a unit's record was deleted.
	LastRemoval string
	// Removals are the latest ones of units, oldest first.
	Removals []record.Sync
	// Reconfigured has the units of other sources that Applied and Healthy wait for.
	Reconfigured  map[string]bool
	Notifications []config.Notification
	// Cluster is this one's name, if it has one.
	Cluster string

	// Fault says why the repository cannot be used, and Failure is its text.
	Fault   record.Reason
	Failure string
	Fetches Fetches

	// Home is the repository as declarations can name it.
	Home declared.Home

	// Last is the commit that the units' inputs were last compared with.
	Last units.Commit
	// Teams are those of the followed commit.
	Teams []config.Team
	// These are the followed commit's, for the units that are declared later.
	Snapshot   sources.Snapshot
	PruneLimit config.PruneLimit
	Identity   config.Cluster
	Prometheus config.Prometheus
	// Merged are the listed units that the newest commit gives pins: merged, while an earlier one is followed.
	Merged []string
	// Epoch counts the changes of Pin.
	Epoch int
	// News counts the commits that other feeds of the same repository have found, and NewsSeen those that a poll has followed.
	News, NewsSeen int
}

// BranchPhase says whether units wait for a poll.
type BranchPhase int

// The values of BranchPhase.
const (
	// Starting lasts until the first poll has ended, well or not.
	Starting BranchPhase = iota
	Following
	// Switching lasts from a change of the pin until a poll has ended.
	Switching
)

// IsCurrent reports whether the list of units is known to be the one that is wanted.
func (b *Branch) IsCurrent() bool {
	isAtPin := b.Pin != "" && b.Fault == record.ReasonSourceFailed
	return b.Phase == Following && (b.Fault == "" || isAtPin)
}

// IsBehind reports whether a poll is due that may find a commit which other units have already.
func (b *Branch) IsBehind() bool { return b.News != b.NewsSeen }

// ConfigFailure says why the newest commit's list of units cannot be read, if so.
func (b *Branch) ConfigFailure() string {
	if b.Fault != record.ReasonConfigInvalid {
		return ""
	}
	return b.Failure
}

// Traced returns the commit whose ancestry is known, if any.
func (b *Branch) Traced() string {
	if len(b.Commits) == 0 {
		return ""
	}
	return b.Commits[0]
}

// Feed is how the polls of a unit's own repository go. Only manifests are read from
// it, never its holdfast.yaml.
type Feed struct {
	// Revision is the last that was found.
	Revision string
	Failure  string
	Fetches  Fetches
}

// Fetches is how a repository's polls have gone.
type Fetches struct {
	LastGood time.Time
	Failing  bool
}

// Note takes in the end of a poll.
func (f *Fetches) Note(ok bool, now time.Time) {
	f.Failing = !ok
	if ok {
		f.LastGood = now
	}
}
