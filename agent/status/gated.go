package status

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/rollout"
	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/internal/kube/masked"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/object"
)

// Bounds on what a record says of a change that waits.
const (
	mostListed     = 200
	mostDiffBytes  = 24 << 10
	mostDiffObject = 64 << 10
)

func (r Report) gated(u *rollout.Unit, j *rollout.Candidate) record.Gated {
	token := r.State.TokenFor(u, j)
	if token == "" {
		return record.Gated{}
	}
	changes := u.Inventory.Differences(j.Render, u.Spec.Prune != config.PruneNothing)
	g := record.Gated{Token: token, Revision: j.Render.Revision, Changes: changes[:min(len(changes), mostListed)], Count: len(changes), IsStopped: r.Promoter.IsStopped(u, j)}
	if j.Commit != nil {
		subject, author := j.Commit.Authorship()
		g.Subject, g.Author = prose.Line(subject, 200), prose.Line(author, 100)
	}
	// A diff is made once for each change.
	shown := record.Read(r.Records.Get(u.Name))
	for _, before := range []record.Gated{shown.Gated, shown.GatedEarlier} {
		if before.Token == token && slices.Equal(before.Changes, g.Changes) && shown.AppliedRevision == u.Meta().Revision {
			g.Diff = before.Diff
		}
	}
	if g.Diff == "" {
		g.Diff = diffOf(u.Inventory, j.Render)
	}
	return g
}

func diffOf(applied *inventory.View, render *desired.Render) string {
	var text strings.Builder
	for _, m := range render.Manifests {
		id := m.ID
		id.Namespace = render.NamespaceOf(id)
		e, exists := applied.Get(id)
		if !exists {
			e, exists = applied.Get(object.ID{Group: id.Group, Kind: id.Kind, Name: id.Name})
		}
		was := &inventory.Version{}
		if exists {
			was = e.Newest()
		}
		switch {
		case bytes.Equal(was.Manifest, m.JSON):
			continue
		case text.Len() > mostDiffBytes:
			return text.String() + "# For length, the rest is left out.\n"
		}
		fmt.Fprintf(&text, "# %s\n%s", m.ID, hunksOf(was, m, mostDiffBytes-text.Len()))
	}
	return text.String()
}

func hunksOf(was *inventory.Version, m object.Manifest, room int) string {
	const tooLong = "# Its diff is too long to show here.\n"
	isMarked := func(manifest []byte) bool { return bytes.Contains(manifest, []byte(object.AnnotationGenerated)) }
	var before *unstructured.Unstructured
	// Only the render that made the applied version knew which of its values are secret.
	hasSecrets := was.Sensitive || m.Sensitive || m.ID.GroupKind() == kinds.Secret || isMarked(m.JSON) || isMarked(was.Manifest)
	switch {
	case hasSecrets:
		return "# It has secret values, and is not shown.\n"
	case len(was.Manifest)+len(m.JSON) > mostDiffObject:
		return tooLong
	case was.Manifest != nil:
		before = manifest.Parse(was.Manifest)
	}
	after := manifest.Parse(m.JSON)
	if hunks := masked.Diff(before, after, masked.Suspects(before, after)); len(hunks) <= max(room, 0) {
		return hunks
	}
	return tooLong
}
