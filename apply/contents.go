package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/internal/below/cluster"
	"github.com/holdfast-gitops/holdfast/internal/below/health"
	"github.com/holdfast-gitops/holdfast/internal/below/prose"
	"github.com/holdfast-gitops/holdfast/object"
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

// contents returns the objects that go with a Namespace or CRD. With an error
// it returns those that it could list.
func (g *guards) contents(ctx context.Context) ([]item, error) {
	if !isContainer(g.entry.ID) {
		return nil, nil
	}
	catalog, err := g.unit.applier.kinds.Since(ctx, g.began)
	if err != nil {
		return nil, err
	}
	if g.entry.ID.GroupKind() == kindCRD {
		return g.instances(ctx, catalog)
	}
	var items []item
	var faults []error
	for _, version := range catalog.Down {
		faults = append(faults, fmt.Errorf("the API %s is not answering", version))
	}
	for _, resource := range catalog.Contents() {
		if resource.Kind == "Event" && !isCustom(resource.ID("", "")) {
			continue
		}
		found, err := g.survey.list(ctx, resource, g.entry.ID.Name)
		items, faults = append(items, slices.DeleteFunc(found, isDefault)...), append(faults, err)
	}
	return items, cmp.Or(faults...)
}

func (g *guards) instances(ctx context.Context, catalog *cluster.Catalog) ([]item, error) {
	kind, _ := definition(g.live)
	resource, err := catalog.Find(kind.WithVersion(""))
	// A CRD that never was established has no instances. One that serves no version may.
	if established, _ := health.Condition(g.live, "Established"); errors.Is(err, cluster.ErrUnserved) && !established {
		return nil, nil
	}
	if err != nil {
		return nil, errors.New("none of its versions is served")
	}
	return g.survey.list(ctx, resource, metav1.NamespaceAll)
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
