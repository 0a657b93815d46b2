package test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const strictCRD = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: dials.$NS.example.com}
spec:
  group: $NS.example.com
  scope: Namespaced
  names: {kind: Dial, plural: dials}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            required: [mode]
            x-kubernetes-validations: [{rule: "self.min <= self.max", message: min is above max}]
            properties:
              mode: {type: string, enum: [slow, fast], default: slow}
              min: {type: integer, default: 0}
              max: {type: integer, default: 9}
              free: {type: object, x-kubernetes-preserve-unknown-fields: true}
              marks: {type: array, items: {type: object, properties: {colour: {type: string}}}}
`

func TestCheckRefusesJustWhatTheServerDoes(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{"crd.yaml": strictCRD})
	dial := func(spec string) string {
		return "apiVersion: $NS.example.com/v1\nkind: Dial\nmetadata: {name: a, namespace: $NS}\nspec:\n  " + spec
	}
	for manifest, problem := range map[string]string{
		dial("{}"): "", dial("free: {any: thing}"): "", dial("min: null"): "", deployment("web", "", ""): "",
		dial("mdoe: slow"):                      "a.yaml:5: Dial $NS/a: a Dial has no field spec.mdoe; the nearest is mode",
		dial("marks: [{color: red}]"):           "spec.marks[0].color; the nearest is colour",
		dial("mode: quick"):                     `a.yaml:5: Dial $NS/a: spec.mode: Unsupported value: "quick"`,
		dial("min: '1'"):                        "must be of type integer",
		dial("min: 10"):                         "min is above max",
		deployment("web", "replcas: 1,", ""):    "the nearest is replicas",
		deployment("web", "replicas: one,", ""): "spec.replicas has a value of the type string",
		strings.Replace(deployment("web", "", ""), "app: web", "app: wbe", 1):                        "does not match its template's labels",
		"{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: $NS, labels: {a: 'b c'}}}": "the label a is not valid",
	} {
		obj, api := w.parse(manifest)
		_, refusal := api.Apply(t.Context(), obj.GetName(), obj, metav1.ApplyOptions{FieldManager: "test", DryRun: []string{metav1.DryRunAll}})
		if (refusal == nil) != (problem == "") {
			t.Errorf("the server says %v to %s", refusal, manifest)
		}
		w.writeFiles(files{"a.yaml": manifest})
		w.says(w.cliAs("", min(len(problem), 1), "check", w.repo.Dir), problem)
	}

	schemas := t.TempDir()
	w.must(os.Rename(filepath.Join(w.repo.Dir, "crd.yaml"), filepath.Join(schemas, "crd.yaml")))
	w.writeFiles(files{"a.yaml": dial("mdoe: slow")})
	w.cliAs("", 0, "check", w.repo.Dir)
	w.says(w.cliAs("", 1, "check", w.repo.Dir, "--schemas="+schemas), "the nearest is mode")
	w.writeFiles(files{"a.yaml": documents("{apiVersion: v1, kind: Servce, metadata: {name: a}}", "{apiVersion: batch/v1beta1, kind: CronJob, metadata: {name: a}}", "{apiVersion: app/v1, kind: Deployment, metadata: {name: a}}")})
	w.says(w.cliAs("", 1, "check", w.repo.Dir), "the nearest is Service", "1.25 and later do not serve it as batch/v1beta1; use batch/v1", "does not serve it as app/v1; use apps/v1")
	w.writeFiles(files{"a.yaml": "{apiVersion: batch/v1beta1, kind: CronJob, metadata: {name: a}}"})
	w.cliAs("", 0, "check", w.repo.Dir, "--kube-version=1.24")
}

func TestCheckNamesSlipsUntilACommentAnswersThem(t *testing.T) {
	w := newWorld(t)
	const ok = "#OK\n"
	all := files{
		"holdfast.yaml":          settings("units:\n- {path: app, decryption: {secret: k}, varsFrom: [{configMap: v}]}\n- path: chart\n  helm:\n    values:\n      labels: {any: thing}\n      image:\n" + ok + "        tga: two\n"),
		"app/kustomization.yaml": "resources: [web.yaml, secret.yaml]\n# - parked.yaml\nimages:\n- {name: example.com/app, newTag: '2'}\n" + ok + "- {name: example.com/ap, newTag: '3'}\n",
		"app/web.yaml":           "apiVersion: v1\nkind: Pod\nmetadata:\n  name: web\n" + ok + "  namespace: shop\nspec:\n  containers:\n  - name: main\n    image: example.com/app:1\n    envFrom:\n" + ok + "    - secretRef: {name: pasword}\n",
		"app/secret.yaml":        "apiVersion: v1\n" + ok + "kind: Secret\nmetadata: {name: password, namespace: shop}\nstringData: {a: correct-horse}\n",
		"app/forgotten.yaml":     ok + value("forgotten", "1"), "app/parked.yaml": value("parked", "1"),
		"chart/Chart.yaml": "{apiVersion: v2, name: c, version: 1.0.0}", "chart/values.yaml": "{image: {name: a, tag: one}, labels: {}}",
		"chart/templates/a.yaml": value("c", "{{ .Values.image.name }}:{{ .Values.image.tag }} {{ toJson .Values.labels | len }}"),
	}
	w.commit(all)
	w.cliAs("", 0, "check", w.repo.Dir)
	said := w.cliAs("", 1, "check", w.repo.Dir, "--strict")
	w.says(said, "holdfast.yaml:11: unit chart: no template of its chart reads the value image.tga; the nearest is tag",
		"app/kustomization.yaml:6: the image example.com/ap matches none in the build; the nearest is example.com/app",
		"app/web.yaml:13: Pod shop/web: it needs Secret shop/pasword, which no unit declares; the nearest is password", "no unit declares or creates its namespace shop",
		"app/secret.yaml:3: Secret shop/password: it is in plain text", "app/forgotten.yaml:1: app/kustomization.yaml leaves it out", "--strict: found 6 notices")
	for name, content := range all {
		all[name] = strings.ReplaceAll(content, ok, "# holdfast: ok\n")
	}
	all["holdfast.yaml"] += "# holdfast: ok namespace shop\n"
	w.writeFiles(all)
	w.cliAs("", 0, "check", w.repo.Dir, "--strict")
}

func TestRenderAsksWhichClusterIsMeant(t *testing.T) {
	w := newWorld(t)
	w.commit(files{"clusters/prod/holdfast.yaml": settings("units: [{path: ../../shop}]"), "shop/a.yaml": value("a", "1")})
	w.says(w.cliAs("", 1, "render", filepath.Join(w.repo.Dir, "clusters")), "give one of clusters/prod")
}

func TestAReviewKeepsSecretsAndNamesWhatItCannotSee(t *testing.T) {
	w := newWorld(t)
	const retained = "persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}, volumeClaimTemplates: [{metadata: {name: a}}],"
	w.commit(files{
		"holdfast.yaml": settings("units: [{path: vars}, {path: app, varsFrom: [{secret: v}]}, {path: broken}]"), "vars/v.yaml": secret("v", "img: example.com/hidden-horse:one1"),
		"app/a.yaml": strings.Replace(deployment("web", "", ""), "example.com/app:1", "${img}", 1), "app/db.yaml": workload("StatefulSet", "db", retained, "", ""),
		"app/crd.yaml": strictCRD, "broken/a.yaml": "kind: [",
	})
	w.writeFiles(files{
		"holdfast.yaml": settings("units: [{path: vars}, {path: app, varsFrom: [{secret: v}]}]"), "vars/v.yaml": secret("v", "img: example.com/hidden-horse:two2"),
		"app/db.yaml": "", "app/crd.yaml": strings.Replace(strictCRD, "slow, fast", "slow", 1),
	})
	review := w.cliAs("", 1, "diff", w.repo.Dir, "--against=HEAD")
	w.says(review, "an image with a secret value in it changes", "hold StatefulSet $NS/db", `loses "fast" in spec.mode`, "the unit is removed (unit broken)", "none as deleted")
	if strings.Contains(review, "horse") {
		t.Errorf("a secret shows in:\n%s", review)
	}
}

func TestAReviewLeadsWithWhatMustNotBeMissed(t *testing.T) {
	w := newWorld(t)
	labelled := func(version string) (all []string) {
		for i := range 250 {
			all = append(all, fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: c%d, labels: {helm.sh/chart: shop-%s}}}", i, version))
		}
		return all
	}
	big := func(word string) string {
		text := "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: big}\ndata:\n"
		for i := range 3000 {
			text += fmt.Sprintf("  k%04d: %s\n", i, map[bool]string{true: word, false: fmt.Sprint("v", i)}[i%60 == 0])
		}
		return text
	}
	role := func(rules string) string {
		return "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: r}, rules: [" + rules + "]}"
	}
	clusters := func(more string) files {
		both := settings("units: [{path: ../../shop, " + more + "}, {path: ../../built}]")
		return files{"clusters/a/holdfast.yaml": both, "clusters/b/holdfast.yaml": both}
	}
	w.commit(together(clusters("approval: required"), files{
		"shop/many.yaml": documents(labelled("1")...), "shop/big.yaml": big("old"), "shop/web.yaml": deployment("web", "", ""),
		"shop/again.yaml": deployment("again", "", "", "holdfast.dev/recreate: 'true'"), "shop/fixed.yaml": deployment("fixed", "", ""),
		"shop/gone.yaml": documents(configMap("kept", "1", "helm.sh/resource-policy: keep"), configMap("goes", "1"), claim("disk", ""), namespace("$NS")),
		"shop/role.yaml": role(`{apiGroups: [""], resources: [pods], verbs: ["*"]}`), "built/kustomization.yaml": "configMapGenerator: [{name: env, literals: [a=1]}]",
	}))
	w.git("checkout", "--quiet", "-b", "change")
	w.commit(together(clusters(""), files{
		"shop/many.yaml": documents(labelled("2")...), "shop/big.yaml": big("new"), "shop/web.yaml": strings.Replace(deployment("web", "", ""), "app:1", "app:2", 1), "shop/gone.yaml": "",
		"shop/again.yaml": strings.ReplaceAll(deployment("again", "", "", "holdfast.dev/recreate: 'true'"), "app: again", "app: b"), "shop/fixed.yaml": strings.ReplaceAll(deployment("fixed", "", ""), "app: fixed", "app: b"),
		"shop/role.yaml": role(`{apiGroups: [""], resources: [pods, secrets], verbs: [get]}`), "built/kustomization.yaml": "configMapGenerator: [{name: env, literals: [a=2]}]",
	}))
	w.git("checkout", "--quiet", "main")
	w.commit(files{"shop/later.yaml": value("later", "1")})
	w.git("checkout", "--quiet", "change")

	review := w.cliAs("", 1, "diff", w.repo.Dir, "--against=main", "-o", "markdown")
	lead, rest, _ := strings.Cut(review, "**Changes**")
	w.says(lead, "**Deleted**\n\n```text\nConfigMap $NS/goes (unit shop in a and b): once the unit has nothing that is refused\n```",
		"PersistentVolumeClaim $NS/disk (unit shop in a and b): it may hold data", "Namespace $NS (unit shop in a and b): it holds",
		"**No longer managed**\n\n```text\nConfigMap $NS/kept", "**Deleted and created again**\n\n```text\nDeployment $NS/again", "**Would be refused**\n\n```text\nDeployment $NS/fixed",
		"approval: required → (not set)", "example.com/app: 1 → 2", "ClusterRole r gains get on secrets (unit", "**Pods that restart**")
	w.says(rest, "only version labels or descriptions change in 500 objects", "it takes the place of env-", "+      - image: example.com/app:2")
	if strings.Contains(review, "later") || strings.Count(review, "# update Deployment "+w.name+"/web") != 1 {
		t.Errorf("it shows what the ref has gained, or one change twice:\n%s", review)
	}
	if whole := w.cliAs("", 1, "diff", w.repo.Dir, "--against=main"); strings.Count(whole, "\n-  k0")+strings.Count(whole, "\n-  k1")+strings.Count(whole, "\n-  k2") != 50 {
		t.Errorf("want 50 lines of the large object, and have %d", strings.Count(whole, "\n-  k"))
	}

	t.Log("Clones as pipelines make them give the same, or say what to fetch.")
	clone := func(flags ...string) string {
		dir := filepath.Join(t.TempDir(), "clone")
		w.git(append(append([]string{"-c", "uploadpack.allowFilter=true", "clone", "--quiet"}, flags...), dir)...)
		return dir
	}
	if borrowing := w.cliAs("", 1, "diff", clone("--shared", w.repo.Dir), "--against=origin/main", "-o", "markdown"); borrowing != review {
		t.Errorf("a clone that borrows gives:\n%s", borrowing)
	}
	w.says(w.cliAs("", 1, "diff", clone("--depth=1", "--no-single-branch", "file://"+w.repo.Dir), "--against=origin/main"), "git fetch --unshallow")
	w.git("config", "uploadpack.allowFilter", "true")
	partial := clone("--filter=blob:none", "file://"+w.repo.Dir)
	_, advice, _ := strings.Cut(w.cliAs("", 2, "diff", partial, "--against=origin/main"), "fetches what is needed with: git ")
	w.git(append([]string{"-C", partial}, strings.Fields(advice)...)...)
	if fetched := w.cliAs("", 1, "diff", partial, "--against=origin/main", "-o", "markdown"); fetched != review {
		t.Errorf("a partial clone gives:\n%s", fetched)
	}
}
