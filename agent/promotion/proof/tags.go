package proof

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/prose"
)

// Each cluster's overlay may name its own tags, so a commit that soaked says nothing of them. They soak by themselves.

// A unit keeps so many of the tags that it runs, and of those that it has run.
const (
	MaxRunningTags = 200
	MaxPastTags    = 20
)

// Tag is one version of an image or of a chart.
type Tag struct {
	// Of is the same for all versions of one, and ID tells this from the others.
	Of string `json:"of"`
	ID string `json:"id"`
	// Name is empty if it may have a secret value in it.
	Name string `json:"name,omitempty"`
}

// NewTag returns one whose keys are digests.
func NewTag(of, version, name string) Tag {
	key := func(text string) string { return fmt.Sprintf("%.6x", sha256.Sum256([]byte(text))) }
	return Tag{Of: key(of), ID: key(of + " " + version), Name: prose.Line(name, maxTagName)}
}

const maxTagName = 150

// TagRun is how a unit has fared with a tag.
type TagRun struct {
	Tag
	IsRunning bool `json:"running,omitempty"`
	// IsSound is set once it has been healthy, until it is Degraded or rolled back.
	IsSound bool `json:"sound,omitempty"`
	// Since and Soaked are as in a Kept. A report has only the second.
	Since  time.Time `json:"since,omitzero"`
	Soaked Seconds   `json:"soaked,omitempty"`
}

func (r TagRun) stopped(watch Watch) TagRun {
	if !r.Since.IsZero() {
		r.Soaked, r.Since = max(r.Soaked, Seconds(watch.Since(r.Since)/time.Second)), time.Time{}
	}
	return r
}

// TagRuns are a unit's. No method changes them.
type TagRuns struct {
	// Render is the fingerprint of that whose tags are running.
	Render string `json:"render,omitempty"`
	// All has the running ones first, and then the latest others. IsPartial is set if the render has more.
	All       []TagRun `json:"all,omitempty"`
	IsPartial bool     `json:"partial,omitempty"`
}

func (t TagRuns) find(tag Tag) (TagRun, bool) {
	if i := slices.IndexFunc(t.All, func(r TagRun) bool { return r.ID == tag.ID }); i >= 0 {
		return t.All[i], true
	}
	return TagRun{Tag: tag}, false
}

// Has reports whether the unit runs a tag, or has run it well.
func (t TagRuns) Has(tag Tag) bool {
	r, _ := t.find(tag)
	return r.IsRunning || r.IsSound
}

// Begun returns the runs of a unit that has gone on to another render, or back to one. A tag that stays goes on with its soak.
func (t TagRuns) Begun(render string, tags []Tag, isBack bool, at Moment) TagRuns {
	next := TagRuns{Render: render, IsPartial: len(tags) > MaxRunningTags}
	for _, tag := range tags[:min(len(tags), MaxRunningTags)] {
		r, _ := t.find(tag)
		r.IsRunning = true
		next.All = append(next.All, r)
	}
	limit := len(next.All) + MaxPastTags
	for _, r := range t.All {
		if _, stays := next.find(r.Tag); stays || len(next.All) == limit {
			continue
		}
		if r.IsRunning && isBack {
			r = TagRun{Tag: r.Tag}
		}
		r.IsRunning = false
		next.All = append(next.All, r.stopped(at.Watch))
	}
	return next
}

// SoakedAs gives the running tags the soak of a run that began before any were kept.
func (t TagRuns) SoakedAs(run Run) TagRuns {
	return t.withRunning(func(r TagRun) TagRun {
		r.IsSound, r.Since, r.Soaked = run.IsSound(), run.Since, run.Soaked
		return r
	})
}

func (t TagRuns) withRunning(change func(TagRun) TagRun) TagRuns {
	t.All = slices.Clone(t.All)
	for i, r := range t.All {
		if r.IsRunning {
			t.All[i] = change(r)
		}
	}
	return t
}

// Observed returns the runs after a look at the unit.
func (t TagRuns) Observed(health Health, at Moment) TagRuns {
	return t.withRunning(func(r TagRun) TagRun {
		switch {
		case health == Healthy && r.Since.IsZero():
			r.IsSound, r.Since = true, at.Now.Truncate(time.Millisecond)
		case health == Interrupted:
			r = r.stopped(at.Watch)
		case health == Degraded:
			r = TagRun{Tag: r.Tag, IsRunning: true}
		}
		return r
	})
}

// Reported returns the runs as others read them. A running tag proves nothing while its soak is interrupted.
func (t TagRuns) Reported(at Moment) TagRuns {
	t.Render = ""
	return t.withRunning(func(r TagRun) TagRun {
		r.IsSound = !r.Since.IsZero()
		return r.stopped(at.Watch)
	})
}

// ExplainTags completes "waits for" about the first of some tags that no quorum has soaked. It is empty
// if there is none. isStopped is set if too many clusters have found that one bad.
func (g Gate) ExplainTags(tags []Tag) (awaited string, isStopped bool) {
	for _, tag := range tags {
		// A cluster that runs no version of it has no vote.
		g := g
		g.Witnesses = slices.DeleteFunc(slices.Clone(g.Witnesses), func(w Witness) bool { return w.Fault == "" && w.Tags != nil && !w.Tags.bearOn(tag) })
		g.Quorum = min(g.Quorum, len(g.Witnesses))
		lackOf := func(w Witness) string { return g.lackOfTag(w, tag) }
		if g.count(func(w Witness) bool { return lackOf(w) == "" }) < g.Quorum {
			return g.awaited(lackOf), g.isOutvoted(func(w Witness) bool { return w.hasFoundBad(tag) })
		}
	}
	return "", false
}

func (t TagRuns) bearOn(tag Tag) bool {
	return t.IsPartial || slices.ContainsFunc(t.All, func(r TagRun) bool { return r.ID == tag.ID || r.IsRunning && r.Of == tag.Of })
}

func (w Witness) hasFoundBad(tag Tag) bool {
	r, hasRun := cmp.Or(w.Tags, &TagRuns{}).find(tag)
	return hasRun && !r.IsSound && (!r.IsRunning || w.IsDegraded)
}

func (g Gate) lackOfTag(w Witness, tag Tag) string {
	if w.Tags == nil {
		return NeedsUpgrade
	}
	r, hasRun := w.Tags.find(tag)
	name := cmp.Or(tag.Name, "an image")
	switch {
	case !hasRun:
		return name + " has not run in " + w.Cluster
	case !r.IsSound && r.IsRunning:
		return name + " runs there, and it is " + cmp.Or(w.Condition, "not seen to be healthy")
	case !r.IsSound:
		return name + " was not healthy there, or was rolled back"
	case r.Soaked.Duration() < g.Soak:
		return fmt.Sprintf("%s has been healthy for %s of %s", name, prose.Elapsed(r.Soaked.Duration()), prose.Span(g.Soak))
	default:
		return ""
	}
}
