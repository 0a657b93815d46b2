package rehearsal

import (
	"bytes"
	"cmp"
	"context"
	"reflect"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/holdfast-gitops/holdfast/apply"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/apply/prune"
	"github.com/holdfast-gitops/holdfast/apply/write"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/object"
)

// paper is the Server of a cluster that has only what git declares.
type paper struct {
	// clusterWide has the custom kinds without a namespace.
	clusterWide sets.Set[schema.GroupKind]
}

func newPaper(d Delta) paper {
	p := paper{sets.New[schema.GroupKind]()}
	for _, pair := range d.Units {
		for _, m := range slices.Concat(pair.Last().Manifests, cmp.Or(pair.Before, pair.After).Manifests) {
			if m.ID.GroupKind() == kinds.CRD && bytes.Contains(m.JSON, []byte(`"scope":"Cluster"`)) {
				kind, _ := manifest.Definition(manifest.Parse(m.JSON))
				p.clusterWide.Insert(kind)
			}
		}
	}
	return p
}

func (p paper) Find(_ context.Context, kind schema.GroupVersionKind, _ time.Time) (object.Resource, error) {
	isNamespaced := !p.clusterWide.Has(kind.GroupKind()) && !isClusterWide(object.ID{Group: kind.Group, Kind: kind.Kind})
	return object.Resource{GroupVersionResource: kind.GroupVersion().WithResource(""), Kind: kind.Kind, Namespaced: isNamespaced}, nil
}

func (p paper) Try(_ context.Context, u *apply.Unit, r write.Request, c *Change) (Action, string) {
	fields := c.immutableFields()
	if len(fields) == 0 {
		return "", ""
	}
	why := prose.List(fields, 3) + " is immutable"
	if !r.Version.Options().Recreate && !u.Settings().Recreate {
		return Refuse, why + ", and the object does not have " + object.AnnotationRecreate
	}
	if verdict := p.decide(u, r.Entry, func(facts prune.Facts) prune.Verdict { return prune.Disposable(r.Entry, facts) }); verdict.Action != prune.Delete {
		return Refuse, why + ", and it would not be recreated, because " + verdict.Why
	}
	return Recreate, why
}

func (p paper) Judge(_ context.Context, u *apply.Unit, r write.Request, judge apply.Judge) (prune.Verdict, error) {
	return p.decide(u, r.Entry, func(facts prune.Facts) prune.Verdict { return judge(r.Entry, facts) }), nil
}

func (paper) decide(u *apply.Unit, e inventory.Entry, judge func(prune.Facts) prune.Verdict) prune.Verdict {
	obj := manifest.Parse(e.Newest().Manifest)
	return prune.Decide(prune.Facts{Live: prune.Ours, Outside: prune.OutsideOf(obj)}, judge, func(question prune.Question) prune.Answer {
		whenDeleted, _, _ := unstructured.NestedString(obj.Object, "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted")
		if question == prune.Dependant && whenDeleted == "Delete" {
			return prune.Answer{Found: "its claims"}
		}
		if question != prune.Contents {
			return prune.Answer{}
		}
		defined, _ := manifest.Definition(obj)
		var staying []string
		for _, other := range u.Applier().Units() {
			other.Inventory().Each(func(inside *inventory.Entry) {
				isInside := e.ID.GroupKind() == kinds.Namespace && inside.ID.Namespace == e.ID.Name || inside.ID.GroupKind() == defined
				if isInside && (!inside.IsLeaving() || inside.IsHeld()) {
					staying = append(staying, inside.ID.String())
				}
			})
		}
		slices.Sort(staying)
		return prune.Answer{Found: prose.List(staying, 3)}
	})
}

var ofWorkload = []string{"spec.selector"}

// immutable has the fields that people most often change in vain, by kind. Only a server knows all.
var immutable = map[string][]string{
	"Deployment.apps": ofWorkload, "DaemonSet.apps": ofWorkload, "ReplicaSet.apps": ofWorkload,
	"StatefulSet.apps":                      {"spec.selector", "spec.serviceName", "spec.volumeClaimTemplates", "spec.podManagementPolicy"},
	"PersistentVolumeClaim":                 {"spec.storageClassName", "spec.accessModes", "spec.volumeMode"},
	"Secret":                                {"type"},
	"RoleBinding." + kinds.RBACGroup:        {"roleRef.kind", "roleRef.name"},
	"ClusterRoleBinding." + kinds.RBACGroup: {"roleRef.name"},
	"StorageClass.storage.k8s.io":           {"provisioner", "parameters", "reclaimPolicy", "volumeBindingMode"},
}

// immutableFields passes over a field that either side leaves to the server's default.
func (c *Change) immutableFields() (changed []string) {
	paths := immutable[c.Last().ID.GroupKind().String()]
	if c.Before == nil || c.After == nil || paths == nil && !kinds.IsConfig(c.After.ID) {
		return nil
	}
	before, after := manifest.Parse(c.Before.JSON).Object, manifest.Parse(c.After.JSON).Object
	if before["immutable"] == true {
		paths = append(slices.Clip(paths), "data", "binaryData", "stringData")
	}
	for _, path := range paths {
		was, _, _ := unstructured.NestedFieldNoCopy(before, strings.Split(path, ".")...)
		is, _, _ := unstructured.NestedFieldNoCopy(after, strings.Split(path, ".")...)
		if was != nil && is != nil && !reflect.DeepEqual(was, is) {
			changed = append(changed, path)
		}
	}
	return changed
}
