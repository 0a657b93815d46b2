package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/namespacecache"
	"github.com/holdfast-gitops/holdfast/agent/promotion"
	"github.com/holdfast-gitops/holdfast/agent/promotion/proof"
	"github.com/holdfast-gitops/holdfast/agent/remotes"
	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/sources"
)

// environment is all that one unit's render may ask for.
type environment struct {
	*session
	spec config.Unit
	// Answers are no older than since.
	since time.Time
	// acceptsStale is set for a render, which can do with the last good fetch of a remote that is down.
	acceptsStale bool
	// versions are what some remotes are to be, whatever is newest.
	// None goes back from floor.
	versions, floor proof.Versions
}

func (e environment) forRender() render.Environment {
	return render.Environment{Fetcher: e, Cluster: e, Sidecars: e.sidecars}
}

func (e environment) Fetch(ctx context.Context, remote render.Remote) (render.Fetched, error) {
	own := e.resolve(units.Feed{})
	access := e.spec.AccessTo(remote, config.Source{URL: own.URL, Secret: own.Secret, Provider: own.Provider})
	key := remotes.Key{Remote: remote, Access: access}
	fetched, err := e.remotes.Fetch(ctx, key, e.since)
	name := promotion.KeyOfRemote(remote)
	wanted, isGiven := e.versions[name]
	if isGiven && sources.Kind(remote.Kind) == sources.Chart {
		wanted = proof.Within(remote.Ref, wanted, e.floor[name])
	}
	if wanted.Digest != "" && fetched.Tree != nil && fetched.Revision != wanted.Digest {
		return e.fetchProved(ctx, key, wanted, e.floor[name], e.since)
	}
	if e.acceptsStale && fetched.Tree != nil {
		return fetched, nil
	}
	return fetched, err
}

// Data reads a ConfigMap or Secret of the agent's namespace, as last seen.
func (a *agent) Data(ctx context.Context, kind, name string) (data map[string][]byte, found bool, err error) {
	if kind == "Secret" {
		return a.namespace.Data(ctx, namespacecache.Secret, name)
	}
	return a.namespace.Data(ctx, namespacecache.ConfigMap, name)
}

func (e environment) Data(ctx context.Context, kind, name string) (data map[string][]byte, found bool, err error) {
	return e.dataAs(ctx, e.spec.Reader(), kind, name)
}

func (e environment) Capabilities(ctx context.Context) (served render.Capabilities, err error) {
	e.mu.Lock()
	since := e.since
	for _, changed := range []time.Time{e.apisChanged, e.apisChanged.Add(discoveryLag)} {
		if changed.After(since) && time.Now().After(changed) {
			since = changed
		}
	}
	e.mu.Unlock()
	var versionErr error
	served.KubeVersion, versionErr = e.version.get(ctx, e.client, e.since)
	served.APIVersions, served.Down, err = e.writer.APIs(ctx, since)
	return served, cmp.Or(versionErr, err)
}

func (e environment) Lookup(ctx context.Context, apiVersion, kind, namespace, name string) (json.RawMessage, error) {
	return e.writer.Lookup(ctx, e.applier.Unit(e.spec.Name), schema.FromAPIVersionAndKind(apiVersion, kind), namespace, name)
}

// serverVersion lets all charts share one request.
type serverVersion struct {
	mu    sync.Mutex
	value string
	read  time.Time
}

func (v *serverVersion) get(ctx context.Context, client *kube.Client, since time.Time) (string, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if now := time.Now(); !v.read.After(since) {
		value, err := client.Version(ctx)
		if err != nil {
			return "", err
		}
		v.value, v.read = value, now
	}
	return v.value, nil
}
