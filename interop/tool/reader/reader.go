// Package reader reads another tool's objects in the cluster. What it may not read, or cannot, counts as not there.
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

// Get returns an object in the first of the versions that is served, or nil.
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
