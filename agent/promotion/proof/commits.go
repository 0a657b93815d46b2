package proof

import (
	"maps"
	"slices"
)

// Runs tie a cluster's parts to commits. That tells which parts both clusters have, and which earlier commits are worth a render.

// contentAt returns what git gives a cluster's unit at one of the revisions of a change, if that is known, with its own revisions.
func (g Gate) contentAt(w Witness, c Change) (Content, Revisions) {
	if p := w.Pending; p != nil && g.overlaps(w, Run{From: p.From, To: p.To}, c) {
		if p.Parts == nil {
			return nil, nil
		}
		content := Content{}
		for _, part := range p.Parts {
			content[part] = ""
		}
		return content, p.To
	}
	for _, run := range slices.Backward(w.Timeline.Runs) {
		if g.overlaps(w, run, c) {
			return w.Timeline.ContentOf(run), run.To
		}
	}
	return nil, nil
}

// overlaps reports whether a run has a revision that this cluster has seen to give a change. Between two polls, git may have had another render.
func (g Gate) overlaps(w Witness, run Run, c Change) bool {
	for source, newest := range c.To {
		if _, isShared := run.To[source]; !isShared && source != Home {
			continue
		}
		history, oldest := g.Histories[source], c.From[source]
		first, last := g.span(w, run, source)
		if first == "" || history[first] > history[newest] || history[last] < history[oldest] {
			return false
		}
		if history[last] < history[newest] && last != oldest && !slices.Contains(g.Tips[source], last) {
			return false
		}
	}
	return c.To.IsKnown()
}

// hasBeenAt reports whether a cluster has had a revision or a later one, by whichever URL and ref.
func (g Gate) hasBeenAt(w Witness, source, revision string) bool {
	history := g.Histories[source]
	for _, run := range w.Timeline.Runs {
		for _, theirs := range slices.AppendSeq(slices.Collect(maps.Values(run.From)), maps.Values(run.To)) {
			if history[revision] > 0 && history[theirs] >= history[revision] {
				return true
			}
		}
	}
	return false
}

// Suggestions returns the ends of the runs in which some files have soaked, newest first, as far as the horizon allows.
// A revision in between would not do: upstream may have missed it, together with its revert.
func (g Gate) Suggestions(horizon Revisions, files map[Key]Part) (all []Proof) {
	for _, w := range g.Witnesses {
		x := newIndex(w.Timeline, w.IsWell)
		// Of two runs at the same revisions, the later goes first.
		for _, run := range slices.Backward(w.Timeline.Runs) {
			if w.Fault == "" && horizon.IsKnown() && x.hasSoaked(x.timesLike(run, files), Ticks(g.Soak)) {
				all = append(all, g.endsOf(w, g.inOwnTerms(run, horizon), horizon)...)
			}
		}
	}
	slices.SortStableFunc(all, func(a, b Proof) int { return g.Histories.compare(b.Revisions, a.Revisions) })
	return slices.CompactFunc(all, Proof.Equal)
}

// timesLike returns those in which the unit has had some files as a run has them.
func (x *index) timesLike(run Run, files map[Key]Part) times {
	when := x.always()
	for part := range x.ContentOf(run) {
		if key := part.Key(); key.Is(File) && files[key] != "" {
			when = when.and(x.stays[part])
		}
	}
	return when
}

// inOwnTerms is for a source that upstream has by another URL or ref. A commit counts only if it has been the tip here too.
func (g Gate) inOwnTerms(run Run, horizon Revisions) Run {
	for source := range horizon {
		for _, ends := range []Revisions{run.From, run.To} {
			for _, theirs := range slices.Sorted(maps.Values(ends)) {
				if ends[source] == "" && slices.Contains(g.Tips[source], theirs) {
					run.From, run.To = run.From.With(source, theirs), run.To.With(source, theirs)
				}
			}
		}
	}
	return run
}

func (g Gate) endsOf(w Witness, run Run, horizon Revisions) []Proof {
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
	if source != Home || !run.isOpen() || newest < 0 {
		return nil
	}
	seen := w.Seen[newest:]
	if oldest := slices.Index(seen, run.From[Home]); oldest >= 0 {
		seen = seen[:oldest]
	}
	return slices.Clone(seen)
}

func (g Gate) reaches(w Witness, run Run, at Revisions) bool {
	reached := Revisions{}
	for source := range run.To {
		_, reached[source] = g.span(w, run, source)
	}
	return reached[Home] != "" && g.Histories.IsAtLeast(reached, at)
}

// SoakingBetween returns where the oldest run begins whose files may yet get their quorum, of those that are
// after some revisions and do not reach others. The first is nil for a unit that has nothing yet.
func (g Gate) SoakingBetween(passed, newest Revisions, files map[Key]Part) (oldest Revisions) {
	// A report that is stale counts here, since its cluster may come back.
	for _, w := range g.Witnesses {
		x := newIndex(w.Timeline, true)
		for _, run := range w.Timeline.Runs {
			isAhead := g.Histories[Home][run.From[Home]] > 0 && !g.Histories.IsAtLeast(passed, run.From)
			if !isAhead || g.reaches(w, run, newest) {
				continue
			}
			when := x.timesLike(run, files)
			mayProve := when.last().End == x.Clock || x.hasSoaked(when, Ticks(g.Soak))
			if mayProve && (oldest == nil || g.Histories.compare(run.From, oldest) < 0) {
				oldest = run.From
			}
		}
	}
	return oldest
}
