package control

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/internal/prose"
)

// While a commit is the agent's newest, the units' renders are its own. After that,
// only their histories can tell what became of them.

func (g Goal) is(revision string) bool { return prose.IsRevision(g.Revision, revision) }

func (g Goal) isOvertaken(v View) bool { return g.unseen(v) == "" && !g.is(v.Agent.AttemptedRevision) }

// MetBy returns the commit that has met a goal: its own, or a later one that contains it.
func (g Goal) MetBy(v View) string {
	if g.Exact {
		return g.Revision
	}
	reached := v.Agent.AppliedRevision
	if g.Healthy {
		reached = v.Agent.HealthyRevision
	}
	if len(g.Units) > 0 {
		reached = g.newestOfUnits(v)
	}
	if g.is(reached) || !g.isIn(v, reached) {
		return g.Revision
	}
	return reached
}

func (g Goal) newestOfUnits(v View) string {
	for _, commit := range v.Agent.Commits {
		if slices.ContainsFunc(v.Units, func(u Status) bool { return config.Selects(g.Units, u.Name) && u.AppliedRevision == commit }) {
			return commit
		}
	}
	return ""
}

func (g Goal) judgeOvertaken(v View) (awaited string, failure error) {
	var names []string
	for _, u := range v.Units {
		names = append(names, u.Name)
		if config.Selects(g.Units, u.Name) && u.Settings.Source == "" {
			unitAwaited, unitFailure := g.judgeOwnRender(v, u)
			awaited, failure = cmp.Or(awaited, unitAwaited), cmp.Or(failure, unitFailure)
		}
	}
	if err := config.CheckGlobs(g.Units, names); err != nil {
		return err.Error(), err
	}
	if awaited == "" && g.lacksWitness(v) {
		failure = fmt.Errorf("the agent went on to %s before every unit was done with %s", prose.Revision(v.Agent.AttemptedRevision), prose.Revision(g.Revision))
		return failure.Error(), failure
	}
	return awaited, failure
}

// lacksWitness reports whether a unit of the commit may be gone, with the history that would tell against it.
func (g Goal) lacksWitness(v View) bool {
	mayLackUnits := len(v.Units) == 0 || g.isIn(v, v.Agent.LastRemoval) && !g.is(v.Agent.LastRemoval)
	// The history of a unit of another source does not say which of the agent's commits it stands for.
	mayLackUnits = mayLackUnits || slices.ContainsFunc(v.Units, func(u Status) bool { return u.Settings.Source != "" })
	met := v.Agent.Reached
	if g.Healthy {
		met = v.Agent.Proved
	}
	return len(g.Units) == 0 && mayLackUnits && !slices.ContainsFunc(met, g.is)
}

// judgeOwnRender finds the entry of a unit's history that stands for the commit. That is the
// commit's own, or an earlier one if the commit did not change the unit.
func (g Goal) judgeOwnRender(v View, u Status) (awaited string, failure error) {
	isLater := func(revision string) bool { return g.isIn(v, revision) && !g.is(revision) }
	// Only then is a unit's newest entry up to the commit known to be the commit's render.
	wasWhole := slices.ContainsFunc(v.Agent.Reached, g.is)
	own := u.lastSyncWhere(func(revision string) bool { return g.is(revision) || wasWhole && !isLater(revision) })
	isNewSince := own == nil && wasWhole && len(u.History) < record.MaxHistory
	isCurrent := g.is(u.AttemptedRevision) || own != nil && own.Revision == u.AttemptedRevision
	switch {
	case isNewSince, own != nil && (!g.Healthy || u.wasHealthy(*own)):
		return "", nil
	case isCurrent && !g.hasFailed(u) && !v.IsSetAside(u):
		return "unit " + u.describe(), nil
	case isCurrent:
		failure = fmt.Errorf("unit %s", u.describe())
	case own != nil:
		failure = fmt.Errorf("unit %s went on to %s before its render of %s was healthy", u.Name, prose.Revision(u.AttemptedRevision), prose.Revision(g.Revision))
	default:
		failure = fmt.Errorf("the agent went on to %s, and unit %s is not known to have applied %s itself", prose.Revision(v.Agent.AttemptedRevision), u.Name, prose.Revision(g.Revision))
	}
	return failure.Error(), failure
}

func (s Status) lastSyncWhere(match func(revision string) bool) *record.Sync {
	for _, past := range slices.Backward(s.History) {
		if past.State == record.Synced && match(past.Revision) {
			return &past
		}
	}
	return nil
}

// wasHealthy also counts a later commit that changed no object, and so had the same render.
func (s Status) wasHealthy(sync record.Sync) bool {
	isSameRender := func(other record.Sync) bool {
		return other.Healthy && other.Generation != 0 && other.Generation == sync.Generation
	}
	return sync.Healthy || sync.Revision == s.HealthyRevision || slices.ContainsFunc(s.History, isSameRender)
}
