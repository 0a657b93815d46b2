//go:build record

package parity

import (
	"path/filepath"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/holdfast-gitops/holdfast/internal/testing/sandbox"
)

// fluxResources are in the order in which they feed each other.
var fluxResources = []string{
	"gitrepositories.v1.source.toolkit.fluxcd.io", "ocirepositories.v1.source.toolkit.fluxcd.io", "helmrepositories.v1.source.toolkit.fluxcd.io",
	"artifactgenerators.v1beta1.source.extensions.fluxcd.io", "helmcharts.v1.source.toolkit.fluxcd.io",
	"kustomizations.v1.kustomize.toolkit.fluxcd.io", "helmreleases.v2.helm.toolkit.fluxcd.io",
}

type realFlux struct{}

func startFlux(t *testing.T, c *cluster, of *suite) realTool {
	dir := installFrom(t, c, of, "FLUX")
	addresses, err := sandbox.FreeAddresses(t.Context(), 2)
	must(t, err)
	storing := func(address string) []string {
		return []string{"--storage-path=" + t.TempDir(), "--storage-addr=" + address, "--storage-adv-addr=" + address}
	}
	applying := []string{"--requeue-dependency=1s", "--feature-gates=ExternalArtifact=true"}
	for name, flags := range map[string][]string{
		"source-controller": storing(addresses[0]), "source-watcher": storing(addresses[1]), "kustomize-controller": applying, "helm-controller": applying,
	} {
		// The suite's Deployments have no pods, and only say what the flags are.
		if d, err := c.Client.AppsV1().Deployments("flux-system").Get(t.Context(), name, metav1.GetOptions{}); err == nil {
			flags = slices.Concat(flags, d.Spec.Template.Spec.Containers[0].Args)
		}
		startProgram(t, filepath.Join(dir, name), []string{"KUBECONFIG=" + c.Kubeconfig, "RUNTIME_NAMESPACE=flux-system"},
			slices.Concat(flags, []string{"--concurrent=30", "--metrics-addr=0", "--health-addr=0"})...)
	}
	return new(realFlux)
}

func (realFlux) begin(st *stage) { st.cluster.apply(st.t, st.expand(st.suite.root[fluxRootFile])) }

func (realFlux) reconcile(st *stage) {
	request := time.Now().Format(time.RFC3339Nano)
	for _, resource := range fluxResources {
		st.ask(resource, slices.DeleteFunc(st.list(resource), isInert), "reconcile.fluxcd.io/requestedAt", request, func(obj *unstructured.Unstructured) bool {
			return textAt(obj.Object, "status", "lastHandledReconcileAt") == request || isInert(*obj)
		})
	}
}

func (realFlux) state(st *stage) (state toolState) {
	for _, resource := range fluxResources {
		for _, obj := range slices.DeleteFunc(st.list(resource), isInert) {
			for _, c := range conditionsOf(obj) {
				if c["type"] != "Ready" {
					continue
				}
				if c["status"] != "True" {
					state.complaints = append(state.complaints, obj.GetKind()+" "+obj.GetName()+": "+textAt(c, "message"))
				}
				state.progress += obj.GetName() + textAt(obj.Object, "status", "lastAppliedRevision") + textAt(obj.Object, "status", "upgradeFailures") + " "
			}
		}
	}
	return state
}

// isInert is for what no controller answers for.
func isInert(obj unstructured.Unstructured) bool {
	return textAt(obj.Object, "spec", "suspend") == "true" || textAt(obj.Object, "spec", "type") == "oci"
}

func (realFlux) syncByHand(st *stage, _ step) { st.t.Fatal("only an Application is synced by hand") }
