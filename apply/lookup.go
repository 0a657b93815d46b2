package apply

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/object"
)

// APIs returns what the cluster served at some time after since, as "group/version"
// and "group/version/Kind", and the versions that did not answer.
func (a *Applier) APIs(ctx context.Context, since time.Time) (served, down []string, err error) {
	catalog, err := a.kinds.Since(ctx, since)
	if err != nil {
		return nil, nil, kube.Explain(err)
	}
	served, down = catalog.APIs()
	return served, down, nil
}

// Lookup reads an object, or a list if name is empty, with the unit's rights. It
// returns nil if there is none.
func (u *Unit) Lookup(ctx context.Context, kind schema.GroupVersionKind, namespace, name string) (json.RawMessage, error) {
	resource, err := u.applier.kinds.Find(ctx, kind, time.Now().Add(-time.Second))
	if errors.Is(err, kube.ErrUnserved) {
		return nil, nil
	} else if err != nil {
		return nil, kube.Explain(err)
	}
	client, id := u.setup.Load().client, resource.ID(namespace, name)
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
		return u.asRepaired(resource, id)
	}
}

// asRepaired returns the unit's own Secret or ConfigMap as repair is about to
// bring it back. Taken for absent, its passwords would be made anew.
func (u *Unit) asRepaired(resource object.Resource, id object.ID) (json.RawMessage, error) {
	e, known := u.store.Get(id)
	if !known || !kinds.IsConfig(id) || e.Removal != nil {
		return nil, nil
	}
	obj := u.operateOn(resource, e, e.Newest()).manifest
	u.mark(obj, e.Newest())
	return obj.MarshalJSON()
}
