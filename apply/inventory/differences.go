package inventory

import (
	"bytes"
	"slices"

	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/object"
)

// Differences says how a render differs from what the inventory has, in a few words for each object.
// It asks no cluster, so what is new to the inventory may be live already.
func (inv *View) Differences(render *desired.Render, prunes bool) (lines []string) {
	isKnown := map[*object.Manifest]bool{}
	inv.Each(func(e *Entry) {
		m := render.Manifest(e.ID)
		isKnown[m] = true
		switch {
		case e.Newest().Hook, e.IsLeaving() && m == nil:
		case m == nil && prunes:
			lines = append(lines, "remove "+e.ID.String())
		case m == nil:
			lines = append(lines, "release "+e.ID.String())
		case !bytes.Equal(m.JSON, e.Newest().Manifest):
			lines = append(lines, "update "+e.ID.String())
		}
	})
	for i, m := range render.Manifests {
		switch {
		case manifest.IdentityOf(m).Hook != "":
			lines = append(lines, "run "+m.ID.String())
		case !isKnown[&render.Manifests[i]]:
			lines = append(lines, "add "+m.ID.String())
		}
	}
	lines = append(lines, declarationChanges(inv.Meta().Declarations, render.Declarations)...)
	slices.Sort(lines)
	return lines
}

func declarationChanges(before, after []desired.Declaration) (lines []string) {
	left := map[object.ID]desired.Declaration{}
	for _, d := range before {
		left[d.ID] = d
	}
	for _, d := range after {
		if !left[d.ID].Says(d) {
			lines = append(lines, "declare "+d.ID.String())
		}
		delete(left, d.ID)
	}
	for id := range left {
		lines = append(lines, "remove "+id.String())
	}
	return lines
}
