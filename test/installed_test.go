package test

import (
	"strings"
	"testing"
)

func TestFluxsLockdownOutlastsFlux(t *testing.T) {
	for name, isInGit := range map[string]bool{"in the cluster": false, "in git": true} {
		t.Run(name, func(t *testing.T) {
			w := newIsolatedWorld(t)
			controller := strings.Replace(deployment("flux-system/kustomize-controller", "replicas: 0,", "args: [--default-service-account, default],"),
				"metadata: {", "metadata: {labels: {app.kubernetes.io/part-of: flux, app.kubernetes.io/instance: flux-system}, ", 1)
			w.create(namespace("flux-system"))
			initial := files{"cluster/k.yaml": kept, "cluster/a.yaml": kustomization("a", "path: ./a"), "a/x.yaml": configMap("a", "1")}
			if isInGit {
				initial["cluster/flux.yaml"] = controller
			} else {
				w.create(controller)
			}
			w.commit(initial)
			w.start(readingFlux...)
			w.await("a", "Failed").is("Failed", `:default" cannot`)

			if isInGit {
				w.push(files{"cluster/flux.yaml": ""})
			} else {
				w.delete("Deployment/flux-system/kustomize-controller")
			}
			w.stop()
			w.commit(files{"cluster/b.yaml": kustomization("b", "path: ./b"), "b/x.yaml": configMap("b", "1")})
			w.start(readingFlux...)
			w.await("b", "Failed").is("Failed", `:default" cannot`)
			w.absent("ConfigMap/a", "ConfigMap/b")
		})
	}
}

func TestSettingsThatCannotBeReadPermitNothing(t *testing.T) {
	w := newWorld(t)
	w.delete("ClusterRoleBinding/$NS-admin")
	for _, namespace := range []string{"$NS", "$NS-system"} {
		w.create(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: agent, namespace: ` + namespace + `},
		  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}, subjects: [{kind: ServiceAccount, name: $NS, namespace: $NS-system}]}`)
	}
	w.awaitReadable("namespaces", false)
	w.commit(files{"cluster/a.yaml": kustomization("a", "path: ./a"), "a/x.yaml": configMap("a", "1")})
	w.start(readingFlux...)
	w.await("a", "Failed").is("Failed", "are not in git, and cannot be read in the cluster")
	w.absent("ConfigMap/a")
}

func TestAPluginThatClaimsAFolderFailsItsUnit(t *testing.T) {
	w := newWorld(t)
	w.create(configMapWith("$NS-system/plugins", `plugin.yaml: "{kind: ConfigManagementPlugin, metadata: {name: cdk}, spec: {discover: {find: {glob: '**/cdk.json'}}}}"`))
	w.commit(files{
		"cluster/apps.yaml": documents(w.application("claimed", "", fullyAutomated), w.application("plain", "", fullyAutomated)),
		"claimed/a.yaml":    configMap("claimed", "1"), "claimed/deep/cdk.json": "{}", "plain/a.yaml": configMap("plain", "1"),
	})
	w.start(readingArgo...)
	w.await("claimed", "Failed").is("Failed", "it needs the plugin cdk")
	w.awaitValue("plain", "1")
	w.absent("ConfigMap/claimed")
}

// The release took another tool's word for a hook, and applied what a link leads to. Today's translation does neither.
func TestUpgradeLeavesWhatIsTranslatedOtherwiseUntilItChanges(t *testing.T) {
	w := newWorld(t)
	w.useRelease(secondRelease)
	w.commit(chart(deployment("db", "replicas: {{ .Values.replicas }},", "")))
	db := func(replicas string) string {
		return helmRelease("db", "chart: {spec: {chart: ./db, "+fromFluxSystem+"}}, timeout: 2s, upgrade: {remediation: {retries: 1}}, values: {replicas: "+replicas+"}")
	}
	skipped := func(value string) string {
		return documents(kept, configMap("skipped", value, "argocd.argoproj.io/hook: Skip"))
	}
	w.writeFiles(files{"app/a.yaml": skipped("1"), "elsewhere/b.yaml": configMap("linked", "1")})
	w.run("ln", "-s", "../elsewhere/b.yaml", "app/b.yaml")
	flags := append([]string{fastPolls}, readingFlux...)
	w.deploy(files{"cluster/app.yaml": kustomization("app", "path: ./app, prune: true"), "cluster/db.yaml": db("0")}, flags...)
	w.await("db", "Synced", "health", "Healthy")
	w.commit(files{"cluster/db.yaml": db("1")})
	w.await("db", "RolledBack", "health", "Healthy")
	survived := w.survivors("ConfigMap/linked")

	w.upgradeWith(flags, "root", "app", "db")
	w.upgradeWith(flags, "root", "app", "db")
	w.absent("ConfigMap/skipped")
	w.commit(files{"app/a.yaml": skipped("2")})
	w.awaitValue("skipped", "2")
	w.awaitText("app", "data.notices", "packs no link")
	survived()
}
