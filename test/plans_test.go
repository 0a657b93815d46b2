package test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"filippo.io/age"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// planning is the settings of a cluster that answers for every branch.
func (f fleet) planning(w *world, cluster, units string, more ...string) files {
	all := f.settingsOf(w, cluster, "", units, more...)
	all[cluster+"/holdfast.yaml"] += "\nplans: {branches: ['*']}\n"
	return all
}

// propose commits to a new branch, which stays checked out. The server's HEAD must not follow, so agents need --ref.
func (f fleet) propose(branch string, changes files) {
	f.git("checkout", "--quiet", "-b", branch, "main")
	f.commit(changes)
}

func (f fleet) review(clusters string, more ...string) string {
	f.t.Helper()
	return f.cliAs("", 1, append([]string{"diff", f.repo.Dir, "--against=main", "--url=" + f.reports.url, "--clusters=" + clusters}, more...)...)
}

func (w *world) plan(cluster string) { w.start("--path="+cluster, "--ref=main", "--interval=300ms") }

// denyWord is a policy whose message quotes the live object.
const denyWord = `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: $NS-words}, spec: {
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [configmaps]}]},
  validations: [{expression: "object.metadata.namespace != '$NS' || !has(object.data) || !('key' in object.data) || object.data.key != 'denied'",
    messageExpression: "'it was ' + oldObject.data.key"}]}}`

func (w *world) denyWord() {
	w.create(denyWord, `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: $NS-words}, spec: {policyName: $NS-words, validationActions: [Deny]}}`,
		configMap("probe", "1"))
	w.eventually(func() string {
		obj, api := w.parse(configMap("probe", "denied"))
		_, err := api.Update(w.t.Context(), obj, metav1.UpdateOptions{DryRun: []string{metav1.DryRunAll}})
		return unless(err != nil, "the policy is not in force")
	})
}

func TestTwoClustersAnswerForABranchAndTheMergeDoesWhatTheySaid(t *testing.T) {
	prod := newIsolatedWorld(t)
	f := newFleet(prod)
	prod.must(sharedCluster())
	staging := f.member(shared)
	keys := t.TempDir()
	for name, w := range map[string]*world{"staging": staging, "prod": prod} {
		prod.must(os.WriteFile(filepath.Join(keys, name+".sshpub"), []byte(w.signWith("signer")), 0o600))
	}
	prod.denyWord()
	prod.create(`{apiVersion: v1, kind: ResourceQuota, metadata: {name: few, namespace: $NS}, spec: {hard: {services: "0"}}}`)
	prod.awaitField("ResourceQuota/few", "status/used/services", "0")
	web := strings.Replace(neverReady, "spec: {", "spec: {replicas: 0, ", 1)
	const all = "{path: ../web}, {path: ../words}, {path: ../net}, {path: ../data}, {path: ../gated, %s}"
	f.commit(together(
		f.planning(staging, "staging", fmt.Sprintf(all, ""), "secret: signer"),
		f.planning(prod, "prod", fmt.Sprintf(all, "after: {clusters: [staging]}"), "secret: signer"),
		files{
			"web/a.yaml": web, "words/a.yaml": value("word", "live-word"), "net/a.yaml": value("net", "1"), "gated/a.yaml": value("gated", "1"),
			"data/a.yaml": value("data", "1"), "data/goes.yaml": value("goes", "1"),
			"data/claim.yaml": "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: disk}, spec: {storageClassName: none, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}",
		}))
	staging.plan("staging")
	prod.plan("prod")
	prod.awaitValue("gated", "1")
	prod.await("", "Synced")
	staging.await("", "Synced")

	since := prod.tally()
	f.propose("risky/one", files{
		"web/a.yaml": strings.ReplaceAll(web, "app: bad", "app: other"), "words/a.yaml": value("word", "denied"),
		"net/b.yaml": "{apiVersion: v1, kind: Service, metadata: {name: extra}, spec: {ports: [{port: 80}]}}", "data/claim.yaml": "", "data/goes.yaml": "", "gated/a.yaml": value("gated", "2"),
	})
	answer := f.review("*", "--verify-dir="+keys)
	prod.says(answer, "prod would refuse Deployment bad (unit web): spec.selector is immutable", "staging would refuse Deployment bad",
		"prod would refuse ConfigMap word (unit words): the policy $NS-words denies it", "prod would refuse Service extra (unit net): it does not fit the quota few",
		"prod would hold the deletion of PersistentVolumeClaim disk (unit data): it may hold data", "prod would delete ConfigMap goes",
		"prod would have unit gated wait for staging", "staging accepts 3 changes", "no clear answer from 2 of 2 clusters")
	prod.none("write for a plan", since.managedWrites())
	if stored := f.reports.git("show", "plan/prod:plans.json"); strings.Contains(stored, "live-word") {
		t.Errorf("a live value is in %s", stored)
	}

	t.Log("A cluster that does not answer, or is not who it says, is named.")
	prod.must(os.Rename(filepath.Join(keys, "staging.sshpub"), filepath.Join(keys, "prod.sshpub")))
	prod.says(f.review("prod,absent", "--verify-dir="+keys, "--timeout=1ms"), "prod gave no plan: its answer", "absent gave no plan")

	t.Log("The ref moves on, and the plan is made again for the merge of both.")
	f.git("checkout", "--quiet", "main")
	base := f.commit(files{"net/a.yaml": value("net", "2")})
	f.git("checkout", "--quiet", "risky/one")
	prod.says(f.review("staging"), "staging accepts 3 changes on "+base[:7])

	f.git("checkout", "--quiet", "main")
	f.git("merge", "--quiet", "--no-edit", "risky/one")
	prod.awaitText("web", "message", "spec.selector is immutable")
	prod.awaitText("words", "message", prod.name+"-words")
	prod.awaitText("net", "message", "exceeded quota: few")
	prod.awaitText("data", "message", "PersistentVolumeClaim "+prod.name+"/disk", "it may hold data")
	prod.awaitValue("gated", "2")
	staging.awaitValue("word", "denied")
	staging.awaitField("Service/extra", "spec/ports/0/port", "80")
	prod.eventually(func() string {
		stored := f.reports.git("show", "plan/prod:plans.json")
		return unless(!strings.Contains(stored, "risky"), "a merged branch still has a plan: %s", stored)
	})
	prod.absent("ConfigMap/goes")
}

func TestABranchLearnsNothingAndWritesNothing(t *testing.T) {
	w := newWorld(t)
	f := newFleet(w)
	var visits atomic.Int64
	trap := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { visits.Add(1) }))
	t.Cleanup(trap.Close)
	key := must(age.GenerateX25519Identity())
	w.create(secret("$NS-system/vars", "word: correct-horse"), configMapWith("$NS-system/plain", "region: secret-region"), secret("$NS-system/keys", "a.agekey: "+key.String()),
		secret("looked-up", "password: looked-horse"), "{apiVersion: v1, kind: ServiceAccount, metadata: {name: team, namespace: $NS}}",
		`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: team, namespace: $NS}, rules: [{apiGroups: [""], resources: [configmaps], verbs: ["*"]}]}`,
		`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: team, namespace: $NS}, roleRef: {kind: Role, name: team}, subjects: [{kind: ServiceAccount, name: team, namespace: $NS}]}`)
	w.denyWord()
	const app, team = "{path: ../app, varsFrom: [{secret: vars}, {configMap: plain}], decryption: {secret: keys}}", "{path: ../team, serviceAccount: $NS/team}"
	f.commit(files{"README": "first"})
	f.writeFiles(files{"app/sealed.yaml": configMap("sealed", "sealed-horse")})
	w.run("sops", "--encrypt", "--in-place", "--encrypted-regex=^data$", "--age="+key.Recipient().String(), "app/sealed.yaml")
	f.commit(together(f.planning(w, "one", app+", "+team), files{"app/a.yaml": value("a", "${word}"), "app/named.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: 'in-${region}', namespace: $NS-space}}", "app/space.yaml": namespace("$NS-space"), "team/a.yaml": value("team", "1")}))
	w.plan("one")
	w.awaitValue("a", "correct-horse")
	w.await("", "Synced")

	since := w.tally()
	sealed := string(must(os.ReadFile(filepath.Join(f.repo.Dir, "app/sealed.yaml"))))
	chart := files{"chart/Chart.yaml": "{apiVersion: v2, name: c, version: 1.0.0}",
		"chart/templates/a.yaml": `{{ fail (printf "found %v" (lookup "v1" "Secret" "$NS" "looked-up")) }}`}
	for branch, attempt := range map[string]struct {
		changes files
		answer  string
	}{
		"name":   {files{"app/b.yaml": value("'b-${word}-${region}'", "1"), "app/named.yaml": ""}, "unless a guard holds it"},
		"held":   {files{"app/space.yaml": ""}, "one would hold the deletion of Namespace $NS-space"},
		"policy": {files{"app/a.yaml": value("a", "denied")}, "one made no dry run of ConfigMap a"},
		"field": {files{"app/sealed.yaml": "", "app/named.yaml": "", "app/s.enc.yaml": sealed, "app/kustomization.yaml": `{resources: [a.yaml, s.enc.yaml],
		  replacements: [{source: {name: sealed, fieldPath: data.key}, targets: [{select: {name: a}, fieldPaths: [metadata.name]}]}]}`}, "REDACTED"},
		"error":   {together(chart, f.planning(w, "one", app+", "+team+", {path: ../chart}")), "found map[]"},
		"url":     {together(files{"app/kustomization.yaml": "resources: ['" + trap.URL + "/a.yaml']"}, f.planning(w, "one", strings.Replace(app, "{", "{allowRemote: ['"+trap.URL+"/'], ", 1)+", "+team)), "may not choose where the agent connects"},
		"account": {together(files{"team/b.yaml": service("wider", "")}, f.planning(w, "one", app+", {path: ../team}")), "would refuse Service $NS/wider (unit team): it is forbidden"},
		"borrow":  {together(files{"new/a.yaml": value("new", "1")}, f.planning(w, "one", app+", "+team+", {path: ../new, serviceAccount: kube-system/other}")), "one made no dry run of ConfigMap new"},
	} {
		before := visits.Load()
		f.propose(branch, attempt.changes)
		w.eventually(func() string {
			stored, _ := f.reports.repo.Git(t.Context(), "show", "plan/one:plans.json")
			return unless(strings.Contains(stored, `"branch":"`+branch+`"`), "the plans are %s", stored)
		})
		// The command renders too, on its user's own machine.
		if visits.Load() > before {
			t.Errorf("the agent has gone to the URL of the branch %s", branch)
		}
		w.says(f.review("one"), attempt.answer)
	}
	stored := f.reports.git("show", "plan/one:plans.json") + w.log()
	for _, secret := range []string{"correct-horse", "sealed-horse", "looked-horse", base64.StdEncoding.EncodeToString([]byte("looked-horse"))} {
		if strings.Contains(stored, secret) {
			t.Errorf("%s is in %s", secret, stored)
		}
	}
	if plans := f.reports.git("show", "plan/one:plans.json"); strings.Contains(plans, "secret-region") {
		t.Errorf("a variable is in %s", plans)
	}
	w.none("write for a plan", since.managedWrites())

	f.git("checkout", "--quiet", "main")
	f.git("branch", "-D", "borrow")
	w.eventually(func() string {
		return unless(!strings.Contains(f.reports.git("show", "plan/one:plans.json"), "borrow"), "the plan has outlived its branch")
	})
}

func TestAPlanAsksOnlyAboutWhatItsBranchChanges(t *testing.T) {
	w := newWorld(t)
	f := newFleet(w)
	all := f.planning(w, "one", "{path: ../apps/*}")
	for i := range 40 {
		all[fmt.Sprintf("apps/a%d/a.yaml", i)] = documents(value(fmt.Sprint("a", i), "1"), value(fmt.Sprint("b", i), "1"))
	}
	f.commit(all)
	w.plan("one")
	w.await("", "Synced", "health", "Healthy")
	w.settle()
	since := w.tally()
	f.propose("small", files{"apps/a7/a.yaml": documents(value("a7", "2"), value("b7", "1"))})
	w.says(f.review("one"), "one accepts 1 change")
	w.none("request about another object", since.where(func(r request) bool {
		return isNoWatch(r) && r.ObjectRef.Namespace == w.name && r.ObjectRef.Name != "a7"
	}))
}

// BenchmarkPlans gives what one plan costs among 2,500 units, and how long a commit takes without and with twenty busy branches.
func BenchmarkPlans(b *testing.B) {
	w := sharedWorld(b)
	w.program = must(plainBinary())
	f := newFleet(w)
	all := f.planning(w, "one", "{path: ../apps/*}")
	for i := range 2500 {
		all[fmt.Sprintf("apps/a%d/a.yaml", i)] = value(fmt.Sprint("a", i), "0")
	}
	f.commit(all)
	w.plan("one")
	w.await("", "Synced", "health", "Healthy")
	commits := func(text string) float64 {
		var took []float64
		f.git("checkout", "--quiet", "main")
		for i := range 9 {
			f.commit(files{"apps/a0/a.yaml": value("a0", fmt.Sprint(text, i))})
			began := time.Now()
			w.awaitValue("a0", fmt.Sprint(text, i))
			took = append(took, float64(time.Since(began).Milliseconds()))
		}
		return slices.Sorted(slices.Values(took))[len(took)/2]
	}
	answered := func(branch string) {
		w.eventually(func() string {
			stored, _ := f.reports.repo.Git(b.Context(), "show", "plan/one:plans.json")
			return unless(strings.Contains(stored, `"branch":"`+branch+`"`), "the plans are %s", stored)
		})
	}
	for b.Loop() {
		alone, since := commits("alone"), w.tally()
		f.propose("first", files{"apps/a1/a.yaml": value("a1", "1")})
		began := time.Now()
		answered("first")
		b.ReportMetric(time.Since(began).Seconds(), "s/plan")
		b.ReportMetric(float64(len(since.where(func(r request) bool { return isNoWatch(r) && r.ObjectRef.Namespace == w.name }))), "requests/plan")
		// Each commit to the ref makes all their plans due again.
		for i := range 20 {
			f.propose(fmt.Sprint("busy", i), files{fmt.Sprintf("apps/a%d/a.yaml", i+2): value(fmt.Sprint("a", i+2), "1")})
		}
		b.ReportMetric(commits("busy"), "ms/commit-with-branches")
		b.ReportMetric(alone, "ms/commit")
	}
}
