package policy

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/object"
)

// The tools' names in the setting read.
const (
	Flux   = "flux"
	ArgoCD = "argocd"
)

// Tools are all that it takes.
var Tools = []string{Flux, ArgoCD}

// These are where the tools are usually installed. Flux's is also the name of its own repository.
const (
	FluxNamespace   = "flux-system"
	ArgoCDNamespace = "argocd"
)

// ArgoGroup is the API group of Argo CD, and of the other Argo projects.
const ArgoGroup = "argoproj.io"

// Tool is one that Holdfast takes over from, and leaves able to take everything back.
type Tool struct {
	Name, Title string
	// Managers are the field managers with which it applies, and Marks point at what it finds its objects by.
	Managers, Marks []string
	// Owns reports whether an object is for the tool to read, or a part of its installation.
	Owns func(object.ID, metav1.Object) bool
	// Word is in the text of every such object.
	Word string
}

// FluxManagers are also the names of Flux's controllers.
var FluxManagers = []string{"kustomize-controller", "helm-controller"}

var tools = []Tool{{
	Name: Flux, Title: "Flux", Managers: FluxManagers, Owns: isFluxs, Word: "flux",
	Marks: []string{
		"/metadata/labels/kustomize.toolkit.fluxcd.io~1name", "/metadata/labels/kustomize.toolkit.fluxcd.io~1namespace",
		"/metadata/labels/helm.toolkit.fluxcd.io~1name", "/metadata/labels/helm.toolkit.fluxcd.io~1namespace",
	},
}, {
	Name: ArgoCD, Title: "Argo CD", Managers: []string{"argocd-controller", "argocd-application-controller"}, Owns: isArgoCDs, Word: "argo",
	Marks: []string{
		"/metadata/annotations/argocd.argoproj.io~1tracking-id", "/metadata/annotations/argocd.argoproj.io~1installation-id",
		"/metadata/labels/app.kubernetes.io~1instance", "/metadata/labels/argocd.argoproj.io~1instance",
	},
}}

// Toolset is the setting read, in a form that compares.
type Toolset uint8

// ToolsetOf passes over a name that it does not know.
func ToolsetOf(names []string) (set Toolset) {
	for i, tool := range tools {
		if slices.Contains(names, tool.Name) {
			set |= 1 << i
		}
	}
	return set
}

// Tools returns those in the set.
func (set Toolset) Tools() (members []Tool) {
	for i, tool := range tools {
		if set&(1<<i) != 0 {
			members = append(members, tool)
		}
	}
	return members
}

// ReadsFlux takes the setting read.
func ReadsFlux(names []string) bool { return slices.Contains(names, Flux) }

// fluxGroups are the API groups of Flux and its operator, with their kinds. A mistyped kind is not
// Flux's, so the server refuses it. Taken out of the render, it would have its unit deleted.
var fluxGroups = map[string][]string{
	"kustomize.toolkit.fluxcd.io":    {"Kustomization"},
	"helm.toolkit.fluxcd.io":         {"HelmRelease"},
	"source.toolkit.fluxcd.io":       {"GitRepository", "OCIRepository", "HelmRepository", "HelmChart", "Bucket", "ExternalArtifact"},
	"notification.toolkit.fluxcd.io": {"Alert", "Provider", "Receiver"},
	"image.toolkit.fluxcd.io":        {"ImageRepository", "ImagePolicy", "ImageUpdateAutomation"},
	"source.extensions.fluxcd.io":    {"ArtifactGenerator"},
	"fluxcd.controlplane.io":         {"FluxInstance", "FluxReport", "ResourceSet", "ResourceSetInputProvider"},
}

// IsFluxGroup reports whether an API group is Flux's, or its operator's.
func IsFluxGroup(group string) bool { return fluxGroups[group] != nil }

const partOf = "app.kubernetes.io/part-of"

// fluxsKinds are those of its installation, beside CRDs.
var fluxsKinds = []string{"Namespace", "ServiceAccount", "Service", "Deployment", "NetworkPolicy", "ResourceQuota", "ClusterRole", "ClusterRoleBinding"}

func isFluxs(id object.ID, obj metav1.Object) bool {
	_, defined, _ := strings.Cut(id.Name, ".")
	labels := obj.GetLabels()
	// People label their dashboards and monitors as part of Flux too.
	isInstalled := labels[partOf] == Flux && labels["app.kubernetes.io/instance"] != "" && slices.Contains(fluxsKinds, id.Kind)
	isOfItsKinds := slices.Contains(fluxGroups[id.Group], id.Kind)
	isDefinition := id.Kind == "CustomResourceDefinition" && IsFluxGroup(defined)
	return isOfItsKinds || isDefinition || isInstalled
}

func isArgoCDs(id object.ID, obj metav1.Object) bool {
	for _, kind := range []string{"Application", "ApplicationSet", "AppProject"} {
		isDefinition := id.Kind == "CustomResourceDefinition" && id.Name == strings.ToLower(kind)+"s."+ArgoGroup
		if isDefinition || id.Group == ArgoGroup && id.Kind == kind {
			return true
		}
	}
	// The agent needs the repositories' credentials too, and the ConfigMaps that go with them.
	labels := obj.GetLabels()
	isForRepositories := labels["argocd.argoproj.io/secret-type"] != "" || id.Name == ArgoKnownHosts || id.Name == ArgoCertificates
	return labels[partOf] == ArgoCD && !isForRepositories
}

// These ConfigMaps of Argo CD's say which hosts it trusts.
const (
	ArgoKnownHosts   = "argocd-ssh-known-hosts-cm"
	ArgoCertificates = "argocd-tls-certs-cm"
)
