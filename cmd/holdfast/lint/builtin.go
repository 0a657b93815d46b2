package lint

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/internal/prose"
)

// These are minor versions of Kubernetes. The types here are those of newestKnown, and have lost
// some that were served before oldestKnown. A cluster of no given version is taken to be oldestLikely or later.
const (
	oldestKnown  = 26
	oldestLikely = 32
	newestKnown  = 37
)

// builtIns knows Kubernetes' own kinds.
type builtIns struct {
	// minor is the cluster's version, or zero.
	minor int
	// removedIn has the version that no longer serves each kind, or zero.
	removedIn map[schema.GroupVersionKind]int
	groups    sets.Set[string]
}

func newBuiltIns(kubeVersion string) builtIns {
	b := builtIns{groups: sets.New[string](), removedIn: map[schema.GroupVersionKind]int{kinds.CRD.WithVersion("v1"): 0, kinds.APIService.WithVersion("v1"): 0}}
	if parsed, err := version.ParseGeneric(kubeVersion); err == nil {
		b.minor = int(parsed.Minor()) //nolint:gosec // It is only compared.
	}
	for kind := range scheme.Scheme.AllKnownTypes() {
		typed, _ := scheme.Scheme.New(kind) // The scheme has listed it.
		if _, isObject := typed.(metav1.Object); !isObject {
			continue
		}
		b.removedIn[kind] = 0
		if prerelease, ok := typed.(interface{ APILifecycleRemoved() (major, minor int) }); ok {
			_, b.removedIn[kind] = prerelease.APILifecycleRemoved()
		}
	}
	for kind := range b.removedIn {
		b.groups.Insert(kind.Group)
	}
	return b
}

func (b builtIns) check(i item) []flaw {
	// A CRD's group must have a dot.
	if !b.groups.Has(i.ID.Group) && strings.Contains(i.ID.Group, ".") {
		return checkLabels(i)
	}
	var head metav1.TypeMeta
	_ = json.Unmarshal(i.JSON, &head) // A render made it.
	if flaws := b.checkServed(i, head.GroupVersionKind()); flaws != nil {
		return flaws
	}
	return slices.Concat(b.checkFields(i), checkLabels(i), checkSelector(i))
}

func (b builtIns) checkServed(i item, kind schema.GroupVersionKind) []flaw {
	removedIn, isKnown := b.removedIn[kind]
	level, servedAs := Problem, b.servedVersionsOf(kind.Kind)
	if i.isFromChart() && len(servedAs) > 0 || b.minor > newestKnown || b.minor > 0 && b.minor < oldestKnown {
		level = Notice
	}
	switch {
	case isKnown && (removedIn == 0 || removedIn > newestKnown || b.minor > 0 && b.minor < removedIn):
		return nil
	case isKnown:
		if b.minor == 0 && removedIn > oldestLikely {
			level = Notice
		}
		return []flaw{{level, "apiVersion", fmt.Sprintf("Kubernetes 1.%d and later do not serve it as %s%s", removedIn, kind.GroupVersion(), instead(servedAs))}}
	case len(servedAs) > 0:
		return []flaw{{level, "apiVersion", fmt.Sprintf("Kubernetes does not serve it as %s%s", kind.GroupVersion(), instead(servedAs))}}
	}
	names := sets.New[string]()
	for known := range b.removedIn {
		names.Insert(known.Kind)
	}
	return []flaw{{level, "kind", fmt.Sprintf("Kubernetes serves no kind %s in %s%s", kind.Kind, kind.GroupVersion(), prose.Hint(kind.Kind, sets.List(names)))}}
}

func (b builtIns) servedVersionsOf(kind string) (versions []string) {
	for known := range maps.Keys(b.removedIn) {
		if known.Kind == kind && b.removedIn[known] == 0 {
			versions = append(versions, known.GroupVersion().String())
		}
	}
	slices.Sort(versions)
	return versions
}

func instead(versions []string) string {
	if len(versions) == 0 {
		return ""
	}
	return "; use " + strings.Join(versions, " or ")
}

func (b builtIns) checkFields(i item) (flaws []flaw) {
	for _, misfit := range manifest.Misfits(i.Manifest) {
		switch {
		case misfit.IsUnknown && b.minor > newestKnown:
			flaws = append(flaws, flaw{Notice, misfit.Field, misfit.Text})
		case misfit.IsUnknown:
			flaws = append(flaws, flaw{Problem, misfit.Field, misfit.Text + prose.Hint(lastKey(misfit.Field), misfit.Siblings)})
		case i.hasRealValues():
			flaws = append(flaws, flaw{Problem, misfit.Field, misfit.Text})
		}
	}
	return flaws
}

func lastKey(path string) string { return path[strings.LastIndex(path, ".")+1:] }

func checkLabels(i item) []flaw {
	var o struct {
		Metadata struct{ Labels map[string]string }
	}
	if json.Unmarshal(i.JSON, &o) != nil {
		return nil
	}
	var flaws []flaw
	for _, key := range slices.Sorted(maps.Keys(o.Metadata.Labels)) {
		refusals := metavalidation.ValidateLabels(map[string]string{key: o.Metadata.Labels[key]}, field.NewPath("metadata", "labels"))
		if len(refusals) > 0 && i.hasRealValues() {
			flaws = append(flaws, flaw{Problem, "metadata.labels." + key, "the label " + key + " is not valid: " + prose.Line(refusals[0].Detail, 120)})
		}
	}
	return flaws
}

func checkSelector(i item) []flaw {
	var workload struct {
		Spec struct {
			Selector *metav1.LabelSelector
			Template *struct{ Metadata struct{ Labels labels.Set } }
		}
	}
	if i.ID.Group != "apps" || json.Unmarshal(i.JSON, &workload) != nil || workload.Spec.Selector == nil || workload.Spec.Template == nil || !i.hasRealValues() {
		return nil
	}
	selector, err := metav1.LabelSelectorAsSelector(workload.Spec.Selector)
	switch has := workload.Spec.Template.Metadata.Labels; {
	case err != nil:
		return []flaw{{Problem, "spec.selector", "its selector is not valid: " + err.Error()}}
	case has == nil:
		return []flaw{{Notice, "spec.template", "its template has no labels, so only an object that exists can match its selector"}}
	case !selector.Matches(has):
		return []flaw{{Problem, "spec.selector", fmt.Sprintf("its selector %q does not match its template's labels %q", selector, has)}}
	default:
		return nil
	}
}
