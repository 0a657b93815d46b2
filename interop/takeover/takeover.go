// Package takeover looks at the tools that Holdfast takes over from, as they stand in the
// cluster: whether they still apply, what they track, their settings, and the logins that they keep. It only reads.
package takeover

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	argocdlive "github.com/holdfast-gitops/holdfast/interop/argocd/live"
	fluxlive "github.com/holdfast-gitops/holdfast/interop/flux/live"
	"github.com/holdfast-gitops/holdfast/interop/tool/reader"
	"github.com/holdfast-gitops/holdfast/object"
)

// Interval is how soon a unit that waits for the tool looks again.
const Interval = 2 * time.Second

// installation is one tool as it stands in the cluster.
type installation interface {
	// Counterpart returns the tool's object for a unit, if it can have one.
	Counterpart(units.Spec) (id object.ID, ok bool)
	StillApplies(context.Context, units.Spec, object.ID) string
	Inventory(context.Context, object.ID) []object.ID
}

// Tools are the other tools in one cluster. They are safe for concurrent use.
type Tools struct {
	*argocdlive.Logins
	installations []installation
	reader        *reader.Reader
	// namespaces, if set, are the only ones that are read.
	namespaces []string
}

// New makes no request. clientOf returns a client with a user's rights. The namespaces are those that the agent watches.
func New(client *kube.Client, clientOf func(user string) (*kube.Client, error), namespaces []string) *Tools {
	r := reader.New(client)
	return &Tools{
		Logins:        &argocdlive.Logins{ClientOf: clientOf},
		installations: []installation{fluxlive.Installation{Reader: r}, argocdlive.Installation{Reader: r}},
		reader:        r, namespaces: namespaces,
	}
}

// counterpart returns nil for a unit that no other tool can have.
func (t *Tools) counterpart(spec units.Spec) (installation, object.ID) {
	for _, in := range t.installations {
		if id, ok := in.Counterpart(spec); ok {
			return in, id
		}
	}
	return nil, object.ID{}
}

// StillApplies says why a unit must not be synced yet, or returns "".
func (t *Tools) StillApplies(ctx context.Context, spec units.Spec) string {
	if in, id := t.counterpart(spec); in != nil {
		return in.StillApplies(ctx, spec, id)
	}
	return ""
}

// Strays names what the tool's inventory has for a unit, and its render does not.
func (t *Tools) Strays(ctx context.Context, spec units.Spec, rendered units.Rendered) (notices []string) {
	in, id := t.counterpart(spec)
	isBootstrap := slices.ContainsFunc(rendered.Declarations, func(d desired.Declaration) bool { return d.ID == id })
	// A tenant must not learn what is in other namespaces.
	isOwn := spec.Origin.Account == "" || strings.HasPrefix(spec.Origin.Account, id.Namespace+"/")
	if in == nil || !isOwn || isBootstrap && !spec.IsDeclared() {
		return nil
	}
	inventory := in.Inventory(ctx, id)
	if len(inventory) == 0 {
		return nil
	}
	render := &desired.Render{Manifests: slices.Clone(rendered.Manifests), Namespace: spec.Namespace}
	for _, d := range rendered.Declarations {
		render.Manifests = append(render.Manifests, object.Manifest{ID: d.ID})
	}
	for _, held := range inventory {
		if _, isDeclared := render.Declares(held); !isDeclared {
			notices = append(notices, fmt.Sprintf("%s is in the inventory of %s, and not in git; it is left as it is", held, id))
		}
	}
	return notices
}
