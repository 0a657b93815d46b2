package test

import (
	"fmt"
	"testing"
)

const copyFrom = "fluxcd.controlplane.io/copyFrom: "

func resourceSet(name, spec string) string {
	return fluxObject("fluxcd.controlplane.io/v1", "ResourceSet", name, spec)
}

func inputProvider(name, spec string) string {
	return withMetadata(fluxObject("fluxcd.controlplane.io/v1", "ResourceSetInputProvider", name, spec), "labels: {of: regions}")
}

// The right values are those of the operator's documentation.
func TestResourceSetsDeclareObjectsAndUnits(t *testing.T) {
	w := newWorld(t)
	teams := func(inputs, provider string) files {
		return files{"cluster/sets.yaml": documents(inputProvider("eu-west", provider),
			resourceSet("teams", "inputs: ["+inputs+"], commonMetadata: {labels: {by: set}}, resources: ["+configMap("'<< inputs.team | slugify >>'", "of << inputs.team >>")+", "+
				kustomization("'app-<< inputs.team | slugify >>'", "prune: true, path: ./app, postBuild: {substitute: {team: '<< inputs.team | slugify >>'}}")+"]"),
			resourceSet("grid", "inputStrategy: {name: Permute}, inputs: [{size: s}, {size: 123456789012}], inputsFrom: [{kind: ResourceSetInputProvider, selector: {matchLabels: {of: regions}}}], "+
				"dependsOn: [{apiVersion: v1, kind: ConfigMap, name: gate, namespace: $NS}], "+
				fmt.Sprintf("resourcesTemplate: %q", configMap("'<< inputs.grid.size >>-<< inputs.eu_west.zone >>'", "1"))))}
	}
	const static = "type: Static, defaultValues: {zone: a}"
	w.commit(together(teams("{team: Shop A}, {team: blog}", static), files{"app/a.yaml": configMap("'run-${team}'", "1")}))
	w.start(append(readingFlux, fastPolls)...)
	w.awaitField("ConfigMap/run-shop-a", "data/key", "1")
	w.awaitField("ConfigMap/run-blog", "data/key", "1")
	w.has("ConfigMap/shop-a", "data/key", "of Shop A")
	w.has("ConfigMap/blog", "metadata/labels/by", "set")
	w.await("grid", "Waiting")
	w.absent("ConfigMap/s-a")
	w.create(configMap("gate", "1"))
	w.awaitField("ConfigMap/s-a", "data/key", "1")
	w.awaitField("ConfigMap/123456789012-a", "data/key", "1")

	survived := w.survivors("ConfigMap/s-a", "ConfigMap/123456789012-a", "ConfigMap/blog", "ConfigMap/run-blog")
	w.push(teams("{team: Shop A}, {taem: blog}", "type: GitHubPullRequest, url: 'https://example.com/a/b'"))
	w.await("teams", "Failed").is("Failed", `no entry for key "team"`)
	w.await("grid", "Failed").is("Failed", "spec.type")
	survived()

	w.push(teams("{team: blog}", static))
	w.awaitGone("ConfigMap/shop-a", "ConfigMap/run-shop-a")
	survived()
}

func TestAResourceSetCopiesOnlyWhatItsAccountMayRead(t *testing.T) {
	w := newWorld(t)
	w.tenant()
	w.create(namespace("$NS-far"), configMap("$NS-far/hidden", "hunter2"), configMap("open", "one"),
		`{apiVersion: v1, kind: Secret, `+meta("$NS-far/pull", nil)+`, type: kubernetes.io/dockerconfigjson, stringData: {.dockerconfigjson: '{}'}}`)
	copying := func(name, account, kind, from string) string {
		return resourceSet(name, "serviceAccountName: '"+account+"', resources: [{apiVersion: v1, kind: "+kind+", "+meta(name, []string{copyFrom + from})+"}]")
	}
	w.commit(files{"cluster/sets.yaml": documents(copying("platform", "", "Secret", "$NS-far/pull"), copying("allowed", "team", "ConfigMap", "$NS/open"),
		copying("refused", "team", "ConfigMap", "$NS-far/hidden"), copying("agents", "team", "ConfigMap", "hidden"))})
	w.start(readingFlux...)
	w.awaitField("Secret/platform", "type", "kubernetes.io/dockerconfigjson")
	w.awaitField("ConfigMap/allowed", "data/key", "one")
	w.await("refused", "Failed").is("Failed", "hidden")
	w.await("agents", "Failed").is("Failed", "NAMESPACE/NAME")
	w.absent("ConfigMap/refused", "ConfigMap/agents")
	w.edit("ConfigMap/open", "{data: {key: two}}")
	w.awaitField("ConfigMap/allowed", "data/key", "two")
}
