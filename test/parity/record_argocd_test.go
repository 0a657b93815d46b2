//go:build record

package parity

import (
	"cmp"
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/holdfast-gitops/holdfast/internal/testing/sandbox"
)

const (
	applications    = "applications.v1alpha1.argoproj.io"
	applicationSets = "applicationsets.v1alpha1.argoproj.io"
)

type realArgoCD struct {
	// namespaces are those beside its own in which it runs Applications, as a prefix.
	namespaces string
	// rootPolicy is the syncPolicy of the Application that it is pointed at.
	rootPolicy string
}

func startArgoCD(t *testing.T, c *cluster, of *suite) realTool {
	program := filepath.Join(installFrom(t, c, of, "ARGOCD"), "argocd")
	c.apply(t, secret("argocd-secret, namespace: argocd", "server.secretkey: unused"))
	addresses, err := sandbox.FreeAddresses(t.Context(), 4)
	must(t, err)
	port := func(i int) string {
		_, port, _ := net.SplitHostPort(addresses[i])
		return port
	}
	redis, err := exec.LookPath("redis-server")
	must(t, err)
	startProgram(t, redis, nil, "--bind", "127.0.0.1", "--port", port(0), "--save", "")

	// It takes its own namespace from the kubeconfig.
	dir := t.TempDir()
	config, err := clientcmd.LoadFromFile(c.Kubeconfig)
	must(t, err)
	config.Contexts[config.CurrentContext].Namespace = "argocd"
	must(t, clientcmd.WriteToFile(*config, filepath.Join(dir, "kubeconfig")))
	start := func(name string, args ...string) {
		startProgram(t, program, []string{
			"ARGOCD_BINARY_NAME=argocd-" + name, "ARGOCD_FAKE_IN_CLUSTER=true", "KUBECONFIG=" + filepath.Join(dir, "kubeconfig"), "ARGOCD_GPG_ENABLED=false",
			"ARGOCD_PLUGINSOCKFILEPATH=" + dir, "ARGOCD_ASK_PASS_SOCK=" + filepath.Join(dir, "ask"),
		}, args...)
	}
	for _, content := range of.plugins {
		start("cmp-server", "--config-dir-path="+filepath.Dir(writePlugin(t, content)))
	}
	var namespaces, rollsOut string
	if parameters, err := c.Client.CoreV1().ConfigMaps("argocd").Get(t.Context(), "argocd-cmd-params-cm", metav1.GetOptions{}); err == nil {
		namespaces, rollsOut = parameters.Data["application.namespaces"], parameters.Data["applicationsetcontroller.enable.progressive.syncs"]
	}
	start("repo-server", "--address=127.0.0.1", "--port="+port(1), "--metrics-address=127.0.0.1", "--metrics-port="+port(2), "--redis="+addresses[0], "--disable-tls", "--client-ca-path=")
	start("application-controller", "--repo-server="+addresses[1], "--repo-server-plaintext", "--redis="+addresses[0], "--metrics-port="+port(3),
		"--application-namespaces="+namespaces, "--self-heal-timeout-seconds=1", "--repo-error-grace-period-seconds=0")
	start("applicationset-controller", "--argocd-repo-server="+addresses[1], "--repo-server-plaintext", "--metrics-addr=0", "--probe-addr=0", "--webhook-addr=127.0.0.1:0",
		"--enable-progressive-syncs="+cmp.Or(rollsOut, "false"))
	return &realArgoCD{namespaces: namespaces, rootPolicy: automated}
}

func (a realArgoCD) begin(st *stage) {
	st.cluster.apply(st.t, st.expand(application("root", "source: {repoURL: '$URL', path: cluster}, "+a.rootPolicy)))
}

func (a realArgoCD) isInert(app unstructured.Unstructured) bool {
	isWatched, _ := filepath.Match(a.namespaces, app.GetNamespace()) // The suites have one sound pattern.
	return !isWatched && app.GetNamespace() != "argocd" || app.GetAnnotations()["argocd.argoproj.io/skip-reconcile"] == "true"
}

func (a realArgoCD) reconcile(st *stage) {
	refresh := func(resource string, objects []unstructured.Unstructured, key, value string) {
		st.ask(resource, objects, key, value, func(obj *unstructured.Unstructured) bool {
			return obj.GetAnnotations()[key] == "" || obj.GetDeletionTimestamp() != nil || hasFailed(*obj)
		})
	}
	refresh(applicationSets, st.list(applicationSets), "argocd.argoproj.io/application-set-refresh", "true")
	refresh(applications, slices.DeleteFunc(st.list(applications), a.isInert), "argocd.argoproj.io/refresh", "hard")
}

func (a realArgoCD) state(st *stage) (state toolState) {
	for _, obj := range slices.Concat(st.list(applicationSets), slices.DeleteFunc(st.list(applications), a.isInert)) {
		at := func(path ...string) string { return textAt(obj.Object, append([]string{"status"}, path...)...) }
		complain := func(text string) { state.complaints = append(state.complaints, obj.GetName()+": "+text) }
		for _, c := range conditionsOf(obj) {
			if strings.Contains(textAt(c, "type"), "Error") && c["status"] != "False" {
				complain(textAt(c, "message"))
			}
		}
		phase := at("operationState", "phase")
		if phase != "" && phase != "Succeeded" {
			complain(phase + ": " + at("operationState", "message"))
		}
		// On a busy machine these last longer than the rounds that count as rest.
		if isQueued := phase == "Running" && at("operationState", "message") == "" || obj.GetKind() == "Application" && at("sync", "status") == ""; isQueued {
			state.progress += time.Now().String()
		}
		// A RollingSync starts each sync itself, some time after it has seen the change.
		rollout, _, _ := unstructured.NestedSlice(obj.Object, "status", "applicationStatus")
		for _, item := range rollout {
			entry, _ := item.(map[string]any)
			state.progress, state.isBusy = state.progress+textAt(entry, "status")+textAt(entry, "lastTransitionTime"), state.isBusy || entry["status"] != "Healthy"
		}
		maySync := at("sync", "status") == "OutOfSync" && textAt(obj.Object, "spec", "syncPolicy", "automated") != ""
		state.isBusy = state.isBusy || maySync || obj.Object["operation"] != nil || phase == "Running" || obj.GetDeletionTimestamp() != nil
		state.progress += fmt.Sprintln(obj.GetName(), phase, at("sync", "status"), at("health", "status"), at("operationState", "startedAt"), at("operationState", "retryCount"))
	}
	return state
}

// hasFailed is for a set, which keeps a request for as long as it fails.
func hasFailed(obj unstructured.Unstructured) bool {
	return slices.ContainsFunc(conditionsOf(obj), func(c map[string]any) bool { return c["type"] == "ErrorOccurred" && c["status"] == "True" })
}

func (realArgoCD) syncByHand(st *stage, s step) {
	patch := fmt.Appendf(nil, `{"operation": {"initiatedBy": {"username": "admin"}, "sync": {"prune": %t, "syncStrategy": {"hook": {}}}}}`, s.Prune)
	_, err := st.api(applications, "argocd").Patch(st.t.Context(), st.expand(s.Sync), types.MergePatchType, patch, metav1.PatchOptions{})
	must(st.t, err)
}
