package parity

func argoHook(name, phase, image string) string {
	return job(marked(name, "argocd.argoproj.io/hook: "+phase), image)
}

func withOptions(metadata, options string) string {
	return marked(metadata, "argocd.argoproj.io/sync-options: '"+options+"'")
}

var (
	threeFiles = files{"a/changed.yaml": value("changed", "1"), "a/rest.yaml": documents(value("edited", "1"), value("deleted", "1"), value("added", "1"))}
	scaled     = func(replicas int, image string) files {
		return files{"a/x.yaml": deploymentWith("web", "web", replicas, image)}
	}
)

const (
	ignoresReplicas = "ignoreDifferences: [{group: apps, kind: Deployment, jsonPointers: [/spec/replicas]}]"
	retriesTwice    = "syncPolicy: {retry: {limit: 2, backoff: {duration: 1s, factor: 1}}}"
)

var policyScenarios = []scenario{
	steps("automated", declaring(twoValues, application("a", "")), commit(files{"a/x.yaml": value("x", "2"), "a/y.yaml": ""})),
	steps("without-prune", declaring(twoValues, application("a", "syncPolicy: {automated: {prune: false}}")), commit(files{"a/y.yaml": ""}), step{Sync: "$NS-a", Prune: true}),
	steps("prune-in-another-case", declaring(twoValues, application("a", "syncPolicy: {automated: {prune: null, Prune: true}}")), commit(files{"a/y.yaml": ""})),
	steps("nothing-is-left", declaring(twoValues.with(files{"a/README.md": "Empty"}), application("a", "")), commit(files{"a/x.yaml": "", "a/y.yaml": ""})),
	steps("self-heal", declaring(threeFiles, application("a", "")), run(threeChangesByHand)),
	steps("without-self-heal", declaring(threeFiles, application("a", "syncPolicy: {automated: {selfHeal: false}}")), run(threeChangesByHand), commit(files{"a/changed.yaml": value("changed", "2")})),
	steps("manual", declaring(threeFiles, application("a", "syncPolicy: null")), step{Sync: "$NS-a"}, run(threeChangesByHand), step{Sync: "$NS-a"},
		commit(files{"a/changed.yaml": ""}), step{Sync: "$NS-a", Prune: true}),
	steps("automation-is-disabled", declaring(twoValues, application("a", "syncPolicy: {automated: {enabled: false}}"))),
	steps("removal", declaring(files{"a/x.yaml": value("a", "1"), "b/x.yaml": documents(value("b", "1"), ownDefinition("1"), value(withOptions("kept", "Delete=false"), "1"))},
		application("a", ""), applicationWith("b", inArgoCD+cascades, "")), declaring(nil)),
	steps("crd-leaves-git", declaring(twoValues.with(files{"a/y.yaml": ownDefinition("1")}), application("a", "")), commit(files{"a/y.yaml": ""})),
	steps("object-options", declaring(twoValues.with(files{"a/y.yaml": value(withOptions("kept", "Prune=false"), "1"), "a/z.yaml": deploymentWith("web", "one", 0, "web")}), application("a", "")),
		commit(files{"a/y.yaml": "", "a/z.yaml": deploymentWith(withOptions("web", "Force=true,Replace=true"), "two", 0, "web")})),
	steps("create-namespace", declaring(files{"a/x.yaml": configMap("x", "k: '1'")},
		applicationWith("a", inArgoCD+cascades, "destination: {namespace: $NS-made}, syncPolicy: {syncOptions: [CreateNamespace=true, ServerSideApply=true]}")), declaring(nil)),
	steps("namespace-metadata", declaring(files{"a/x.yaml": configMap("x", "k: '1'")},
		application("a", "destination: {namespace: $NS-made}, syncPolicy: {syncOptions: [CreateNamespace=true], managedNamespaceMetadata: {labels: {team: shop}, annotations: {note: hello}}}"))),
	steps("ignore-differences", declaring(twoValues.with(files{"a/z.yaml": widget("w", "items: [{name: a, size: 1}, {name: b, size: 1}]")}),
		application("a", `ignoreDifferences: [{kind: ConfigMap, name: x, jsonPointers: [/data/k]}, {group: '*', kind: Widget, jqPathExpressions: ['.spec.items[] | select(.name == "a") | .size']}]`)),
		run("edit cm/x "+byHand+`; edit widget/w '{"spec": {"items": [{"name": "a", "size": 2}, {"name": "b", "size": 1}]}}'`)),
	steps("ignored-field-changes-in-git", declaring(scaled(1, "web:1"), application("a", ignoresReplicas)), commit(scaled(2, "web:2")),
		run("kubectl scale deployment/web --replicas=3"), commit(scaled(2, "web:3")).except(keepsIgnored, "Deployment $NS/web", `"replicas":3`)),
	steps("respect-ignore-differences", declaring(scaled(1, "web:1"), application("a", ignoresReplicas+", syncPolicy: {syncOptions: [RespectIgnoreDifferences=true]}")), commit(scaled(2, "web:2"))),
	steps("waves", declaring(files{"a/x.yaml": documents(value(marked("ordered-last", "argocd.argoproj.io/sync-wave: '2'"), "1"), value("ordered-middle", "1"),
		value(marked("ordered-first", "argocd.argoproj.io/sync-wave: '-1'"), "1"), deploymentWith(marked("ill", "argocd.argoproj.io/sync-wave: '1'"), "web", 1, "unready"))}, application("a", ""))),
	steps("sync-hooks", declaring(files{"a/x.yaml": value("ordered", "1"), "a/hooks.yaml": documents(argoHook("before", "PreSync", "ok"), argoHook("failed", "SyncFail", "ok"),
		job(marked("after", "argocd.argoproj.io/hook: PostSync, argocd.argoproj.io/hook-delete-policy: HookSucceeded"), "ok"))}, application("a", "")),
		commit(files{"a/x.yaml": value("ordered", "2")}), commit(files{"README.md": "No part of it."})),
	steps("sync-fails", declaring(files{"a/x.yaml": documents(value("x", "1"), argoHook("before", "PreSync", "fails"), argoHook("failed", "SyncFail", "ok"))}, application("a", noRetry))),
	steps("retry", declaring(files{"a/x.yaml": documents(value("ordered", "1"), argoHook("before", "PreSync", "fails-once"))}, application("a", retriesTwice))),
	steps("retry-by-default", declaring(files{"a/x.yaml": documents(value("ordered", "1"), argoHook("before", "PreSync", "fails-once"))}, application("a", ""))),
	steps("retry-after-a-late-hook", declaring(files{"a/x.yaml": documents(value("x", "1"), argoHook("before", "PreSync", "ok"), argoHook("after", "PostSync", "fails-once"))}, application("a", retriesTwice)).
		except(retriesWhatFailed, orderKey, "before after after").except(retriesWhatFailed, "Job $NS/before", "#1")),
	steps("hooks-of-a-chart", declaring(chart("chart", value("ordered", "{{ .Values.a }}"), helmHook("before", "pre-install", "ok"), helmHook("after", "post-upgrade", "ok"), helmHook("tested", "test", "ok")), ofChart("")),
		declaring(nil, ofChart("skipTests: true, parameters: [{name: a, value: two}]"))),
	steps("words-in-an-application", declaring(files{"a/x.yaml": othersWords("1"), "a/y.yaml": value("why", "1")}, application("a", "")), commit(files{"a/x.yaml": othersWords("2"), "a/y.yaml": value("why", "2")})),
	steps("waves-do-not-wait", declaring(twoWorkloads, twoWaves("unready", "web:1")...)),
	steps("skip-reconcile", declaring(twoValues, applicationWith("a", marked(inArgoCD, "argocd.argoproj.io/skip-reconcile: 'true'"), ""))),
}

func inProject(name, spec string) string {
	return application(name, "project: $NS, "+noRetry+", "+spec)
}

var projectScenarios = []scenario{
	steps("missing-project", declaring(twoValues, inProject("a", ""))),
	steps("project-repositories", declaring(files{"a/x.yaml": value("a", "1"), "../other/b/x.yaml": value("b", "1")},
		project("sourceRepos: ['$URL'], description: A team, roles: [{name: reader}], orphanedResources: {warn: false}"), inProject("a", ""), inProject("b", "source: {repoURL: '$OTHER'}")).andRun("release v1")),
	steps("project-destinations", declaring(files{"a/x.yaml": value("a", "1"), "b/x.yaml": documents(value("b", "1"), configMap("b, namespace: $NS-far", "k: '1'"))},
		namespace("$NS-far"), project("destinations: [{server: '*', namespace: '$NS*'}, {server: '*', namespace: '!*-far'}]"), inProject("a", ""), inProject("b", ""))),
	steps("project-kinds", declaring(files{"a/x.yaml": value("a", "1"), "b/x.yaml": documents(value("b", "1"), clusterRole), "c/x.yaml": secret(own("c"), "k: v")},
		project("clusterResourceWhitelist: null, namespaceResourceBlacklist: [{group: '', kind: Secret}]"), inProject("a", ""), inProject("b", ""), inProject("c", ""))),
	steps("project-accounts", declaring(twoValues, account("team", "edit"), project("destinationServiceAccounts: [{server: '*', namespace: '*', defaultServiceAccount: team}]"), inProject("a", ""))),
	steps("sync-windows", declaring(files{"a/x.yaml": value("a", "1"), "b/x.yaml": value("b", "1")},
		project("syncWindows: [{kind: deny, schedule: '* * * * *', duration: 1h, applications: ['*-a']}]"), inProject("a", ""), inProject("b", ""))),
	steps("unwatched-namespace", declaring(twoValues, applicationWith("a", ", namespace: $NS", ""))),
	steps("empty-default-project", declaring(twoValues, manifest("argoproj.io/v1alpha1", "AppProject", withOptions("default"+inArgoCD, "Prune=false"), "spec: {}"), application("a", ""))),
}
