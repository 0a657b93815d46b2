package translate

import (
	"slices"

	"github.com/holdfast-gitops/holdfast/agent/units/declared"
)

// The API server drops such a field before Argo CD sees it, so repositories have them.
var unknown = declared.Field{Paths: declared.AnyOther, Fate: declared.Noticed, Note: "Argo CD 3.6 has no such field"}

// sourceFates are for the fields of source, and of each of sources.
var sourceFates = declared.Fields{
	{Paths: "repoURL targetRevision path chart ref", Fate: declared.Translated, Note: "the unit's source, or a fetch beside it. `.argocd-source*.yaml` is merged in"},
	{Paths: "directory.recurse directory.include directory.exclude directory.disableExtensionFilter", Fate: declared.Translated, Note: "the folder's files, as Argo CD picks them"},
	{Paths: "directory.jsonnet", Fate: declared.NoBearing, Note: "a Jsonnet file fails the unit; commit its output"},
	{Paths: "helm.releaseName helm.namespace helm.kubeVersion helm.apiVersions helm.skipCrds helm.skipSchemaValidation", Fate: declared.Translated, Note: "helm, with mode: template. Lookups find nothing"},
	{Paths: "helm.valueFiles helm.ignoreMissingValueFiles helm.values helm.valuesObject helm.parameters helm.fileParameters", Fate: declared.Translated, Note: "values, in that order. `$ARGOCD_APP_REVISION` fails the unit"},
	{Paths: "helm.passCredentials", Fate: declared.Noticed, Note: "credentials go only to the repository's own host"},
	{Paths: "kustomize.namePrefix kustomize.nameSuffix kustomize.namespace kustomize.images kustomize.replicas kustomize.patches kustomize.components kustomize.ignoreMissingComponents", Fate: declared.Translated, Note: "edits of the folder's kustomization"},
	{Paths: "kustomize.commonLabels kustomize.labelWithoutSelector kustomize.labelIncludeTemplates kustomize.commonAnnotations kustomize.commonAnnotationsEnvsubst", Fate: declared.Translated, Note: "likewise"},
	{Paths: "kustomize.kubeVersion kustomize.apiVersions", Fate: declared.Refused, Note: "give them to the kustomization's helmCharts"},
	{Paths: "kustomize.version", Fate: declared.Noticed, Note: "the built-in kustomize is used"},
	{Paths: "name helm.version helm.skipTests kustomize.forceCommonLabels kustomize.forceCommonAnnotations", Fate: declared.NoBearing, Note: "tests never run, and the Application's labels always win"},
	{Paths: "plugin", Fate: declared.Refused, Note: "no plugin is run; commit its output. A kustomization with helmCharts needs none"},
	{Paths: "tagPrefix", Fate: declared.Refused, Note: "name the tag"},
}

var applicationFates = declared.Fields{
	{Paths: "project", Fate: declared.Translated, Note: "its AppProject is enforced. One that git lacks fails the unit, other than `default`"},
	{Paths: "destination", Fate: declared.Translated, Note: "namespace. An Application for another cluster is listed, and not run"},
	{Paths: "syncPolicy.automated", Fate: declared.Translated, Note: "without it approval: required, without its prune prune: false, and without selfHeal drift: report"},
	{Paths: "syncPolicy.syncOptions", Fate: declared.Translated, Note: "CreateNamespace, Prune, Delete, and Force with Replace. Replace alone, Validate=false and orphaning get a notice"},
	{Paths: "syncPolicy.managedNamespaceMetadata", Fate: declared.Translated, Note: "the namespace is an object of the unit, and never deleted"},
	{Paths: "ignoreDifferences", Fate: declared.Translated, Note: "ignoreFields, as with RespectIgnoreDifferences"},
	{Paths: "syncPolicy.retry info revisionHistoryLimit", Fate: declared.NoBearing, Note: "a failure is tried again by itself"},
	{Paths: "sourceHydrator", Fate: declared.Refused, Note: "name the dry source as source"},
	unknown,
}

// fates has every field of the kinds that are read, by kind. The manual has the same tables.
var fates = map[string]declared.Fields{
	Application.Kind: slices.Concat(applicationFates, sourceFates.Below("source"), sourceFates.Below("sources")),
	ApplicationSet.Kind: {
		{Paths: "generators", Fate: declared.Translated, Note: "list, git, clusters, matrix and merge, with selectors. The others, and flatList, fail the unit"},
		{Paths: "template templatePatch goTemplate goTemplateOptions", Fate: declared.Translated, Note: "the unit declares the Applications"},
		{Paths: "syncPolicy.preserveResourcesOnDeletion", Fate: declared.Translated, Note: "they get no finalizer"},
		{Paths: "syncPolicy.applicationsSync", Fate: declared.Refused, Unless: "sync create-update", Note: "a unit follows its declaration. With create-update, one that goes keeps its objects"},
		{Paths: "strategy.type", Fate: declared.Noticed, Unless: "AllAtOnce", Note: "each change of its Applications waits for holdfast promote"},
		{Paths: "ignoreApplicationDifferences", Fate: declared.Noticed, Note: "no Application in the cluster is read; use holdfast suspend or pin"},
		{Paths: "strategy.rollingSync strategy.deletionOrder preservedFields applyNestedSelectors", Fate: declared.NoBearing, Note: "no Application is written"},
		unknown,
	},
	AppProject.Kind: {
		{Paths: "sourceRepos sourceNamespaces", Fate: declared.Translated, Note: "an Application outside them fails"},
		{Paths: "destinations clusterResourceWhitelist clusterResourceBlacklist namespaceResourceWhitelist namespaceResourceBlacklist", Fate: declared.Translated, Note: "an object or a declaration outside them fails its unit"},
		{Paths: "destinationServiceAccounts", Fate: declared.Translated, Note: "serviceAccount, whether or not Argo CD impersonates"},
		{Paths: "syncWindows", Fate: declared.Translated, Note: "windows. `holdfast promote` passes them, whatever manualSync says"},
		{Paths: "signatureKeys sourceIntegrity", Fate: declared.Refused, Note: "signatures would not be checked; give the agent --verify-secret"},
		{Paths: "permitOnlyProjectScopedClusters", Fate: declared.Refused, Note: "name the cluster in destinations"},
		{Paths: "description roles orphanedResources", Fate: declared.NoBearing, Note: "they are for Argo CD's own page and API"},
	},
}
