package parity

import "slices"

const (
	fluxRootFile = "cluster/sync.yaml"
	fromOwn      = "sourceRef: {kind: GitRepository, name: own}"
	fromOther    = "sourceRef: {kind: GitRepository, name: other}"
)

// kustomization is for the folder of its name.
func kustomization(name, spec string) string {
	return declaration("kustomize.toolkit.fluxcd.io/v1", "Kustomization", own(name), "interval: 1h, prune: true, path: ./"+name+", "+fromOwn, spec)
}

// release is a HelmRelease of the folder "chart".
func release(name, spec string) string {
	return declaration("helm.toolkit.fluxcd.io/v2", "HelmRelease", own(name), "interval: 1h, chart: {spec: {chart: ./chart, "+fromOwn+"}}", spec)
}

func source(kind, name, spec string) string {
	return declaration("source.toolkit.fluxcd.io/v1", kind, own(name), "interval: 1h", spec)
}

func otherRepository(spec string) string {
	return source("GitRepository", "other", "url: '$OTHER', "+spec)
}

// declaring is a commit of some files, and of declarations in the folder that the tool is pointed at.
func declaring(content files, declarations ...string) step {
	return commit(content.with(files{"cluster/all.yaml": documents(declarations...)}))
}

func fluxRoot(spec string) string {
	return documents(source("GitRepository", "own", "url: '$URL', ref: {branch: main}"), kustomization("cluster", spec))
}

var usualFlux = suite{
	tool: "flux", name: "usual", root: files{fluxRootFile: fluxRoot("")},
	scenarios: slices.Concat(kustomizationScenarios, releaseScenarios, sourceScenarios, generatedScenarios("flux")),
}

func stoppedController(name, args string) string {
	return manifest("apps/v1", "Deployment", name+", namespace: flux-system", "spec: {replicas: 0, selector: {matchLabels: {app: "+name+"}}, "+
		"template: {metadata: {labels: {app: "+name+"}}, spec: {containers: [{name: manager, image: 'example.com/"+name+":v1.9.4', args: ["+args+"]}]}}}")
}

const lockdown = "--default-service-account=default, --no-cross-namespace-refs=true"

// tunedFlux is locked down for tenants by flags that no repository has.
var tunedFlux = suite{
	tool: "flux", name: "tuned",
	installed: []string{
		namespace("flux-system"),
		stoppedController("kustomize-controller", lockdown+", --feature-gates=StrictPostBuildSubstitutions=false"), stoppedController("helm-controller", lockdown),
	},
	root: files{fluxRootFile: documents(fluxRoot("serviceAccountName: platform"), manifest("v1", "ServiceAccount", own("platform"), ""),
		manifest("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "$NS",
			"roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}\nsubjects: [{kind: ServiceAccount, name: platform, namespace: $NS}]"))},
	scenarios: []scenario{
		steps("default-account",
			declaring(files{"a/x.yaml": value("a", "1"), "b/x.yaml": value("b", "1")}, kustomization("a", ""), kustomization("b", "serviceAccountName: platform")).andRun(makesPlatformAccount)),
		steps("default-account-of-a-release",
			declaring(chart("chart", showsValues), release("a", ""), release("b", "serviceAccountName: platform")).andRun(makesPlatformAccount)),
		steps("no-cross-namespace-refs",
			declaring(files{"a/x.yaml": value("a", "1")}, namespace("$NS-far"),
				declaration("source.toolkit.fluxcd.io/v1", "GitRepository", "far, namespace: $NS-far", "", "interval: 1h, url: '$URL', ref: {branch: main}"),
				kustomization("a", "serviceAccountName: platform, sourceRef: {name: far, namespace: $NS-far}")).andRun(makesPlatformAccount)),
		steps("lenient-substitution",
			declaring(files{"a/x.yaml": value("a", "${set}-${unset}")}, kustomization("a", "serviceAccountName: platform, postBuild: {substitute: {set: one}}")).andRun(makesPlatformAccount)),
	},
}

// makesPlatformAccount does what whoever bootstraps a locked Flux must do first.
const makesPlatformAccount = "kubectl create serviceaccount platform; kubectl create clusterrolebinding $NS --clusterrole=cluster-admin --serviceaccount=$NS:platform"
