// Package facts reads from the cluster what the guards of package prune ask about an object:
// who needs it, what goes with it, and what must go first. It decides nothing.
package facts

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-gitops/holdfast/apply"
	"github.com/holdfast-gitops/holdfast/apply/health"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/internal/memo"
	"github.com/holdfast-gitops/holdfast/object"
)

// maxOwnerDepth ends the walk up a cycle of owner references.
const maxOwnerDepth = 10

// Cluster is how the facts are read.
type Cluster struct {
	// Agent has the agent's own rights, and Account those of the unit.
	Agent, Account *kube.Client
	Kinds          *kube.Kinds
	// Deleted is set for a dry run, and reports whether that has pretended to delete an object.
	Deleted func(types.UID) bool
}

func (c Cluster) isDryRun() bool { return c.Deleted != nil }

// Reader gathers the facts for one pass over a unit's removals. It asks the cluster each
// question once, and is safe for concurrent use.
type Reader struct {
	Cluster
	unit *apply.Unit
	// began is when the pass did. Discovery that must be fresh is no older.
	began time.Time

	stayers     []stayer
	dependants  memo.Map[vantage, dependants]
	managed     memo.Map[string, dependants]
	unwatched   memo.Map[listing, map[object.ID][]metav1.OwnerReference]
	unfinalized memo.Map[struct{}, []inventory.Entry]
	laterWaves  memo.Map[int, []inventory.Entry]
	owners      memo.Map[types.UID, *item]
	gone        memo.Map[schema.GroupKind, struct{}]
	self        memo.Map[struct{}, map[object.ID]bool]
	users       memo.Map[struct{}, map[object.ID]object.ID]

	mu sync.Mutex
	// remaining holds the removals that this pass has cleared for deletion, and that are still there.
	remaining map[object.ID]remnant
}

// vantage is a namespace, or all, as one client sees it.
type vantage struct {
	client    *kube.Client
	namespace string
}

// listing is a kind in one namespace, or in all.
type listing struct {
	kind      schema.GroupVersionKind
	namespace string
}

// NewReader begins a pass. It notes which objects stay now, before the pass releases any.
func NewReader(cluster Cluster, u *apply.Unit) *Reader {
	return &Reader{Cluster: cluster, unit: u, began: time.Now(), stayers: stayersOf(u), remaining: map[object.ID]remnant{}}
}

func list(ctx context.Context, client *kube.Client, resource object.Resource, namespace string) ([]item, error) {
	found, err := client.List(ctx, resource, namespace)
	items := make([]item, len(found))
	for i, f := range found {
		items[i] = item{id: resource.ID(f.Namespace, f.Name), ObjectMeta: f.ObjectMeta}
	}
	return items, err
}

// owner returns the object behind an owner reference, or nil if it is gone. It
// looks with the agent's rights, as the garbage collector is not bound by the unit's.
func (s *Reader) owner(ctx context.Context, namespace string, ref metav1.OwnerReference) (*item, error) {
	return s.owners.Get(ref.UID, func() (*item, error) {
		resource, err := s.Kinds.Cached().Closest(schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind))
		if err != nil {
			return nil, s.CheckGone(ctx, schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind())
		}
		id := resource.ID(namespace, ref.Name)
		found, err := s.Agent.Metadata.Resource(resource.GroupVersionResource).Namespace(id.Namespace).Get(ctx, id.Name, metav1.GetOptions{})
		if kube.IsGone(err) || err == nil && found.UID != ref.UID {
			return nil, nil
		}
		if err != nil {
			return nil, err
		}
		return &item{id: id, ObjectMeta: found.ObjectMeta}, nil
	})
}

// isDoomed reports whether an object goes anyway: it is being deleted or
// pruned, or so are all its owners.
func (s *Reader) isDoomed(ctx context.Context, i item, depth int) bool {
	if i.DeletionTimestamp != nil || s.isDryRun() && s.Deleted(i.UID) {
		return true
	}
	if e, ok := s.unit.Inventory().Get(i.id); ok && e.UID == i.UID && s.remnantOf(i.id) == remnantWaiting {
		return true
	}
	return len(i.OwnerReferences) > 0 && depth < maxOwnerDepth && !slices.ContainsFunc(i.OwnerReferences, func(ref metav1.OwnerReference) bool {
		owner, err := s.owner(ctx, i.Namespace, ref)
		return err != nil || owner != nil && !s.isDoomed(ctx, *owner, depth+1)
	})
}

// CheckGone returns nil only if nothing defines a kind any more. Discovery alone
// cannot show that: it also omits a CRD that serves no version.
func (s *Reader) CheckGone(ctx context.Context, kind schema.GroupKind) error {
	_, err := s.gone.Get(kind, func() (struct{}, error) {
		for _, definer := range []schema.GroupKind{kinds.CRD, kinds.APIService} {
			if err := s.checkUndefined(ctx, kind, definer); err != nil {
				return struct{}{}, kube.Explain(err)
			}
		}
		return struct{}{}, nil
	})
	return err
}

func (s *Reader) checkUndefined(ctx context.Context, kind, definer schema.GroupKind) error {
	resource, err := s.Kinds.Cached().Find(definer.WithVersion("v1"))
	if err != nil {
		return err
	}
	// Like discovery, this is about the cluster and not the unit.
	definers, err := s.Agent.List(ctx, resource, "")
	if err != nil {
		return err
	}
	for _, d := range definers {
		if _, group, _ := strings.Cut(d.Name, "."); group != kind.Group {
			continue
		}
		id := resource.ID("", d.Name)
		live, err := s.Agent.Get(ctx, resource, id)
		if err != nil {
			return err
		}
		if live != nil && defines(live, kind) {
			return fmt.Errorf("%s exists, but its API is not answering", id)
		}
	}
	return nil
}

// defines reports whether a CRD, or an APIService that is unavailable, may stand for a kind.
func defines(definer *unstructured.Unstructured, kind schema.GroupKind) bool {
	if definer.GetKind() == kinds.CRD.Kind {
		defined, _ := manifest.Definition(definer)
		return defined == kind
	}
	available, _ := health.Condition(definer, "Available")
	return !available
}
