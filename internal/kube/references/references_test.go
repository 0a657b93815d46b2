package references

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/object"
)

func TestWhatObjectsNeed(t *testing.T) {
	const template = `{serviceAccountName: runner, priorityClassName: high, imagePullSecrets: [{name: pull}],
	  volumes: [{secret: {secretName: tls}}, {configMap: {name: spare, optional: true}}, {persistentVolumeClaim: {claimName: data}}, {projected: {sources: [{configMap: {name: trust}}]}}],
	  initContainers: [{env: [{name: A, valueFrom: {secretKeyRef: {name: login, key: a}}}]}]}`
	const ofTemplate = "ServiceAccount shop/runner, PriorityClass high, Secret shop/pull, Secret shop/tls, ConfigMap shop/trust, PersistentVolumeClaim shop/data, Secret shop/login"
	for _, c := range []struct{ kind, content, want string }{
		{"Deployment.apps", `spec: {template: {spec: ` + template + `}}`, ofTemplate},
		{"CronJob.batch", `spec: {jobTemplate: {spec: {template: {spec: ` + template + `}}}}`, ofTemplate},
		{"Pod", `spec: {serviceAccountName: default}`, ""},
		{"Pod", `{metadata: {annotations: {helm.sh/hook: test}}, spec: {serviceAccountName: tester}}`, ""},
		{"Ingress.networking.k8s.io", `spec: {tls: [{secretName: tls}], rules: [{http: {paths: [{backend: {service: {name: web}}}]}}]}`, "Service shop/web, Secret shop/tls"},
		{"HTTPRoute." + gatewayGroup, `spec: {parentRefs: [{name: public, namespace: edge}], rules: [{backendRefs: [{name: web}, {name: bucket, group: example.com, kind: Bucket}]}]}`, "Service shop/web, Gateway edge/public"},
		{"Gateway." + gatewayGroup, `spec: {listeners: [{tls: {certificateRefs: [{name: tls, group: ""}]}}]}`, "Secret shop/tls"},
		{"RoleBinding." + kinds.RBACGroup, `roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: reader}`, "ClusterRole reader"},
		{"RoleBinding." + kinds.RBACGroup, `roleRef: {kind: Role, name: reader}`, "Role shop/reader"},
		{"ValidatingWebhookConfiguration." + kinds.AdmissionGroup, `webhooks: [{clientConfig: {service: {name: hook, namespace: policy}}}]`, "Service policy/hook"},
		{"Widget.example.com", `spec: {template: {spec: ` + template + `}}`, ""},
	} {
		kind := schema.ParseGroupKind(c.kind)
		content, err := yaml.YAMLToJSON([]byte(c.content))
		have := prose.Texts(Of(object.ID{Group: kind.Group, Kind: kind.Kind, Namespace: "shop", Name: "a"}, content))
		if err != nil || strings.Join(have, ", ") != c.want {
			t.Errorf("%s: have %q, %v", c.kind, have, err)
		}
	}
}
