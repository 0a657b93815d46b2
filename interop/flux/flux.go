// Package flux says what is Flux's in a cluster or a repository. The packages below it
// have all else that is particular to Flux.
package flux

import (
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/interop/tool"
	"github.com/holdfast-gitops/holdfast/object"
)

// Name is Flux's in the setting read.
const Name = "flux"

// Namespace is where Flux is usually installed, and also the name of its own repository.
const Namespace = "flux-system"

// Controllers apply Flux's objects, each under its own name as field manager.
var Controllers = []string{"kustomize-controller", "helm-controller"}

// Operator is the Deployment of the Flux Operator, its account and its field manager.
const Operator = "flux-operator"

// OperatorPrefix begins the keys of the annotations that the operator heeds.
const OperatorPrefix = "fluxcd.controlplane.io/"

// SetPrefix begins those of the labels by which it finds a ResourceSet's objects.
const SetPrefix = "resourceset." + OperatorPrefix

const (
	kustomizePrefix = "kustomize.toolkit.fluxcd.io/"
	helmPrefix      = "helm.toolkit.fluxcd.io/"
)

// These begin the keys of the labels and annotations that each controller heeds.
var (
	KustomizationWords = []string{kustomizePrefix}
	ReleaseWords       = []string{helmPrefix, "helm.sh/"}
)

// ImageGroup is the API group of its image automation.
const ImageGroup = "image.toolkit.fluxcd.io"

// Tool describes Flux.
var Tool = tool.Tool{
	Name: Name, Title: "Flux", Managers: append(slices.Clip(Controllers), Operator), Owns: owns, Word: "flux", Metrics: []string{"gotk_", "flux_instance_", "flux_resource"},
	ScansFolders: true, Namespace: Namespace, OrdinaryGroup: ImageGroup,
	Marks: []string{
		"/metadata/labels/kustomize.toolkit.fluxcd.io~1name", "/metadata/labels/kustomize.toolkit.fluxcd.io~1namespace",
		"/metadata/labels/helm.toolkit.fluxcd.io~1name", "/metadata/labels/helm.toolkit.fluxcd.io~1namespace",
		"/metadata/labels/resourceset.fluxcd.controlplane.io~1name", "/metadata/labels/resourceset.fluxcd.controlplane.io~1namespace",
	},
	Installers: []string{
		"HelmRelease.helm.toolkit.fluxcd.io", "Kustomization.kustomize.toolkit.fluxcd.io",
		"FluxInstance.fluxcd.controlplane.io", "ResourceSet.fluxcd.controlplane.io",
	},
	Vocabulary: tool.Vocabulary{
		Prefixes: []string{kustomizePrefix, helmPrefix, "fluxcd.io/ignore", "flux.weave.works/", OperatorPrefix + "prune"},
		Meanings: map[string]map[string]tool.Meaning{
			kustomizePrefix + "prune":      {"disabled": tool.PruneNever},
			kustomizePrefix + "force":      {"enabled": tool.Recreate},
			kustomizePrefix + "ssa":        {"ifnotpresent": tool.ApplyOnce, "merge": tool.ApplyMerge, "ignore": tool.ApplySkip},
			kustomizePrefix + "substitute": {"disabled": tool.NoSubstitution},
			kustomizePrefix + "reconcile":  {"disabled": tool.ApplySkip},
			helmPrefix + "driftdetection":  {"disabled": tool.DriftUntilChange},
			OperatorPrefix + "prune":       {"disabled": tool.PruneNever},
		},
		Harmless: map[string][]string{
			kustomizePrefix + "prune":      {"enabled"},
			kustomizePrefix + "force":      {"disabled"},
			kustomizePrefix + "ssa":        {"override"},
			kustomizePrefix + "substitute": {"enabled"},
			kustomizePrefix + "decrypt":    {"enabled", "disabled"},
			kustomizePrefix + "reconcile":  {"enabled"},
			helmPrefix + "driftdetection":  {"enabled"},
			OperatorPrefix + "prune":       {"enabled"},
		},
		Data:         []string{kustomizePrefix + "name", kustomizePrefix + "namespace", kustomizePrefix + "checksum", helmPrefix + "name", helmPrefix + "namespace"},
		Pause:        tool.Request{Key: kustomizePrefix + "reconcile", Word: "disabled"},
		NoDecryption: tool.Request{Key: kustomizePrefix + "decrypt", Word: "disabled"},
	},
}

// groups are the API groups of Flux and its operator, with their kinds. A mistyped kind is not
// Flux's, so the server refuses it. Taken out of the render, it would have its unit deleted.
var groups = map[string][]string{
	"kustomize.toolkit.fluxcd.io":    {"Kustomization"},
	"helm.toolkit.fluxcd.io":         {"HelmRelease"},
	"source.toolkit.fluxcd.io":       {"GitRepository", "OCIRepository", "HelmRepository", "HelmChart", "Bucket", "ExternalArtifact"},
	"notification.toolkit.fluxcd.io": {"Alert", "Provider", "Receiver"},
	"image.toolkit.fluxcd.io":        {"ImageRepository", "ImagePolicy", "ImageUpdateAutomation"},
	"source.extensions.fluxcd.io":    {"ArtifactGenerator"},
	"fluxcd.controlplane.io":         {"FluxInstance", "FluxReport", "ResourceSet", "ResourceSetInputProvider"},
}

// Kinds returns all of Flux's and its operator's.
func Kinds() (all []schema.GroupKind) {
	for _, group := range slices.Sorted(maps.Keys(groups)) {
		for _, kind := range groups[group] {
			all = append(all, schema.GroupKind{Group: group, Kind: kind})
		}
	}
	return all
}

// IsGroup reports whether an API group is Flux's, or its operator's.
func IsGroup(group string) bool { return groups[group] != nil }

const partOf = "app.kubernetes.io/part-of"

// installedKinds are those of its installation, beside CRDs.
var installedKinds = []string{"Namespace", "ServiceAccount", "Service", "Deployment", "NetworkPolicy", "ResourceQuota", "ClusterRole", "ClusterRoleBinding"}

func owns(id object.ID, obj metav1.Object) bool {
	_, defined, _ := strings.Cut(id.Name, ".")
	labels := obj.GetLabels()
	// People label their dashboards and monitors as part of Flux too.
	isInstalled := labels[partOf] == Name && labels["app.kubernetes.io/instance"] != "" && slices.Contains(installedKinds, id.Kind)
	isOfItsKinds := slices.Contains(groups[id.Group], id.Kind)
	isDefinition := id.Kind == "CustomResourceDefinition" && IsGroup(defined)
	return isOfItsKinds || isDefinition || isInstalled
}
