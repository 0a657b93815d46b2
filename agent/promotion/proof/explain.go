package proof

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/prose"
)

// mostNamed bounds the clusters in one message.
const mostNamed = 3

// Explain completes "waits for", about a render that is not let through.
func (g Gate) Explain(wanted Proof) string {
	return g.awaited(func(w Witness) string {
		if !w.HasUnit {
			return "it has no such unit"
		}
		return g.lackOfRun(w, wanted)
	})
}

// ExplainRemoval is Explain for a unit that this cluster lost at some revisions.
func (g Gate) ExplainRemoval(at Revisions) string {
	return g.awaited(func(w Witness) string {
		switch {
		case g.provesRemoval(w, at):
			return ""
		case !g.hasFollowed(w, at):
			return "it has not got to that commit"
		case w.HasUnit:
			return "it still has that unit"
		default:
			return fmt.Sprintf("removed for %s of %s", prose.Elapsed(w.GoneFor), prose.Span(g.Soak))
		}
	})
}

func (g Gate) awaited(lackOf func(Witness) string) string {
	var lacks []string
	for _, w := range g.Witnesses {
		lack := w.Fault
		if lack == "" {
			lack = lackOf(w)
		}
		if lack != "" {
			lacks = append(lacks, w.Cluster+": "+lack)
		}
	}
	text := strings.Join(lacks[:min(len(lacks), mostNamed)], "; ")
	if len(lacks) > mostNamed {
		text += "; and " + prose.Count(len(lacks)-mostNamed, "other")
	}
	have := len(g.Witnesses) - len(lacks)
	switch {
	case g.Quorum > len(g.Witnesses):
		return fmt.Sprintf("a quorum of %d, but only %s can prove it", g.Quorum, prose.Count(len(g.Witnesses), "cluster"))
	case have >= g.Quorum:
		return "its clusters to prove the same commit and versions"
	case g.Quorum < len(g.Witnesses):
		return fmt.Sprintf("%s (%d of the %d needed have proved it)", text, have, g.Quorum)
	default:
		return text
	}
}

// lackOfRun says what keeps a cluster from proving a render, if anything.
func (g Gate) lackOfRun(w Witness, wanted Proof) string {
	run, isFound := g.runFrom(w, wanted.Revisions)
	switch {
	case !isFound && w.Condition == "":
		return "it has not got to that commit"
	case !isFound:
		return "it has not applied that, and is " + w.Condition
	case !run.Versions.Agree(wanted.Versions):
		return "it has " + otherVersion(run.Versions, wanted.Versions)
	case run.End == RolledBack:
		return "it has rolled that back"
	case run.End == Unwell:
		return "that was not healthy there"
	case run.Since.IsZero():
		return "it is " + cmp.Or(w.Condition, "not seen to be healthy by itself, as when an object is paused")
	case g.hasSoaked(run):
		return ""
	case run.End == Replaced:
		return fmt.Sprintf("that was replaced after %s of %s", prose.Elapsed(run.Soaked.Duration()), prose.Span(g.Soak))
	default:
		return fmt.Sprintf("healthy for %s of %s", prose.Elapsed(run.Soaked.Duration()), prose.Span(g.Soak))
	}
}

func otherVersion(theirs, own Versions) string {
	var others []string
	for key, version := range own {
		if other, isShared := theirs[key]; isShared && other.Digest != version.Digest {
			others = append(others, fmt.Sprintf("%s and not %s", other.text(version), version.text(other)))
		}
	}
	slices.Sort(others)
	return prose.List(others, mostNamed)
}

// text returns what tells a version from another.
func (v Version) text(other Version) string {
	if v.Name == other.Name {
		return prose.Revision(v.Digest)
	}
	return cmp.Or(v.Name, prose.Revision(v.Digest))
}
