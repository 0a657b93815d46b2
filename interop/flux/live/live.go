// Package live finds Flux in a cluster, and switches its objects off and on.
package live

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/agent/units/declared"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/interop/flux"
	"github.com/holdfast-gitops/holdfast/interop/flux/translate"
	"github.com/holdfast-gitops/holdfast/interop/tool"
	"github.com/holdfast-gitops/holdfast/interop/tool/live"
	"github.com/holdfast-gitops/holdfast/object"
)

const (
	sourceGroup = "source.toolkit.fluxcd.io"
	helmChart   = "HelmChart"
)

// Flux implements live.Tool.
type Flux struct{}

// Describe implements live.Tool.
func (Flux) Describe() tool.Tool { return flux.Tool }

// Kinds implements live.Tool.
func (Flux) Kinds() []schema.GroupKind {
	all := []schema.GroupKind{translate.Kustomization, translate.HelmRelease, translate.ResourceSet, translate.InputProvider}
	for _, kind := range []string{"GitRepository", "OCIRepository", "HelmRepository", helmChart} {
		all = append(all, schema.GroupKind{Group: sourceGroup, Kind: kind})
	}
	return all
}

// Controllers implements live.Tool. They have the same names however Flux is installed.
func (Flux) Controllers(ctx context.Context, c live.Cluster, _ []string) ([]*live.Object, error) {
	// The operator applies only if there are ResourceSets.
	found, err := c.List(ctx, translate.ResourceSet, "", metav1.ListOptions{Limit: 1})
	if err != nil {
		return nil, err
	}
	if len(found) > 0 {
		return deploymentsNamed(ctx, c, flux.Tool.Managers...)
	}
	return deploymentsNamed(ctx, c, flux.Controllers...)
}

func deploymentsNamed(ctx context.Context, c live.Cluster, names ...string) (all []*live.Object, err error) {
	if len(c.Namespaces) > 0 && !slices.Contains(c.Namespaces, flux.Namespace) {
		c.Namespaces = append(slices.Clip(c.Namespaces), flux.Namespace)
	}
	for _, name := range names {
		found, err := c.List(ctx, live.Deployment, "", metav1.ListOptions{FieldSelector: "metadata.name=" + name})
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	return all, nil
}

// Settings implements live.Tool.
func (f Flux) Settings(ctx context.Context, c live.Cluster, usual string) ([]desired.Declaration, error) {
	in := func(namespace string) ([]desired.Declaration, error) {
		instances := schema.GroupVersionResource{Group: "fluxcd.controlplane.io", Version: "v1", Resource: "fluxinstances"}
		return c.Settings(ctx, namespace, translate.SettingsIn, appsv1.SchemeGroupVersion.WithResource("deployments"), instances)
	}
	found, err := in(usual)
	if len(found) > 0 || err != nil {
		return found, err
	}
	// Anyone can give a Deployment such a name, so it counts only where Flux has objects.
	objects, err := c.List(ctx, translate.Kustomization, "", metav1.ListOptions{Limit: 1})
	if len(objects) == 0 {
		return nil, kube.UnlessForbidden(err)
	}
	controllers, err := f.Controllers(ctx, c, nil)
	if len(controllers) == 0 {
		return nil, kube.UnlessForbidden(err)
	}
	oldest := slices.MinFunc(controllers, func(a, b *live.Object) int { return a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time) })
	return in(oldest.GetNamespace())
}

// Retirement implements live.Tool.
func (Flux) Retirement(ctx context.Context, c live.Cluster) (r live.Retirement, err error) {
	if r.Reinstallers, err = deploymentsNamed(ctx, c, flux.Operator); err != nil {
		return r, err
	}
	imageControllers, err := deploymentsNamed(ctx, c, translate.ImageControllers...)
	policies, listErr := c.List(ctx, schema.GroupKind{Group: flux.ImageGroup, Kind: "ImagePolicy"}, "", metav1.ListOptions{Limit: 1})
	automations, automationsErr := c.List(ctx, schema.GroupKind{Group: flux.ImageGroup, Kind: "ImageUpdateAutomation"}, "", metav1.ListOptions{Limit: 1})
	isOfUnit := slices.ContainsFunc(imageControllers, func(obj *live.Object) bool { return obj.GetLabels()[object.LabelAgent] != "" })
	if r.Kinds = flux.Kinds(); isOfUnit || len(policies)+len(automations) > 0 {
		r.Kinds, r.Spares = []schema.GroupKind{translate.Kustomization, translate.HelmRelease, translate.ResourceSet}, "its image automation is in use"
	}
	return r, cmp.Or(err, listErr, automationsErr)
}

// IsHere implements live.Tool.
func (Flux) IsHere(obj *live.Object, _ declared.Home) bool {
	return live.At[any](obj.Object, "spec", "kubeConfig") == nil
}

// Needs implements live.Tool.
func (Flux) Needs(obj *live.Object) object.ID { return sourceOf(obj) }

var lockdownFlags = []string{"--default-service-account", "--no-cross-namespace-refs", "--no-remote-bases"}

// Findings implements live.Tool.
func (f Flux) Findings(ctx context.Context, c live.Cluster, controllers []*live.Object, inGit sets.Set[object.ID]) (all []tool.Finding, err error) {
	for _, controller := range controllers {
		var flags []string
		for _, container := range live.Items(controller.Object, "spec", "template", "spec", "containers") {
			for _, arg := range live.At[[]any](container, "args") {
				if name, _, _ := strings.Cut(fmt.Sprint(arg), "="); slices.Contains(lockdownFlags, name) {
					flags = append(flags, fmt.Sprint(arg))
				}
			}
		}
		if len(flags) > 0 {
			text := fmt.Sprintf("%s has %s; the agent keeps that in its store, so commit the Deployment if it is to outlast the store too", live.IDOf(controller), strings.Join(flags, " "))
			all = append(all, tool.Finding{Level: tool.Differs, Code: "Lockdown", Text: text})
		}
	}
	for _, kind := range flux.Kinds() {
		if slices.Contains(f.Kinds(), kind) {
			continue
		}
		found, err := c.List(ctx, kind, "", metav1.ListOptions{})
		if err != nil {
			return all, err
		}
		for _, obj := range found {
			id := live.IDOf(obj)
			if all = append(all, translate.Translator.Losses(desired.Declaration{ID: id})...); id.Group == translate.NotificationGroup && !inGit.Has(id) {
				all = append(all, tool.Finding{Level: tool.Lost, Code: "Notification", Text: id.String() + " is only in the cluster, where the agent does not read it; commit it"})
			}
		}
	}
	return all, nil
}
