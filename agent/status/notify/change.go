package notify

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/object"
)

// Change is one write of a record.
type Change struct {
	// Cluster is empty if it has no name.
	Cluster string
	// Unit is empty for the agent's own record.
	Unit          string
	Before, After record.Summary
	// Repo is the URL that the revisions are of, without credentials, if that is not the agent's repository.
	Repo string
	// Subject and Author are those of the attempted commit, if they are known.
	Subject, Author string
	// IsPinnedOut is set if a pin keeps the attempted commit from a unit that it changes.
	IsPinnedOut bool
	// These say whether the agent's repository could not be used.
	SourceFailed, SourceHadFailed bool
}

// verdict is a commit status.
type verdict string

const (
	pending verdict = "pending"
	success verdict = "success"
	failure verdict = "failure"
)

func verdictOn(s record.Summary) verdict {
	switch {
	case s.State == record.Failed, s.State == record.RolledBack, s.Health == object.Degraded && s.State != record.Syncing:
		return failure
	case (s.State == record.Synced || s.State == record.Held) && s.Health == object.Healthy:
		return success
	default:
		return pending
	}
}

// verdict keeps a rollback by hand from turning the commit that it has left into a success.
func (c Change) verdict() verdict {
	if c.IsPinnedOut {
		return failure
	}
	return verdictOn(c.After)
}

func isTrouble(s record.Summary) bool { return verdictOn(s) == failure || s.State == record.Held }

// IsSuccess reports whether the change gives its commit the status success.
func (c Change) IsSuccess() bool { return c.verdict() == success }

// Listener is one receiver's memory. It has the records that have been in trouble, and not healthy since.
type Listener map[string]bool

// Hears reports whether a target is to be told of a change, and takes that as done.
func (l Listener) Hears(to config.Notification, c Change) bool {
	if !c.concerns(to, l[c.Unit]) || !c.passes(to.Declared, l[c.Unit]) {
		return false
	}
	if l[c.Unit] = c.leavesDoubt(l[c.Unit]); !l[c.Unit] {
		delete(l, c.Unit)
	}
	return true
}

// passes holds the message to a target's filters. The end of trouble is told to whoever has been told of the trouble.
func (c Change) passes(filters config.DeclaredTarget, troubled bool) bool {
	about := c.After
	if !isTrouble(c.After) && troubled {
		return true
	}
	if !isTrouble(c.After) && isTrouble(c.Before) {
		about = c.Before
	}
	text := fmt.Sprintf("%s and %s: %s", about.State, about.Health, about.Message)
	isFound := func(expression string) bool {
		found, _ := regexp.MatchString(expression, text) // Whoever made the target has checked it.
		return found
	}
	return isFound(filters.Include) && (filters.Exclude == "" || !isFound(filters.Exclude))
}

// leavesDoubt reports whether a target that hears of this is owed another word. Trouble ends only with health.
func (c Change) leavesDoubt(troubled bool) bool {
	return isTrouble(c.After) || !c.isRemoval() && (troubled || isTrouble(c.Before)) && c.After.Health != object.Healthy
}

func (c Change) isRemoval() bool { return c.After.State == record.Removed }

// news returns the states that the change has entered. A state is entered anew
// with each revision, since a quick sync never shows as Syncing.
func (c Change) news() (states []string) {
	b, a := c.Before, c.After
	revised := a.AttemptedRevision != b.AttemptedRevision
	if a.State != b.State || revised || a.HeldPrune != b.HeldPrune && a.HeldPrune != "" || c.SourceFailed != c.SourceHadFailed {
		states = append(states, string(a.State))
	}
	if a.Health != b.Health || a.Health == object.Healthy && a.HealthyRevision != b.HealthyRevision {
		states = append(states, string(a.Health))
	}
	return states
}

// concerns reports whether a target is to hear of the change. troubled says
// whether the last that it heard of this record was trouble.
func (c Change) concerns(to config.Notification, troubled bool) bool {
	news := c.news()
	// The status that Synced has begun is settled by the health.
	if isCommitStatus(to.Type) && len(news) > 0 && c.After.State == record.Synced {
		news = append(news, string(record.Synced))
	}
	if len(to.States) > 0 {
		news = slices.DeleteFunc(news, func(state string) bool { return !slices.Contains(to.States, state) })
	}
	switch {
	case len(news) == 0, c.Unit != "" && !config.Selects(to.Units, c.Unit):
		return false
	case isCommitStatus(to.Type):
		// An outage is no fault of the last commit's. Without units, one status stands for all.
		return !c.isRemoval() && (c.Unit == "") == (len(to.Units) == 0) && len(c.After.AttemptedRevision) == 40 &&
			(c.After.AttemptedRevision != c.Before.AttemptedRevision || verdictOn(c.After) != verdictOn(c.Before) && !c.SourceFailed)
	case c.Unit == "" && !c.SourceFailed && !c.SourceHadFailed:
		return false // Its units speak for themselves.
	case len(to.States) > 0 || c.SourceFailed != c.SourceHadFailed || c.isRemoval():
		return true
	case isTrouble(c.After):
		return c.After.State != record.Syncing && (slices.Contains(news, string(c.After.State)) || c.After.Health == object.Degraded)
	default:
		return c.After.State == record.Synced && (troubled || isTrouble(c.Before))
	}
}
