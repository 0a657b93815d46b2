// Package argocd says what is Argo CD's in a cluster or a repository. The packages below it
// have all else that is particular to Argo CD.
package argocd

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/interop/tool"
	"github.com/holdfast-gitops/holdfast/object"
)

// Name is Argo CD's in the setting read.
const Name = "argocd"

// Namespace is where Argo CD is usually installed.
const Namespace = "argocd"

// Group is the API group of Argo CD, and of the other Argo projects.
const Group = "argoproj.io"

// These ConfigMaps say which hosts Argo CD trusts.
const (
	KnownHosts   = "argocd-ssh-known-hosts-cm"
	Certificates = "argocd-tls-certs-cm"
)

const (
	prefix      = "argocd.argoproj.io/"
	syncOptions = prefix + "sync-options"
	// HookKey makes an object a hook.
	HookKey = prefix + "hook"
)

// Words begin the keys of the labels and annotations that it heeds.
var Words = []string{prefix, "helm.sh/"}

// Tool describes Argo CD.
var Tool = tool.Tool{
	Name: Name, Title: "Argo CD", Managers: []string{"argocd-controller", "argocd-application-controller"}, Owns: owns, Word: "argo", Metrics: []string{"argocd_"},
	Marks: []string{
		"/metadata/annotations/argocd.argoproj.io~1tracking-id", "/metadata/annotations/argocd.argoproj.io~1installation-id",
		"/metadata/labels/app.kubernetes.io~1instance", "/metadata/labels/argocd.argoproj.io~1instance",
	},
	Installers: []string{"Application." + Group, "ApplicationSet." + Group},
	Vocabulary: tool.Vocabulary{
		// The keys for Argo CD's page have other prefixes.
		Prefixes: []string{prefix},
		Meanings: map[string]map[string]tool.Meaning{
			syncOptions: {
				"prune=false": tool.PruneNever, "prune=confirm": tool.PruneConfirm,
				"delete=false": tool.KeepWithUnit, "delete=confirm": tool.ConfirmWithUnit,
			},
			HookKey: {"skip": tool.ApplySkip},
		},
		Phrases: []tool.Phrase{{Key: syncOptions, Words: []string{"force=true", "replace=true"}, Meaning: tool.Recreate}},
		Harmless: map[string][]string{
			syncOptions: {
				"prune=true", "delete=true", "force=false", "replace=false", "validate=true", "prunelast=false", "serversideapply=true",
				"skipdryrunonmissingresource=true", "applyoutofsynconly=true", "clientsideapplymigration=true",
			},
			HookKey:                       {"presync", "sync", "postsync", "syncfail", "predelete", "postdelete"},
			prefix + "hook-delete-policy": {"hooksucceeded", "hookfailed", "beforehookcreation"},
			prefix + "compare-options":    {"serversidediff=true", "includemutationwebhook=true"},
		},
		Data: []string{
			prefix + "sync-wave", prefix + "tracking-id", prefix + "instance", prefix + "installation-id",
			prefix + "ignore-default-links", prefix + "ignore-resource-updates", prefix + "managed-by", prefix + "refresh",
			prefix + "manifest-generate-paths", prefix + "secret-type", prefix + "auto-label-cluster-info", prefix + "kubernetes-version",
		},
		HookKey: HookKey, HookDeletionKey: prefix + "hook-delete-policy", WaveKey: prefix + "sync-wave",
	},
}

func owns(id object.ID, obj metav1.Object) bool {
	for _, kind := range []string{"Application", "ApplicationSet", "AppProject"} {
		isDefinition := id.Kind == "CustomResourceDefinition" && id.Name == strings.ToLower(kind)+"s."+Group
		if isDefinition || id.Group == Group && id.Kind == kind {
			return true
		}
	}
	// The agent needs the repositories' credentials too, and the ConfigMaps that go with them.
	labels := obj.GetLabels()
	isForRepositories := labels["argocd.argoproj.io/secret-type"] != "" || id.Name == KnownHosts || id.Name == Certificates
	return labels["app.kubernetes.io/part-of"] == Name && !isForRepositories
}
