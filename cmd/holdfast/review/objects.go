package review

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/component-helpers/auth/rbac/validation"

	"github.com/holdfast-gitops/holdfast/cmd/holdfast/diff"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/object"
)

// highlightsOf takes two versions of an object, of which either may be nil.
func highlightsOf(id object.ID, before, after *unstructured.Unstructured, isSecret func(string) bool) (all []diff.Highlight) {
	if id.GroupKind() == kinds.CRD {
		return lossesOf(before, after)
	}
	if after == nil || kinds.IsConfig(id) {
		return nil
	}
	add := func(topic diff.Topic, text string) { all = append(all, diff.Highlight{Topic: topic, Text: text}) }
	for _, text := range imageChanges(imagesIn(before), imagesIn(after), isSecret) {
		add(diff.Image, text)
	}
	if id.Group == kinds.RBACGroup {
		for _, text := range widenings(before, after) {
			add(diff.Rights, text)
		}
	}
	if before != nil && id.Group == "apps" && id.Kind != "ReplicaSet" && !reflect.DeepEqual(manifest.PodTemplate(before), manifest.PodTemplate(after)) {
		add(diff.Restart, "its pod template changes")
	}
	return all
}

func imageChanges(was, is sets.Set[string], isSecret func(string) bool) (texts []string) {
	gone, come := sets.List(was.Difference(is)), sets.List(is.Difference(was))
	// Once it is cut in two, a secret would no longer be found.
	if slices.ContainsFunc(slices.Concat(gone, come), isSecret) {
		return []string{"an image with a secret value in it changes"}
	}
	for _, image := range come {
		name := nameOfImage(image)
		switch i := slices.IndexFunc(gone, func(old string) bool { return nameOfImage(old) == name }); {
		case i >= 0:
			texts = append(texts, fmt.Sprintf("%s: %s → %s", name, versionOfImage(gone[i]), versionOfImage(image)))
			gone = slices.Delete(gone, i, i+1)
		case len(gone) == 1 && len(come) == 1:
			return []string{gone[0] + " → " + image}
		default:
			texts = append(texts, fmt.Sprintf("%s: (new) → %s", name, versionOfImage(image)))
		}
	}
	for _, image := range gone {
		texts = append(texts, fmt.Sprintf("%s: %s → (gone)", nameOfImage(image), versionOfImage(image)))
	}
	return texts
}

// imagesIn also finds those of custom resources.
func imagesIn(obj *unstructured.Unstructured) sets.Set[string] {
	found := sets.New[string]()
	var walk func(value any)
	walk = func(value any) {
		switch value := value.(type) {
		case map[string]any:
			if image, isText := value["image"].(string); isText {
				found.Insert(image)
			}
			walk(slices.Collect(maps.Values(value)))
		case []any:
			for _, item := range value {
				walk(item)
			}
		}
	}
	if obj != nil {
		walk(obj.Object["spec"])
	}
	return found
}

var (
	imageVersion = regexp.MustCompile(`(:[^:/@]*)?(@.*)?$`)
	longDigest   = regexp.MustCompile(`(sha256:[0-9a-f]{12})[0-9a-f]+`)
)

func nameOfImage(image string) string { return imageVersion.ReplaceAllString(image, "") }

func versionOfImage(image string) string {
	return cmp.Or(longDigest.ReplaceAllString(strings.TrimPrefix(imageVersion.FindString(image), ":"), "$1"), "latest")
}

// grant has the fields of all four kinds of RBAC.
type grant struct {
	Rules    []rbacv1.PolicyRule
	RoleRef  rbacv1.RoleRef
	Subjects []rbacv1.Subject
	Metadata struct{ Labels map[string]string }
}

func grantOf(obj *unstructured.Unstructured) (g grant) {
	if obj != nil {
		encoded, _ := obj.MarshalJSON() // It came from JSON.
		_ = json.Unmarshal(encoded, &g) // What does not fit, check reports.
	}
	return g
}

// widenings complete a sentence about the object.
func widenings(before, after *unstructured.Unstructured) (texts []string) {
	was, is := grantOf(before), grantOf(after)
	if isCovered, uncovered := validation.Covers(was.Rules, is.Rules); !isCovered {
		texts = append(texts, "gains "+describeRules(uncovered))
	}
	var subjects []string
	for _, s := range is.Subjects {
		isSame := func(old rbacv1.Subject) bool {
			return old.Kind == s.Kind && old.Namespace == s.Namespace && old.Name == s.Name
		}
		if was.RoleRef.Kind != is.RoleRef.Kind || was.RoleRef.Name != is.RoleRef.Name || !slices.ContainsFunc(was.Subjects, isSame) {
			subjects = append(subjects, s.Kind+" "+path.Join(s.Namespace, s.Name))
		}
	}
	if len(subjects) > 0 {
		texts = append(texts, fmt.Sprintf("gives %s %s to %s", is.RoleRef.Kind, is.RoleRef.Name, prose.List(subjects, 4)))
	}
	for _, label := range slices.Sorted(maps.Keys(is.Metadata.Labels)) {
		if _, into, isAggregated := strings.Cut(label, "/aggregate-to-"); isAggregated && was.Metadata.Labels[label] != is.Metadata.Labels[label] {
			texts = append(texts, "becomes part of the role "+into)
		}
	}
	return texts
}

// describeRules takes rules of one verb and one resource each. What may change things, or read Secrets, comes first.
func describeRules(rules []rbacv1.PolicyRule) string {
	verbsOn := map[string][]string{}
	for _, rule := range rules {
		target := strings.TrimSuffix(strings.Join(slices.Concat(rule.Resources, rule.APIGroups, rule.NonResourceURLs), "."), ".")
		verbsOn[target] = append(verbsOn[target], rule.Verbs...)
	}
	isMild := func(target string) bool {
		return target != "secrets" && !strings.HasPrefix(target, "*") && sets.New("get", "list", "watch").HasAll(verbsOn[target]...)
	}
	var grave, mild []string
	for _, target := range slices.Sorted(maps.Keys(verbsOn)) {
		if text := strings.Join(sets.List(sets.New(verbsOn[target]...)), ",") + " on " + target; isMild(target) {
			mild = append(mild, text)
		} else {
			grave = append(grave, text)
		}
	}
	return prose.List(append(grave, mild...), 3)
}
