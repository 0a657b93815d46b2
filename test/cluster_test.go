package test

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"

	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/testing/sandbox"
)

type object = unstructured.Unstructured

// These helpers act as the cluster's administrator. They name an object as
// "Kind/name" in the world's namespace, or as "Kind/namespace/name".

func (w *world) api(kind schema.GroupVersionKind, namespace string) (api dynamic.ResourceInterface) {
	w.t.Helper()
	var since time.Time
	w.eventually(func() string {
		catalog, err := w.kinds.Since(w.t.Context(), since)
		if since = time.Now(); err != nil {
			return err.Error()
		}
		for _, group := range slices.Sorted(slices.Values(catalog.Groups(kind.Kind))) {
			// Other worlds have kinds of the same name, in groups of their own.
			if strings.HasSuffix(group, ".example.com") && group != w.name+".example.com" || kind.Version != "" && group != kind.Group {
				continue
			}
			if resource, err := catalog.Find(schema.GroupVersionKind{Group: group, Version: kind.Version, Kind: kind.Kind}); err == nil {
				api = w.cluster.Client.For(resource, resource.ID(namespace, ""))
				return ""
			}
		}
		return fmt.Sprintf("the cluster does not serve %s", kind)
	})
	return api
}

func (w *world) locate(ref string) (dynamic.ResourceInterface, string) {
	w.t.Helper()
	parts := strings.Split(w.expand(ref), "/")
	namespace := w.name
	if len(parts) == 3 {
		namespace = parts[1]
	}
	return w.api(schema.GroupVersionKind{Kind: parts[0]}, namespace), parts[len(parts)-1]
}

// get returns nil for an object that does not exist.
func (w *world) get(ref string) *unstructured.Unstructured {
	w.t.Helper()
	api, name := w.locate(ref)
	live, err := api.Get(w.t.Context(), name, metav1.GetOptions{})
	if kube.IsGone(err) || kube.IsUnserved(err) {
		return nil
	}
	w.must(err)
	return live
}

func (w *world) list(kind, namespace, selector string) []unstructured.Unstructured {
	w.t.Helper()
	list, err := w.api(schema.GroupVersionKind{Kind: kind}, w.expand(namespace)).List(w.t.Context(), metav1.ListOptions{LabelSelector: w.expand(selector)})
	w.must(err)
	return list.Items
}

func (w *world) parse(manifest string) (*unstructured.Unstructured, dynamic.ResourceInterface) {
	w.t.Helper()
	obj := &unstructured.Unstructured{}
	w.must(yaml.Unmarshal([]byte(strings.ReplaceAll(w.expand(manifest), "\t", " ")), obj))
	return obj, w.api(obj.GroupVersionKind(), obj.GetNamespace())
}

func (w *world) create(manifests ...string) {
	w.t.Helper()
	for _, manifest := range manifests {
		w.createAs("someone", manifest)
	}
}

func (w *world) createAs(manager, manifest string) {
	w.t.Helper()
	obj, api := w.parse(manifest)
	_, err := api.Create(w.t.Context(), obj, metav1.CreateOptions{FieldManager: manager})
	w.must(err)
}

func (w *world) applyAs(manager, manifest string) {
	w.t.Helper()
	obj, api := w.parse(manifest)
	_, err := api.Apply(w.t.Context(), obj.GetName(), obj, metav1.ApplyOptions{FieldManager: manager, Force: true})
	w.must(err)
}

// patchAs sends a merge patch, or a JSON patch if it is a list, written in YAML.
func (w *world) patchAs(manager, ref, patch string, subresource ...string) *unstructured.Unstructured {
	w.t.Helper()
	body, err := yaml.YAMLToJSON([]byte(strings.ReplaceAll(w.expand(patch), "\t", " ")))
	w.must(err)
	kind := types.MergePatchType
	if body[0] == '[' {
		kind = types.JSONPatchType
	}
	api, name := w.locate(ref)
	reply, err := api.Patch(w.t.Context(), name, kind, body, metav1.PatchOptions{FieldManager: manager}, subresource...)
	w.must(err)
	return reply
}

// edit changes an object as a person would.
func (w *world) edit(ref, patch string) {
	w.t.Helper()
	w.patchAs("kubectl-edit", ref, patch)
}

func (w *world) annotate(ref, key, value string) {
	w.t.Helper()
	quoted := "null"
	if value != "" {
		quoted = fmt.Sprintf("%q", value)
	}
	w.patchAs("kubectl-annotate", ref, fmt.Sprintf(`{metadata: {annotations: {%q: %s}}}`, key, quoted))
}

func (w *world) delete(ref string) {
	w.t.Helper()
	api, name := w.locate(ref)
	w.must(api.Delete(w.t.Context(), name, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}))
}

// kubectl runs the real program in the world's namespace.
func (w *world) kubectl(stdin string, args ...string) string {
	w.t.Helper()
	path, err := sandbox.Tool("kubectl")
	w.must(err)
	cmd := exec.CommandContext(w.t.Context(), path, "--kubeconfig", w.cluster.Kubeconfig, "--cache-dir", w.file("kubectl"), "--namespace", w.name)
	for _, arg := range args {
		cmd.Args = append(cmd.Args, w.expand(arg))
	}
	cmd.Stdin = strings.NewReader(strings.ReplaceAll(w.expand(stdin), "\t", " "))
	cmd.Env = []string{"PATH=/usr/bin:/bin", "KUBE_EDITOR=sed -i.orig s/before-edit/after-edit/", "TMPDIR=" + w.dir}
	output, err := cmd.CombinedOutput()
	if err != nil {
		w.t.Fatalf("kubectl %v: %v\n%s", args, err, output)
	}
	return string(output)
}

// field returns the value at a slash-separated path as text: "" if it or its
// object is absent, and JSON unless it is a string.
func (w *world) field(ref, path string) string {
	w.t.Helper()
	live := w.get(ref)
	if live == nil {
		return ""
	}
	var value any = live.Object
	for key := range strings.SplitSeq(path, "/") {
		switch parent := value.(type) {
		case map[string]any:
			value = parent[strings.ReplaceAll(key, "~1", "/")]
		case []any:
			if value = nil; int(key[0]-'0') < len(parent) {
				value = parent[key[0]-'0']
			}
		}
	}
	if text, ok := value.(string); ok || value == nil {
		return text
	}
	encoded, err := json.Marshal(value)
	w.must(err)
	return string(encoded)
}

func (w *world) has(ref, path, want string) {
	w.t.Helper()
	if have := w.field(ref, path); have != w.expand(want) {
		w.t.Fatalf("%s %s is %q, want %q", ref, path, have, want)
	}
}

func (w *world) awaitField(ref, path, want string) {
	w.t.Helper()
	w.eventually(func() string {
		have := w.field(ref, path)
		return unless(have == w.expand(want), "%s %s is %q, want %q", ref, path, have, want)
	})
}

func (w *world) awaitGone(refs ...string) {
	w.t.Helper()
	for _, ref := range refs {
		w.eventually(func() string { return unless(w.get(ref) == nil, "%s still exists", ref) })
	}
}

func (w *world) absent(refs ...string) {
	w.t.Helper()
	for _, ref := range refs {
		if w.get(ref) != nil {
			w.t.Fatalf("%s exists", ref)
		}
	}
}

// awaitRecreated waits for an object to exist with another UID than it had.
func (w *world) awaitRecreated(ref, oldUID string) {
	w.t.Helper()
	w.eventually(func() string {
		uid := w.uid(ref)
		return unless(uid != "" && uid != oldUID, "%s has not been created again", ref)
	})
}

func (w *world) uid(ref string) string {
	w.t.Helper()
	return w.field(ref, "metadata/uid")
}

// survivors notes objects that exist now. Calling the result checks that each
// still has its UID and is not being deleted.
func (w *world) survivors(refs ...string) func() {
	w.t.Helper()
	uids := make([]string, len(refs))
	for i, ref := range refs {
		if uids[i] = w.uid(ref); uids[i] == "" {
			w.t.Fatalf("%s does not exist", ref)
		}
	}
	return func() {
		w.t.Helper()
		for i, ref := range refs {
			if live := w.get(ref); live == nil || string(live.GetUID()) != uids[i] || live.GetDeletionTimestamp() != nil {
				w.t.Fatalf("%s did not survive", ref)
			}
		}
	}
}

// awaitReadable waits for a change of RBAC to take effect for the agent.
func (w *world) awaitReadable(resource string, want bool) {
	w.t.Helper()
	w.eventually(func() string {
		review, err := w.cluster.Client.AuthorizationV1().SubjectAccessReviews().Create(w.t.Context(), &authorizationv1.SubjectAccessReview{
			Spec: authorizationv1.SubjectAccessReviewSpec{User: w.user(), ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "get", Resource: resource}},
		}, metav1.CreateOptions{})
		w.must(err)
		return unless(review.Status.Allowed == want, "whether the agent may get %s is not yet %v", resource, want)
	})
}

func (w *world) events(namespace, reason string) []corev1.Event {
	w.t.Helper()
	list, err := w.cluster.Client.CoreV1().Events(w.expand(namespace)).List(w.t.Context(), metav1.ListOptions{FieldSelector: "source=holdfast"})
	w.must(err)
	return slices.DeleteFunc(list.Items, func(e corev1.Event) bool { return reason != "" && e.Reason != reason })
}

func (w *world) awaitEvent(namespace, reason string, parts ...string) (found corev1.Event) {
	w.t.Helper()
	w.eventually(func() string {
		var messages []string
		for _, found = range w.events(namespace, reason) {
			if messages = append(messages, found.Message); containsAll(found.Message, parts) {
				return ""
			}
		}
		return fmt.Sprintf("no %s Event contains %q: %q", reason, parts, messages)
	})
	return found
}

// setPods stands in for a kubelet: it gives each of an app's pods a phase,
// until done has nothing to complain of.
func (w *world) setPods(app, phase string, done func() string) {
	w.t.Helper()
	w.eventually(func() string {
		for _, pod := range w.list("Pod", "$NS", "app="+app) {
			if current, _, _ := unstructured.NestedString(pod.Object, "status", "phase"); current == "Pending" {
				patch := fmt.Sprintf(`{"status": {"phase": %q, "conditions": [{"type": "Ready", "status": "True"}]}}`, phase)
				// Its controller may have deleted it meanwhile.
				_, _ = w.cluster.Client.CoreV1().Pods(w.name).Patch(w.t.Context(), pod.GetName(), types.MergePatchType, []byte(patch), metav1.PatchOptions{}, "status")
			}
		}
		return done()
	})
}

// awaitUnserved waits until discovery no longer lists Widget at a version.
func (w *world) awaitUnserved(version string) {
	w.t.Helper()
	w.eventually(func() string {
		catalog, err := w.kinds.Since(w.t.Context(), time.Now())
		w.must(err)
		_, err = catalog.Find(schema.GroupVersionKind{Group: w.name + ".example.com", Version: version, Kind: "Widget"})
		return unless(err != nil, "%s is still served", version)
	})
}
