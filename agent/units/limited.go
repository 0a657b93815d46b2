package units

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/units/declared"
	"github.com/holdfast-gitops/holdfast/apply/limits"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/sources"
)

// limit holds all that a render reads beyond its own files to the unit's limits.
func limit(ctx context.Context, tree render.Tree, unit config.Unit, home declared.Home, env render.Environment) (render.Tree, render.Environment) {
	if allowed := unit.Limits(); allowed != nil && env.Cluster != nil {
		env.Cluster = limitedCluster{env.Cluster, allowed}
	}
	if env.Fetcher == nil {
		return withoutSubmodules(tree), env
	}
	fetcher := &limitedFetcher{Fetcher: env.Fetcher, unit: unit, agents: config.Source{URL: home.URL}, submodules: map[render.Remote]submodule{}}
	env.Fetcher = fetcher
	return fetcher.confine(ctx, tree), env
}

// withoutSubmodules returns a tree in which reading one fails. Only a render has the means to fetch a limited unit's.
func withoutSubmodules(tree render.Tree) render.Tree {
	return sources.WithSubmodulesFrom(tree, func(string, string) (sources.Tree, error) { return nil, errors.New("it is not fetched here") })
}

// limitedFetcher treats a submodule as any other remote: it must be allowed, and has only the login that is given for its URL.
type limitedFetcher struct {
	render.Fetcher
	unit   config.Unit
	agents config.Source

	mu sync.Mutex
	// submodules lets all reads of one share a fetch, or its failure.
	submodules map[render.Remote]submodule
}

type submodule struct {
	tree render.Tree
	err  error
}

func (f *limitedFetcher) Fetch(ctx context.Context, remote render.Remote) (render.Fetched, error) {
	fetched, err := f.Fetcher.Fetch(ctx, remote)
	if fetched.Tree != nil {
		fetched.Tree = f.confine(ctx, fetched.Tree)
	}
	return fetched, err
}

func (f *limitedFetcher) confine(ctx context.Context, tree render.Tree) render.Tree {
	return sources.WithSubmodulesFrom(tree, func(url, commit string) (sources.Tree, error) {
		if err := f.unit.CheckSubmodule(url, f.agents); err != nil {
			return nil, err
		}
		f.mu.Lock()
		defer f.mu.Unlock()
		remote := render.Remote{Kind: render.RemoteGit, URL: url, Ref: commit}
		if _, isKnown := f.submodules[remote]; !isKnown {
			fetched, err := f.Fetcher.Fetch(ctx, remote)
			f.submodules[remote] = submodule{fetched.Tree, err}
		}
		return f.submodules[remote].tree, f.submodules[remote].err
	})
}

// limitedCluster hides what a unit may not have. Otherwise a chart could copy any Secret's values as generated ones.
type limitedCluster struct {
	render.Cluster
	limits *limits.Limits
}

// Lookup judges what is found as well as what is asked for. A question without a namespace
// lists all namespaces, and one with a namespace finds a cluster-wide object too.
func (c limitedCluster) Lookup(ctx context.Context, apiVersion, kind, namespace, name string) (json.RawMessage, error) {
	isHidden := func(namespace, name string) bool {
		return c.limits.Check(object.ID{Group: schema.FromAPIVersionAndKind(apiVersion, kind).Group, Kind: kind, Namespace: namespace, Name: name}) != nil
	}
	if isHidden(namespace, name) {
		return nil, nil // Applying the object says why it is refused.
	}
	content, err := c.Cluster.Lookup(ctx, apiVersion, kind, namespace, name)
	if err != nil || content == nil {
		return nil, err
	}
	if name != "" {
		var found unstructured.Unstructured
		if err := found.UnmarshalJSON(content); err != nil || isHidden(found.GetNamespace(), found.GetName()) {
			return nil, err
		}
		return content, nil
	}
	var list unstructured.UnstructuredList
	if err := list.UnmarshalJSON(content); err != nil {
		return nil, err
	}
	list.Items = slices.DeleteFunc(list.Items, func(item unstructured.Unstructured) bool { return isHidden(item.GetNamespace(), item.GetName()) })
	return list.MarshalJSON()
}
