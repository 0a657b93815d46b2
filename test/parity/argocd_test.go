package parity

import "slices"

const (
	automated = "syncPolicy: {automated: {prune: true, selfHeal: true}}"
	inCluster = "https://kubernetes.default.svc"
	// cascades and inArgoCD continue an object's metadata.
	cascades = ", finalizers: [resources-finalizer.argocd.argoproj.io]"
	inArgoCD = ", namespace: argocd"
)

// application is named $NS-NAME, and is for the folder NAME.
func application(name, spec string) string { return applicationWith(name, inArgoCD, spec) }

func applicationWith(name, metadata, spec string) string {
	return declaration("argoproj.io/v1alpha1", "Application", "$NS-"+name+metadata,
		"project: default, destination: {server: '"+inCluster+"', namespace: $NS}, source: {repoURL: '$URL', targetRevision: main, path: "+name+"}, "+automated, spec)
}

const allowsAll = "sourceRepos: ['*'], destinations: [{server: '*', namespace: '*'}], clusterResourceWhitelist: [{group: '*', kind: '*'}]"

// project is named $NS, and allows all unless its spec says otherwise.
func project(spec string) string { return projectWith("$NS", spec) }

func projectWith(metadata, spec string) string {
	return declaration("argoproj.io/v1alpha1", "AppProject", metadata+inArgoCD, allowsAll, spec)
}

func argoSettings(name, data string) string {
	return configMap(name+inArgoCD+", labels: {app.kubernetes.io/part-of: argocd}", data)
}

// argoRoot has an object, so that the folder is never empty.
var argoRoot = files{"cluster/root.yaml": value("root", "1")}

var usualArgoCD = suite{
	tool: "argocd", name: "usual", root: argoRoot,
	installed: []string{namespace("argocd"), argoSettings("argocd-cm", ""), projectWith("default", "")},
	scenarios: slices.Concat(renderScenarios, policyScenarios, projectScenarios, setScenarios, generatedScenarios("argocd")),
}

// applicationHealth is written after the example in Argo CD's docs on health.
const applicationHealth = `resource.customizations.health.argoproj.io_Application: "local own = obj.status and obj.status.health
	local isSynced = obj.status and obj.status.sync and obj.status.sync.status == 'Synced'
	return {status = own and isSynced and own.status or 'Progressing'}"`

var twoWaves = func(early, late string) []string {
	at := func(name, wave, image string) string {
		return applicationWith(name, marked(inArgoCD, "argocd.argoproj.io/sync-wave: '"+wave+"'"), "source: {kustomize: {images: ['web="+image+"']}}")
	}
	return []string{at("early", "0", early), at("late", "1", late)}
}

var twoWorkloads = files{
	"early/kustomization.yaml": "resources: [x.yaml]", "early/x.yaml": deploymentWith("early", "early", 1, "web"),
	"late/kustomization.yaml": "resources: [x.yaml]", "late/x.yaml": deployment("late", "web"),
}

var inflating = chart("a/charts/shop", value("x", "{{ .Values.a }}")).with(files{"a/kustomization.yaml": "helmCharts: [{name: shop, valuesInline: {a: inflated}}]"})

var reachingOut = files{"a/kustomization.yaml": "resources: [../b/x.yaml]", "b/x.yaml": value("x", "1")}

// tunedArgoCD has settings that no repository has.
var tunedArgoCD = suite{
	tool: "argocd", name: "tuned", root: argoRoot,
	installed: []string{
		namespace("argocd"),
		argoSettings("argocd-cm", applicationHealth+`,
  `+widgetHealth+`,
  resource.customizations.ignoreDifferences.example.com_Widget: "jsonPointers: [/spec/size]",
  resource.customizations.ignoreDifferences.all: "managedFieldsManagers: [rotator]",
  resource.exclusions: "[{apiGroups: [''], kinds: [ServiceAccount], clusters: ['*']}]",
  kustomize.buildOptions: "--enable-helm --load-restrictor LoadRestrictionsNone",
  application.resourceTrackingMethod: annotation+label, application.instanceLabelKey: example.com/app,
  application.sync.impersonation.enabled: "false",
  globalProjects: "[{projectName: global, labelSelector: {matchLabels: {tier: team}}}]"`),
		argoSettings("argocd-cmd-params-cm", "application.namespaces: '*-watched', applicationsetcontroller.enable.progressive.syncs: 'true'"),
		projectWith("default", "clusterResourceWhitelist: [{group: '', kind: Namespace}]"),
		projectWith("global", "sourceRepos: null, destinations: null, clusterResourceWhitelist: null, namespaceResourceBlacklist: [{group: '', kind: Service}]"),
		projectWith("only-live", "namespaceResourceBlacklist: [{group: '', kind: Secret}]"),
	},
	plugins: plugins,
	scenarios: slices.Concat(extensionScenarios, []scenario{
		steps("settings-ignore-differences", declaring(files{"a/x.yaml": documents(widget("w", "size: 1, colour: red"), value("x", "1"))}, application("a", "")),
			run(`edit widget/w '{"spec": {"size": 2}}'; kubectl patch cm/x --field-manager=rotator --patch `+byHand)),
		steps("exclusions", declaring(files{"a/x.yaml": documents(value("x", "1"), manifest("v1", "ServiceAccount", own("excluded"), ""))}, application("a", ""))),
		steps("build-options", declaring(inflating, application("a", ""))),
		steps("load-restrictor", declaring(reachingOut, application("a", ""))),
		steps("locked-default-project", declaring(files{"a/x.yaml": clusterRole, "b/x.yaml": value("b", "1")}, application("a", noRetry), application("b", ""))),
		steps("project-in-the-cluster", declaring(files{"a/x.yaml": secret(own("a"), "k: v"), "b/x.yaml": clusterRole},
			application("a", "project: only-live, "+noRetry), application("b", "project: only-live"))),
		steps("global-project", declaring(files{"a/x.yaml": service("a", ""), "b/x.yaml": service("b", "")},
			projectWith("$NS, labels: {tier: team}", ""), projectWith("$NS-free", ""), application("a", "project: $NS, "+noRetry), application("b", "project: $NS-free"))),
		steps("watched-namespace", declaring(files{"a/x.yaml": value("a", "1"), "b/x.yaml": value("b", "1")},
			namespace("$NS-watched"), project("sourceNamespaces: ['$NS*']"), applicationWith("a", ", namespace: $NS-watched", "project: $NS"))),
		steps("waves-wait-for-health", declaring(twoWorkloads, twoWaves("web:1", "web:1")...), declaring(nil, twoWaves("unready", "web:2")...)),
	}),
}

const noRetry = "syncPolicy: {retry: {limit: 0}}"
