package proof

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/prose"
)

// Witness is what one cluster says of one unit.
type Witness struct {
	Cluster string
	// Fault says why its report proves nothing, if so.
	Fault string
	// Seen are the latest commits that the cluster has followed, newest first.
	Seen []string

	// HasUnit is false if it has no such unit now. One that it has lately removed still has its Timeline.
	HasUnit  bool
	Timeline Timeline
	Pending  *Pending
	// IsWell is set while the unit's clock runs.
	IsWell, IsDegraded bool
	// Condition is the unit's state or health, unless all seems well. Cause is Kubernetes' word for why, if any.
	Condition, Cause string
	// WasRemoved is set if it had the unit until GoneFor ago.
	WasRemoved bool
	GoneFor    time.Duration
}

// NeedsUpgrade is said of a cluster whose report lacks what a gate needs.
const NeedsUpgrade = "its agent must be upgraded before it can prove anything"

// Gate asks that some clusters have run what a change brings, for a time.
type Gate struct {
	Witnesses []Witness
	Quorum    int
	Soak      time.Duration
	// Histories are this cluster's own, so that a report can name nothing that is not on a tracked ref.
	Histories Histories
	// Tips are the latest revisions that this cluster has found at the tip of each source.
	Tips map[string][]string
}

// Change is a render that a unit is to go to.
type Change struct {
	// Content is nil if it cannot be rendered.
	Content Content
	// Known are the parts that are not new to the unit. IsFirst is set if they lack its files and settings.
	Known   Content
	IsFirst bool
	// From and To are the oldest and the newest revisions that are known to give it.
	From, To Revisions
}

// Verdict is what a gate says. The zero value lets a change through.
type Verdict struct {
	// Awaited completes "waits for".
	Awaited string
	// IsStopped is set if so many clusters have found the change bad that the others make no quorum.
	IsStopped bool
}

// vote is one cluster's answer to one question. The zero value agrees.
type vote struct {
	// abstains is set if the question is about something that the cluster does not run.
	abstains bool
	lack     string
	isBad    bool
}

// Judge puts each question about a change to all clusters, and returns the first answer that falls short of the quorum.
func (g Gate) Judge(c Change) Verdict {
	var views []*view
	for _, w := range g.Witnesses {
		views = append(views, g.viewOf(w, c))
	}
	ask := func(question func(*view) vote) Verdict {
		return g.count(func(i int) vote { return question(views[i]) })
	}
	verdict := ask(func(v *view) vote { return vote{lack: v.lack} })
	news := c.news()
	// A tag says more to a reader than the file that names it, so tags go first.
	for i := 0; verdict.Awaited == "" && i < len(news); i++ {
		verdict = ask(func(v *view) vote { return v.alone(news[i]) })
	}
	if verdict.Awaited == "" {
		verdict = ask(func(v *view) vote { return v.together(news) })
	}
	return verdict
}

// news is a part that a change brings, or a file or a setting that it takes away.
type news struct {
	part      Part
	words     string
	isRemoval bool
}

func (c Change) news() (all []news) {
	for part, words := range c.Content {
		if !c.Known.has(part) {
			all = append(all, news{part: part, words: words})
		}
	}
	keys := c.Content.Keys()
	for part := range c.Known {
		switch key := part.Key(); {
		case c.Content == nil || keys[key] != "":
		case key.Is(Setting):
			all = append(all, news{part, "the removal of a setting", true})
		case key.Is(File):
			all = append(all, news{part, "the removal of a file", true})
		}
	}
	slices.SortFunc(all, func(a, b news) int {
		return strings.Compare(a.order(), b.order())
	})
	return all
}

func (n news) order() string {
	return fmt.Sprintf("%t %t %s\x00%s", !n.part.Key().Is(Tag), n.isRemoval, n.words, n.part)
}

// JudgeRemoval is Judge for a unit that this cluster lost at some revisions. That is proved by clusters that have done without it since.
func (g Gate) JudgeRemoval(at Revisions) Verdict {
	return g.count(func(i int) vote {
		w := g.Witnesses[i]
		hasFollowed := slices.ContainsFunc(w.Seen, func(commit string) bool { return g.Histories.IsAtLeast(Revisions{Home: commit}, at) })
		switch {
		case w.Fault != "":
			return vote{lack: w.Fault}
		case !hasFollowed:
			return vote{lack: "it has not got to that commit"}
		case w.HasUnit:
			return vote{lack: "it still has that unit"}
		case w.WasRemoved && w.GoneFor < g.Soak:
			return vote{lack: fmt.Sprintf("removed for %s of %s", prose.Elapsed(w.GoneFor), prose.Span(g.Soak))}
		default:
			return vote{}
		}
	})
}

// mostNamed bounds the clusters in one message.
const mostNamed = 3

// count takes the vote of each witness, by its index. A cluster that abstains does not make a quorum, and lowers one that the others could not make.
func (g Gate) count(voteOf func(witness int) vote) Verdict {
	if g.Quorum > len(g.Witnesses) {
		return Verdict{Awaited: fmt.Sprintf("a quorum of %d, but only %s can prove it", g.Quorum, prose.Count(len(g.Witnesses), "cluster"))}
	}
	var voters, against int
	var lacks []string
	for i, w := range g.Witnesses {
		v := voteOf(i)
		if !v.abstains {
			voters++
		}
		if v.lack != "" {
			lacks = append(lacks, w.Cluster+": "+v.lack)
		}
		if v.isBad {
			against++
		}
	}
	quorum, have := min(g.Quorum, voters), voters-len(lacks)
	if have >= quorum {
		return Verdict{}
	}
	text := strings.Join(lacks[:min(len(lacks), mostNamed)], "; ")
	if len(lacks) > mostNamed {
		text += "; and " + prose.Count(len(lacks)-mostNamed, "other")
	}
	if quorum < voters {
		text += fmt.Sprintf(" (%d of the %d needed have proved it)", have, quorum)
	}
	return Verdict{Awaited: text, IsStopped: voters-against < quorum}
}

// Proof is where an earlier render comes from.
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
