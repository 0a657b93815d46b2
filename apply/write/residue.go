package write

import (
	"context"
	"slices"

	"github.com/holdfast-gitops/holdfast/apply/fields"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
)

// renewDefaults claims the fields that the server has derived from the earlier manifest,
// and would derive otherwise from this one: a NetworkPolicy's policyTypes, say, or the
// alias through which a pod's serviceAccountName comes back.
func (r *dryRuns) renewDefaults(ctx context.Context) error {
	all, err := r.extras()
	if err != nil {
		return err
	}
	insisted := r.owners.Insisted()
	suspects := slices.DeleteFunc(near(all), func(extra fields.Extra) bool {
		return r.isAllocated(extra.Path, fields.At(r.live.Object, extra.Path)) || !extra.Fields.Intersection(insisted).Empty()
	})
	// A refusal may be for the lack of what a controller has added, so what nobody owns gets a second try.
	err = r.renew(ctx, suspects)
	if kube.IsRefusal(err) && !kube.IsRace(err) {
		err = r.renew(ctx, r.unowned(suspects))
	}
	return err
}

func (r *dryRuns) renew(ctx context.Context, suspects []fields.Extra) error {
	if len(suspects) == 0 {
		return nil
	}
	renewed, suspects, err := r.tryWithout(ctx, suspects)
	if err != nil {
		return err
	}
	suspects = r.movedIn(renewed, suspects)
	if len(suspects) == 0 {
		return nil
	}
	// What the server puts back into the object as it is now, it has derived. Anything
	// else is someone's choice, or was added only at creation.
	rederived, err := r.dryRunUpdate(ctx, r.merge.LiveWithout(fields.AllOf(suspects).Union(r.merge.SpeltOut())))
	if err != nil {
		return err
	}
	stale := slices.DeleteFunc(suspects, func(extra fields.Extra) bool { return !r.isAsLive(rederived, extra.Path) })
	if len(stale) == 0 {
		return nil
	}
	return r.take(ctx, r.claimed.Union(fields.AllOf(stale)))
}

// reset is a value to send for a field that the server keeps as it was unless it is told another.
type reset struct {
	path  fields.Path
	value any
}

// resetKept deals with the fields that the write is to change or remove, that the server
// keeps, and that a new object would have otherwise.
func (r *dryRuns) resetKept(ctx context.Context) error {
	kept, err := r.kept()
	if err != nil || len(kept) == 0 {
		return err
	}
	fresh, err := r.asNew(ctx)
	if err != nil {
		return err
	}
	var stuck []fields.Path
	for _, path := range kept {
		wanted := fields.At(fresh, path)
		if fields.Equal(wanted, fields.At(r.result.Object, path)) {
			continue
		}
		done, err := r.tryReset(ctx, reset{path, wanted})
		if err != nil {
			return err
		}
		// A field that git never had stays, if it cannot be removed.
		if !done && fields.At(r.applied(), path) != nil {
			stuck = append(stuck, path)
		}
	}
	if len(stuck) > 0 {
		return r.errStuck(stuck)
	}
	return nil
}

// kept returns the fields that git has changed or dropped, or that are claimed for
// removal, and that the result has as they were.
func (r *dryRuns) kept() ([]fields.Path, error) {
	kind := r.entry.ID.GroupKind()
	if kind == kinds.CRD || kind == kinds.APIService {
		return nil, nil // Their content dictates their name, so there is no new one to compare with.
	}
	paths, err := r.merge.LiveFields()
	if err != nil {
		return nil, kube.ErrNoSchema
	}
	applied, isSpared, theirs := r.applied(), r.spares(), r.owners.Others().Difference(r.claimed)
	ours := r.owners.Ours().Union(r.claimed)
	return slices.DeleteFunc(paths, func(path fields.Path) bool {
		before, after, live := fields.At(applied, path), fields.At(r.manifest.Object, path), fields.At(r.live.Object, path)
		isChanged := before != nil && !fields.Equal(before, after) && !fields.Equal(live, after)
		isDropped := after == nil && (before != nil || ours.Has(path))
		mayStay := isSpared(path) || theirs.Has(path) || r.isAllocated(path, live)
		mustMove := (isChanged || isDropped) && !mayStay
		return !mustMove || !r.isAsLive(r.result, path)
	}), nil
}

// isAllocated reports whether a value is one that the server could have chosen for a new object too.
func (r *dryRuns) isAllocated(path fields.Path, value any) bool {
	name := path[len(path)-1].FieldName
	if r.entry.ID.GroupKind() != kinds.Service || name == nil {
		return false
	}
	return !isHeadless(value) && (*name == "nodePort" || slices.Contains(serviceAllocations, *name))
}

// tryReset adds a reset to the write, if the server then takes its value.
func (r *dryRuns) tryReset(ctx context.Context, next reset) (done bool, err error) {
	if next.value == nil {
		return false, nil
	}
	before := r.resets
	r.resets = append(slices.Clip(before), next)
	if err := r.prepare(ctx); err != nil {
		return false, err
	}
	result, err := r.try(ctx, r.claimed)
	if err == nil && fields.Equal(fields.At(result.Object, next.path), next.value) {
		r.result = result
		return true, nil
	}
	r.resets = before
	if len(kube.Causes(err)) > 0 {
		return false, nil
	}
	return false, err
}
