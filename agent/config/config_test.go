package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-gitops/holdfast/sources"
)

const header = "apiVersion: holdfast.dev/v1\nkind: Config\n"

// load reads prod/holdfast.yaml in a repository with a few folders.
func load(t *testing.T, files map[string]string) (Config, error) {
	t.Helper()
	dir := t.TempDir()
	for _, name := range []string{"prod/infra", "prod/apps/a", "prod/apps/b", "prod/apps/.hidden", "prod/more/a", "prod/Bad_Name", "common/base"} {
		if err := os.MkdirAll(filepath.Join(dir, name), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return Load(sources.Folder(dir), "/prod/")
}

func TestIncludesDefaultsAndGlobs(t *testing.T) {
	loaded, err := load(t, map[string]string{
		"prod/apps/README.md":  "",
		"common/holdfast.yaml": header + "pruneLimit: {count: 1, percent: 2}\ndefaults: {timeout: 1m, dependsOn: [base]}\nunits: [{path: base, prune: false, namespace: x}]",
		"prod/holdfast.yaml": "\ufeff" + strings.ReplaceAll(header+`include: [../common/holdfast.yaml]
pruneLimit: {count: 5}
defaults: {timeout: 2m}
units:
- {name: base, namespace: z}
- {path: apps/*, name: "app-{dir}", namespace: "{dir}"}
- {path: infra, dependsOn: ["*"], timeout: 3m}
- {name: team, path: deploy, source: {url: u, trusted: true}}
`, "\n", "\r\n"),
	})
	var have strings.Builder
	for _, u := range loaded.Units {
		fmt.Fprintln(&have, u.Name, u.Path, u.Namespace, u.Prune == PruneAll, time.Duration(u.Timeout), u.DependsOn)
	}
	const want = `base common/base z false 2m0s []
app-a prod/apps/a a true 2m0s [base]
app-b prod/apps/b b true 2m0s [base]
infra prod/infra default true 3m0s [app-a app-b base team]
team deploy default true 2m0s [base]
`
	if err != nil || have.String() != want || loaded.PruneLimit != (PruneLimit{5, 2}) {
		t.Errorf("%v, %v:\n%s", err, loaded.PruneLimit, &have)
	}
}

func TestAFileThatIsIncludedTwiceIsReadOnce(t *testing.T) {
	loaded, err := load(t, map[string]string{
		"common/base.yaml":   header + "units: [{path: base, prune: true}]",
		"common/keep.yaml":   header + "include: [base.yaml]\nunits: [{name: base, prune: false}]",
		"common/eu.yaml":     header + "include: [base.yaml]",
		"prod/holdfast.yaml": header + "include: [../common/keep.yaml, ../common/eu.yaml]",
	})
	if err != nil || len(loaded.Units) != 1 || loaded.Units[0].Prune != PruneNothing {
		t.Errorf("%+v, %v", loaded.Units, err)
	}
}

func TestWithoutUnitsTheFolderIsRoot(t *testing.T) {
	for _, files := range []map[string]string{nil, {"prod/holdfast.yaml": header}, {"prod/holdfast.yaml": header + "units: [{path: .}]"}} {
		if loaded, err := load(t, files); err != nil || len(loaded.Units) != 1 || loaded.Units[0].Name != RootUnit || loaded.Units[0].Path != "prod" {
			t.Errorf("%q gives %+v, %v", files, loaded.Units, err)
		}
	}
}

func TestFaultsHaveFileLineAndCause(t *testing.T) {
	for body, want := range map[string]string{
		"read: [flux]": `3: unknown key "read"; it belongs directly in a unit, or in defaults`,
		"units:\n- path: infra\n  replacements: []": `5: unknown key "replacements"; the known ones are after, `,
		"unit: []":                               `3: unknown key "unit"; the nearest is units`,
		"units:\n- path: infra\n  dependson: []": `5: unknown key "dependson"; the nearest is dependsOn`,
		"units:":                                 "3: units is empty",
		"units:\n- path: infra\n  prune: maybe":  "5: prune must be true, false or confirm",
		"units:\n- path: infra\n  retries: -2":   "5: retries must be a whole number, or -1",
		"units:\n- path: infra\n  dependsOn:\n  - {kind: Secret, name: a}":                           "5: dependsOn: an object needs apiVersion",
		"units:\n- path: infra\n  dependsOn:\n  - {nmae: a}":                                         `6: unknown key "nmae"`, //nolint:misspell // The mistake is the input.
		"units:\n- path: infra\n  dependsOn:\n  - {apiVersion: v1, kind: Secret, name: a}\n  - gone": `7: dependsOn: no unit matches`,
		"units:\n- path: infra\n  timeout: 5":                                                        "5: timeout must be a positive time",
		"units:\n- path: infra\n  drift: fix":                                                        "5: drift must be repair or report",
		"pruneLimit: {count: -1}":                                                                    "3: count must be a whole number",
		"defaults:\n  path: infra":                                                                   "4: path cannot have a default",
		"units:\n- path: infra\n- path: gone":                                                        "5: path gone: the repository has no such folder",
		"units:\n- path: ../../up":                                                                   "4: path ../../up: the path leaves the repository",
		"units:\n- path: /infra":                                                                     "4: path /infra: it must be relative",
		"units:\n- path: none/*":                                                                     "4: path none/*: it matches no folder",
		"units:\n- path: Bad_Name":                                                                   `4: "Bad_Name" is no valid unit name`,
		"units:\n- name: lonely":                                                                     "4: unit lonely needs a path",
		"units:\n- path: apps/*\n- path: more/*":                                                     "5: two units are named a, this and the one at line 4",
		"include:\n- gone.yaml":                                                                      "4: prod/gone.yaml: file does not exist",
		"include:\n- holdfast.yaml":                                                                  "4: the includes form a cycle",

		"units:\n- path: infra\n  dependsOn:\n  - infro":                                       `6: dependsOn: no unit matches "infro"; the nearest is infra`,
		"units:\n- path: infra\n  dependsOn: [infra]":                                          "5: dependsOn forms a cycle: infra -> infra",
		"units:\n- {path: infra, dependsOn: [b]}\n- {path: apps/*, dependsOn: [infra]}":        "4: dependsOn forms a cycle: infra -> b -> infra",
		"units:\n- name: t\n  source: {url: u}":                                                "5: source: a unit with its own source needs a serviceAccount",
		"units:\n- name: t\n  path: ../x\n  source: {url: u, trusted: true}":                   "5: the path leaves the repository",
		"units:\n- path: infra\n  serviceAccount: deployer":                                    "5: serviceAccount must be namespace/name",
		"defaults:\n  ignoreFields:\n  - paths: [spec.replicas]":                               `5: ignoreFields: "spec.replicas" is not a JSON pointer`,
		"defaults:\n  healthChecks:\n  - {apiVersion: v1, kind: Pod, current: stauts.ok == 1}": "5: healthChecks: current: undeclared reference to 'stauts'",
	} {
		if _, err := load(t, map[string]string{"prod/holdfast.yaml": header + body}); !strings.HasPrefix(fmt.Sprint(err), "prod/holdfast.yaml:"+want) {
			t.Errorf("%q gives %v, want %s", body, err, want)
		}
	}
	for _, content := range []string{header, header + "units: ["} {
		if _, err := load(t, map[string]string{"prod/holdfast.yml": content}); !strings.Contains(fmt.Sprint(err), "rename it") {
			t.Errorf("holdfast.yml gives %v", err)
		}
	}
}

func TestExamplesLoad(t *testing.T) {
	for cluster, units := range map[string]int{"staging": 4, "production": 3} {
		if loaded, err := Load(sources.Folder("../../hack/demo/platform"), "clusters/"+cluster); err != nil || len(loaded.Units) != units || len(loaded.Blocked) > 0 {
			t.Errorf("%s has %d units: %v, %v", cluster, len(loaded.Units), err, loaded.Blocked)
		}
	}
}

func TestDirIsWhatTheLastWildcardMatched(t *testing.T) {
	for glob, want := range map[string]string{"apps/*/prod": "shop", "../apps/s*/prod/": "shop", "*/shop/prod": "apps", "apps/*/*": "prod", "apps/shop/prod": "prod"} {
		if have := matchOf(glob, "apps/shop/prod"); have != want {
			t.Errorf("%s has matched %s, want %s", glob, have, want)
		}
	}
}
