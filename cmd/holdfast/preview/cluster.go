package preview

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/apply"
	"github.com/holdfast-gitops/holdfast/cmd/holdfast/explore"
	"github.com/holdfast-gitops/holdfast/render"
)

// liveCluster answers one unit's render.
type liveCluster struct {
	*preview
	unit *apply.Unit
	// declared is what other units are about to apply.
	declared explore.Data
}

func (c liveCluster) Data(ctx context.Context, kind, name string) (map[string][]byte, bool, error) {
	if content, found := c.declared[render.Data{Kind: kind, Name: name}]; found {
		return content, true, nil
	}
	namespace := c.Client.Namespace
	if strings.Contains(name, "/") {
		namespace, name, _ = strings.Cut(name, "/")
	}
	return c.Client.Data(ctx, kind, namespace, name)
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
