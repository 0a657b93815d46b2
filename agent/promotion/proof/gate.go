package proof

import (
	"maps"
	"slices"
	"time"
)

// Witness is what one cluster says of one unit.
type Witness struct {
	Cluster string
	// Fault says why its report proves nothing, if so.
	Fault string
	// Seen are the latest commits that the cluster has followed, newest first.
	Seen []string

	// HasUnit is false if it has no such unit, and Condition is that one's state or health, unless all seems well.
	HasUnit    bool
	Condition  string
	IsDegraded bool
	Runs       []Run
	// Tags is nil if its agent is too old to report them.
	Tags *TagRuns
	// WasRemoved is set if it had the unit until GoneFor ago.
	WasRemoved bool
	GoneFor    time.Duration
}

// NeedsUpgrade is said of a cluster whose report lacks what a gate needs.
const NeedsUpgrade = "its agent must be upgraded before it can prove that"

// Gate asks that some clusters have run a render for a time.
type Gate struct {
	Witnesses []Witness
	Quorum    int
	Soak      time.Duration
	// Histories are this cluster's own, so that a report can name nothing that is not on a tracked ref.
	Histories Histories
}

// Proof is a render that a gate lets through.
type Proof struct {
	Revisions Revisions
	Versions  Versions
	// Reported are the revisions as upstream has them, which may have sources that are no longer followed here.
	Reported Revisions
}

// Equal reports whether two proofs ask for the same render.
func (p Proof) Equal(other Proof) bool {
	return maps.Equal(p.Revisions, other.Revisions) && maps.Equal(p.Versions, other.Versions)
}

// Newest returns the newest proved render that is no newer than the horizon.
func (g Gate) Newest(horizon Revisions) (newest Proof, isFound bool) {
	if !horizon.IsKnown() {
		return Proof{}, false
	}
	var candidates []Proof
	for _, w := range g.Witnesses {
		// Of two runs at the same revisions, the later goes first.
		for _, run := range slices.Backward(w.Runs) {
			if w.Fault == "" && g.hasSoaked(run) {
				candidates = append(candidates, g.candidatesOf(w, run, horizon)...)
			}
		}
	}
	slices.SortStableFunc(candidates, func(a, b Proof) int { return g.Histories.compare(b.Revisions, a.Revisions) })
	for _, candidate := range slices.CompactFunc(candidates, Proof.Equal) {
		if g.count(func(w Witness) bool { return g.proves(w, candidate) }) >= g.Quorum {
			return candidate, true
		}
	}
	return Proof{}, false
}

// ProvesRemoval reports whether a unit that this cluster lost at some revisions may go. That is proved by
// clusters that have done without it since.
func (g Gate) ProvesRemoval(at Revisions) bool {
	return g.count(func(w Witness) bool { return g.provesRemoval(w, at) }) >= g.Quorum
}

func (g Gate) provesRemoval(w Witness, at Revisions) bool {
	return !w.HasUnit && g.hasFollowed(w, at) && (!w.WasRemoved || w.GoneFor >= g.Soak)
}

func (g Gate) hasFollowed(w Witness, at Revisions) bool {
	return slices.ContainsFunc(w.Seen, func(commit string) bool { return g.Histories.IsAtLeast(Revisions{Home: commit}, at) })
}

func (g Gate) count(agrees func(Witness) bool) (n int) {
	for _, w := range g.Witnesses {
		if w.Fault == "" && agrees(w) {
			n++
		}
	}
	return n
}

func (g Gate) hasSoaked(run Run) bool { return run.IsSound() && run.Soaked.Duration() >= g.Soak }

// candidatesOf returns the two ends of a run, as far as the horizon allows. A revision in
// between would not do: upstream may have missed it, together with its revert.
func (g Gate) candidatesOf(w Witness, run Run, horizon Revisions) []Proof {
	newest, oldest := maps.Clone(horizon), maps.Clone(horizon)
	for source, limit := range horizon {
		if _, isShared := run.To[source]; !isShared && source != Home {
			continue
		}
		history := g.Histories[source]
		first, last := g.span(w, run, source)
		if first == "" || history[first] > history[limit] {
			return nil
		}
		oldest[source] = first
		if history[last] < history[limit] {
			newest[source] = last
		}
	}
	return []Proof{{newest, run.Versions, run.To}, {oldest, run.Versions, run.From}}
}

// span returns the oldest and the newest revision of a run that are on this cluster's history, if any are.
func (g Gate) span(w Witness, run Run, source string) (first, last string) {
	history, from, to := g.Histories[source], run.From[source], run.To[source]
	// Upstream may be a few commits ahead of this cluster at every look.
	between := seenBetween(w, run, source)
	between = slices.DeleteFunc(between, func(commit string) bool { return history[commit] == 0 || history[commit] < history[from] })
	switch {
	case history[to] == 0 && history[from] == 0:
		return "", ""
	case history[to] == 0:
		return from, append(between, from)[0]
	case history[from] > history[to]:
		return to, to
	case history[from] == 0:
		return slices.MinFunc(append(between, to), func(a, b string) int { return history[a] - history[b] }), to
	default:
		return from, to
	}
}

// seenBetween returns the commits at which a cluster has had the run that it still has, newest first.
func seenBetween(w Witness, run Run, source string) []string {
	newest := slices.Index(w.Seen, run.To[Home])
	if source != Home || run.End != Running || newest < 0 {
		return nil
	}
	seen := w.Seen[newest:]
	if oldest := slices.Index(seen, run.From[Home]); oldest >= 0 {
		seen = seen[:oldest]
	}
	return slices.Clone(seen)
}

// proves goes by a cluster's last run of a render. An earlier one at the same revisions had other data from its cluster.
func (g Gate) proves(w Witness, wanted Proof) bool {
	for _, run := range slices.Backward(w.Runs) {
		if g.covers(w, run, wanted.Revisions) && run.Versions.Agree(wanted.Versions) {
			return g.hasSoaked(run)
		}
	}
	return false
}

func (g Gate) covers(w Witness, run Run, revisions Revisions) bool {
	for source, revision := range revisions {
		if _, isShared := run.To[source]; !isShared && source != Home {
			continue
		}
		history := g.Histories[source]
		first, last := g.span(w, run, source)
		if first == "" || history[revision] < history[first] || history[revision] > history[last] {
			return false
		}
	}
	return true
}

// runFrom returns a cluster's last run, of those that have got as far as some revisions.
func (g Gate) runFrom(w Witness, at Revisions) (Run, bool) {
	for _, run := range slices.Backward(w.Runs) {
		if g.reaches(w, run, at) {
			return run, true
		}
	}
	return Run{}, false
}

func (g Gate) reaches(w Witness, run Run, at Revisions) bool {
	reached := Revisions{}
	for source := range run.To {
		_, reached[source] = g.span(w, run, source)
	}
	return reached[Home] != "" && g.Histories.IsAtLeast(reached, at)
}

// IsStopped reports whether so many clusters have found a render bad that the others make no quorum.
func (g Gate) IsStopped(wanted Proof) bool {
	return g.isOutvoted(func(w Witness) bool {
		run, isFound := g.runFrom(w, wanted.Revisions)
		isBad := run.End == RolledBack || run.End == Unwell || run.End == Running && !run.IsSound() && w.IsDegraded
		return isFound && isBad && run.Versions.Agree(wanted.Versions)
	})
}

func (g Gate) isOutvoted(objects func(Witness) bool) bool {
	against := g.count(objects)
	return against > 0 && len(g.Witnesses)-against < g.Quorum
}

// SoakingBetween returns where the oldest run begins that may yet get its quorum, of those that are after
// some revisions and do not reach others. The first is nil for a unit that has nothing yet.
func (g Gate) SoakingBetween(passed, newest Revisions) (oldest Revisions) {
	// A report that is stale counts here, since its cluster may come back.
	for _, w := range g.Witnesses {
		for _, run := range w.Runs {
			mayProve := run.End == Running || g.hasSoaked(run)
			isAhead := g.Histories[Home][run.From[Home]] > 0 && !g.Histories.IsAtLeast(passed, run.From)
			if !mayProve || !isAhead || g.reaches(w, run, newest) {
				continue
			}
			if oldest == nil || g.Histories.compare(run.From, oldest) < 0 {
				oldest = run.From
			}
		}
	}
	return oldest
}

// IsBlindTo reports whether none of the clusters has a source or a remote, so that they prove nothing of it.
func (g Gate) IsBlindTo(key string) bool {
	hasRuns := func(w Witness) bool { return len(w.Runs) > 0 }
	hasKey := func(run Run) bool { return run.To[key] != "" || run.Versions[key] != Version{} }
	return g.count(hasRuns) > 0 && g.count(func(w Witness) bool { return slices.ContainsFunc(w.Runs, hasKey) }) == 0
}
