package test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
)

func helmHook(events string, more ...string) []string {
	return append(more, `helm.sh/hook: "`+events+`"`)
}

// shopChart uses what a release does beyond a template.
var shopChart = files{
	"shop/Chart.yaml":       "{apiVersion: v2, name: shop, version: 1.0.0}",
	"shop/values.yaml":      "{tag: one, app: shop, users: []}",
	"shop/crds/widget.yaml": widgetCRD(),
	"shop/templates/app.yaml": documents(
		configMap("release", "{{ .Release.Revision }} {{ .Release.IsInstall }} {{ .Release.IsUpgrade }} {{ .Chart.Version }} {{ range .Values.users }}{{ .password }}{{ end }}"),
		configMap("twice", "1"), configMap("twice", "1"), configMap("twin", "ordinary {{ .Values.tag }}"),
		configMap("weighted", "1", `helm.sh/hook-weight: "-9"`), configMap("dropped", "1", "helm.sh/hook: no-such-hook"),
		strings.Replace(deployment("web", "replicas: 0,", "args: [{{ .Values.tag }}],"), "metadata: {labels", `metadata: {annotations: {roll: "{{ randAlphaNum 8 }}"}, labels`, 1),
		"{{ if .Release.IsUpgrade }}\n"+job("migrate-{{ .Release.Revision }}", "", "i")+"\n{{ else }}\n"+job("seed", "", "i")+"\n{{ end }}",
	),
	"shop/templates/secret.yaml": `{{ $old := (lookup "v1" "Secret" .Release.Namespace "db").data | default dict }}
{{ if and .Release.IsUpgrade (not $old) }}{{ fail "give the current password" }}{{ end }}
{apiVersion: v1, kind: Secret, metadata: {name: db}, data: {password: {{ $old.password | default (randAlphaNum 12 | b64enc) }} }}`,
	"shop/templates/hooks.yaml": documents(
		job("z-first", "", "i", helmHook("pre-install,pre-upgrade", `helm.sh/hook-weight: "-1"`)...),
		job("c", "", "i", helmHook("pre-install,pre-upgrade", "helm.sh/hook-weight: heavy", "helm.sh/hook-delete-policy: hook-succeeded")...),
		job("a", "", "i", helmHook("pre-upgrade")...),
		configMapWith("b", `key: "{{ .Values.tag }}"`, helmHook("pre-install,pre-upgrade")...),
		configMap("twin", "hook", helmHook("pre-install", "helm.sh/hook-delete-policy: hook-succeeded")...),
		job("both", "", "before", helmHook("pre-install")...), job("both", "", "after", helmHook("post-install,post-upgrade")...),
		job("drain", "", "i", helmHook("pre-delete")...), job("sweep", "", "i", helmHook("post-delete")...),
		job("test", "", "i", helmHook("test")...),
	),
}

var releaseKinds = []string{"ConfigMap", "Secret", "Deployment", "Job"}

// finishJobs stands in for a kubelet, for all Jobs but those with the image "hang" or "fail".
func (w *world) finishJobs() {
	ctx, stop := context.WithCancel(w.t.Context())
	var running sync.WaitGroup
	w.t.Cleanup(func() { stop(); running.Wait() })
	pods := w.cluster.Client.CoreV1().Pods(w.name)
	running.Go(func() {
		for tick := time.Tick(50 * time.Millisecond); ctx.Err() == nil; <-tick {
			pending, err := pods.List(ctx, metav1.ListOptions{LabelSelector: "job-name", FieldSelector: "status.phase=Pending"})
			for i := 0; err == nil && i < len(pending.Items); i++ {
				pod := pending.Items[i]
				phase := cmp.Or(map[string]string{"hang": "Pending", "fail": "Failed"}[pod.Spec.Containers[0].Image], "Succeeded")
				// Its controller may have deleted it meanwhile.
				_, _ = pods.Patch(ctx, pod.Name, types.MergePatchType, []byte(`{"status": {"phase": "`+phase+`"}}`), metav1.PatchOptions{}, "status")
			}
		}
	})
}

// watchHooks returns a function that gives the hooks' objects that were created since its last call, in order.
func (w *world) watchHooks() func() []string {
	var watches []watch.Interface
	patient := must(dynamic.NewForConfig(w.cluster.Config)) // The shared client ends each request after a minute.
	for _, resource := range []schema.GroupVersionResource{{Version: "v1", Resource: "configmaps"}, {Group: "batch", Version: "v1", Resource: "jobs"}} {
		events, err := patient.Resource(resource).Namespace(w.name).Watch(w.t.Context(), metav1.ListOptions{})
		w.must(err)
		w.t.Cleanup(events.Stop)
		watches = append(watches, events)
	}
	marks := 0
	return func() (names []string) {
		// Once a watch has shown a new object, it has shown all before that.
		marks++
		mark := fmt.Sprint("mark-", marks)
		w.create(configMap(mark, ""), job(mark, "suspend: true,", "i"))
		created := map[int]string{}
		for _, events := range watches {
			for event := range events.ResultChan() {
				obj := event.Object.(*unstructured.Unstructured)
				if obj.GetName() == mark {
					break
				}
				if event.Type == watch.Added && obj.GetAnnotations()["helm.sh/hook"] != "" {
					created[must(strconv.Atoi(obj.GetResourceVersion()))] = obj.GetName()
				}
			}
		}
		for _, version := range slices.Sorted(maps.Keys(created)) {
			names = append(names, created[version])
		}
		return names
	}
}

var random = regexp.MustCompile(`"(roll|password)":"[^"]*"`)

// releaseObjects describes what is live of a release, without what differs by chance or by tool.
func (w *world) releaseObjects(withHooks bool) (all []string) {
	for _, kind := range releaseKinds {
		for _, obj := range w.list(kind, "$NS", "owner!=helm") {
			isHook := obj.GetAnnotations()["helm.sh/hook"] != ""
			if strings.HasPrefix(obj.GetName(), "mark-") || obj.GetName() == "kube-root-ca.crt" || isHook && !withHooks {
				continue
			}
			pod, _, _ := unstructured.NestedMap(obj.Object, "spec", "template", "spec")
			annotations, _, _ := unstructured.NestedMap(obj.Object, "spec", "template", "metadata", "annotations")
			content := must(json.Marshal([]any{obj.Object["data"], annotations, pod}))
			all = append(all, kind+" "+obj.GetName()+" "+random.ReplaceAllString(string(content), "$1"))
		}
	}
	return all
}

func (w *world) helm(args ...string) string {
	w.t.Helper()
	return w.run("helm", append(args, "--namespace=$NS", "--kubeconfig="+w.cluster.Kubeconfig)...)
}

func TestAReleaseLivesAsUnderHelm(t *testing.T) {
	for _, start := range []string{"install", "adoption"} {
		t.Run(start, func(t *testing.T) {
			w, oracle := newWorld(t), sharedWorld(t)
			for _, side := range []*world{w, oracle} {
				side.finishJobs()
				side.commit(shopChart)
			}
			ours, helms := w.watchHooks(), oracle.watchHooks()
			same := func(step string, withHooks bool) {
				t.Helper()
				if have, want := ours(), helms(); !slices.Equal(have, want) {
					t.Fatalf("%s: the hooks were %q, and under Helm %q", step, have, want)
				}
				w.eventually(func() string {
					have, want := w.releaseObjects(withHooks), oracle.releaseObjects(withHooks)
					return unless(slices.Equal(have, want), "%s: have\n%s\nand under Helm\n%s", step, strings.Join(have, "\n"), strings.Join(want, "\n"))
				})
			}
			unit := func(helm string) files {
				return files{"holdfast.yaml": units("{path: keep, namespace: $NS-system}, {path: shop, namespace: $NS, helm: {" + helm + "}}"), "keep/a.yaml": configMap("$NS-system/kept", "1")}
			}
			applied := func(changes files) {
				w.await("shop", "Synced", "healthy-revision", w.commit(changes))
			}
			const roll = "spec/template/metadata/annotations/roll"

			oracle.helm("install", "shop", "shop")
			if start == "adoption" {
				w.helm("install", "shop", "shop")
				for _, side := range []*world{w, oracle} {
					side.helm("upgrade", "shop", "shop", "--set=tag=one")
				}
			}
			before := w.field("Deployment/web", roll)
			w.deploy(unit(""), fastPolls)
			same(start, true)
			password, rolled := w.decoded("Secret/db", "password"), w.field("Deployment/web", roll)
			if start == "adoption" && rolled != before {
				t.Errorf("the adoption restarts the pods")
			}

			w.create(secret("$NS-system/users", `ann: "a,b=c"`))
			applied(unit(`values: {tag: two, users: [{name: ann}]}, valuesFrom: [{secret: users, key: ann, targetPath: "users[0].password"}]`))
			values := []string{"upgrade", "shop", "shop", "--set=tag=two,users[0].name=ann", "--set-literal=users[0].password=a,b=c"}
			oracle.helm(values...)
			same("new values", true)
			if w.field("Deployment/web", roll) == rolled {
				t.Errorf("a new revision keeps the random annotation")
			}

			version := files{"shop/Chart.yaml": "{apiVersion: v2, name: shop, version: 1.1.0}"}
			applied(version)
			oracle.commit(version)
			oracle.helm(values...)
			same("a new version", true)

			w.restart(nil)
			w.cli(0, "rerun", "shop", "--wait")
			oracle.helm(values...)
			same("a rerun", true)
			if w.decoded("Secret/db", "password") != password {
				t.Errorf("the password has changed")
			}

			w.push(files{"holdfast.yaml": units("{path: keep, namespace: $NS-system}")})
			w.awaitText("shop", "data.held", "generated password", "crds folder")
			if ran := ours(); len(ran) > 0 || w.get("Deployment/web") == nil {
				t.Fatalf("the removal began before it was approved, with the hooks %q", ran)
			}
			w.ask("shop", "approve-prune", w.status("shop").fields["held-prune"])
			w.awaitGone(w.record("shop"))
			oracle.helm("uninstall", "shop")
			same("the removal", false)
		})
	}
}
