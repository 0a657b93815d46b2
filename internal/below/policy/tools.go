package policy

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/object"
)

// Flux is the tool's name in the setting read.
const Flux = "flux"

// Tools are all that it takes.
var Tools = []string{Flux}

// FluxNamespace is where Flux is installed, and also the name of its own repository.
const FluxNamespace = "flux-system"

// IsFluxGroup reports whether an API group is Flux's, or its operator's.
func IsFluxGroup(group string) bool {
	return strings.HasSuffix(group, ".toolkit.fluxcd.io") || group == "source.extensions.fluxcd.io" || group == "fluxcd.controlplane.io"
}

// fluxsKinds are those of its installation, beside CRDs.
var fluxsKinds = []string{"Namespace", "ServiceAccount", "Service", "Deployment", "NetworkPolicy", "ResourceQuota", "ClusterRole", "ClusterRoleBinding"}

// IsFluxs reports whether an object is for Flux to read, or a part of Flux's own installation.
func IsFluxs(id object.ID, obj metav1.Object) bool {
	_, defined, _ := strings.Cut(id.Name, ".")
	labels := obj.GetLabels()
	// People label their dashboards and monitors as part of Flux too.
	isInstalled := labels["app.kubernetes.io/part-of"] == Flux && labels["app.kubernetes.io/instance"] != "" && slices.Contains(fluxsKinds, id.Kind)
	return IsFluxGroup(id.Group) || id.Kind == "CustomResourceDefinition" && IsFluxGroup(defined) || isInstalled
}

// FluxManagers are the field managers with which Flux applies.
var FluxManagers = []string{"kustomize-controller", "helm-controller"}

// FluxMarks point at the labels with which Flux finds its objects again.
var FluxMarks = []string{
	"/metadata/labels/kustomize.toolkit.fluxcd.io~1name", "/metadata/labels/kustomize.toolkit.fluxcd.io~1namespace",
	"/metadata/labels/helm.toolkit.fluxcd.io~1name", "/metadata/labels/helm.toolkit.fluxcd.io~1namespace",
}

// ReadsFlux takes the setting read.
func ReadsFlux(tools []string) bool { return slices.Contains(tools, Flux) }
