package install

import (
	"bytes"
	"os/exec"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/holdfast-gitops/holdfast/internal/testing/sandbox"
)

// template returns what the real Helm makes of the chart, by kind, namespace and name.
func template(t *testing.T, values string) (map[string]*unstructured.Unstructured, error) {
	t.Helper()
	helm, err := sandbox.Tool("helm")
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), helm, "template", "team", "../../../deploy/chart", "--namespace=gitops", "--values=-")
	cmd.Stdin = strings.NewReader("image: {repository: example.com/holdfast, tag: v1}\n" + values)
	output, err := cmd.Output()
	var objects []*unstructured.Unstructured
	for document := range bytes.SplitSeq(output, []byte("\n---\n")) {
		if obj := new(unstructured.Unstructured); yaml.Unmarshal(document, &obj.Object) == nil && obj.Object != nil {
			objects = append(objects, obj)
		}
	}
	return byName(objects), err
}

func byName(objects []*unstructured.Unstructured) map[string]*unstructured.Unstructured {
	named := map[string]*unstructured.Unstructured{}
	for _, obj := range objects {
		encoded, _ := obj.MarshalJSON()
		plain := new(unstructured.Unstructured)
		_ = plain.UnmarshalJSON(encoded)
		// Helm makes the namespace and keeps the settings by itself.
		unstructured.RemoveNestedField(plain.Object, "metadata", "annotations", AnnotationSettings)
		if len(plain.GetAnnotations()) == 0 {
			plain.SetAnnotations(nil)
		}
		if obj.GetKind() != "Namespace" {
			named[obj.GetKind()+" "+obj.GetNamespace()+"/"+obj.GetName()] = plain
		}
	}
	return named
}

// The manifests of an install are built from the kustomize base, so this holds all three equal.
func TestTheChartGivesWhatAnInstallDoes(t *testing.T) {
	const repo = "https://example.com/$(x).git"
	all := map[string]string{
		"repo": repo, "ref": "1.10", "path": "a: b", "read": "flux,argocd", "cluster": "no", "interval": "1m", "resync": "@every 2h",
		"secret": "git", "verify-secret": "keys", "verify-identity": "issuer=a,subject=b", "provider": "aws", "watch-namespaces": "123,shop",
	}
	if len(all) != len(Flags) {
		t.Errorf("not all of %v are tried", Flags)
	}
	for values, s := range map[string]Settings{
		"": {Flags: map[string]string{"repo": repo}},
		`ref: "1.10"
path: "a: b"
read: [flux, argocd]
cluster: "no"
interval: 1m
resync: "@every 2h"
secret: git
verifySecret: keys
verifyIdentity: issuer=a,subject=b
provider: aws
watchNamespaces: ["123", shop]
ha: true
webhook: true
monitoring: true`: {Flags: all, Components: []string{HA, Webhook, Monitoring}},
		"policy: true": {Flags: map[string]string{"repo": repo}, Components: []string{Policy}},
		`page: {enabled: true, publicUrl: "https://a.example.com", oidcIssuer: "https://$(b).example.com", oidcClientId: "123", oidcSecret: oidc, usernameClaim: sub,
  groupsClaim: teams, claimPrefix: "id:", sessionLife: 1h, fleetUrl: "https://example.com/f.git", fleetSecret: fleet, fleetKeys: keys}`: {
			Flags: map[string]string{"repo": repo}, Components: []string{Page}, Page: map[string]string{
				"public-url": "https://a.example.com", "oidc-issuer": "https://$(b).example.com", "oidc-client-id": "123", "oidc-secret": "oidc", "username-claim": "sub",
				"groups-claim": "teams", "claim-prefix": "id:", "session-life": "1h", "fleet-url": "https://example.com/f.git", "fleet-secret": "fleet", "fleet-keys": "keys",
			}},
	} {
		s.Name, s.Namespace, s.Image = "team", "gitops", "example.com/holdfast:v1"
		want, wantErr := s.Manifests()
		have, err := template(t, "repo: "+repo+"\n"+values)
		if difference := cmp.Diff(byName(want), have); difference != "" || err != nil || wantErr != nil {
			t.Errorf("%v, %v: the chart differs (+):\n%s", wantErr, err, difference)
		}
	}
}

func TestTheChartHasRoomForAPlatformsNeeds(t *testing.T) {
	objects, err := template(t, `repo: https://example.com/a.git
webhook: true
tolerations: [{key: mark-1}]
priorityClassName: mark-2
extraContainers: [{name: mark-3}]
extraInitContainers: [{name: mark-4}]
extraEnv: [{name: mark-5}]
extraVolumes: [{name: mark-6}]
extraVolumeMounts: [{name: mark-7}]
serviceAccount: {annotations: {mark-8: x}}
podLabels: {mark-9: x}
networkPolicy: {enabled: true, metricsFrom: [{ipBlock: {cidr: mark-10}}], egress: [{ports: [{port: mark-11}]}]}`)
	text, _ := yaml.Marshal(objects)
	if err != nil || bytes.Count(text, []byte("mark-")) != 11 {
		t.Errorf("%v:\n%s", err, text)
	}
	for _, values := range []string{
		"", "repo: a\ntoleration: []", "repo: a\nread: [fleet]", "repo: a\nresources: {limits: {memory: null}}",
		"repo: https://me:password@example.com/a.git", "repo: HTTPS://token@example.com/a.git", "repo: a\npage: {fleetUrl: 'https://me:password@example.com/a.git'}",
	} {
		if _, err := template(t, values); err == nil {
			t.Errorf("the chart takes %q", values)
		}
	}
}
