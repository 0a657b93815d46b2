//go:build corpus

package test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestCorpusGitOpsBridgeGivesEachClusterItsAddons(t *testing.T) {
	const url, valuesOf = "https://example.com/bridge", "environments/%s/addons/metrics-server/values.yaml"
	for _, c := range []struct{ name, labels, environment, applications, rendered string }{
		{"eu", "enable_metrics_server: true, enable_cert_manager: true", "prod", "addon-eu-cert-manager addon-eu-metrics-server cluster-eu", "prod default"},
		{"lab", "enable_metrics_server: true, enable_keda: true, enable_cert_manager: false", "dev", "addon-lab-keda addon-lab-metrics-server cluster-lab", "default default"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			w := &world{t: t, name: c.name, dir: t.TempDir()}
			w.serveRepo()
			hosts := w.standInForHosts()
			hosts.serveChart("kubernetes-sigs.github.io", "metrics-server", "3.12.0", `{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {from: "{{ .Values.a }} {{ .Values.b }}"}}`)
			w.must(os.CopyFS(w.repo.Dir, os.DirFS(filepath.Join(corpus(t), "gitops-bridge"))))
			w.commit(files{
				fmt.Sprintf(valuesOf, "default"): "{a: default, b: default}", fmt.Sprintf(valuesOf, "prod"): "a: prod", "environments/" + c.name + "/README.md": "Empty.",
				"bootstrap/control-plane/exclude/holdfast.yaml": settings(fmt.Sprintf(`cluster: {name: %s, labels: {environment: %s, %s}, annotations: {addons_repo_url: %q,
				  addons_repo_revision: main, addons_repo_basepath: "", addons_repo_path: bootstrap/control-plane, cert_manager_namespace: certs}}`, c.name, c.environment, c.labels, url)),
			})
			run := func(args ...string) string {
				stdout, stderr, code := holdfast(t, w.env, append(args, w.repo.Dir+"/bootstrap/control-plane/exclude", "--read=argocd", "--repo="+url)...)
				if code != 0 {
					t.Fatalf("exit code %d: %s%s", code, stdout, stderr)
				}
				return stdout
			}
			var found []struct {
				Name       string
				DeclaredBy struct{ Kind, Name string }
			}
			w.must(json.Unmarshal([]byte(run("units", "-o=json")), &found))
			var applications []string
			for _, u := range found {
				if u.DeclaredBy.Kind == "Application" && u.DeclaredBy.Name != "bootstrap-addons" {
					applications = append(applications, u.Name)
				}
			}
			if have := strings.Join(applications, " "); have != c.applications {
				t.Errorf("the applications are %s, want %s", have, c.applications)
			}
			w.says(run("render", "--unit=addon-"+c.name+"-metrics-server"), "from: "+c.rendered)
		})
	}
}
