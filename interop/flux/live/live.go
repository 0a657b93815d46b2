// Package live looks at Flux as it stands in a cluster. It only reads.
package live

import (
	"context"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/interop/flux"
	fluxtranslate "github.com/holdfast-gitops/holdfast/interop/flux/translate"
	"github.com/holdfast-gitops/holdfast/interop/tool/reader"
	"github.com/holdfast-gitops/holdfast/object"
)

// versions has those of each kind that Flux has served, newest first.
var versions = map[schema.GroupKind][]string{
	fluxtranslate.Kustomization: {"v1", "v1beta2"},
	fluxtranslate.HelmRelease:   {"v2", "v2beta2", "v2beta1"},
}

// Installation is Flux as it stands in a cluster.
type Installation struct{ *reader.Reader }

// Counterpart returns Flux's object for a unit, if it can have one.
func (Installation) Counterpart(spec units.Spec) (id object.ID, ok bool) {
	if spec.Name == config.RootUnit && !spec.IsDeclared() {
		return fluxtranslate.Root, slices.Contains(spec.Read, flux.Name)
	}
	return spec.Origin.ID, versions[spec.Origin.ID.GroupKind()] != nil
}

// StillApplies says how to stop Flux if it reconciles that object, or returns "".
func (in Installation) StillApplies(ctx context.Context, _ units.Spec, id object.ID) string {
	controller := fluxtranslate.ControllerOf(id)
	if !in.isRunning(ctx, controller) {
		return ""
	}
	obj := in.Get(ctx, id, versions[id.GroupKind()]...)
	if obj == nil {
		return ""
	}
	if isSuspended, _, _ := unstructured.NestedBool(obj.Object, "spec", "suspend"); isSuspended {
		return ""
	}
	return fmt.Sprintf("Flux still reconciles %s; to stop it, run: kubectl -n %s scale deployment %s --replicas=0", id, controller.Namespace, strings.Join(flux.Controllers, " "))
}

func (in Installation) isRunning(ctx context.Context, controller object.ID) bool {
	return in.Controller(controller, func() string {
		d, err := in.Client.AppsV1().Deployments(controller.Namespace).Get(ctx, controller.Name, metav1.GetOptions{})
		if err != nil || *d.Spec.Replicas+d.Status.Replicas == 0 {
			return ""
		}
		return d.Name
	}) != ""
}

// Inventory reads entries of the form namespace_name_group_kind, in which "__" stands for a colon.
func (in Installation) Inventory(ctx context.Context, id object.ID) (ids []object.ID) {
	obj := in.Get(ctx, id, versions[id.GroupKind()]...)
	if obj == nil {
		return nil
	}
	entries, _, _ := unstructured.NestedSlice(obj.Object, "status", "inventory", "entries")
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

// Settings returns what its controllers and its operator's instance say about all its objects.
func (in Installation) Settings(ctx context.Context, namespace string) ([]desired.Declaration, error) {
	instances := schema.GroupVersionResource{Group: "fluxcd.controlplane.io", Version: "v1", Resource: "fluxinstances"}
	return in.Reader.Settings(ctx, namespace, fluxtranslate.SettingsIn, appsv1.SchemeGroupVersion.WithResource("deployments"), instances)
}
