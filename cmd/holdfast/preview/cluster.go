package preview

import (
	"context"
	"encoding/json"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/agent/inputs"
	"github.com/holdfast-gitops/holdfast/apply"
	"github.com/holdfast-gitops/holdfast/render"
)

// liveCluster answers one unit's render.
type liveCluster struct {
	*preview
	unit *apply.Unit
}

func (c liveCluster) Data(ctx context.Context, kind, name string) (map[string][]byte, bool, error) {
	id := inputs.IDOf(render.Data{Kind: kind, Name: name}, c.Client.Namespace)
	return c.Client.Data(ctx, kind, id.Namespace, id.Name)
}

func (c liveCluster) Capabilities(ctx context.Context) (served render.Capabilities, err error) {
	if served.KubeVersion, err = c.Client.Version(ctx); err == nil {
		served.APIVersions, served.Down, err = c.dryRun.APIs(ctx, time.Time{})
	}
	return served, err
}

func (c liveCluster) Lookup(ctx context.Context, apiVersion, kind, namespace, name string) (json.RawMessage, error) {
	return c.dryRun.Lookup(ctx, c.unit, schema.FromAPIVersionAndKind(apiVersion, kind), namespace, name)
}
