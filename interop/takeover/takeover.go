// Package takeover switches units between Holdfast and the tools that it takes over from. It finds a unit's
// counterpart, which is the tool's live object for it, disarms that, and arms it again from what runs.
package takeover

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	argocdlive "github.com/holdfast-gitops/holdfast/interop/argocd/live"
	fluxlive "github.com/holdfast-gitops/holdfast/interop/flux/live"
	"github.com/holdfast-gitops/holdfast/interop/tool/live"
	"github.com/holdfast-gitops/holdfast/interop/translators"
	"github.com/holdfast-gitops/holdfast/object"
)

var liveTools = []live.Tool{fluxlive.Flux{}, argocdlive.ArgoCD{}}

// Options say who looks.
type Options struct {
	// Name and Namespace are the agent's, and Watched are the only namespaces that it reads, if set.
	Name, Namespace string
	Watched         []string
	// ClientOf returns a client with a user's rights.
	ClientOf func(user string) (*kube.Client, error)
}

// Tools are the other tools in one cluster. They are safe for concurrent use.
type Tools struct {
	*argocdlive.Logins
	options Options
	client  *kube.Client
	kinds   *kube.Kinds
}

// New makes no request.
func New(client *kube.Client, options Options) *Tools {
	return &Tools{Logins: &argocdlive.Logins{ClientOf: options.ClientOf}, options: options, client: client, kinds: kube.NewKinds(client)}
}

// agent is the value of AnnotationTakenBy.
func (t *Tools) agent() string { return t.options.Namespace + "/" + t.options.Name }

// discoveryAge is how long a tool's kinds count as not served, once discovery has lacked them.
const discoveryAge = time.Minute

func (t *Tools) cluster() live.Cluster {
	return live.Cluster{Client: t.client, Kinds: t.kinds, Since: time.Now().Add(-discoveryAge), Namespaces: t.options.Watched}
}

// as returns the cluster with an account's rights. A declaration may name any object, so only its declarer's rights may change that.
func (t *Tools) as(c live.Cluster, account string) (_ live.Cluster, err error) {
	if account != "" {
		c.Client, err = t.ClientOf(config.User(account))
	}
	return c, err
}

// toolOf returns nil for an object of no tool's Kinds.
func toolOf(kind schema.GroupKind) live.Tool {
	for _, tool := range liveTools {
		if slices.Contains(tool.Kinds(), kind) {
			return tool
		}
	}
	return nil
}

func declaresUnit(id object.ID) bool { return translators.ToolOf(id) != "" }

// Strays names what the tool's inventory has for a declared unit, and its render does not.
func (t *Tools) Strays(ctx context.Context, spec units.Spec, rendered units.Rendered) (notices []string) {
	id := spec.Origin.ID
	// A tenant must not learn what is in other namespaces.
	isOwn := spec.Origin.Account == "" || strings.HasPrefix(spec.Origin.Account, id.Namespace+"/")
	tool := toolOf(id.GroupKind())
	if tool == nil || !isOwn {
		return nil
	}
	obj, _ := t.cluster().Get(ctx, id) // If it cannot be read, the unit waits and says so.
	if obj == nil {
		return nil
	}
	render := &desired.Render{Manifests: slices.Clone(rendered.Manifests), Namespace: spec.Namespace}
	for _, d := range rendered.Declarations {
		render.Manifests = append(render.Manifests, object.Manifest{ID: d.ID})
	}
	for _, held := range tool.Inventory(obj) {
		if _, isDeclared := render.Declares(held); !isDeclared {
			notices = append(notices, fmt.Sprintf("%s is in the inventory of %s, and not in git; it is left as it is", held, id))
		}
	}
	return notices
}
