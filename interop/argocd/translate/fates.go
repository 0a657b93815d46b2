package translate

import (
	"slices"

	"github.com/holdfast-gitops/holdfast/agent/units/declared"
)

// The API server drops such a field before Argo CD sees it, so repositories have them.
var unknown = declared.Field{Paths: declared.AnyOther, Fate: declared.Noticed, Note: "Argo CD 3.6 has no such field"}

// sourceFates are for the fields of source, and of each of sources.
var sourceFates = declared.Fields{
	{Paths: "repoURL targetRevision path chart ref", Fate: declared.Translated, Note: "the unit's source, or a fetch beside it. `.argocd-source*.yaml` is merged in", Scenario: "packaged-chart"},
	{Paths: "directory.recurse directory.include directory.exclude directory.disableExtensionFilter", Fate: declared.Translated, Note: "the folder's files, as Argo CD picks them", Scenario: "directory-options"},
	{Paths: "directory.jsonnet", Fate: declared.Translated, Note: "each `.jsonnet` file is evaluated. An import cannot leave its repository", Scenario: "jsonnet-options"},
	{Paths: "helm.releaseName helm.namespace helm.kubeVersion helm.apiVersions helm.skipCrds helm.skipSchemaValidation", Fate: declared.Translated, Note: "helm, with mode: template. Lookups find nothing", Scenario: "chart-options"},
	{Paths: "helm.valueFiles helm.ignoreMissingValueFiles helm.values helm.valuesObject helm.parameters helm.fileParameters", Fate: declared.Translated, Note: "values, in that order. With `$ARGOCD_APP_REVISION` every commit changes the unit", Scenario: "chart-values"},
	{Paths: "helm.passCredentials", Fate: declared.Noticed, Note: "credentials go only to the repository's own host"},
	{Paths: "kustomize.namePrefix kustomize.nameSuffix kustomize.namespace kustomize.images kustomize.replicas kustomize.patches kustomize.components kustomize.ignoreMissingComponents", Fate: declared.Translated, Note: "edits of the folder's kustomization", Scenario: "kustomize-options"},
	{Paths: "kustomize.commonLabels kustomize.labelWithoutSelector kustomize.labelIncludeTemplates kustomize.commonAnnotations kustomize.commonAnnotationsEnvsubst", Fate: declared.Translated, Note: "likewise", Scenario: "kustomize-metadata"},
	{Paths: "kustomize.kubeVersion kustomize.apiVersions", Fate: declared.Refused, Note: "give them to the kustomization's helmCharts"},
	{Paths: "kustomize.version", Fate: declared.Noticed, Note: "the built-in kustomize is used"},
	{Paths: "name helm.version helm.skipTests kustomize.forceCommonLabels kustomize.forceCommonAnnotations", Fate: declared.NoBearing, Note: "tests never run, and the Application's labels always win", Scenario: "forced-labels"},
	{Paths: "plugin", Fate: declared.Translated, Note: "the [sidecar](plugins.md) of that name, or the one that claims the folder, renders it", Scenario: "plugin"},
	{Paths: "tagPrefix", Fate: declared.Refused, Note: "name the tag"},
}

var applicationFates = declared.Fields{
	{Paths: "project", Fate: declared.Translated, Note: "its AppProject is enforced. One that neither git nor the cluster has fails the unit, other than `default`", Scenario: "project-kinds"},
	{Paths: "destination", Fate: declared.Translated, Note: "namespace. An Application for another cluster is listed, and not run", Scenario: "destination"},
	{Paths: "syncPolicy.automated.enabled syncPolicy.automated.prune syncPolicy.automated.selfHeal syncPolicy.automated.allowEmpty", Fate: declared.Translated, Note: "without automation approval: required, without its prune prune: confirm, and without selfHeal drift: on-change", Scenario: "without-prune"},
	{Paths: "syncPolicy.syncOptions", Fate: declared.Translated, Note: "CreateNamespace, Prune, Delete, and Force with Replace. Replace alone, Validate=false and orphaning get a notice", Scenario: "create-namespace"},
	{Paths: "syncPolicy.managedNamespaceMetadata", Fate: declared.Translated, Note: "the namespace is an object of the unit, and never deleted", Scenario: "namespace-metadata"},
	{Paths: "ignoreDifferences", Fate: declared.Translated, Note: "ignoreFields. Without RespectIgnoreDifferences, such a field is still written when git changes it", Scenario: "ignore-differences"},
	{Paths: "syncPolicy.retry.limit", Fate: declared.Translated, Note: "retries, which is 5 for an automated sync without retry", Scenario: "retry"},
	{Paths: "syncPolicy.retry.backoff syncPolicy.retry.refresh info revisionHistoryLimit", Fate: declared.NoBearing, Note: "the pause before a retry doubles from 1 s to 5 min, and a newer commit replaces it", Scenario: "directory"},
	{Paths: "sourceHydrator", Fate: declared.Refused, Note: "name the dry source as source"},
	unknown,
}

// fates has every field of the kinds that are read, by kind. The manual has the same tables.
var fates = map[string]declared.Fields{
	Application.Kind: slices.Concat(applicationFates, sourceFates.Below("source"), sourceFates.Below("sources")),
	ApplicationSet.Kind: {
		{Paths: "generators", Fate: declared.Translated, Note: "list, git, clusters, matrix and merge, with selectors. The others, and flatList, fail the unit", Scenario: "matrix-generator"},
		{Paths: "template templatePatch goTemplate goTemplateOptions", Fate: declared.Translated, Note: "the unit declares the Applications", Scenario: "template-patch"},
		{Paths: "syncPolicy.preserveResourcesOnDeletion", Fate: declared.Translated, Note: "they get no finalizer", Scenario: "preserved-resources"},
		{Paths: "syncPolicy.applicationsSync", Fate: declared.Refused, Unless: "sync create-update", Note: "a unit follows its declaration. With create-update, one that goes keeps its objects"},
		{Paths: "strategy.type strategy.rollingSync", Fate: declared.Translated, Note: "each change waits until the steps before are healthy. An Application that no step selects, or whose maxUpdate is 0, waits for holdfast promote", Scenario: "rolling-sync"},
		{Paths: "strategy.deletionOrder", Fate: declared.Noticed, Unless: "AllAtOnce Reverse", Note: "Applications that are removed together go in the reverse order of their steps"},
		{Paths: "ignoreApplicationDifferences", Fate: declared.Noticed, Note: "no Application in the cluster is read; use holdfast suspend or pin"},
		{Paths: "preservedFields applyNestedSelectors", Fate: declared.NoBearing, Note: "no Application is written", Scenario: "list-generator"},
		unknown,
	},
	AppProject.Kind: {
		{Paths: "sourceRepos sourceNamespaces", Fate: declared.Translated, Note: "an Application outside them fails", Scenario: "project-repositories"},
		{Paths: "destinations clusterResourceWhitelist clusterResourceBlacklist namespaceResourceWhitelist namespaceResourceBlacklist", Fate: declared.Translated, Note: "an object or a declaration outside them fails its unit", Scenario: "project-destinations"},
		{Paths: "destinationServiceAccounts", Fate: declared.Translated, Note: "serviceAccount, whether or not Argo CD impersonates", Scenario: "project-accounts"},
		{Paths: "syncWindows", Fate: declared.Translated, Note: "windows. `holdfast promote` passes them, whatever manualSync says", Scenario: "sync-windows"},
		{Paths: "signatureKeys sourceIntegrity", Fate: declared.Refused, Note: "signatures would not be checked; give the agent --verify-secret, and remove the field at the switch"},
		{Paths: "permitOnlyProjectScopedClusters", Fate: declared.Refused, Note: "name the cluster in destinations"},
		{Paths: "description roles orphanedResources", Fate: declared.NoBearing, Note: "they are for Argo CD's own page and API", Scenario: "project-repositories"},
	},
}
