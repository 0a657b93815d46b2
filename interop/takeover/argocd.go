package takeover

import (
	"context"
	"fmt"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/object"
)

// argoController ends the name of the controller, however Argo CD was installed.
const argoController = "application-controller"

func (r *Rival) argoStillApplies(ctx context.Context, spec units.Spec) string {
	if spec.Derived.ArgoCD == nil {
		return ""
	}
	namespace := spec.Derived.ArgoCD.Namespace
	controller := r.argoIn(ctx, namespace)
	if controller == "" {
		return ""
	}
	live := r.get(ctx, spec.Origin.ID)
	if live == nil || live.GetAnnotations()["argocd.argoproj.io/skip-reconcile"] == "true" {
		return ""
	}
	return fmt.Sprintf("Argo CD still reconciles %s; to stop it, run: kubectl -n %s scale %s --replicas=0", spec.Origin.ID, namespace, controller)
}

// argoIn returns the kind and name of an application controller that runs in a namespace, or "".
func (r *Rival) argoIn(ctx context.Context, namespace string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	key := object.ID{Namespace: namespace, Name: argoController}
	if seen := r.controllers[key]; time.Since(seen.at) < memory {
		return seen.name
	}
	var running string
	for _, kind := range []string{"statefulset", "deployment"} {
		list, err := r.client.Dynamic.Resource(appsv1.SchemeGroupVersion.WithResource(kind+"s")).Namespace(namespace).List(ctx, metav1.ListOptions{})
		for i := 0; err == nil && i < len(list.Items); i++ {
			workload := list.Items[i]
			wanted, _, _ := unstructured.NestedInt64(workload.Object, "spec", "replicas")
			present, _, _ := unstructured.NestedInt64(workload.Object, "status", "replicas")
			if strings.HasSuffix(workload.GetName(), argoController) && wanted+present > 0 {
				running = kind + "/" + workload.GetName()
			}
		}
	}
	r.controllers[key] = sighting{at: time.Now(), name: running}
	return running
}

// resources returns those that an Application tracks, but for its hooks.
func resources(live *unstructured.Unstructured) (ids []object.ID) {
	entries, _, _ := unstructured.NestedSlice(live.Object, "status", "resources")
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
