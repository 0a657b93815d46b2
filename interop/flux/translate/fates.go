package translate

import "github.com/holdfast-gitops/holdfast/agent/units/declared"

const (
	keyless      = "verify. Without a Secret it is keyless, under the trusted root in the agent's Secret sigstore-trusted-root unless it names another"
	podsIdentity = "provider, which is the identity of the agent's pod, and is not lent to a unit with an account"
	readyExpr    = "it must be true of both objects as git has them, and the dependency ready too. One that reads more of a status than its conditions gets a notice"
	onChange     = "work follows change, and a failure is tried again by itself"
)

// fates has every field of the kinds that are read, by kind. The manual has the same tables.
var fates = map[string]declared.Fields{
	Kustomization.Kind: {
		{Paths: "sourceRef path", Fate: declared.Translated, Note: "the unit's source and path. A folder without a kustomization gets the one that Flux would make", Scenario: "scanned-folder"},
		{Paths: "targetNamespace namePrefix nameSuffix patches patchesStrategicMerge patchesJson6902 images components ignoreMissingComponents buildMetadata", Fate: declared.Translated, Note: "added to the folder's kustomization", Scenario: "overlay"},
		{Paths: "commonMetadata", Fate: declared.Translated, Note: "labels and annotations", Scenario: "common-metadata"},
		{Paths: "postBuild", Fate: declared.Translated, Note: "vars and varsFrom, with varSyntax: flux. A variable without a value fails the unit, unless Flux is known to be older than 2.9 or to have that turned off", Scenario: "substitution"},
		{Paths: "decryption.provider decryption.secretRef", Fate: declared.Translated, Note: "decryption. As in Flux, a file's MAC is not checked", Scenario: "decryption"},
		{Paths: "decryption.serviceAccountName", Fate: declared.Refused, Note: "only the agent's own cloud identity can decrypt"},
		{Paths: "prune deletionPolicy", Fate: declared.Translated, Note: "prune, and what becomes of the objects when the Kustomization goes. Holdfast's guards still hold deletions", Scenario: "deletion-policy"},
		{Paths: "force", Fate: declared.Translated, Note: "holdfast.dev/recreate for every object", Scenario: "force"},
		{Paths: "ignore", Fate: declared.Translated, Note: "ignoreFields", Scenario: "ignore"},
		{Paths: "suspend", Fate: declared.Translated, Note: "the unit is suspended, and keeps its objects if it is removed", Scenario: "suspend"},
		{Paths: "serviceAccountName", Fate: declared.Translated, Note: "serviceAccount. That of Flux's own controllers stands for the agent's rights", Scenario: "account"},
		{Paths: "dependsOn.name dependsOn.namespace", Fate: declared.Translated, Note: "dependsOn", Scenario: "depends-on"},
		{Paths: "dependsOn.readyExpr", Fate: declared.Translated, Note: readyExpr, Scenario: "ready-expression"},
		{Paths: "wait healthChecks", Fate: declared.Translated, Note: "wait. With a list of checks, dependants wait for the objects and units that it names, and for nothing else", Scenario: "health-checks"},
		{Paths: "healthCheckExprs timeout", Fate: declared.Translated, Note: "healthChecks and timeout, which is 5m unless set", Scenario: "health-expressions"},
		{Paths: "interval retryInterval validation", Fate: declared.NoBearing, Note: onChange, Scenario: "scanned-folder"},
		{Paths: "kubeConfig", Fate: declared.Refused, Note: "run an agent in that cluster"},
	},
	HelmRelease.Kind: {
		{Paths: "chartRef chart.spec.chart chart.spec.version chart.spec.sourceRef chart.spec.interval chart.spec.valuesFiles chart.spec.ignoreMissingValuesFiles", Fate: declared.Translated, Note: "the unit's chart. One from an OCIRepository has the digest in its version", Scenario: "values-files"},
		{Paths: "chart.kind chart.spec.url chart.spec.ref chart.spec.layerSelector chart.spec.secretRef chart.spec.certSecretRef chart.spec.provider chart.spec.insecure chart.spec.timeout", Fate: declared.Unrecorded, Note: "with the kind OCIRepository, of Flux 2.10, the chart's spec is read as one"},
		{Paths: "chart.spec.reconcileStrategy", Fate: declared.Translated, Note: "a chart in git is applied when its files change, with a notice if Flux would wait for its version", Scenario: "chart-follows-each-revision"},
		{Paths: "chart.spec.verify.secretRef chart.spec.verify.matchOIDCIdentity", Fate: declared.Translated, Note: keyless, Scenario: "unsigned-charts"},
		{Paths: "chart.spec.verify.provider", Fate: declared.Refused, Unless: "cosign", Note: "only cosign's signatures are checked"},
		{Paths: "releaseName targetNamespace storageNamespace install.createNamespace", Fate: declared.Translated, Note: "the release, with Flux's defaults. Helm's record is read at adoption", Scenario: "release-names"},
		{Paths: "values valuesFrom", Fate: declared.Translated, Note: "values, typed and ordered as in Flux", Scenario: "values-from"},
		{Paths: "postRenderers.kustomize.patches postRenderers.kustomize.patchesStrategicMerge postRenderers.kustomize.patchesJson6902 postRenderers.kustomize.images postRenderStrategy commonMetadata", Fate: declared.Translated, Note: "patches, labels and annotations", Scenario: "post-renderers"},
		{Paths: "install.crds install.skipCRDs upgrade.crds", Fate: declared.Translated, Note: "helm.crds: apply if an upgrade replaces them, skip if nothing creates them, and else create", Scenario: "crds-are-replaced"},
		{Paths: "install.serverSideApply upgrade.serverSideApply", Fate: declared.Translated, Note: "with it, which is the default since Flux 2.8, an upgrade that creates CRDs also updates them", Scenario: "crds-are-created"},
		{Paths: "install.disableHooks upgrade.disableHooks uninstall.disableHooks", Fate: declared.Translated, Note: "no hook runs on that occasion", Scenario: "disabled-hooks"},
		{Paths: "install.disableWait upgrade.disableWait", Fate: declared.Translated, Note: "wait: false, if either is set", Scenario: "disabled-wait"},
		{Paths: "install.disableSchemaValidation upgrade.disableSchemaValidation", Fate: declared.Translated, Note: "the values are not held to the chart's schema, if either is set", Scenario: "schema"},
		{Paths: "timeout install.timeout upgrade.timeout healthCheckExprs", Fate: declared.Translated, Note: "timeout, which is the longer one, and healthChecks", Scenario: "no-rollback"},
		{Paths: "upgrade.remediation.retries upgrade.remediation.remediateLastFailure upgrade.strategy", Fate: declared.Translated, Note: "retries, and rollback: true if Flux would end by rolling back. The pause before a retry doubles from 1 s to 5 min", Scenario: "upgrade-is-retried"},
		{Paths: "install.remediation install.strategy", Fate: declared.Translated, Note: "retries, until the unit has been healthy once", Scenario: "install-is-retried"},
		{Paths: "upgrade.chartNameChangeStrategy", Fate: declared.Translated, Note: "unless it is InPlaceUpdate, a chart of another name may recreate what it cannot change, under the usual guards", Scenario: "chart-name-changes"},
		{Paths: "upgrade.remediation.strategy", Fate: declared.Noticed, Unless: "rollback", Note: "a failed release is rolled back, and never uninstalled"},
		{Paths: "driftDetection", Fate: declared.Translated, Note: "drift: repair if enabled, and else on-change. Its ignore is ignoreFields", Scenario: "drift-detection"},
		{Paths: "suspend serviceAccountName dependsOn.name dependsOn.namespace", Fate: declared.Translated, Note: "as for a Kustomization", Scenario: "release-is-suspended"},
		{Paths: "dependsOn.readyExpr", Fate: declared.Translated, Note: readyExpr, Scenario: "disabled-wait"},
		{Paths: "upgrade.preserveValues", Fate: declared.Refused, Note: "only what git says is applied; put the values there"},
		{Paths: "install.disableTakeOwnership upgrade.disableTakeOwnership", Fate: declared.Noticed, Note: "an object that no other agent or unit owns is adopted"},
		{Paths: "upgrade.force rollback.force rollback.recreate", Fate: declared.Noticed, Note: "objects are changed in place; holdfast.dev/recreate replaces one whose immutable field changes"},
		{Paths: "test.enable", Fate: declared.Noticed, Note: "a chart's tests never run; health decides"},
		{Paths: "uninstall.deletionPropagation", Fate: declared.Noticed, Unless: "background foreground", Note: "what an object owns goes with it"},
		{Paths: "interval maxHistory persistentClient chart.metadata waitStrategy install.replace upgrade.cleanupOnFail upgrade.remediation.ignoreTestFailures", Fate: declared.NoBearing, Note: onChange, Scenario: "release"},
		{Paths: "install.disableOpenAPIValidation upgrade.disableOpenAPIValidation", Fate: declared.Noticed, Note: "the API server refuses a field that it does not know"},
		{Paths: "install.disableWaitForJobs upgrade.disableWaitForJobs", Fate: declared.Noticed, Note: "a Job is healthy once it has completed; healthCheckExprs can say otherwise"},
		{Paths: "rollback.serverSideApply rollback.cleanupOnFail rollback.disableHooks rollback.disableWait rollback.disableWaitForJobs rollback.timeout uninstall.disableWait uninstall.keepHistory uninstall.timeout test.filters test.ignoreFailures test.timeout", Fate: declared.NoBearing, Note: "they steer Helm's own client, which is not used", Scenario: "delete-hook"},
		{Paths: "kubeConfig", Fate: declared.Refused, Note: "run an agent in that cluster"},
	},
	gitRepository: {
		{Paths: "url ref secretRef interval", Fate: declared.Translated, Note: "a source. One with the agent's URL and ref is the agent's own, and so is an undeclared flux-system", Scenario: "git-refs"},
		{Paths: "ignore sparseCheckout", Fate: declared.Translated, Note: "files are left out as in Flux, with those of .sourceignore", Scenario: "source-ignore"},
		{Paths: "suspend", Fate: declared.Translated, Note: "its units are suspended", Scenario: "suspended-source"},
		{Paths: "recurseSubmodules timeout gitImplementation accessFrom", Fate: declared.NoBearing, Note: "submodules are fetched when a file in one is read", Scenario: "git-refs"},
		{Paths: "provider", Fate: declared.Translated, Note: podsIdentity + ". It serves for Azure DevOps", Scenario: "git-refs"},
		{Paths: "serviceAccountName", Fate: declared.Refused, Note: "only the agent's own cloud identity reads a source; give it a secretRef"},
		{Paths: "verify.mode verify.secretRef", Fate: declared.Translated, Note: "verify, with keys named *.asc or *.sshpub. For the agent's own repository, --verify-secret has the keys, and the mode is not followed", Scenario: "unsigned-commit"},
		{Paths: "include", Fate: declared.Refused, Note: "use a submodule or a remote base"},
		{Paths: "proxySecretRef", Fate: declared.Noticed, Note: "set HTTPS_PROXY for the agent"},
	},
	ociRepository: {
		{Paths: "url ref.digest ref.semver ref.tag layerSelector secretRef certSecretRef interval ignore suspend", Fate: declared.Translated, Note: "a source, or a chart", Scenario: "chart-in-a-registry"},
		{Paths: "ref.semverFilter", Fate: declared.Refused, Note: "narrow the range, or name a tag"},
		{Paths: "timeout", Fate: declared.NoBearing, Note: "a fetch has five minutes", Scenario: "chart-in-a-registry"},
		{Paths: "provider", Fate: declared.Translated, Note: podsIdentity, Scenario: "chart-in-a-registry"},
		{Paths: "verify.secretRef verify.matchOIDCIdentity verify.trustedRootSecretRef", Fate: declared.Translated, Note: keyless, Scenario: "unsigned-charts"},
		{Paths: "verify.provider", Fate: declared.Refused, Unless: "cosign", Note: "only cosign's signatures are checked"},
		{Paths: "serviceAccountName", Fate: declared.Noticed, Note: "its image pull Secrets and its cloud identity are not used; give the source a secretRef"},
		{Paths: "insecure", Fate: declared.Noticed, Note: "only a registry on loopback is reached without TLS"},
		{Paths: "proxySecretRef", Fate: declared.Noticed, Note: "set HTTPS_PROXY for the agent"},
	},
	helmRepository: {
		{Paths: "url secretRef certSecretRef interval", Fate: declared.Translated, Note: "helm.repo and its credentials", Scenario: "chart-repository"},
		{Paths: "suspend", Fate: declared.Translated, Note: "its units with a range of versions are suspended", Scenario: "suspended-chart-repository"},
		{Paths: "type timeout accessFrom", Fate: declared.NoBearing, Note: "the URL tells the type, and a fetch has five minutes", Scenario: "chart-repository"},
		{Paths: "provider", Fate: declared.Translated, Note: podsIdentity, Scenario: "chart-repository"},
		{Paths: "passCredentials", Fate: declared.Noticed, Note: "credentials go only to the repository's own host"},
		{Paths: "insecure", Fate: declared.Noticed, Note: "only a registry on loopback is reached without TLS"},
	},
	helmChart: {
		{Paths: "chart version sourceRef interval reconcileStrategy valuesFiles ignoreMissingValuesFiles suspend", Fate: declared.Translated, Note: "as a HelmRelease's chart", Scenario: "helm-chart"},
		{Paths: "verify.secretRef verify.matchOIDCIdentity verify.trustedRootSecretRef", Fate: declared.Translated, Note: keyless, Scenario: "unsigned-charts"},
		{Paths: "verify.provider", Fate: declared.Refused, Unless: "cosign", Note: "only cosign's signatures are checked"},
	},
	externalArtifact: {
		{Paths: "sources artifacts.name artifacts.copy.from artifacts.copy.to artifacts.copy.exclude", Fate: declared.Translated, Note: "the unit sees those copies of one source", Scenario: "artifact-generator"},
		{Paths: "artifacts.copy.strategy", Fate: declared.Refused, Unless: "Overwrite", Note: "use valuesFiles or a patch in place of a merge"},
		{Paths: "pathPattern", Fate: declared.Refused, Note: "list each artifact"},
		{Paths: "artifacts.revision artifacts.originRevision commonMetadata", Fate: declared.NoBearing, Note: "a unit has the revision of its source", Scenario: "artifact-generator"},
	},
}
