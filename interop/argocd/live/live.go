// Package live finds Argo CD in a cluster, switches its objects off and on, and reads its logins.
package live

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/agent/units/declared"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/interop/argocd"
	"github.com/holdfast-gitops/holdfast/interop/argocd/translate"
	"github.com/holdfast-gitops/holdfast/interop/tool"
	"github.com/holdfast-gitops/holdfast/interop/tool/live"
	"github.com/holdfast-gitops/holdfast/object"
)

// controllerSuffix ends the name of the controller, however Argo CD was installed.
const controllerSuffix = "application-controller"

// ArgoCD implements live.Tool.
type ArgoCD struct{}

// Describe implements live.Tool.
func (ArgoCD) Describe() tool.Tool { return argocd.Tool }

// Kinds implements live.Tool.
func (ArgoCD) Kinds() []schema.GroupKind {
	return []schema.GroupKind{translate.Application, translate.ApplicationSet, translate.AppProject}
}

// Controllers implements live.Tool. Far from its objects, only a label finds one.
func (ArgoCD) Controllers(ctx context.Context, c live.Cluster, near []string) ([]*live.Object, error) {
	found := live.Objects{}
	for _, namespace := range append(slices.Clip(near), "") {
		var options metav1.ListOptions
		if namespace == "" {
			options.LabelSelector = "app.kubernetes.io/component=" + controllerSuffix
		}
		for _, kind := range []schema.GroupKind{live.StatefulSet, live.Deployment} {
			workloads, err := c.List(ctx, kind, namespace, options)
			if err != nil {
				return nil, err
			}
			for _, workload := range workloads {
				if strings.HasSuffix(workload.GetName(), controllerSuffix) {
					found[live.IDOf(workload)] = workload
				}
			}
		}
	}
	var all []*live.Object
	for _, id := range found.IDs() {
		all = append(all, found[id])
	}
	return all, nil
}

// Settings implements live.Tool, with its ConfigMaps that bear on what is applied, and its projects.
func (ArgoCD) Settings(ctx context.Context, c live.Cluster, namespace string) ([]desired.Declaration, error) {
	projects := schema.GroupVersionResource{Group: argocd.Group, Version: "v1alpha1", Resource: "appprojects"}
	return c.Settings(ctx, namespace, translate.SettingsIn, corev1.SchemeGroupVersion.WithResource("configmaps"), projects)
}

// Retirement implements live.Tool. Projects stay, since units may have their limits from there.
func (ArgoCD) Retirement(context.Context, live.Cluster) (live.Retirement, error) {
	return live.Retirement{Kinds: []schema.GroupKind{translate.ApplicationSet, translate.Application}}, nil
}

// IsHere implements live.Tool.
func (ArgoCD) IsHere(obj *live.Object, home declared.Home) bool {
	return translate.IsForThisCluster(obj, home)
}

// Needs implements live.Tool. Argo CD makes the project default by itself.
func (ArgoCD) Needs(obj *live.Object) object.ID {
	name := live.At[string](obj.Object, "spec", "project")
	if name == "" || name == "default" {
		return object.ID{}
	}
	return object.ID{Group: argocd.Group, Kind: translate.AppProject.Kind, Namespace: obj.GetNamespace(), Name: name}
}

// Findings implements live.Tool.
func (ArgoCD) Findings(ctx context.Context, c live.Cluster, controllers []*live.Object, _ sets.Set[object.ID]) (all []tool.Finding, err error) {
	for _, controller := range controllers {
		configMaps, err := c.List(ctx, schema.GroupKind{Kind: "ConfigMap"}, controller.GetNamespace(), metav1.ListOptions{})
		if err != nil {
			return all, err
		}
		logins, err := c.List(ctx, kinds.Secret, controller.GetNamespace(), metav1.ListOptions{LabelSelector: translate.SecretSelector})
		if err != nil {
			return all, err
		}
		for _, obj := range append(configMaps, logins...) {
			encoded, _ := obj.MarshalJSON() // It came from JSON.
			all = append(all, translate.Translator.Losses(desired.Declaration{ID: live.IDOf(obj), JSON: encoded})...)
		}
	}
	updaters, err := c.List(ctx, translate.ImageUpdater, "", metav1.ListOptions{})
	for _, obj := range updaters {
		all = append(all, translate.Translator.Losses(desired.Declaration{ID: live.IDOf(obj)})...)
	}
	return all, err
}
