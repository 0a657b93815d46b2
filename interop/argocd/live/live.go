// Package live looks at Argo CD as it stands in a cluster. It only reads.
package live

import (
	"context"
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	argocdtranslate "github.com/holdfast-gitops/holdfast/interop/argocd/translate"
	"github.com/holdfast-gitops/holdfast/interop/tool/reader"
	"github.com/holdfast-gitops/holdfast/object"
)

const version = "v1alpha1"

// controllerSuffix ends the name of the controller, however Argo CD was installed.
const controllerSuffix = "application-controller"

// Installation is Argo CD as it stands in a cluster.
type Installation struct{ *reader.Reader }

// Counterpart returns Argo CD's object for a unit, if it can have one.
func (Installation) Counterpart(spec units.Spec) (id object.ID, ok bool) {
	return spec.Origin.ID, argocdtranslate.DeclaresUnit(spec.Origin.ID)
}

// StillApplies says how to stop Argo CD if it reconciles that object, or returns "".
func (in Installation) StillApplies(ctx context.Context, spec units.Spec, id object.ID) string {
	if spec.Derived.Project == nil {
		return ""
	}
	namespace := spec.Derived.Project.Namespace
	controller := in.Controller(object.ID{Namespace: namespace, Name: controllerSuffix}, func() string { return in.controllerIn(ctx, namespace) })
	if controller == "" {
		return ""
	}
	obj := in.Get(ctx, id, version)
	if obj == nil || obj.GetAnnotations()["argocd.argoproj.io/skip-reconcile"] == "true" {
		return ""
	}
	return fmt.Sprintf("Argo CD still reconciles %s; to stop it, run: kubectl -n %s scale %s --replicas=0", id, namespace, controller)
}

// controllerIn returns the kind and name of an application controller that runs in a namespace, or "".
func (in Installation) controllerIn(ctx context.Context, namespace string) (running string) {
	for _, kind := range []string{"statefulset", "deployment"} {
		list, err := in.Client.Dynamic.Resource(appsv1.SchemeGroupVersion.WithResource(kind+"s")).Namespace(namespace).List(ctx, metav1.ListOptions{})
		for i := 0; err == nil && i < len(list.Items); i++ {
			workload := list.Items[i]
			wanted, _, _ := unstructured.NestedInt64(workload.Object, "spec", "replicas")
			present, _, _ := unstructured.NestedInt64(workload.Object, "status", "replicas")
			if strings.HasSuffix(workload.GetName(), controllerSuffix) && wanted+present > 0 {
				running = kind + "/" + workload.GetName()
			}
		}
	}
	return running
}

// Inventory returns what an Application tracks, but for its hooks.
func (in Installation) Inventory(ctx context.Context, id object.ID) (ids []object.ID) {
	obj := in.Get(ctx, id, version)
	if obj == nil {
		return nil
	}
	entries, _, _ := unstructured.NestedSlice(obj.Object, "status", "resources")
	for _, entry := range entries {
		fields, _ := entry.(map[string]any)
		text := func(key string) string {
			value, _ := fields[key].(string)
			return value
		}
		if fields["hook"] != true {
			ids = append(ids, object.ID{Group: text("group"), Kind: text("kind"), Namespace: text("namespace"), Name: text("name")})
		}
	}
	return ids
}

// Settings returns its ConfigMaps that bear on what is applied, and its projects.
func (in Installation) Settings(ctx context.Context, namespace string) ([]desired.Declaration, error) {
	projects := argocdtranslate.AppProject.WithVersion(version).GroupVersion().WithResource("appprojects")
	return in.Reader.Settings(ctx, namespace, argocdtranslate.SettingsIn, corev1.SchemeGroupVersion.WithResource("configmaps"), projects)
}
