package proof

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/holdfast-gitops/holdfast/internal/prose"
)

// view is how one cluster stands with one change.
type view struct {
	Witness
	*index
	change Change
	soak   Tick
	// theirs is what git gives its unit at the change's commit, and so tells which parts both clusters
	// have. If that is not known, lack says why, and theirs is the latest that the unit had.
	theirs Content
	keys   map[Key]Part
	lack   string
	// mayReadMore is set if it is not known to have had the commit of one of the change's sources. It might read any file there.
	mayReadMore bool
}

func (g Gate) viewOf(w Witness, c Change) *view {
	v := &view{Witness: w, index: newIndex(w.Timeline, w.IsWell), change: c, soak: Ticks(g.Soak)}
	var at Revisions
	if v.theirs, at = g.contentAt(w, c); v.theirs == nil {
		v.theirs, v.lack = w.Timeline.ContentOf(w.Timeline.Present()), w.whyNotThere()
	}
	v.keys, v.lack = v.theirs.Keys(), cmp.Or(w.Fault, v.lack)
	for source, revision := range c.From {
		v.mayReadMore = v.mayReadMore || at != nil && at[source] == "" && !g.hasBeenAt(w, source, revision)
	}
	return v
}

func (w Witness) whyNotThere() string {
	switch {
	case !w.HasUnit:
		return "it has no such unit"
	case w.Condition == "":
		return "it has not got to that commit"
	default:
		return "it has not applied that, and is " + w.Condition + w.cause()
	}
}

func (w Witness) cause() string {
	if w.Cause == "" {
		return ""
	}
	return " (" + w.Cause + ")"
}

// alone votes on one part that is new to the unit, whatever the cluster has run it with.
func (v *view) alone(n news) vote {
	key := n.part.Key()
	var own times
	if !n.isRemoval {
		own = v.stays[n.part]
	}
	switch {
	case v.lack != "" && len(v.theirs) == 0:
		// It may be the very cluster that runs this.
		return vote{lack: v.lack}
	case key.Is(File) && n.isRemoval && v.keys[key] != "":
		return vote{lack: cmp.Or(v.lack, "it still reads a file that this change drops")}
	case key.Is(File) && n.isRemoval:
		return vote{abstains: true}
	case key.Is(Tag) && (v.keys[key] != "" || own != nil), key.Is(File) && v.keys[key] == "" && v.mayReadMore:
		return v.on(n.words, own)
	case v.isShared(n), key.Is(Setting) && v.change.IsFirst:
		return vote{abstains: true}
	case v.on(n.words, own).isBad:
		// Both clusters may have got it, before upstream alone took it back.
		return v.on(n.words, own)
	case key.Is(Setting) && !v.hasSoaked(own, v.soak):
		// One line in git may give each cluster its own value.
		return v.on("its own value for "+n.words, v.timesOf(key))
	default:
		return vote{abstains: true}
	}
}

// timesOf returns those in which the cluster has had a setting as git gives it now.
func (v *view) timesOf(key Key) times {
	if theirs := v.keys[key]; theirs != "" {
		return v.stays[theirs]
	}
	return v.absent(key)
}

// isShared reports whether git gives the cluster the same change.
func (v *view) isShared(n news) bool {
	switch key := n.part.Key(); {
	case n.isRemoval:
		return v.keys[key] == "" && v.values[key] != nil
	case key.Is(File):
		return v.keys[key] != ""
	default:
		return v.theirs.has(n.part)
	}
}

// together votes on all that both clusters have, if any of that is new to the unit.
func (v *view) together(all []news) vote {
	shared := slices.DeleteFunc(slices.Clone(all), func(n news) bool { return !v.isShared(n) })
	if len(shared) == 0 {
		return vote{abstains: true}
	}
	timesOf := func(n news) times {
		if n.isRemoval {
			return v.absent(n.part.Key())
		}
		return v.stays[n.part]
	}
	// The message names the part that came last.
	when, last := v.always(), shared[0]
	for _, n := range shared {
		when = when.and(timesOf(n))
		if named := timesOf(last); named != nil && !n.isRemoval && (timesOf(n) == nil || timesOf(n).last().Start > named.last().Start) {
			last = n
		}
	}
	when = when.and(v.timesOfTheRest(slices.ContainsFunc(shared, func(n news) bool { return n.part.Key().Is(File) })))
	if when == nil && timesOf(last) != nil {
		last.words += ", with the rest of this change,"
	}
	return v.on(last.words, when)
}

// timesOfTheRest returns those in which the cluster has had the files and settings that git gives both clusters.
// Files that differ at another ref count only if the change brings a file.
func (v *view) timesOfTheRest(withFiles bool) times {
	when, keys := v.always(), v.change.Content.Keys()
	for part := range v.change.Content {
		key := part.Key()
		if key.Is(File) && withFiles && v.keys[key] != "" || !key.Is(Tag) && v.theirs.has(part) {
			when = when.and(v.stays[part])
		}
	}
	for key := range v.values {
		if key.Is(Setting) && v.keys[key] == "" && keys[key] == "" {
			when = when.and(v.absent(key))
		}
	}
	return when
}

// on votes on something that the cluster has had at some times.
func (v *view) on(words string, when times) vote {
	void, endsInVoid := v.voidAtEnd(when)
	isRunning := v.HasUnit && when.last().End == v.Clock
	healthyFor := v.healthy(when).last()
	soak := fmt.Sprintf("%s of %s", prose.Elapsed((healthyFor.End - healthyFor.Start).duration()), prose.Span(v.soak.duration()))
	switch {
	case v.lack != "":
		return vote{lack: v.lack}
	case v.hasSoaked(when, v.soak):
		return vote{}
	case when == nil && v.Condition != "":
		return vote{lack: words + " has not run in " + v.Cluster + ", which is " + v.Condition + v.cause()}
	case when == nil:
		return vote{lack: words + " has not run in " + v.Cluster}
	case isRunning && !v.IsWell:
		return vote{lack: words + " runs there, and it is " + cmp.Or(v.Condition, "not seen to be healthy by itself, as when an object is paused") + v.cause(), isBad: v.IsDegraded}
	case void.IsRollback:
		return vote{lack: words + " was rolled back there" + v.cause(), isBad: true}
	case endsInVoid:
		return vote{lack: words + " was not healthy there", isBad: true}
	case isRunning:
		return vote{lack: words + " has been healthy for " + soak}
	default:
		return vote{lack: words + " was replaced after " + soak}
	}
}
