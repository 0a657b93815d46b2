package kube

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"

	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/object"
)

// ErrUnserved is wrapped by the error for a kind that discovery does not list.
// It does not prove that the kind's objects are gone.
var ErrUnserved = errors.New("the cluster does not serve")

// Kinds caches discovery. Unlike client-go's mappers, it forgets a kind that
// has gone, and knows which API groups did not answer.
type Kinds struct {
	client  *Client
	refresh sync.Mutex
	current atomic.Pointer[Catalog]
}

// NewKinds returns a Kinds with an empty catalog.
func NewKinds(client *Client) *Kinds {
	k := &Kinds{client: client}
	k.current.Store(&Catalog{})
	return k
}

// Cached returns the latest catalog without a request.
func (k *Kinds) Cached() *Catalog { return k.current.Load() }

// Since returns a catalog that was read after the given time, so that callers
// with the same doubt share one request.
func (k *Kinds) Since(ctx context.Context, after time.Time) (*Catalog, error) {
	k.refresh.Lock()
	defer k.refresh.Unlock()
	if catalog := k.Cached(); catalog.read.After(after) {
		return catalog, nil
	}
	catalog := &Catalog{read: time.Now(), served: map[schema.GroupKind][]served{}}
	groups, lists, err := discovery.ServerGroupsAndResourcesWithContext(ctx, discovery.NewDiscoveryClient(k.client.Discovery().RESTClient()))
	if partial, ok := errors.AsType[*discovery.ErrGroupDiscoveryFailed](err); ok {
		for groupVersion := range partial.Groups {
			catalog.Down = append(catalog.Down, groupVersion)
		}
		slices.SortFunc(catalog.Down, func(a, b schema.GroupVersion) int { return strings.Compare(a.String(), b.String()) })
	} else if err != nil {
		return nil, err
	}
	catalog.fill(groups, lists)
	k.current.Store(catalog)
	return catalog, nil
}

// Find is Catalog.Find. It reads discovery again before it gives up, unless
// that has been done since the given time.
func (k *Kinds) Find(ctx context.Context, kind schema.GroupVersionKind, since time.Time) (object.Resource, error) {
	if resource, err := k.Cached().Find(kind); err == nil {
		return resource, nil
	}
	catalog, err := k.Since(ctx, since)
	if err != nil {
		return object.Resource{}, err
	}
	return catalog.Find(kind)
}

// Catalog is what a cluster served at one moment.
type Catalog struct {
	// Down lists the API versions that exist and did not answer.
	Down []schema.GroupVersion

	read time.Time
	// served has each kind's versions, the preferred one first.
	served map[schema.GroupKind][]served
	// apis is made once, since every chart asks for it.
	listing sync.Once
	apis    []string
}

type served struct {
	object.Resource
	verbs metav1.Verbs
	// names are those by which kubectl knows it.
	names []string
}

func (c *Catalog) fill(groups []*metav1.APIGroup, lists []*metav1.APIResourceList) {
	byVersion := map[string][]metav1.APIResource{}
	for _, list := range lists {
		byVersion[list.GroupVersion] = list.APIResources
	}
	for _, group := range groups {
		for _, version := range group.Versions {
			c.add(schema.GroupVersion{Group: group.Name, Version: version.Version}, byVersion[version.GroupVersion])
		}
	}
}

func (c *Catalog) add(version schema.GroupVersion, resources []metav1.APIResource) {
	has := func(name string) bool {
		return slices.ContainsFunc(resources, func(r metav1.APIResource) bool { return r.Name == name })
	}
	for _, r := range resources {
		if strings.Contains(r.Name, "/") {
			continue
		}
		resource := object.Resource{
			GroupVersionResource: version.WithResource(r.Name), Kind: r.Kind, Namespaced: r.Namespaced,
			HasStatus: has(r.Name + "/status"), HasScale: has(r.Name + "/scale"),
		}
		resource.Whole = resource.HasStatus || kinds.IsCustomGroup(version.Group)
		c.served[resource.GroupKind()] = append(c.served[resource.GroupKind()], served{resource, r.Verbs, append([]string{r.Name, strings.ToLower(r.Kind)}, r.ShortNames...)})
	}
}

// Find returns the resource for a kind. An empty version means the preferred one.
func (c *Catalog) Find(kind schema.GroupVersionKind) (object.Resource, error) {
	versions := c.served[kind.GroupKind()]
	for _, s := range versions {
		if kind.Version == "" || kind.Version == s.Version {
			return s.Resource, nil
		}
	}
	switch {
	case c.IsDown(kind.Group):
		return object.Resource{}, fmt.Errorf("the API group %s is not answering", kind.Group)
	case len(versions) > 0:
		return object.Resource{}, fmt.Errorf("%w %s as %s, but as %s", ErrUnserved, kind.Kind, kind.GroupVersion(), versions[0].GroupVersion())
	default:
		return object.Resource{}, fmt.Errorf("%w the kind %s; check its spelling, or install its CRD", ErrUnserved, kind.GroupKind())
	}
}

// Closest returns a kind's resource at the given version, or else at the preferred one.
func (c *Catalog) Closest(kind schema.GroupVersionKind) (object.Resource, error) {
	if resource, err := c.Find(kind); err == nil {
		return resource, nil
	}
	return c.Find(kind.GroupKind().WithVersion(""))
}

// Named returns the resource that kubectl knows by a name such as deploy or widgets.example.com.
func (c *Catalog) Named(text string) (object.Resource, error) {
	name, group, _ := strings.Cut(strings.ToLower(text), ".")
	var found []object.Resource
	for kind, versions := range c.served {
		if slices.Contains(versions[0].names, name) && (group == "" || group == kind.Group) {
			found = append(found, versions[0].Resource)
		}
	}
	slices.SortFunc(found, func(a, b object.Resource) int { return strings.Compare(a.Group, b.Group) })
	switch builtin := slices.IndexFunc(found, func(r object.Resource) bool { return !kinds.IsCustomGroup(r.Group) }); {
	case len(found) == 0:
		return object.Resource{}, fmt.Errorf("the cluster has no kind %q; kubectl api-resources lists them", text)
	case builtin < 0 && len(found) > 1:
		return object.Resource{}, fmt.Errorf("several kinds are called %s; choose one, such as %[1]s.%s", name, found[0].Group)
	default:
		return found[max(builtin, 0)], nil
	}
}

// IsDown reports whether any version of a group did not answer.
func (c *Catalog) IsDown(group string) bool {
	return slices.ContainsFunc(c.Down, func(version schema.GroupVersion) bool { return version.Group == group })
}

// Contents returns the resources whose objects are deleted with their namespace.
func (c *Catalog) Contents() []object.Resource {
	return slices.DeleteFunc(c.Stored(), func(r object.Resource) bool { return !r.Namespaced })
}

// Stored returns the resources whose objects can be listed and deleted.
func (c *Catalog) Stored() []object.Resource {
	var resources []object.Resource
	for _, versions := range c.served {
		if s := versions[0]; slices.Contains(s.verbs, "list") && slices.Contains(s.verbs, "delete") {
			resources = append(resources, s.Resource)
		}
	}
	slices.SortFunc(resources, func(a, b object.Resource) int { return a.ID("", "").Compare(b.ID("", "")) })
	return resources
}

// Groups returns the API groups that serve a kind of this name.
func (c *Catalog) Groups(kind string) []string {
	var groups []string
	for served := range c.served {
		if served.Kind == kind {
			groups = append(groups, served.Group)
		}
	}
	return groups
}

// APIs lists what is served as Helm does, and the versions that did not answer.
func (c *Catalog) APIs() (apis, down []string) {
	for _, version := range c.Down {
		down = append(down, version.String())
	}
	c.listing.Do(func() {
		all := slices.Clone(down)
		for _, versions := range c.served {
			for _, s := range versions {
				all = append(all, s.GroupVersion().String(), s.GroupVersion().String()+"/"+s.Kind)
			}
		}
		slices.Sort(all)
		c.apis = slices.Compact(all)
	})
	return slices.Clone(c.apis), down
}
