package test

import (
	"fmt"
	"maps"
	"strings"
	"testing"
)

func annotated(manifest, annotation string) string {
	if strings.Contains(manifest, "annotations: {") {
		return strings.Replace(manifest, "annotations: {", "annotations: {"+annotation, 1)
	}
	return strings.Replace(manifest, "metadata: {", "metadata: {annotations: {"+annotation+"}, ", 1)
}

func fromTeam(name, spec string) string {
	return fluxObject("kustomize.toolkit.fluxcd.io/v1", "Kustomization", name, "sourceRef: {kind: GitRepository, name: team}, prune: true, path: ./"+name+spec)
}

func teamRepository(url, ref string) string {
	return fluxObject("source.toolkit.fluxcd.io/v1", "GitRepository", "team", fmt.Sprintf("url: %q, ref: {%s}", url, ref))
}

func TestWhatProtectsADeclarationProtectsItsUnit(t *testing.T) {
	w := newWorld(t)
	paused := kustomization("paused", "path: ./paused, prune: true")
	w.deploy(files{
		"cluster/k.yaml": kept, "cluster/paused.yaml": paused, "paused/x.yaml": configMap("paused", "1"),
		"cluster/never.yaml": annotated(unit("never", "path: ../never"), "holdfast.dev/prune: never"), "never/x.yaml": configMap("never", "1"),
		"cluster/confirm.yaml": annotated(unit("confirm", "path: ../confirm"), "holdfast.dev/prune: confirm"), "confirm/u.yaml": unit("below", "path: ../below"),
		"below/x.yaml": configMap("below", "1"),
	}, readingFlux...)
	survived := w.survivors("ConfigMap/paused", "ConfigMap/never", "ConfigMap/below")
	w.push(files{"cluster/paused.yaml": annotated(paused, "kustomize.toolkit.fluxcd.io/reconcile: disabled"), "cluster/never.yaml": "", "cluster/confirm.yaml": ""})
	w.await("paused", "Suspended")
	w.awaitGone(w.record("never"))
	w.await("below", "Held").is("Held", "asks for confirmation")
	survived()
	w.approve("below")
	w.awaitGone("ConfigMap/below", w.record("confirm"))
}

func TestAParentCanStillKeepAChildWhoseDeletionsAreHeld(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{"holdfast.yaml": units("{path: top}"), "top/k.yaml": kept,
		"top/a.yaml": annotated(unit("a", "path: ../a"), "holdfast.dev/prune: confirm"), "a/x.yaml": configMap("a", "1")})
	survived := w.survivors("ConfigMap/a")
	w.push(files{"top/a.yaml": ""})
	w.await("a", "Held")
	w.push(files{"holdfast.yaml": units("{path: top, prune: false}")})
	w.awaitGone(w.record("a"))
	survived()
}

func TestAnOrphanPolicyOutlastsItsSource(t *testing.T) {
	w := newWorld(t)
	team := w.tenant()
	team.commit(files{"app/x.yaml": configMap("a", "1")})
	w.deploy(files{"cluster/k.yaml": kept, "cluster/app.yaml": fromTeam("app", ", deletionPolicy: Orphan"), "cluster/repo.yaml": teamRepository(team.url, "branch: main")}, readingFlux...)
	w.await("app", "Synced")
	survived := w.survivors("ConfigMap/a")
	w.push(files{"cluster/repo.yaml": ""})
	w.await("app", "Failed")
	w.push(files{"cluster/app.yaml": ""})
	w.awaitGone(w.record("app"))
	survived()
}

func TestAUnitThatMovesWithANewRefStays(t *testing.T) {
	w := newWorld(t)
	team, release := w.tenant(), helmRelease("c", "chart: {spec: {chart: ./db, "+fromFluxSystem+"}}")
	at := func(changes files) files {
		return files{"cluster/repo.yaml": teamRepository(team.url, fmt.Sprintf("commit: %q", team.commit(changes)))}
	}
	w.commit(chart(configMap("c", "1")))
	w.commit(at(files{"a/k.yaml": configMap("a", "1"), "b/k.yaml": configMap("b", "1"), "a/c.yaml": release}))
	w.deploy(files{"cluster/a.yaml": fromTeam("a", ""), "cluster/b.yaml": fromTeam("b", "")}, readingFlux...)
	w.await("c", "Synced")
	survived := w.survivors("ConfigMap/c")
	w.push(at(files{"a/c.yaml": "", "b/c.yaml": release, "b/kustomization.yaml": "resources: [k.yaml, c.yaml]"}))
	w.awaitText("c", "data.settings", `"parent":"b"`)
	w.push(at(files{"a/c.yaml": release, "a/bad.yaml": "a: [", "b/kustomization.yaml": "resources: [k.yaml]"}))
	w.await("c", "Held").is("Held", "unit a")
	survived()
}

func TestAChildStaysWhenItsParentGetsAnAccount(t *testing.T) {
	w := newWorld(t)
	team := w.tenant()
	team.commit(files{"app/x.yaml": configMap("a", "1")})
	w.deploy(files{"cluster/p.yaml": kustomization("p", "path: ./p, prune: true"), "p/app.yaml": fromTeam("app", ""), "p/repo.yaml": teamRepository(team.url, "branch: main")}, readingFlux...)
	w.await("app", "Synced")
	survived := w.survivors("ConfigMap/a", w.record("app"))
	team.commit(files{"app/x.yaml": configMap("a", "2"), "app/s.yaml": "a: ["})
	w.push(files{"cluster/p.yaml": kustomization("p", "path: ./p, prune: true, serviceAccountName: team")})
	team.commit(files{"app/s.yaml": secret("s", "a: b")})
	w.sync()
	w.awaitText("app", "message", `:team" cannot`)
	survived()
}

func TestAMistypedDeclarationFailsItsParentAndDeletesNothing(t *testing.T) {
	w := newWorld(t)
	declarations := files{
		"top/flux.yaml": kustomization("flux", "path: ./flux, prune: true"),
		"top/own.yaml":  "{apiVersion: holdfast.dev/v1, kind: Unit, metadata: {name: own}, spec: {path: ../own}}",
	}
	w.commit(declarations)
	w.deploy(files{"holdfast.yaml": units("{path: top, read: [flux]}"), "top/k.yaml": kept, "flux/a.yaml": configMap("a", "1"), "own/b.yaml": configMap("b", "1")})
	w.await("flux", "Synced")
	w.await("own", "Synced")
	survived := w.survivors("ConfigMap/a", "ConfigMap/b")
	for _, slip := range [][3]string{{"top/flux.yaml", "Kustomization", "kustomization"}, {"top/flux.yaml", "kustomize.", "kustomise."}, {"top/own.yaml", "Unit", "unit"}} {
		mistyped := maps.Clone(declarations)
		mistyped[slip[0]] = strings.Replace(mistyped[slip[0]], slip[1], slip[2], 1)
		w.push(mistyped)
		w.awaitText("top", "message", slip[0], slip[2])
	}
	w.push(declarations).is("Synced")
	survived()

	// A removal goes on by itself once the parent's failure has passed.
	w.push(files{"top/own.yaml": "", "top/late.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: late, namespace: $NS-late}}"})
	w.awaitText("own", "message", "has not applied every object")
	survived()
	w.create(namespace("$NS-late"))
	w.awaitGone("ConfigMap/b")
}

func TestReadCanBeTurnedOnAndOffWithNoDeletion(t *testing.T) {
	w := newWorld(t)
	w.create(configMap("a", "1"))
	first := w.deploy(files{"holdfast.yaml": units("{path: top}"), "top/k.yaml": kept, "app/x.yaml": configMap("a", "1"),
		"top/j.json": `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "json", "namespace": "$NS"}}`}).fields["applied-revision"]
	survived := w.survivors("ConfigMap/a", "ConfigMap/json")
	w.push(files{"holdfast.yaml": units("{path: top, read: [flux]}"), "top/app.yaml": kustomization("app", "path: ./app, prune: true")})
	w.await("app", "Synced")
	w.awaitText("top", "data.notices", "top/j.json: Flux reads no JSON")
	w.cli(0, "pin", "top", first)
	w.push(files{"holdfast.yaml": units("{path: top}")})
	w.awaitGone(w.record("app"))
	survived()
}

func TestATenantStaysConfinedWhenFluxsFlagLeavesGit(t *testing.T) {
	w := newWorld(t)
	w.tenant()
	controller := strings.Replace(deployment("flux-system/kustomize-controller", "", "args: [--default-service-account=team],"),
		"metadata: {", "metadata: {labels: {app.kubernetes.io/part-of: flux, app.kubernetes.io/instance: flux-system}, ", 1)
	w.deploy(files{"cluster/flux.yaml": controller, "cluster/t.yaml": kustomization("team", "path: ./team, prune: true"), "team/k.yaml": kept}, readingFlux...)
	w.push(files{"team/s.yaml": secret("s", "a: b")}).is("Failed", `:team" cannot`)
	w.push(files{"cluster/flux.yaml": strings.Replace(controller, "--default-service-account=team", "", 1)})
	w.awaitText("team", "message", "give it a serviceAccountName")
	w.absent("Secret/s")
}
