package translate

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/units/declared"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/object"
)

const ownURL = "https://example.com/fleet"

var apiGroups = map[string]string{Kustomization.Kind: Kustomization.Group, HelmRelease.Kind: HelmRelease.Group, "Deployment": "apps", "FluxInstance": operatorGroup}

// declaration takes "KIND NAMESPACE/NAME SPEC", with the spec in YAML.
func declaration(text string) (desired.Declaration, error) {
	kind, rest, _ := strings.Cut(text, " ")
	name, spec, _ := strings.Cut(rest, " ")
	id := object.ID{Group: cmp.Or(apiGroups[kind], sourceGroup), Kind: kind}
	id.Namespace, id.Name, _ = strings.Cut(name, "/")
	encoded, err := yaml.YAMLToJSON([]byte("{spec: {" + spec + "}}"))
	return desired.Declaration{ID: id, At: object.Position{File: kind + ".yaml", Line: 1}, JSON: encoded}, err
}

// translate takes the first of the objects, which can refer to the others.
func translate(objects ...string) (declared.Unit, error) {
	r, err := request(objects...)
	if err != nil {
		return declared.Unit{}, err
	}
	return Translate(r)
}

func request(objects ...string) (declared.Request, error) {
	all := map[object.ID]desired.Declaration{}
	r := declared.Request{Parent: config.Default(), Home: declared.Home{Path: "cluster", URL: ownURL, Refs: []string{"main"}}}
	for _, text := range slices.Backward(objects) {
		d, err := declaration(text)
		if err != nil {
			return r, err
		}
		r.Declaration, all[d.ID] = d, d
	}
	r.List = func(object.ID) []desired.Declaration { return nil }
	r.Notes = &declared.Notes{}
	r.Find = func(id object.ID) (desired.Declaration, bool) {
		d, found := all[id]
		return d, found
	}
	return r, nil
}

const (
	inOwn     = "Kustomization flux-system/a sourceRef: {kind: GitRepository, name: flux-system}, "
	inGit     = "Kustomization n/a sourceRef: {kind: GitRepository, name: s}"
	inOCI     = "Kustomization n/a sourceRef: {kind: OCIRepository, name: s}"
	byRef     = "HelmRelease n/a chartRef: {kind: OCIRepository, name: s}, "
	registry  = "OCIRepository n/s url: 'oci://example.com/c', "
	otherGit  = "GitRepository n/s url: 'https://example.com/other', "
	lockedOut = "Deployment flux-system/kustomize-controller template: {spec: {containers: [{args: [--default-service-account=default, --no-cross-namespace-refs=true]}]}}"
)

// Each case has the objects, and then texts that the unit's JSON must have, or with "!" must lack.
var translations = []struct{ objects, want []string }{
	{[]string{inOwn + "path: ../../apps/"}, []string{`"path":"apps"`, `"wait":false`, `!"prune"`, `!"source"`}},
	{[]string{inOwn + "prune: true, healthChecks: [{kind: Deployment, name: a}], timeout: 90s"}, []string{`"prune":true`, `"wait":false`, `"awaits":[{"apiVersion":"apps/v1"`, `"timeout":"1m30s"`}},
	{[]string{inOwn + "deletionPolicy: Orphan, suspend: true"}, []string{`"Removal":"keep"`, `"Suspended":true`}},
	{[]string{inOwn + "path: apps/a, components: [../c]"}, []string{`"components":["apps/c"]`}},
	{[]string{inOwn + "serviceAccountName: kustomize-controller", lockedOut}, []string{`!"serviceAccount"`}},
	{[]string{inOwn, lockedOut}, []string{`"serviceAccount":"flux-system/default"`}},
	{[]string{inOwn + "postBuild: {substituteFrom: [{kind: Secret, name: v, optional: true}]}"}, []string{`"varSyntax":"flux"`, `{"secret":"v","namespace":"flux-system","optional":true}`}},
	{[]string{inOwn + "dependsOn: [{name: b, readyExpr: 'dep.status.history.size() > 0'}]"}, []string{`"name":"b"`, "only Flux knows status.history"}},
	{[]string{inOwn + "postBuild: {substituteFrom: [{kind: Secret, name: myVars, optional: true}]}"}, []string{`"varSyntax":"flux"`, "!myVars"}},
	{[]string{inOwn + "postBuild: {}"}, []string{`"strictVars":true`}},
	{[]string{inOwn + "postBuild: {}", "Deployment flux-system/kustomize-controller template: {spec: {containers: [{image: 'a:5000/k:v1.8.2@sha256:0'}]}}"}, []string{`!"strictVars"`}},
	{[]string{inOwn + "postBuild: {}", "FluxInstance flux-system/flux distribution: {version: 2.7.x}"}, []string{`!"strictVars"`}},
	{[]string{inOwn + "postBuild: {}", "FluxInstance flux-system/flux distribution: {version: 2.x}"}, []string{`"strictVars":true`}},
	{[]string{"HelmRelease n/a chart: {kind: OCIRepository, spec: {url: 'oci://example.com/c', ref: {tag: 1.0.0}}}"}, []string{`"chart":"oci://example.com/c:1.0.0"`, `"Needs":[]`}},
	{[]string{inOwn + "patchesJson6902: [{target: {kind: A}, patch: [{op: remove, path: /a}]}]"}, []string{`"patch":"[{\"op\":\"remove\"`}},
	{[]string{inOwn, "FluxInstance flux-system/flux kustomize: {patches: [{target: {name: (kustomize|helm)-controller}, patch: 'value: --default-service-account=none'}]}"},
		[]string{`"serviceAccount":"flux-system/none"`}},
	{[]string{inGit, otherGit}, []string{`"ref":"refs/heads/master"`}},
	{[]string{inGit, otherGit + "ref: {branch: b, semver: 1.x}, secretRef: {name: k}"}, []string{`"ref":"semver:1.x"`, `"secret":"n/k"`}},
	{[]string{inGit, "GitRepository n/s url: 'ssh://git@example.com/fleet.git', ref: {branch: main}"}, []string{`!"source"`}},
	{[]string{inGit, "GitRepository n/s url: '" + ownURL + "', ref: {branch: next}"}, []string{`"ref":"refs/heads/next"`}},
	{[]string{inOCI, registry + "layerSelector: {mediaType: m}, suspend: true"}, []string{`"ref":"latest"`, `"layer":"m"`, `"Suspended":true`}},
	{[]string{byRef, registry + "ref: {tag: 1.0.0+a}"}, []string{`"chart":"oci://example.com/c:1.0.0_a"`, `"releaseName":"a"`, `"crds":"apply"`, `"drift":"on-change"`, `"digestInVersion":true`, `!"rollback"`}},
	{[]string{inGit, otherGit + "provider: azure, verify: {mode: TagAndHEAD, secretRef: {name: k}}"}, []string{`"verify":{"secret":"n/k","inGit":"both"}`, `"provider":"azure"`}},
	{[]string{inGit, "GitRepository n/s url: '" + ownURL + "', ref: {branch: main}, verify: {mode: Tag, secretRef: {name: k}}"}, []string{"spec.verify.mode is not followed"}},
	{[]string{inOCI, registry + "provider: generic, verify: {provider: cosign}"}, []string{`"identities":[{"issuer":".*","subject":".*"}]`, "anyone at all", `!"provider"`}},
	{[]string{byRef, registry + "provider: aws, ref: {semver: 1.x}, verify: {provider: cosign, matchOIDCIdentity: [{issuer: ^i$, subject: s}]}"},
		[]string{`"subject":".*(?:s).*"`, `"provider":"aws"`, `"chartIsArtifact":true`}},
	{[]string{"HelmRelease n/a chart: {spec: {chart: c, sourceRef: {kind: HelmRepository, name: r}, verify: {provider: cosign, secretRef: {name: k}}}}", "HelmRepository n/r url: 'oci://example.com', provider: gcp"},
		[]string{`"verify":{"secret":"n/k"}`, `"provider":"gcp"`}},
	{[]string{byRef + "targetNamespace: t", registry}, []string{`"releaseName":"t-a"`, `"namespace":"t"`, `"storageNamespace":"n"`}},
	// The name and its hash are the example in Flux's docs, and the length is that of helm-controller's ShortenName.
	{[]string{"HelmRelease n/with-a-nice-object-name chartRef: {kind: OCIRepository, name: s}, targetNamespace: a-very-lengthy-target-namespace", registry},
		[]string{`"releaseName":"a-very-lengthy-target-namespace-with-a-n-97af5d7f41f3"`}},
	{[]string{byRef + "upgrade: {crds: CreateReplace, remediation: {retries: 3}}, driftDetection: {mode: enabled}", registry}, []string{`"crds":"apply"`, `"rollback":true`, `"drift":"repair"`}},
	{[]string{byRef + "upgrade: {crds: Skip}", registry}, []string{`"crds":"create"`}},
	{[]string{byRef + "install: {serverSideApply: false}", registry}, []string{`"crds":"create"`}},
	{[]string{byRef + "install: {crds: Skip, disableWait: true, disableHooks: true, timeout: 20m}", registry}, []string{`"crds":"skip"`, `"wait":false`, `"skippedHooks":["install"]`, `"timeout":"20m0s"`}},
	{[]string{"HelmRelease n/a chartRef: {kind: HelmChart, name: c}", "HelmChart n/c chart: web, version: '*', sourceRef: {kind: HelmRepository, name: r}", "HelmRepository n/r url: 'https://example.com'"},
		[]string{`"chart":"web"`, `"repo":"https://example.com"`, `!"version"`}},
}

func TestTranslations(t *testing.T) {
	for _, c := range translations {
		r, err := request(c.objects...)
		if err != nil {
			t.Fatal(err)
		}
		r.Home.IsVerified = true
		unit, err := Translate(r)
		encoded, _ := json.Marshal(unit)
		for _, want := range c.want {
			text, mustLack := strings.CutPrefix(want, "!")
			if err != nil || strings.Contains(string(encoded), text) == mustLack {
				t.Errorf("%q: want %s, have %v and %s", c.objects, want, err, encoded)
			}
		}
	}
}

func TestAFetchedChartDoesNotUseItsParentsProvider(t *testing.T) {
	r, err := request(byRef+"serviceAccountName: team", registry)
	if err != nil {
		t.Fatal(err)
	}
	r.Parent.Source = &config.Source{URL: "oci://example.com/fleet", Provider: "aws"}
	if _, err := Translate(r); err != nil {
		t.Error(err)
	}
}

func TestWhatCannotBeHonouredFailsTheUnit(t *testing.T) {
	for want, objects := range map[string][]string{
		"spec.kubeConfig cannot be honoured: run an agent": {inOwn + "kubeConfig: {secretRef: {name: k}}"},
		"spec.prnue cannot be honoured":                    {inOwn + "prnue: true"},
		"spec.prune cannot be a string":                    {inOwn + "prune: hunter2"},
		"timeout must be a time":                           {inOwn + "timeout: soon"},
		"GitRepository n/s is not declared":                {inGit},
		"give the agent --verify-secret":                   {inGit, "GitRepository n/s url: '" + ownURL + "', ref: {branch: main}, verify: {secretRef: {name: k}}"},
		"spec.verify.provider cannot be honoured":          {inOCI, registry + "verify: {provider: notation, secretRef: {name: k}}"},
		"is not lent to a unit with a serviceAccount":      {inOCI + ", serviceAccountName: team", registry + "provider: aws"},
		"provider gcp is the agent's cloud identity":       {byRef + "serviceAccountName: team", registry + "provider: gcp"},
		"must be an https://":                              {inGit, "GitRepository n/s url: /etc"},
		`"../k" is no name of a Secret`:                    {inGit, otherGit + "secretRef: {name: ../k}"},
		"use an OCIRepository":                             {"Kustomization n/a sourceRef: {kind: Bucket, name: s}"},
		"--no-cross-namespace-refs":                        {"Kustomization n/a sourceRef: {kind: GitRepository, name: flux-system, namespace: flux-system}", lockedOut},
		"either spec.chart or spec.chartRef":               {"HelmRelease n/a values: {}"},
		"spec.upgrade.preserveValues cannot be honoured":   {byRef + "upgrade: {preserveValues: true}", registry},
		"cluster.multitenant cannot be a string":           {inOwn, "FluxInstance flux-system/flux cluster: {multitenant: 'true'}"},
		ErrInstallation.Error():                            {byRef, "OCIRepository n/s url: 'oci://example.com/flux-operator'"},
	} {
		if _, err := translate(objects...); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: want %q, have %v", objects, want, err)
		}
	}
}

func TestALockdownInAChartsValuesCounts(t *testing.T) {
	values := []object.Manifest{{
		ID:   object.ID{Kind: "ConfigMap", Namespace: "flux-system", Name: "values"},
		JSON: json.RawMessage(`{"data": {"values.yaml": "instance: {cluster: {multitenant: true}}"}}`),
	}}
	for release, want := range map[string]string{
		"flux-instance values: {instance: {cluster: {multitenant: true, tenantDefaultServiceAccount: a}}}": "flux-system/a",
		"flux-instance valuesFrom: [{kind: ConfigMap, name: values}]":                                      "flux-system/default",
		"flux chart: {spec: {chart: flux2}}, values: {multitenancy: {enabled: true}}":                      "flux-system/default",
		"flux-instance valuesFrom: [{kind: Secret, name: elsewhere}]":                                      "are not known",
	} {
		r, err := request(inOwn)
		d, invalid := declaration("HelmRelease flux-system/" + release)
		if err := cmp.Or(err, invalid); err != nil {
			t.Fatal(err)
		}
		all := Complete([]desired.Declaration{d}, values)
		r.Find = func(id object.ID) (desired.Declaration, bool) { return all[len(all)-1], id == all[len(all)-1].ID }
		if unit, err := Translate(r); !strings.Contains(fmt.Sprint(unit.ServiceAccount, err), want) {
			t.Errorf("%s gives the account %q and %v", release, unit.ServiceAccount, err)
		}
	}
}

func FuzzTranslate(f *testing.F) {
	for _, c := range translations {
		f.Add(c.objects[0], c.objects[len(c.objects)-1])
	}
	f.Add("HelmRelease n/a chartRef: {kind: ExternalArtifact, name: x}",
		"ExternalArtifact n/x sources: [{alias: s, kind: GitRepository, name: flux-system, namespace: flux-system}], artifacts: [{name: x, copy: [{from: '@s/c/**', to: '@artifact/c/'}]}]")
	f.Fuzz(func(t *testing.T, first, second string) {
		unit, err := translate(first, second)
		if err == nil && unit.Path != "" && !fs.ValidPath(unit.Path) {
			t.Errorf("the path %q leads out of its source", unit.Path)
		}
	})
}
