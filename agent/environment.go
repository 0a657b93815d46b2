package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-gitops/holdfast/internal/above/config"
	"github.com/holdfast-gitops/holdfast/internal/above/remotes"
	"github.com/holdfast-gitops/holdfast/internal/below/cluster"
	"github.com/holdfast-gitops/holdfast/render"
)

// environment is all that one unit's render may ask for.
type environment struct {
	*agent
	spec config.Unit
	// Answers are no older than since.
	since time.Time
	// syncing is set for a render, which holds a slot and can do with the last
	// good fetch of a remote that is down.
	syncing bool
}

func (e environment) forRender() render.Environment {
	return render.Environment{Fetcher: e, Cluster: e}
}

func (a *agent) renderTree(ctx context.Context, tree render.Tree, spec config.Unit, since time.Time, memo *render.Memo) (render.Result, error) {
	renderer := a.renderer
	if spec.Source != nil {
		renderer = a.tenantRenderer
	}
	began, env := time.Now(), environment{agent: a, spec: spec, since: since, syncing: true}.forRender()
	env.Memo = memo
	rendered, err := renderer.Render(ctx, tree, spec.Render(), env)
	observe(a.metrics.render, began, err == nil)
	return rendered, err
}

func (e environment) Fetch(ctx context.Context, remote render.Remote) (render.Fetched, error) {
	if e.syncing {
		// A remote that stalls must not keep other units from syncing.
		<-e.slots
		defer func() { e.slots <- struct{}{} }()
	}
	secret := e.spec.SecretFor(remote.URL, config.Source{URL: e.options.Repo, Secret: e.ownFeed().secret})
	fetched, err := e.remotes.Fetch(ctx, remotes.Key{Remote: remote, Secret: secret, Ambient: e.spec.Source == nil}, e.since)
	if e.syncing && fetched.Tree != nil {
		return fetched, nil
	}
	return fetched, err
}

// Data reads from the cache of the agent's namespace.
func (a *agent) Data(ctx context.Context, kind, name string) (data map[string][]byte, found bool, err error) {
	key := client.ObjectKey{Namespace: a.options.Namespace, Name: name}
	if kind == "Secret" {
		var secret corev1.Secret
		err = a.cache.Get(ctx, key, &secret)
		return secret.Data, err == nil, client.IgnoreNotFound(err)
	}
	var configMap corev1.ConfigMap
	err = a.cache.Get(ctx, key, &configMap)
	return cluster.DataOf(&configMap), err == nil, client.IgnoreNotFound(err)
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
	served.APIVersions, served.Down, err = e.applier.APIs(ctx, since)
	return served, cmp.Or(versionErr, err)
}

func (e environment) Lookup(ctx context.Context, apiVersion, kind, namespace, name string) (json.RawMessage, error) {
	return e.applier.Unit(e.spec.Name).Lookup(ctx, schema.FromAPIVersionAndKind(apiVersion, kind), namespace, name)
}

// serverVersion lets all charts share one request.
type serverVersion struct {
	mu    sync.Mutex
	value string
	read  time.Time
}

func (v *serverVersion) get(ctx context.Context, client *cluster.Client, since time.Time) (string, error) {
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
