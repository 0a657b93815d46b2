// Package reader reads another tool's objects in the cluster.
package reader

import (
	"context"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/object"
)

// memory is for how long one look at a controller, or at a missing kind, serves all units.
const memory = time.Second

// Reader is safe for concurrent use.
type Reader struct {
	// Client has the agent's rights.
	Client *kube.Client

	mu          sync.Mutex
	controllers map[object.ID]controller
	// unserved has when each version of a kind was last found missing.
	unserved map[schema.GroupVersionKind]time.Time
}

type controller struct {
	seen time.Time
	name string
}

// New makes no request.
func New(client *kube.Client) *Reader {
	return &Reader{Client: client, controllers: map[object.ID]controller{}, unserved: map[schema.GroupVersionKind]time.Time{}}
}

// Controller returns what find has said lately: the name of a controller that runs, or "".
func (r *Reader) Controller(key object.ID, find func() string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.controllers[key].seen) >= memory {
		name := find()
		r.controllers[key] = controller{seen: time.Now(), name: name}
	}
	return r.controllers[key].name
}

// Settings lists some resources in a namespace, and returns what keep makes of their objects. A kind that is not served has none.
func (r *Reader) Settings(ctx context.Context, namespace string, keep func(desired.Declaration) []desired.Declaration, resources ...schema.GroupVersionResource) (all []desired.Declaration, err error) {
	for _, resource := range resources {
		list, err := r.Client.Dynamic.Resource(resource).Namespace(namespace).List(ctx, metav1.ListOptions{})
		if apierrors.IsNotFound(err) {
			continue
		} else if err != nil {
			return nil, err
		}
		for _, obj := range list.Items {
			id := object.ID{Group: resource.Group, Kind: obj.GetKind(), Namespace: namespace, Name: obj.GetName()}
			encoded, _ := obj.MarshalJSON() // It came from JSON.
			all = append(all, keep(desired.Declaration{ID: id, At: object.Position{File: "the cluster"}, JSON: encoded})...)
		}
	}
	return all, nil
}

// Get returns an object in the first of the versions that is served. It returns nil if there is none, or if it cannot be read.
func (r *Reader) Get(ctx context.Context, id object.ID, versions ...string) *unstructured.Unstructured {
	for _, version := range versions {
		kind := id.GroupKind().WithVersion(version)
		if r.wasUnserved(kind) {
			continue
		}
		resource := schema.GroupVersionResource{Group: id.Group, Version: version, Resource: strings.ToLower(id.Kind) + "s"}
		live, err := r.Client.Dynamic.Resource(resource).Namespace(id.Namespace).Get(ctx, id.Name, metav1.GetOptions{})
		if err == nil {
			return live
		}
		if kube.IsGone(err) || !apierrors.IsNotFound(err) {
			return nil
		}
		r.noteUnserved(kind)
	}
	return nil
}

func (r *Reader) wasUnserved(kind schema.GroupVersionKind) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return time.Since(r.unserved[kind]) < memory
}

func (r *Reader) noteUnserved(kind schema.GroupVersionKind) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.unserved[kind] = time.Now()
}
