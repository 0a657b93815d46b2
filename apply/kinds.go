package apply

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/internal/below/cluster"
	"github.com/holdfast-gitops/holdfast/object"
)

const (
	rbacGroup      = "rbac.authorization.k8s.io"
	admissionGroup = "admissionregistration.k8s.io"
)

var (
	kindNamespace      = schema.GroupKind{Kind: "Namespace"}
	kindConfigMap      = schema.GroupKind{Kind: "ConfigMap"}
	kindSecret         = schema.GroupKind{Kind: "Secret"}
	kindServiceAccount = schema.GroupKind{Kind: "ServiceAccount"}
	kindClaim          = schema.GroupKind{Kind: "PersistentVolumeClaim"}
	kindVolume         = schema.GroupKind{Kind: "PersistentVolume"}
	kindPod            = schema.GroupKind{Kind: "Pod"}
	kindDeployment     = schema.GroupKind{Group: "apps", Kind: "Deployment"}
	kindService        = schema.GroupKind{Kind: "Service"}
	kindJob            = schema.GroupKind{Group: "batch", Kind: "Job"}
	kindClusterRole    = schema.GroupKind{Group: rbacGroup, Kind: "ClusterRole"}
	kindAutoscaler     = schema.GroupKind{Group: "autoscaling", Kind: "HorizontalPodAutoscaler"}
	kindCRD            = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
	kindAPIService     = schema.GroupKind{Group: "apiregistration.k8s.io", Kind: "APIService"}
)

// stage orders the objects of a sync. Those of one stage are applied in
// parallel, and deletion runs through the stages in reverse.
type stage int

const (
	stageDefinitions stage = iota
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

func stageOf(id object.ID) stage {
	switch kind := id.GroupKind(); {
	case kind == kindNamespace, kind == kindCRD:
		return stageDefinitions
	case kind == kindAPIService, id.Group == admissionGroup:
		return stageExtensions
	case isBinding(id):
		return stageBindings
	case isCustom(id):
		return stageCustom
	case isWorkload(id), id.Kind == "Ingress":
		return stageWorkloads
	default:
		return stageSetup
	}
}

// deletionStageOf keeps an APIService until the objects that it serves are deleted.
func deletionStageOf(id object.ID) stage {
	if id.GroupKind() == kindAPIService {
		return stageWorkloads
	}
	return stageOf(id)
}

// inStages groups items by stage, first to last.
func inStages[T any](items []T, stageOf func(T) stage) [][]T {
	stages := make([][]T, stageExtensions+1)
	for _, item := range items {
		stages[stageOf(item)] = append(stages[stageOf(item)], item)
	}
	return slices.DeleteFunc(stages, func(items []T) bool { return len(items) == 0 })
}

func isCustom(id object.ID) bool { return cluster.IsCustom(id.Group) }

func isWorkload(id object.ID) bool {
	return id.Group == "apps" || id.Group == "batch" || id.Group == "" && (id.Kind == "Pod" || id.Kind == "ReplicationController")
}

func isBinding(id object.ID) bool {
	return id.Group == rbacGroup && (id.Kind == "RoleBinding" || id.Kind == "ClusterRoleBinding")
}

func isConfig(id object.ID) bool {
	return id.GroupKind() == kindConfigMap || id.GroupKind() == kindSecret
}

// isContainer reports whether deleting an object deletes others.
func isContainer(id object.ID) bool {
	return id.GroupKind() == kindNamespace || id.GroupKind() == kindCRD
}
