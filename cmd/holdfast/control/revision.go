package control

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/apply/limits"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/object"
)

// Goal is what a pipeline waits for.
type Goal struct {
	// Revision is a commit. A later one that contains it will do.
	Revision string
	Healthy  bool
	// Exact wants the commit's own renders, so a later commit that replaced them will not.
	Exact bool
	// Units are globs. Without any, the goal is the agent's.
	Units []string
}

func (g Goal) isIn(v View, revision string) bool {
	from := slices.Index(v.Agent.Commits, revision)
	return prose.IsRevision(g.Revision, revision) ||
		from >= 0 && slices.ContainsFunc(v.Agent.Commits[from:], func(commit string) bool { return prose.IsRevision(g.Revision, commit) })
}

// Judge says what is still awaited, if anything, and what keeps the goal out of reach.
func (g Goal) Judge(v View) (awaited string, failure error) {
	if g.Healthy && v.Heartbeat.IsDead() {
		return "no health is known", nil
	}
	if g.Exact && g.isOvertaken(v) {
		return g.judgeOvertaken(v)
	}
	if len(g.Units) == 0 && v.Scope == AllRecords {
		return g.judgeAgent(v)
	}
	if len(g.Units) == 0 && len(v.Units) == 0 {
		return "you may read no unit's record", nil
	}
	units := slices.DeleteFunc(slices.Clone(v.Units), func(u Status) bool { return !config.Selects(g.Units, u.Name) })
	for _, name := range v.Agent.Pending {
		mayBeOwn := v.Scope == AllRecords || slices.Contains(g.Units, name)
		if _, err := v.Unit(name); err != nil && mayBeOwn && config.Selects(g.Units, name) {
			return "unit " + name + " has no record yet", nil
		}
	}
	var names []string
	for _, u := range units {
		names = append(names, u.Name)
	}
	// The commit may be about to add it.
	if err := config.CheckGlobs(g.Units, names); err != nil && g.unseen(v) != "" {
		return g.unseen(v), nil
	} else if err != nil {
		return err.Error(), err
	}
	for _, u := range units {
		unitAwaited, unitFailure := g.judgeUnit(v, u)
		awaited, failure = cmp.Or(awaited, unitAwaited), cmp.Or(failure, unitFailure)
	}
	return awaited, failure
}

func (g Goal) unseen(v View) string {
	if g.isIn(v, v.Agent.AttemptedRevision) {
		return ""
	}
	if v.HidesAgent() {
		return fmt.Sprintf("no unit of yours is at %s, and only the agent's record, which you may not read, tells whether it changes none", prose.Revision(g.Revision))
	}
	return strings.TrimSuffix(fmt.Sprintf("the agent has not seen %s, and is at %s: %s", prose.Revision(g.Revision), prose.Revision(v.Agent.AttemptedRevision), v.Agent.Message), ": ")
}

func (g Goal) judgeAgent(v View) (string, error) {
	a := v.Agent
	// The agent's revisions pass over these.
	for _, u := range v.Units {
		if v.IsSetAside(u) && prose.IsRevision(g.Revision, u.AttemptedRevision) && u.AppliedRevision != u.AttemptedRevision {
			return u.describe(), fmt.Errorf("the commit changes a unit that does not follow git: %s", u.describe())
		}
		// The agent's revisions do not go back with it.
		if u.State == record.RolledBack && prose.IsRevision(g.Revision, u.AttemptedRevision) {
			return u.describe(), fmt.Errorf("unit %s", u.describe())
		}
	}
	switch {
	case !g.Healthy && g.isIn(v, a.AppliedRevision), g.Healthy && g.isIn(v, a.HealthyRevision):
		return "", nil
	case g.unseen(v) != "":
		return g.unseen(v), nil
	case a.SourceFailed && !g.isIn(v, a.AppliedRevision), a.Requests.Suspend:
		return a.describe(), fmt.Errorf("%s", a.describe())
	case g.isPinnedOut(v):
		return a.describe(), fmt.Errorf("the agent is pinned at %s, and does not follow git", prose.Revision(a.Requests.Pin))
	}
	// These units are the ones that the agent's revisions wait for.
	for _, u := range v.Units {
		isAttempted := u.Settings.Source == "" && g.isIn(v, u.AttemptedRevision) || g.hasReconfigured(v, u)
		if isAttempted && !v.IsSetAside(u) && g.hasFailed(u) {
			return u.describe(), fmt.Errorf("unit %s", u.describe())
		}
	}
	return a.describe(), nil
}

// hasReconfigured reports whether the commit waits for a unit of another source, whose record has caught up with it.
func (g Goal) hasReconfigured(v View, u Status) bool {
	return g.unseen(v) == "" && v.Agent.State != record.Syncing && slices.Contains(v.Agent.Reconfigured, u.Name)
}

func (g Goal) hasFailed(u Status) bool {
	return u.State == record.Failed || u.State == record.RolledBack || g.Healthy && u.State == record.Synced && u.Health == object.Degraded
}

func (g Goal) judgeUnit(v View, u Status) (string, error) {
	awaited, unusable := "unit "+u.describe(), v.Agent.SourceFailed && !g.isIn(v, v.Agent.AppliedRevision)
	attempted, applied := prose.IsRevision(g.Revision, u.AttemptedRevision), prose.IsRevision(g.Revision, u.AppliedRevision)
	if u.Settings.Source == "" {
		attempted, applied = g.isIn(v, u.AttemptedRevision), g.isIn(v, u.AppliedRevision)
		// The commit may not have changed it.
		applied = applied || g.unseen(v) == "" && !unusable && !slices.Contains(v.Agent.Pending, u.Name) && u.AppliedRevision == u.AttemptedRevision
	} else if !attempted && limits.NormalURL(u.Settings.Source) != limits.NormalURL(v.Agent.Settings.Source) || g.hasReconfigured(v, u) {
		// The commit may be one of the agent's repository.
		attempted = attempted || g.hasReconfigured(v, u)
		applied = applied || g.isIn(v, v.Agent.AppliedRevision) && !v.IsSetAside(u)
	}
	switch {
	case applied && u.State != record.RolledBack && (!g.Healthy || u.Health == object.Healthy && !u.Unproven):
		return "", nil
	case (attempted || applied) && (g.hasFailed(u) || v.IsSetAside(u)):
		return awaited, fmt.Errorf("%s", awaited)
	case u.Settings.Source == "" && g.isPinnedOut(v):
		return awaited, fmt.Errorf("%s", awaited)
	case attempted && v.Blocker(u) != nil:
		return awaited, v.Blocker(u)
	case unusable && u.Settings.Source == "" && g.unseen(v) == "":
		return awaited, fmt.Errorf("%s", v.Agent.Message)
	case u.Settings.Source == "":
		return cmp.Or(g.unseen(v), awaited), nil
	default:
		return awaited, nil
	}
}

// IsSetAside reports whether a unit is suspended or pinned, and so does not follow git.
func (v View) IsSetAside(u Status) bool {
	return u.State == record.Suspended || u.Requests.Pin != "" || v.Agent.Requests.Pin != "" && u.Settings.Source == ""
}

// IsPinnedBehind reports whether the whole agent is pinned at another commit than its newest.
func (v View) IsPinnedBehind() bool {
	pin := v.Agent.Requests.Pin
	return pin != "" && pin != PinLastHealthy && !prose.IsRevision(pin, v.Agent.AttemptedRevision)
}

// isPinnedOut reports whether the agent has seen the commit, and is pinned at one that lacks it.
func (g Goal) isPinnedOut(v View) bool {
	return v.IsPinnedBehind() && g.unseen(v) == "" && !g.isIn(v, v.Agent.Requests.Pin)
}

// Blocker returns the failure of a unit that this one is waiting for, directly or not.
func (v View) Blocker(u Status) error {
	seen := map[string]bool{}
	for queue := []Status{u}; len(queue) > 0; queue = queue[1:] {
		for _, name := range queue[0].awaitedDependencies() {
			other, err := v.Unit(name)
			if err != nil || seen[name] {
				continue
			}
			if other.State == record.Failed || other.State == record.RolledBack {
				return fmt.Errorf("unit %s waits for unit %s", u.Name, other.describe())
			}
			seen[name], queue = true, append(queue, other)
		}
	}
	return nil
}

func (s Status) awaitedDependencies() []string {
	if s.State == record.Waiting && s.Reason == record.ReasonDependency {
		return []string{s.WaitsFor}
	}
	return nil
}

func (s Status) describe() string {
	return strings.TrimSuffix(fmt.Sprintf("%s is %s and %s: %s", s.Name, s.State, s.Health, s.Message), ": ")
}
