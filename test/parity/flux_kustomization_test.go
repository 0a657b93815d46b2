package parity

var (
	twoValues = files{"a/x.yaml": value("x", "1"), "a/y.yaml": value("why", "1")}
	anApp     = files{
		"a/kustomization.yaml":    "resources: [all.yaml]\nnamePrefix: own-\nimages: [{name: web, newName: example.com/web, newTag: '1'}]\n",
		"a/all.yaml":              documents(deployment("web", "web"), value("x", "1")),
		"part/kustomization.yaml": "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\nresources: [x.yaml]\n",
		"part/x.yaml":             value("part", "1"),
	}
	// othersWords has objects that ask for something in the words of each tool.
	othersWords = func(text string) string {
		return documents(
			value(marked("helm-hook", "helm.sh/hook: pre-install, helm.sh/hook-delete-policy: hook-succeeded"), text),
			value(marked("argo-hook", "argocd.argoproj.io/hook: PreSync, argocd.argoproj.io/hook-delete-policy: HookSucceeded"), text),
			value(marked("argo-skip", "argocd.argoproj.io/hook: Skip"), text),
			value(marked("flux-once", "kustomize.toolkit.fluxcd.io/ssa: IfNotPresent"), text),
			value(marked("flux-skip", "kustomize.toolkit.fluxcd.io/reconcile: disabled"), text),
			value(marked("sync-once", "client.lifecycle.config.k8s.io/mutation: ignore"), text),
			value(marked("needy", "config.kubernetes.io/depends-on: /namespaces/$NS/ConfigMap/nothing"), text))
	}
)

const (
	byHand      = `'{"data": {"k": "by hand"}}'`
	addedByHand = `'{"data": {"added": "by hand"}}'`
)

var kustomizationScenarios = []scenario{
	steps("scanned-folder",
		declaring(files{
			"a/x.yaml": value("x", "1"), "a/deep/er/y.yml": value("why", "1"), "a/notes.txt": "no manifest", "a/.hidden.yaml": value("hidden", "1"),
			"a/built/kustomization.yaml": "resources: [z.yaml]\nnameSuffix: -built\n", "a/built/z.yaml": value("z", "1"), "a/built/unlisted.yaml": value("unlisted", "1"),
		}, kustomization("a", "path: /a/../a/, retryInterval: 5s"))),
	steps("missing-path", declaring(twoValues, kustomization("a", "")), declaring(nil, kustomization("a", "path: ./gone"))),
	steps("links", declaring(files{"a/x.yaml": value("x", "1"), "b/y.yaml": value("linked", "1")}, kustomization("a", "")).andRun("ln -s ../b/y.yaml a/y.yaml; ln -s ../b a/b")),
	steps("link-in-a-kustomization",
		declaring(files{"a/kustomization.yaml": "resources: [y.yaml]", "b/y.yaml": value("linked", "1")}, kustomization("a", "")).andRun("ln -s ../b/y.yaml a/y.yaml")),
	steps("overlay", declaring(anApp, kustomization("a", `namePrefix: pre-, nameSuffix: -post, images: [{name: web, newTag: "2"}], components: [../part, ../gone],
		ignoreMissingComponents: true, patches: [{target: {kind: ConfigMap, name: x}, patch: '[{"op": "add", "path": "/data/patched", "value": "yes"}]'}]`))),
	steps("missing-component", declaring(anApp, kustomization("a", "components: [../gone]"))),
	steps("build-metadata", declaring(anApp, kustomization("a", "buildMetadata: [originAnnotations]"))),
	steps("target-namespace",
		declaring(files{"a/x.yaml": documents(configMap("x", "k: '1'"), configMap("why, namespace: default", "k: '1'"), clusterRole)}, kustomization("a", "targetNamespace: $NS"))),
	steps("no-namespace", declaring(files{"a/x.yaml": configMap("$NS", "k: '1'")}, kustomization("a", ""))),
	steps("common-metadata",
		declaring(files{"a/x.yaml": deployment("web, labels: {team: own}", "web")}, kustomization("a", "commonMetadata: {labels: {team: shop}, annotations: {note: hello}}")),
		declaring(nil, kustomization("a", ""))),
	steps("generated-names",
		declaring(files{"a/kustomization.yaml": "namespace: $NS\nconfigMapGenerator: [{name: x, literals: ['k=${v}']}]\nsecretGenerator: [{name: s, literals: ['k=${v}']}]"},
			kustomization("a", "postBuild: {substitute: {v: one}}")),
		commit(files{"a/kustomization.yaml": "namespace: $NS\nconfigMapGenerator: [{name: x, literals: [k=2]}]"})),
	steps("substitution",
		declaring(files{"a/x.yaml": documents(
			configMap(own("x"), `plain: "${a}-${b}-${c}", fallback: "${gone:=d}", escaped: "$${a}", cut: "${a:0:2}", upper: "${a^^}", bare: "$a"`),
			widget("typed", `size: "${n}"`), value(marked("verbatim", "kustomize.toolkit.fluxcd.io/substitute: disabled"), "${a}"),
		)}, configMap(own("vars"), "a: lost, b: map, c: lost"), secret(own("vars"), "c: secret"), kustomization("a", `postBuild: {substitute: {a: inline, "n": "3"},
			substituteFrom: [{kind: ConfigMap, name: vars}, {kind: Secret, name: vars}, {kind: Secret, name: gone, optional: true}]}`))),
	steps("missing-variable",
		declaring(files{"a/x.yaml": value("x", "db://${host}/shop")}, kustomization("a", "postBuild: {substitute: {host: one}}")),
		declaring(nil, kustomization("a", "postBuild: {substitute: {renamed: one}}"))),
	steps("no-variables", declaring(files{"a/x.yaml": value("x", "${unset}")}, kustomization("a", "postBuild: {substituteFrom: [{kind: Secret, name: gone, optional: true}]}"))),
	// The key was made for this scenario, and guards nothing.
	steps("decryption", declaring(files{"a/x.yaml": secret(own("sealed"), "k: hunter2")}, kustomization("a", "decryption: {provider: sops, secretRef: {name: keys}}")).andRun(`
		kubectl create secret generic keys --from-literal=a.agekey=AGE-SECRET-KEY-13V62TRWKZVTH0LLV7KAY42NYNKKVK3RNPHLLRK6AUP83J5YSW64SRKXF4Q
		sops --encrypt --in-place --encrypted-regex='^stringData$' --age=age16syfk5wn26duyf8ha4zu8ul9yhjv8f9rmzlsgsdx3p5p5xhs4s3sryrlmy a/x.yaml`)),
	steps("prune", declaring(twoValues, kustomization("a", "")), commit(files{"a/y.yaml": ""}), declaring(nil)),
	steps("no-prune", declaring(twoValues, kustomization("a", "prune: false")), commit(files{"a/y.yaml": ""}), declaring(nil)),
	steps("deletion-policy",
		declaring(files{"a/x.yaml": value("a", "1"), "b/x.yaml": value("b", "1")}, kustomization("a", "deletionPolicy: Orphan"), kustomization("b", "prune: false, deletionPolicy: Delete")),
		declaring(nil)),
	steps("marks-against-pruning",
		declaring(twoValues.with(files{"a/y.yaml": documents(value(marked("flux", "kustomize.toolkit.fluxcd.io/prune: disabled"), "1"), value(marked("helm", "helm.sh/resource-policy: keep"), "1"))}), kustomization("a", "")),
		commit(files{"a/y.yaml": ""}).except(keepsProtected, "ConfigMap $NS/helm", "#1")),
	steps("load-balancer-leaves-git",
		declaring(twoValues.with(files{"a/y.yaml": service("public", "type: LoadBalancer")}), kustomization("a", "")),
		commit(files{"a/y.yaml": ""}).except(holdsDeletions, "Service $NS/public", "#1")),
	steps("move", declaring(twoValues.with(files{"b/z.yaml": value("z", "1")}), kustomization("a", "dependsOn: [{name: b}]"), kustomization("b", "")),
		commit(files{"a/y.yaml": "", "b/y.yaml": value("why", "2")})),
	steps("force",
		declaring(files{"a/x.yaml": deploymentWith("a", "one", 0, "web"), "b/x.yaml": deploymentWith("b", "one", 0, "web")}, kustomization("a", "force: true"), kustomization("b", "")),
		commit(files{"a/x.yaml": deploymentWith("a", "two", 0, "web"), "b/x.yaml": deploymentWith("b", "two", 0, "web")})),
	steps("drift", declaring(twoValues.with(files{"a/z.yaml": value("z", "1")}), kustomization("a", "")),
		run("edit cm/x "+byHand+"; edit cm/z "+addedByHand+"; kubectl delete cm/why")),
	steps("ignore", declaring(twoValues, kustomization("a", "ignore: [{paths: [/data/k], target: {name: x}}]")),
		run("edit cm/x "+byHand+"; edit cm/why "+byHand)),
	steps("ignored-field-changes-in-git", declaring(twoValues, kustomization("a", "ignore: [{paths: [/data/k], target: {name: x}}]")),
		commit(files{"a/x.yaml": configMap(own("x"), "k: '2', more: '2'")})),
	steps("suspend", declaring(twoValues, kustomization("a", "")), declaring(nil, kustomization("a", "suspend: true")), commit(files{"a/x.yaml": value("x", "2")}), declaring(nil)),
	steps("account", declaring(files{"a/x.yaml": value("x", "1"), "b/x.yaml": clusterRole},
		account("team", "edit"), kustomization("a", "serviceAccountName: team"), kustomization("b", "serviceAccountName: team"))),
	steps("depends-on", declaring(files{"a/x.yaml": value("ordered-a", "1"), "b/x.yaml": value("ordered-b", "1"), "c/x.yaml": value("c", "1")},
		kustomization("a", "dependsOn: [{name: b, namespace: $NS}]"), kustomization("b", ""), kustomization("c", "dependsOn: [{name: nothing}]"))),
	steps("ready-expression", declaring(files{"a/x.yaml": value("a", "1"), "b/x.yaml": value("b", "1"), "c/x.yaml": value("c", "1")},
		kustomization("a", "commonMetadata: {labels: {v: '1'}}"),
		kustomization("b", `commonMetadata: {labels: {v: '2'}}, dependsOn: [{name: a, readyExpr: "dep.spec.commonMetadata.labels.v == self.spec.commonMetadata.labels.v"}]`),
		kustomization("c", `dependsOn: [{name: a, readyExpr: "dep.metadata.generation == dep.status.observedGeneration && dep.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')"}]`))),
	steps("wait", declaring(files{"a/x.yaml": deploymentWith("a", "a", 1, "unready"), "b/x.yaml": value("b", "1"), "c/x.yaml": deploymentWith("c", "c", 1, "unready"), "d/x.yaml": value("d", "1")},
		kustomization("a", "wait: true, timeout: 30s"), kustomization("b", "dependsOn: [{name: a}]"), kustomization("c", ""), kustomization("d", "dependsOn: [{name: c}]"))),
	steps("health-checks",
		declaring(files{"db/x.yaml": value("db", "1"), "app/x.yaml": value("app", "1"), "pools/x.yaml": value("pools", "1"),
			"base/x.yaml": documents(deployment("base", "web"), service("public", "type: LoadBalancer"))},
			kustomization("db", "timeout: 30s, healthChecks: [{apiVersion: apps/v1, kind: Deployment, name: operated, namespace: $NS}]"), kustomization("app", "dependsOn: [{name: db}]"),
			kustomization("base", "healthChecks: [{apiVersion: apps/v1, kind: Deployment, name: base, namespace: $NS}]"), kustomization("pools", "dependsOn: [{name: base}]")),
		run("kubectl create deployment operated --image=web --replicas=0")),
	steps("health-check-of-a-release",
		declaring(chart("chart", deploymentWith("'{{ .Release.Name }}'", "web", 1, "{{ .Values.a }}")).with(files{
			"a/x.yaml": documents(release("ill", "timeout: 5s, values: {a: unready}"), release("fine", "")), "b/x.yaml": value("b", "1"),
		}), kustomization("a", "healthChecks: [{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, name: fine, namespace: $NS}]"), kustomization("b", "dependsOn: [{name: a}]"))),
	steps("health-expressions",
		declaring(files{"a/x.yaml": widget("w", "size: 1"), "b/x.yaml": value("b", "1")}, kustomization("b", "dependsOn: [{name: a}]"),
			kustomization("a", `wait: true, timeout: 30s, healthCheckExprs: [{apiVersion: example.com/v1, kind: Widget, current: "spec.size > 1", failed: "spec.size == 1"}]`)),
		commit(files{"a/x.yaml": widget("w", "size: 2")})),
	steps("words-in-a-kustomization", declaring(files{"a/x.yaml": othersWords("1")}, kustomization("a", "")), commit(files{"a/x.yaml": othersWords("2")})),
	steps("waves-mean-nothing", declaring(files{"a/x.yaml": documents(
		deploymentWith(marked("first", "argocd.argoproj.io/sync-wave: '-1'"), "web", 1, "unready"), value(marked("odd", "argocd.argoproj.io/sync-wave: soon"), "1"))}, kustomization("a", ""))),
	steps("unknown-fields", declaring(files{
		"a/x.yaml":             manifest("v1", "Service", own("web"), "spec: {ports: [{port: 80, nmae: http}], selectr: {app: web}}"), //nolint:misspell // The mistake is the input.
		"b/kustomization.yaml": "namespace: default\nresources: [x.yaml]\nnamespace: $NS\nprune: true\n", "b/x.yaml": configMap("b", "k: '1'"),
	}, kustomization("a", ""), kustomization("b", ""))),
	steps("shared-object",
		declaring(files{"a/x.yaml": documents(value("a", "1"), value("shared", "1")), "b/x.yaml": documents(value("b", "1"), value("shared", "1")), "c/x.yaml": value("c", "1")},
			kustomization("a", ""), kustomization("b", "dependsOn: [{name: a}]"), kustomization("c", "dependsOn: [{name: b}]")),
		commit(files{"b/x.yaml": documents(value("b", "1"), value("shared", "2"))}).except(keepsOwnersForm, "ConfigMap $NS/shared", `#1 {"data":{"k":"1"}}`),
		commit(files{"a/x.yaml": value("a", "1")}),
		commit(files{"b/x.yaml": value("b", "1")})),
	steps("nested", declaring(files{"a/x.yaml": documents(value("a", "1"), kustomization("b", "postBuild: {substitute: {v: '${v}-inner'}}")), "b/x.yaml": value("b", "${v}")},
		kustomization("a", "postBuild: {substitute: {v: outer}}")), declaring(nil)),
}
