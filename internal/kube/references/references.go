// Package references has the one table of what objects of the built-in kinds and of the Gateway API need.
package references

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/object/policy"
)

// A reference is a field that names another object.
type reference struct {
	// path leads to the mapping that has the name, through any lists.
	path string
	// name is the key of the name. The kind is that which is meant unless the mapping says another.
	name string
	kind schema.GroupKind
}

const gatewayGroup = "gateway.networking.k8s.io"

var (
	priorityClass = schema.GroupKind{Group: "scheduling.k8s.io", Kind: "PriorityClass"}
	runtimeClass  = schema.GroupKind{Group: "node.k8s.io", Kind: "RuntimeClass"}
	role          = schema.GroupKind{Group: kinds.RBACGroup, Kind: "Role"}
)

// needable has the kinds that a reference can lead to, and whether each is namespaced.
var needable = map[schema.GroupKind]bool{
	kinds.Secret: true, kinds.ConfigMap: true, kinds.ServiceAccount: true, kinds.Claim: true, kinds.Service: true, role: true, kinds.Gateway: true,
	kinds.ClusterRole: false, priorityClass: false, runtimeClass: false,
}

func ofPodSpec(at string) []reference {
	all := []reference{
		{"", "serviceAccountName", kinds.ServiceAccount}, {"", "serviceAccount", kinds.ServiceAccount},
		{"", "priorityClassName", priorityClass}, {"", "runtimeClassName", runtimeClass},
		{".imagePullSecrets", "name", kinds.Secret},
		{".volumes.secret", "secretName", kinds.Secret}, {".volumes.configMap", "name", kinds.ConfigMap},
		{".volumes.projected.sources.secret", "name", kinds.Secret}, {".volumes.projected.sources.configMap", "name", kinds.ConfigMap},
		{".volumes.persistentVolumeClaim", "claimName", kinds.Claim}, {".volumes.csi.nodePublishSecretRef", "name", kinds.Secret},
	}
	for _, list := range []string{".containers", ".initContainers"} {
		all = append(all,
			reference{list + ".envFrom.secretRef", "name", kinds.Secret}, reference{list + ".envFrom.configMapRef", "name", kinds.ConfigMap},
			reference{list + ".env.valueFrom.secretKeyRef", "name", kinds.Secret}, reference{list + ".env.valueFrom.configMapKeyRef", "name", kinds.ConfigMap})
	}
	for i := range all {
		all[i].path = at + all[i].path
	}
	return all
}

var (
	ofTemplate = ofPodSpec("spec.template.spec")
	ofBinding  = []reference{{"roleRef", "name", role}}
	ofWebhooks = []reference{{"webhooks.clientConfig.service", "name", kinds.Service}}
	ofRoute    = []reference{
		{"spec.rules.backendRefs", "name", kinds.Service}, {"spec.rules.filters.requestMirror.backendRef", "name", kinds.Service}, {"spec.parentRefs", "name", kinds.Gateway},
	}
)

// namespaced and clusterWide have the references of each kind, by "Kind.group".
var (
	namespaced = map[string][]reference{
		"Pod": ofPodSpec("spec"), "CronJob.batch": ofPodSpec("spec.jobTemplate.spec.template.spec"),
		"Deployment.apps": ofTemplate, "StatefulSet.apps": ofTemplate, "DaemonSet.apps": ofTemplate, "ReplicaSet.apps": ofTemplate,
		"Job.batch": ofTemplate, "ReplicationController": ofTemplate,
		"Ingress.networking.k8s.io": {
			{"spec.rules.http.paths.backend.service", "name", kinds.Service}, {"spec.defaultBackend.service", "name", kinds.Service}, {"spec.tls", "secretName", kinds.Secret},
		},
		"RoleBinding." + kinds.RBACGroup: ofBinding,
		"Gateway." + gatewayGroup:        {{"spec.listeners.tls.certificateRefs", "name", kinds.Secret}},
		"ListenerSet." + gatewayGroup:    {{"spec.listeners.tls.certificateRefs", "name", kinds.Secret}},
		"HTTPRoute." + gatewayGroup:      ofRoute, "GRPCRoute." + gatewayGroup: ofRoute, "TLSRoute." + gatewayGroup: ofRoute,
		"TCPRoute." + gatewayGroup: ofRoute, "UDPRoute." + gatewayGroup: ofRoute,
		"BackendTLSPolicy." + gatewayGroup: {{"spec.validation.caCertificateRefs", "name", kinds.ConfigMap}},
	}
	clusterWide = map[string][]reference{
		"ClusterRoleBinding." + kinds.RBACGroup:                  ofBinding,
		"ValidatingWebhookConfiguration." + kinds.AdmissionGroup: ofWebhooks,
		"MutatingWebhookConfiguration." + kinds.AdmissionGroup:   ofWebhooks,
		kinds.APIService.String():                                {{"spec.service", "name", kinds.Service}},
		kinds.CRD.String():                                       {{"spec.conversion.webhook.clientConfig.service", "name", kinds.Service}},
	}
)

var byKind = func() map[schema.GroupKind][]reference {
	all := map[schema.GroupKind][]reference{}
	for _, table := range []map[string][]reference{namespaced, clusterWide} {
		for kind, list := range table {
			all[schema.ParseGroupKind(kind)] = list
		}
	}
	return all
}()

// CanBeNeeded reports whether any reference can lead to an object's kind.
func CanBeNeeded(id object.ID) bool {
	_, isListed := needable[id.GroupKind()]
	return isListed
}

// IsBuiltIn reports whether Kubernetes itself makes an object that others refer to.
func IsBuiltIn(id object.ID) bool {
	names := []string{"cluster-admin", "admin", "edit", "view", "kube-root-ca.crt", "extension-apiserver-authentication-reader"}
	return strings.HasPrefix(id.Name, "system:") || id.GroupKind() == priorityClass && strings.HasPrefix(id.Name, "system-") || slices.Contains(names, id.Name)
}

// AnyCanRefer reports whether objects of any of the kinds can need others.
func AnyCanRefer(all iter.Seq[schema.GroupKind]) bool {
	for kind := range all {
		if byKind[kind] != nil {
			return true
		}
	}
	return false
}

// IsNamespaced is for the kinds that can need others.
func IsNamespaced(id object.ID) bool {
	return byKind[id.GroupKind()] != nil && namespaced[id.GroupKind().String()] != nil
}

// Needs reports whether an object cannot work without another.
func Needs(id object.ID, content json.RawMessage, other object.ID) bool {
	// The search for the name spares most manifests a parse.
	return byKind[id.GroupKind()] != nil && bytes.Contains(content, []byte(`"`+other.Name+`"`)) && slices.Contains(Of(id, content), other)
}

// Of returns what an object cannot work without. A reference that is optional is none.
func Of(id object.ID, content json.RawMessage) (needed []object.ID) {
	list := byKind[id.GroupKind()]
	if list == nil {
		return nil
	}
	obj := manifest.Parse(content)
	// A hook that never runs, such as a chart's test, needs nothing.
	if options, _ := policy.Of(obj); options.NeverRuns() { // Planning refuses a faulty one.
		return nil
	}
	for _, r := range list {
		for _, fields := range mappingsAt(obj.Object, strings.Split(r.path, ".")) {
			if target, ok := r.targetOf(fields, id.Namespace); ok && !slices.Contains(needed, target) {
				needed = append(needed, target)
			}
		}
	}
	return needed
}

func (r reference) targetOf(fields map[string]any, namespace string) (id object.ID, ok bool) {
	text := func(key, otherwise string) string {
		if value, isText := fields[key].(string); isText {
			return value
		}
		return otherwise
	}
	id = object.ID{Group: text("group", r.kind.Group), Kind: text("kind", r.kind.Kind), Name: text(r.name, "")}
	isNamespaced, isNeedable := needable[id.GroupKind()]
	if isNamespaced {
		id.Namespace = cmp.Or(text("namespace", ""), namespace)
	}
	// Kubernetes makes that account again by itself.
	isDefault := r.kind == kinds.ServiceAccount && id.Name == "default"
	return id, isNeedable && id.Name != "" && fields["optional"] != true && !isDefault
}

func mappingsAt(node any, path []string) (found []map[string]any) {
	switch node := node.(type) {
	case []any:
		for _, item := range node {
			found = append(found, mappingsAt(item, path)...)
		}
	case map[string]any:
		if len(path) == 0 {
			return []map[string]any{node}
		}
		return mappingsAt(node[path[0]], path[1:])
	}
	return found
}

// FieldOf returns the path of a field in which an object names another that it needs.
func FieldOf(content json.RawMessage, needed object.ID) string {
	var search func(value any, path string) string
	search = func(value any, path string) string {
		switch value := value.(type) {
		case map[string]any:
			for _, key := range slices.Sorted(maps.Keys(value)) {
				if value[key] == needed.Name && isReference(indexes.ReplaceAllString(path, "")+"."+key, needed) {
					return path + "." + key
				} else if found := search(value[key], path+"."+key); found != "" {
					return found
				}
			}
		case []any:
			for i, item := range value {
				if found := search(item, fmt.Sprintf("%s[%d]", path, i)); found != "" {
					return found
				}
			}
		}
		return ""
	}
	return strings.TrimPrefix(search(manifest.Parse(content).Object, ""), ".")
}

var indexes = regexp.MustCompile(`\[\d+]`)

func isReference(path string, to object.ID) bool {
	for _, all := range byKind {
		if slices.ContainsFunc(all, func(r reference) bool {
			return "."+r.path+"."+r.name == path && (r.kind == to.GroupKind() || r.kind == role)
		}) {
			return true
		}
	}
	return false
}
