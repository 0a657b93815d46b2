package policy

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ToolPrefixes begin the keys that Flux, Argo CD and Helm read on the objects that
// they deploy. Argo CD's keys for its page have other prefixes.
var ToolPrefixes = []string{fluxPrefix, "helm.toolkit.fluxcd.io/", "fluxcd.io/ignore", "flux.weave.works/", "argocd.argoproj.io/", "helm.sh/"}

// A request is known if the meanings or the tables below have it. Any other is
// named, so that one which a tool adds later is not dropped in silence.

// anyValueKnown holds the keys whose value is data: waves, the marks that a tool
// leaves, and what it reads only for its page, its speed or its own configuration.
var anyValueKnown = []string{
	"argocd.argoproj.io/sync-wave", "helm.sh/hook-weight",

	fluxPrefix + "name", fluxPrefix + "namespace", fluxPrefix + "checksum",
	"helm.toolkit.fluxcd.io/name", "helm.toolkit.fluxcd.io/namespace", "helm.sh/chart",
	"argocd.argoproj.io/tracking-id", "argocd.argoproj.io/instance", "argocd.argoproj.io/installation-id",
	"argocd.argoproj.io/ignore-default-links", "argocd.argoproj.io/ignore-resource-updates",
	"argocd.argoproj.io/managed-by", "argocd.argoproj.io/refresh", "argocd.argoproj.io/manifest-generate-paths",
	"argocd.argoproj.io/secret-type", "argocd.argoproj.io/auto-label-cluster-info", "argocd.argoproj.io/kubernetes-version",
}

// knownWords holds, in lower case, the values that order hooks and those that ask
// for what Holdfast does anyway.
var knownWords = map[string][]string{
	fluxPrefix + "prune":                    {"enabled"},
	fluxPrefix + "force":                    {"disabled"},
	fluxPrefix + "ssa":                      {"override"},
	fluxPrefix + "substitute":               {"enabled"},
	fluxPrefix + "decrypt":                  {"enabled", "disabled"},
	fluxReconcile:                           {"enabled"},
	"helm.toolkit.fluxcd.io/driftdetection": {"enabled"},

	argoSyncOptions: {
		"prune=true", "delete=true", "force=false", "replace=false", "validate=true", "prunelast=false", "serversideapply=true",
		"skipdryrunonmissingresource=true", "applyoutofsynconly=true", "clientsideapplymigration=true",
	},
	argoHook:                                {"presync", "sync", "postsync", "syncfail", "predelete", "postdelete"},
	"argocd.argoproj.io/hook-delete-policy": {"hooksucceeded", "hookfailed", "beforehookcreation"},
	"argocd.argoproj.io/compare-options":    {"serversidediff=true", "includemutationwebhook=true"},

	// Helm itself runs a test only when asked to.
	helmHook:                     {"pre-install", "post-install", "pre-upgrade", "post-upgrade", "pre-delete", "post-delete", CRDInstall, "test", "test-success", "test-failure"},
	"helm.sh/resource-policy":    {"delete"},
	"helm.sh/hook-delete-policy": {"hook-succeeded", "hook-failed", "before-hook-creation"},
}

// Unhonoured returns what an object asks of Flux, Argo CD or Helm and does not get
// from Holdfast, as `key: "value"`. The value of a key that is not known at all could be a secret, and is left out.
func Unhonoured(obj metav1.Object) (found []string) {
	for _, settings := range []map[string]string{obj.GetLabels(), obj.GetAnnotations()} {
		for _, key := range slices.Sorted(maps.Keys(settings)) {
			found = append(found, unknownRequests(key, settings[key])...)
		}
	}
	return found
}

func unknownRequests(written, value string) (requests []string) {
	key := strings.ToLower(written)
	isOfTool := slices.ContainsFunc(ToolPrefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
	if !isOfTool || slices.Contains(anyValueKnown, key) {
		return nil
	}
	known := slices.AppendSeq(slices.Clone(knownWords[key]), maps.Keys(meanings[key]))
	if len(known) == 0 {
		return []string{written}
	}
	if key == argoSyncOptions && forcesReplacement(split(strings.ToLower(value))) {
		known = append(known, "force=true", "replace=true")
	}
	for _, word := range split(value) {
		if !slices.Contains(known, strings.ToLower(word)) {
			requests = append(requests, fmt.Sprintf("%s: %q", written, word))
		}
	}
	return requests
}
