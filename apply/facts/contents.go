package facts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/apply/health"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/object/policy"
)

// item is any object in the cluster, managed or not.
type item struct {
	id object.ID
	metav1.ObjectMeta
}

func describe(items []item) string {
	names := make([]string, len(items))
	for i, item := range items {
		names[i] = item.id.String()
	}
	return prose.List(names, 3)
}

// stayingContents names what a Namespace or CRD holds, and does not go anyway.
func (i *Object) stayingContents(ctx context.Context) (string, error) {
	contents, err := i.contents(ctx, i.reader.Account)
	return describe(slices.DeleteFunc(contents, func(item item) bool { return i.reader.isDoomed(ctx, item, 0) })), err
}

// shelteredContents names the contents that are marked never to be pruned. It looks
// with the agent's rights, since a mark holds against those who cannot see it too.
func (i *Object) shelteredContents(ctx context.Context) (string, error) {
	contents, err := i.contents(ctx, i.reader.Agent)
	return describe(slices.DeleteFunc(contents, func(item item) bool { return item.DeletionTimestamp != nil || !i.isSheltered(item) })), err
}

func (i *Object) isSheltered(item item) bool {
	if u := i.reader.unit.Applier().Owner(item.id); u != nil && u.Desired().IsPeer(i.reader.unit.Desired()) {
		if e, ok := u.Inventory().Get(item.id); ok && isMarkedNever(u, e) {
			return true
		}
	}
	options, _ := policy.Of(&item.ObjectMeta) // What does not parse is no mark, and the container is held for its contents anyway.
	return pruneOption(i.reader.unit, i.entry, options) == policy.PruneNever
}

// contents returns the objects that go with a Namespace or CRD. With an error
// it returns those that it could list.
func (i *Object) contents(ctx context.Context, client *kube.Client) ([]item, error) {
	catalog, err := i.reader.Kinds.Since(ctx, i.reader.began)
	if err != nil {
		return nil, err
	}
	if i.entry.ID.GroupKind() == kinds.CRD {
		return i.instances(ctx, client, catalog)
	}
	var items []item
	var faults []error
	for _, version := range catalog.Down {
		faults = append(faults, fmt.Errorf("the API %s is not answering", version))
	}
	for _, resource := range catalog.Contents() {
		if resource.Kind == "Event" && !kinds.IsCustom(resource.ID("", "")) {
			continue
		}
		found, err := list(ctx, client, resource, i.entry.ID.Name)
		items, faults = append(items, slices.DeleteFunc(found, i.isUnclaimedDefault)...), append(faults, err)
	}
	return items, cmp.Or(faults...)
}

func (i *Object) instances(ctx context.Context, client *kube.Client, catalog *kube.Catalog) ([]item, error) {
	kind, _ := manifest.Definition(i.live)
	resource, err := catalog.Find(kind.WithVersion(""))
	// A CRD that never was established has no instances. One that serves no version may.
	if established, _ := health.Condition(i.live, "Established"); errors.Is(err, kube.ErrUnserved) && !established {
		return nil, nil
	}
	if err != nil {
		return nil, errors.New("none of its versions is served")
	}
	return list(ctx, client, resource, metav1.NamespaceAll)
}

// isUnclaimedDefault leaves out a default that git declares, or that someone has marked.
func (i *Object) isUnclaimedDefault(item item) bool {
	return isDefault(item) && i.reader.unit.Applier().Owner(item.id) == nil && !i.isSheltered(item)
}

// isDefault reports whether Kubernetes made an object by itself, and would again.
func isDefault(i item) bool {
	if i.id.Group != "" {
		return false
	}
	switch i.id.Kind {
	case "ServiceAccount":
		return i.Name == "default"
	case "ConfigMap":
		return i.Name == "kube-root-ca.crt"
	case "Endpoints":
		return slices.ContainsFunc(i.ManagedFields, func(e metav1.ManagedFieldsEntry) bool { return e.Manager == "kube-controller-manager" })
	default:
		return false
	}
}
