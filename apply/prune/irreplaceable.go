package prune

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/interop"
	"github.com/holdfast-gitops/holdfast/interop/tool"
)

// installers are the kinds whose deletion makes another tool uninstall things.
var installers = append(interop.Collect(func(t tool.Tool) []string { return t.Installers }),
	"RootSync.configsync.gke.io", "RepoSync.configsync.gke.io", "HelmChart.helm.cattle.io", "App.kappctrl.k14s.io",
)

const unlisted = "its contents cannot be listed"

// gitCanBringItBack is the fourth rule. It holds what a revert would not restore.
func (View) gitCanBringItBack(_ Pass, e inventory.Entry, facts Facts) Verdict {
	if verdict := holdForContent(e, facts); verdict.decides() {
		return verdict
	}
	switch {
	case e.Removal.IsShared:
		return Verdict{Action: Hold, Why: "it is from a chart's crds folder, which Helm never deletes"}
	case e.HoldsCredential() && !e.Options().DeleteOnSuccess:
		return Verdict{Action: Hold, Why: "it holds a generated password, which git cannot bring back"}
	case e.Removal.Replaced != "" && !e.Newest().Hook:
		return Verdict{Action: Hold, Why: "it is of the release " + e.Removal.Replaced + ", whose data the new release does not get, and whose delete hooks do not run"}
	default:
		return Verdict{}
	}
}

// holdForContent is the part of that rule which also counts against creating an object again.
func holdForContent(e inventory.Entry, facts Facts) Verdict {
	switch kind := e.ID.GroupKind(); {
	case kind == kinds.Claim || kind == kinds.Volume:
		return Verdict{Action: Hold, Why: "it may hold data"}
	case slices.Contains(installers, kind.String()):
		return Verdict{Action: Hold, Why: "deleting it uninstalls what it installed"}
	case facts.Outside != "":
		return Verdict{Action: Hold, Why: facts.Outside + " would destroy what it stands for outside the cluster"}
	case hasPublicAddress(e):
		return Verdict{Action: Hold, Why: "its load balancer's address would be lost, which DNS may point at"}
	}
	if verdict, found := facts.consult(Dependant, Hold, "it owns %s", "what it owns cannot be told"); found || !kinds.IsContainer(e.ID) {
		return verdict
	}
	verdict, _ := facts.consult(Contents, Hold, "it holds %s", unlisted)
	return verdict
}

func hasPublicAddress(e inventory.Entry) bool {
	if e.ID.GroupKind() != kinds.Service {
		return e.ID.GroupKind() == kinds.Gateway
	}
	kind, _, _ := unstructured.NestedString(manifest.Parse(e.Newest().Manifest).Object, "spec", "type")
	return kind == string(corev1.ServiceTypeLoadBalancer)
}
