package fleet

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/promotion/proof"
	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/object"
)

// Goal is a commit that some clusters are to have applied.
type Goal struct {
	Revision string
	Healthy  bool
	// Exact asks for that commit's own render, and not for a later one.
	Exact bool
	// Clusters and Units are globs. No units means all.
	Clusters, Units []string

	// containing are the commits that are known to contain the revision. A report lists only its latest.
	containing map[string]bool
}

// Standing is how one cluster stands with a goal.
type Standing struct {
	Cluster string
	// Awaited is empty if it has reached it. IsFailure is set if it will not without help.
	Awaited   string
	IsFailure bool
}

// Judge returns the standing of each cluster, and of each glob that names none.
func (g *Goal) Judge(r Reading) (all []Standing) {
	if r.Failure != "" {
		return []Standing{{Cluster: "the fleet", Awaited: r.Failure}}
	}
	names := slices.Sorted(maps.Keys(r.Members))
	for _, name := range names {
		g.learn(r.Members[name].Report.Commits)
	}
	for _, glob := range g.Clusters {
		if !slices.ContainsFunc(names, func(name string) bool { return config.Selects([]string{glob}, name) }) {
			all = append(all, Standing{Cluster: glob, Awaited: "no cluster of that name has reported"})
		}
	}
	for _, name := range names {
		if config.Selects(g.Clusters, name) {
			all = append(all, g.judgeCluster(name, r.Members[name]))
		}
	}
	return all
}

// learn takes commits of which each one that was followed contains all after it.
func (g *Goal) learn(commits []string) {
	if g.containing == nil {
		g.containing = map[string]bool{}
	}
	for i, commit := range slices.Backward(commits) {
		if g.isIn(commit) {
			for _, later := range commits[:i] {
				g.containing[later] = true
			}
			return
		}
	}
}

func (g *Goal) isIn(commit string) bool {
	return g.containing[commit] || prose.IsRevision(g.Revision, commit)
}

func (g *Goal) judgeCluster(name string, m Member) Standing {
	s := Standing{Cluster: name, Awaited: m.Fault}
	if m.Fault != "" {
		return s
	}
	units := slices.Sorted(maps.Keys(m.Report.Units))
	hasSeen := len(m.Report.Commits) > 0 && g.isIn(m.Report.Commits[0])
	if hasSeen && m.Report.Fault == record.ReasonConfigInvalid {
		return Standing{Cluster: name, Awaited: "its holdfast.yaml cannot be used", IsFailure: true}
	}
	isOfOwnSource := slices.ContainsFunc(units, func(unit string) bool { return prose.IsRevision(g.Revision, m.Report.Units[unit].Attempted) })
	if !hasSeen && !isOfOwnSource {
		s.Awaited = "it has not seen " + prose.Revision(g.Revision) + " among its latest commits"
		return s
	}
	if err := config.CheckGlobs(g.Units, units); err != nil || len(units) == 0 {
		s.Awaited = "it has no such unit"
		return s
	}
	isCause := false
	for _, unit := range units {
		u := m.Report.Units[unit]
		if !config.Selects(g.Units, unit) {
			continue
		}
		isMet, failure := g.judgeOffers(u, slices.ContainsFunc(m.Report.Seen, g.is))
		if failure != "" {
			return Standing{Cluster: name, Awaited: "unit " + unit + " " + failure, IsFailure: true}
		}
		if isMet {
			continue
		}
		text := fmt.Sprintf("unit %s is %s and %s at %s", unit, u.State, u.Health, cmp.Or(prose.Revision(u.Applied), "no revision"))
		if u.Waits != "" {
			text += ", and waits for " + u.Waits
		}
		if g.hasFailedIn(u) {
			return Standing{Cluster: name, Awaited: text, IsFailure: true}
		}
		// The others may only wait for this one.
		if s.Awaited == "" || u.State != record.Synced && !isCause {
			s.Awaited, isCause = text, u.State != record.Synced
		}
	}
	return s
}

func (g *Goal) is(commit string) bool { return prose.IsRevision(g.Revision, commit) }

// judgeOffers looks at what later commits have done to the goal's render. wasPolled is set if the cluster has followed the goal's very commit.
func (g *Goal) judgeOffers(u Unit, wasPolled bool) (isMet bool, failure string) {
	first := slices.IndexFunc(u.Offers, func(offer proof.Offer) bool { return g.isIn(offer.Commit) })
	if first < 0 {
		return g.isMetBy(u), ""
	}
	own, newest := first, len(u.Offers)-1
	isOwn := g.is(u.Offers[first].Commit)
	// The commit has left the unit alone, and so has the render that came before it.
	if !isOwn && wasPolled {
		own--
	}
	wanted := proof.WasApplied
	if g.Healthy {
		wanted = proof.WasHealthy
	}
	switch {
	case g.Exact && !isOwn && (!wasPolled || own < 0):
		return false, fmt.Sprintf("has gone on to %s, and is not known to have applied %s itself", prose.Revision(u.Offers[first].Commit), prose.Revision(g.Revision))
	case own == newest:
	case g.Exact && u.Offers[own].Progress >= wanted:
		return true, ""
	case g.Exact && slices.ContainsFunc(u.Offers[own+1:], func(later proof.Offer) bool { return later.Progress > proof.Unapplied }):
		return false, fmt.Sprintf("has gone on to %s before it was done with %s", prose.Revision(u.Applied), prose.Revision(g.Revision))
	case g.Exact:
		return false, ""
	case own == first && own > 0 && u.Offers[newest].Objects == u.Offers[own-1].Objects:
		return false, fmt.Sprintf("has lost the change of %s, which %s reverts", prose.Revision(g.Revision), prose.Revision(u.Offers[newest].Commit))
	}
	return g.isMetBy(u), ""
}

func (g *Goal) isMetBy(u Unit) bool {
	isThere := g.isIn(u.Reached) || prose.IsRevision(g.Revision, u.Applied)
	hasLeft := u.IsPinned || u.State == record.RolledBack
	return isThere && !hasLeft && (!g.Healthy || u.Health == object.Healthy)
}

func (g *Goal) hasFailedIn(u Unit) bool {
	isIll := g.Healthy && u.State == record.Synced && u.Health == object.Degraded
	return g.isIn(u.Attempted) && (u.State == record.Failed || u.State == record.RolledBack || u.IsStopped || isIll)
}
