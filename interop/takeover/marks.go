package takeover

import (
	"cmp"
	"context"
	"slices"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/holdfast-gitops/holdfast/apply/fields"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/interop/tool/live"
	"github.com/holdfast-gitops/holdfast/object"
)

const markedAtOnce = 16

var (
	ownLabels      = []string{object.LabelAgent, object.LabelUnit}
	ownAnnotations = []string{object.AnnotationSource, object.AnnotationRevision, object.AnnotationDigest}
)

// markObjects puts each tool's marks on what its units have now, and takes them off all else that it might delete for them.
func (b *WayBack) markObjects(ctx context.Context) error {
	for _, r := range b.Units {
		if r.marker == nil {
			continue
		}
		if r.Inventory.Meta().Began == 0 {
			r.IsUnchanged = true
			continue
		}
		b.say("marking %s of unit %s", prose.Count(r.Inventory.Len(), "object"), r.Spec.Name)
		if err := cmp.Or(b.markOwn(ctx, r), b.markDeclarations(ctx, r)); err != nil {
			return err
		}
	}
	// These come second: what has moved has its new marks by now, and is never without any.
	for _, r := range b.Units {
		if r.marker == nil {
			continue
		}
		if err := b.unmarkStrays(ctx, r); err != nil {
			return err
		}
	}
	return nil
}

// unmarker is for a unit whose folder several objects of the tool's share. It gives nothing to any, so each prunes nothing and marks its own anew.
type unmarker []live.Marker

func (u unmarker) Manager() string                       { return u[0].Manager() }
func (u unmarker) Mark(obj *live.Object, _ live.Applied) { u.Unmark(obj) }

func (u unmarker) Unmark(obj *live.Object) {
	for _, marker := range u {
		marker.Unmark(obj)
	}
}

func together[T any](items []T, do func(T) error) error {
	var group errgroup.Group
	group.SetLimit(markedAtOnce)
	for _, item := range items {
		group.Go(func() error { return do(item) })
	}
	return group.Wait()
}

func isRunning(e inventory.Entry) bool { return e.Applied != nil && !e.IsLeaving() && !e.Applied.Hook }

func appliedOf(e inventory.Entry) live.Applied {
	return live.Applied{ID: e.ID, Version: e.Applied.APIVersion, Manifest: e.Applied.Manifest, Source: e.Applied.Source}
}

func (b *WayBack) markOwn(ctx context.Context, r *Returning) error {
	entries := r.Inventory.Select(func(inventory.Entry) bool { return true })
	slices.SortFunc(entries, func(a, b inventory.Entry) int { return a.ID.Compare(b.ID) })
	for _, e := range entries {
		if isRunning(e) {
			r.Objects = append(r.Objects, appliedOf(e))
		}
	}
	return together(entries, func(e inventory.Entry) error {
		var fault error
		_, err := b.cluster.Edit(ctx, e.ID, r.marker.Manager(), func(obj *live.Object) {
			if fault = b.handOver(obj, r); isRunning(e) {
				r.marker.Mark(obj, appliedOf(e))
			} else {
				r.marker.Unmark(obj)
			}
		})
		return cmp.Or(err, fault)
	})
}

// handOver takes the agent's marks and field managers off an object.
func (b *WayBack) handOver(obj *live.Object, r *Returning) error {
	managers := fields.Managers{Ours: fields.AgentManager(b.tools.options.Namespace, b.tools.options.Name)}
	if _, isAnothers := managers.OtherAgent(obj); isAnothers || !managers.Wrote(obj) {
		return nil
	}
	owners, err := managers.Owners(obj)
	if err != nil {
		return err
	}
	entries, err := owners.HandTo(r.marker.Manager(), fields.Pointers(r.in.Describe().Marks...))
	if err != nil {
		return err
	}
	obj.SetManagedFields(entries)
	for _, key := range ownLabels {
		live.Label(obj, key, "")
	}
	for _, key := range ownAnnotations {
		live.Annotate(obj, key, "")
	}
	return nil
}

// markDeclarations is for the tool's own objects among a unit's.
func (b *WayBack) markDeclarations(ctx context.Context, r *Returning) error {
	for _, d := range r.Inventory.Meta().Declarations {
		// One that is applied too has its marks already.
		if _, isApplied := r.Inventory.Get(d.ID); isApplied || !slices.Contains(r.in.Kinds(), d.ID.GroupKind()) {
			continue
		}
		declaration := objectOf(d)
		encoded, _ := declaration.MarshalJSON() // It came from JSON.
		applied := live.Applied{ID: d.ID, Version: manifest.Parse(d.JSON).GroupVersionKind().Version, Manifest: encoded}
		obj, err := b.edit(ctx, d.ID, r.Spec.ServiceAccount, r.marker.Manager(), func(obj *live.Object) { r.marker.Mark(obj, applied) })
		if err != nil {
			return err
		}
		if obj != nil && applied.Version != "" {
			r.Objects = append(r.Objects, applied)
		}
	}
	return nil
}

// unmarkStrays is for what the tool had at the takeover, and the unit has not: it has been released, or is another unit's.
func (b *WayBack) unmarkStrays(ctx context.Context, r *Returning) error {
	strays := sets.New[object.ID]()
	for _, id := range r.Counterparts {
		strays.Insert(r.in.Inventory(r.in.objects[id])...)
	}
	for _, applied := range r.Objects {
		strays.Delete(applied.ID)
	}
	return together(strays.UnsortedList(), func(id object.ID) error {
		hasMoved := slices.ContainsFunc(b.all, func(unit Stored) bool {
			_, has := unit.Inventory.Get(id)
			return has
		})
		if r.IsUnchanged && !hasMoved {
			return nil
		}
		_, err := b.cluster.Edit(ctx, id, live.Manager, func(obj *live.Object) {
			// The tool's own installation is in its render, though no unit applies it.
			if declaresUnit(id) || !r.in.Describe().Owns(id, obj) {
				r.marker.Unmark(obj)
			}
		})
		return err
	})
}
