package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/apply"
	"github.com/holdfast-gitops/holdfast/apply/write"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/object"
)

// APIs returns what the cluster served at some time after since, as "group/version"
// and "group/version/Kind", and the versions that did not answer.
func (w *Writer) APIs(ctx context.Context, since time.Time) (served, down []string, err error) {
	catalog, err := w.kinds.Since(ctx, since)
	if err != nil {
		return nil, nil, kube.Explain(err)
	}
	served, down = catalog.APIs()
	return served, down, nil
}

// Lookup reads an object, or a list if name is empty, with the unit's rights. It
// returns nil if there is none.
func (w *Writer) Lookup(ctx context.Context, u *apply.Unit, kind schema.GroupVersionKind, namespace, name string) (json.RawMessage, error) {
	resource, err := w.kinds.Find(ctx, kind, time.Now().Add(-time.Second))
	if errors.Is(err, kube.ErrUnserved) {
		return nil, nil
	} else if err != nil {
		return nil, kube.Explain(err)
	}
	client, err := w.clientOf(u)
	if err != nil {
		return nil, err
	}
	id := resource.ID(namespace, name)
	if err := u.Applier().CheckNamespace(id.Namespace); err != nil {
		return nil, err
	}
	if name == "" {
		list, err := client.For(resource, id).List(ctx, metav1.ListOptions{})
		if err != nil {
			return nil, kube.Explain(err)
		}
		return list.MarshalJSON()
	}
	switch live, err := client.Get(ctx, resource, id); {
	case err != nil:
		return nil, kube.Explain(err)
	case live != nil:
		return live.MarshalJSON()
	default:
		return asRepaired(client, u, resource, id)
	}
}

// asRepaired returns the unit's own Secret or ConfigMap as repair is about to
// bring it back. Taken for absent, its passwords would be made anew.
func asRepaired(client *write.Client, u *apply.Unit, resource object.Resource, id object.ID) (json.RawMessage, error) {
	e, known := u.Inventory().Get(id)
	if !known || !kinds.IsConfig(id) || e.Removal != nil {
		return nil, nil
	}
	return client.Body(resource, u.Request(e, e.Newest())).MarshalJSON()
}
