// Package kinds names the kinds that get special care, and orders all kinds.
package kinds

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/holdfast-gitops/holdfast/object"
)

// The API groups that are treated as a whole.
const (
	RBACGroup      = "rbac.authorization.k8s.io"
	AdmissionGroup = "admissionregistration.k8s.io"
)

// The kinds. A Claim is a PersistentVolumeClaim.
var (
	Namespace      = schema.GroupKind{Kind: "Namespace"}
	ConfigMap      = schema.GroupKind{Kind: "ConfigMap"}
	Secret         = schema.GroupKind{Kind: "Secret"}
	ServiceAccount = schema.GroupKind{Kind: "ServiceAccount"}
	Claim          = schema.GroupKind{Kind: "PersistentVolumeClaim"}
	Volume         = schema.GroupKind{Kind: "PersistentVolume"}
	Pod            = schema.GroupKind{Kind: "Pod"}
	Deployment     = schema.GroupKind{Group: "apps", Kind: "Deployment"}
	Service        = schema.GroupKind{Kind: "Service"}
	Ingress        = schema.GroupKind{Group: "networking.k8s.io", Kind: "Ingress"}
	Gateway        = schema.GroupKind{Group: "gateway.networking.k8s.io", Kind: "Gateway"}
	NetworkPolicy  = schema.GroupKind{Group: "networking.k8s.io", Kind: "NetworkPolicy"}
	Job            = schema.GroupKind{Group: "batch", Kind: "Job"}
	ClusterRole    = schema.GroupKind{Group: RBACGroup, Kind: "ClusterRole"}
	Autoscaler     = schema.GroupKind{Group: "autoscaling", Kind: "HorizontalPodAutoscaler"}
	CRD            = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
	APIService     = schema.GroupKind{Group: "apiregistration.k8s.io", Kind: "APIService"}
)

// Stage orders the objects of a sync. Those of one stage are applied in
// parallel, and deletion runs through the stages in reverse.
type Stage int

const (
	stageDefinitions Stage = iota
	// stageSetup includes Services, which pods learn of only when they start, and
	// autoscalers, which must exist by the time their target's replicas are yielded.
	stageSetup
	// stageBindings follows the roles, since the right to bind one depends on its rules.
	stageBindings
	stageWorkloads
	stageCustom
	// stageExtensions comes last, because an extension without its backend blocks requests.
	stageExtensions
)

// StageOf returns the stage in which an object is applied.
func StageOf(id object.ID) Stage {
	switch kind := id.GroupKind(); {
	case kind == Namespace, kind == CRD:
		return stageDefinitions
	case kind == APIService, id.Group == AdmissionGroup:
		return stageExtensions
	case isBinding(id):
		return stageBindings
	case IsCustom(id):
		return stageCustom
	case IsWorkload(id), id.Kind == "Ingress":
		return stageWorkloads
	default:
		return stageSetup
	}
}

// DeletionStageOf keeps an APIService until the objects that it serves are deleted.
func DeletionStageOf(id object.ID) Stage {
	if id.GroupKind() == APIService {
		return stageWorkloads
	}
	return StageOf(id)
}

// InStages groups items by stage, first to last.
func InStages[T any](items []T, stageOf func(T) Stage) [][]T {
	stages := make([][]T, stageExtensions+1)
	for _, item := range items {
		stages[stageOf(item)] = append(stages[stageOf(item)], item)
	}
	return slices.DeleteFunc(stages, func(items []T) bool { return len(items) == 0 })
}

// IsCustom reports whether an object's kind is none of Kubernetes' own.
func IsCustom(id object.ID) bool { return IsCustomGroup(id.Group) }

// IsCustomGroup reports whether an API group is not one of Kubernetes' own.
func IsCustomGroup(group string) bool { return !builtinGroups[group] }

var builtinGroups = func() map[string]bool {
	groups := map[string]bool{"apiextensions.k8s.io": true, "apiregistration.k8s.io": true}
	for _, version := range scheme.Scheme.PrioritizedVersionsAllGroups() {
		groups[version.Group] = true
	}
	return groups
}()

// IsWorkload reports whether an object runs pods.
func IsWorkload(id object.ID) bool {
	return id.Group == "apps" || id.Group == "batch" || id.Group == "" && (id.Kind == "Pod" || id.Kind == "ReplicationController")
}

func isBinding(id object.ID) bool {
	return id.Group == RBACGroup && (id.Kind == "RoleBinding" || id.Kind == "ClusterRoleBinding")
}

// IsConfig reports whether an object is a ConfigMap or a Secret.
func IsConfig(id object.ID) bool {
	return id.GroupKind() == ConfigMap || id.GroupKind() == Secret
}

// IsContainer reports whether deleting an object deletes others.
func IsContainer(id object.ID) bool {
	return id.GroupKind() == Namespace || id.GroupKind() == CRD
}

// Runs reports whether applying an object again would not run it again.
func Runs(id object.ID) bool {
	return Ends(id) || IsCustom(id)
}

// Ends reports whether an object is a Job or a Pod.
func Ends(id object.ID) bool { return id.GroupKind() == Job || id.GroupKind() == Pod }

// Holdfast's own kinds, which no cluster serves. A Unit declares one, and a Folder stands for a match of a glob.
var (
	Unit   = schema.GroupKind{Group: "holdfast.dev", Kind: "Unit"}
	Folder = schema.GroupKind{Group: "holdfast.dev", Kind: "Folder"}
)

// IsBalanced reports whether a controller in the cluster may make a load balancer for such an object.
func IsBalanced(id object.ID) bool {
	return id.GroupKind() == Ingress || id.GroupKind() == Service
}

// IsSurelyNamespaced is for where there is no cluster to ask. It knows only the commonest kinds.
func IsSurelyNamespaced(id object.ID) bool {
	common := []schema.GroupKind{ServiceAccount, Claim, Service, Ingress, NetworkPolicy, Autoscaler}
	return IsWorkload(id) || IsConfig(id) || Runs(id) && !IsCustom(id) || slices.Contains(common, id.GroupKind())
}
