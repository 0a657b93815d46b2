// Package takeover looks at the tool that Holdfast takes over from, as it stands in the
// cluster. It only reads. What it may not read, or cannot, counts as not there.
package takeover

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/interop/argocd"
	"github.com/holdfast-gitops/holdfast/interop/flux"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/object/policy"
)

// Patience is how soon a unit that waits for the tool looks again.
const Patience = 2 * time.Second

// memory is for how long one look at a controller, or at a missing kind, serves all units.
const memory = time.Second

// versions has those of each kind that the tools have served, newest first.
var versions = map[schema.GroupKind][]string{
	flux.Kustomization:    {"v1", "v1beta2"},
	flux.HelmRelease:      {"v2", "v2beta2", "v2beta1"},
	argocd.Application:    {"v1alpha1"},
	argocd.ApplicationSet: {"v1alpha1"},
}

// Rival is safe for concurrent use.
type Rival struct {
	client *kube.Client

	mu          sync.Mutex
	controllers map[object.ID]sighting
	// unserved has when each version of a kind was last found missing.
	unserved map[schema.GroupVersionKind]time.Time
}

type sighting struct {
	at        time.Time
	isRunning bool
	// name is the controller's kind and name, where those vary.
	name string
}

// New makes no request.
func New(client *kube.Client) *Rival {
	return &Rival{client: client, controllers: map[object.ID]sighting{}, unserved: map[schema.GroupVersionKind]time.Time{}}
}

// counterpart returns the tool's object for a unit, if it can have one.
func counterpart(spec units.Spec) (id object.ID, ok bool) {
	if spec.Name == config.RootUnit && !spec.IsDeclared() {
		return flux.Root, policy.ReadsFlux(spec.Read)
	}
	return spec.Origin.ID, versions[spec.Origin.ID.GroupKind()] != nil
}

// StillApplies says why a unit must not be synced yet, or returns "".
func (r *Rival) StillApplies(ctx context.Context, spec units.Spec) string {
	id, ok := counterpart(spec)
	if argocd.DeclaresUnit(id) {
		return r.argoStillApplies(ctx, spec)
	}
	controller := flux.ControllerOf(id)
	if !ok || !r.isRunning(ctx, controller) {
		return ""
	}
	live := r.get(ctx, id)
	if live == nil {
		return ""
	}
	if isSuspended, _, _ := unstructured.NestedBool(live.Object, "spec", "suspend"); isSuspended {
		return ""
	}
	return fmt.Sprintf("Flux still reconciles %s; to stop it, run: kubectl -n %s scale deployment %s --replicas=0", id, controller.Namespace, strings.Join(policy.FluxManagers, " "))
}

func (r *Rival) isRunning(ctx context.Context, controller object.ID) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if seen := r.controllers[controller]; time.Since(seen.at) < memory {
		return seen.isRunning
	}
	d, err := r.client.AppsV1().Deployments(controller.Namespace).Get(ctx, controller.Name, metav1.GetOptions{})
	isRunning := err == nil && (*d.Spec.Replicas > 0 || d.Status.Replicas > 0)
	r.controllers[controller] = sighting{at: time.Now(), isRunning: isRunning}
	return isRunning
}

func (r *Rival) get(ctx context.Context, id object.ID) *unstructured.Unstructured {
	for _, version := range versions[id.GroupKind()] {
		kind := id.GroupKind().WithVersion(version)
		if r.wasUnserved(kind) {
			continue
		}
		resource := schema.GroupVersionResource{Group: id.Group, Version: version, Resource: strings.ToLower(id.Kind) + "s"}
		live, err := r.client.Dynamic.Resource(resource).Namespace(id.Namespace).Get(ctx, id.Name, metav1.GetOptions{})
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

func (r *Rival) wasUnserved(kind schema.GroupVersionKind) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return time.Since(r.unserved[kind]) < memory
}

func (r *Rival) noteUnserved(kind schema.GroupVersionKind) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.unserved[kind] = time.Now()
}

// Strays names what the tool's inventory has for a unit, and its render does not.
func (r *Rival) Strays(ctx context.Context, spec units.Spec, rendered units.Rendered) (notices []string) {
	id, ok := counterpart(spec)
	isBootstrap := slices.ContainsFunc(rendered.Declarations, func(d desired.Declaration) bool { return d.ID == id })
	// A tenant must not learn what is in other namespaces.
	isOwn := spec.Origin.Account == "" || strings.HasPrefix(spec.Origin.Account, id.Namespace+"/")
	if !ok || !isOwn || isBootstrap && !spec.IsDeclared() {
		return nil
	}
	live := r.get(ctx, id)
	if live == nil {
		return nil
	}
	render := &desired.Render{Manifests: slices.Clone(rendered.Manifests), Namespace: spec.Namespace}
	for _, d := range rendered.Declarations {
		render.Manifests = append(render.Manifests, object.Manifest{ID: d.ID})
	}
	for _, held := range append(inventory(live), resources(live)...) {
		if _, isDeclared := render.Declares(held); !isDeclared {
			notices = append(notices, fmt.Sprintf("%s is in the inventory of %s, and not in git; it is left as it is", held, id))
		}
	}
	return notices
}

// inventory reads entries of the form namespace_name_group_kind, in which "__" stands for a colon.
func inventory(live *unstructured.Unstructured) (ids []object.ID) {
	entries, _, _ := unstructured.NestedSlice(live.Object, "status", "inventory", "entries")
	for _, entry := range entries {
		fields, _ := entry.(map[string]any)
		text, _ := fields["id"].(string)
		parts := strings.Split(text, "_")
		if n := len(parts); n >= 4 {
			name := strings.ReplaceAll(strings.Join(parts[1:n-2], "_"), "__", ":")
			ids = append(ids, object.ID{Namespace: parts[0], Name: name, Group: parts[n-2], Kind: parts[n-1]})
		}
	}
	return ids
}
