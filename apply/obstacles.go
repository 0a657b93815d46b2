package apply

import (
	"context"
	"slices"

	"github.com/holdfast-gitops/holdfast/apply/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/below/cluster"
)

// A refusal often names another field than the one that is in the way, or none. So
// what must go is found by trying, and not from its words.

// getPast claims what makes a valid manifest invalid in the live object, and no more.
func (r *rehearsal) getPast(ctx context.Context, refusal error) error {
	if !isInvalidMerge(refusal) {
		return r.takeUnblamed(ctx, refusal)
	}
	if own := r.checkAsNew(ctx); cluster.IsInvalid(own) {
		// A manifest that is only a part of its object needs what the claim would remove.
		if err := r.takeUnblamed(ctx, refusal); len(cluster.Causes(err)) == 0 {
			return err
		}
		return finding{own}
	}
	err := r.removeObstacles(ctx)
	if len(cluster.Causes(err)) > 0 && len(r.guests) > 0 {
		err = r.dismissGuests(ctx)
	}
	if len(cluster.Causes(err)) > 0 {
		return r.blameKept(ctx, err)
	}
	return err
}

// blameKept finds an obstacle that the refusal still names when it is left out, because
// the server puts it back. The address of a headless Service is one.
func (r *rehearsal) blameKept(ctx context.Context, refusal error) error {
	all, err := r.extras()
	if err != nil {
		return err
	}
	_, without := r.try(ctx, r.claimed.Union(fields.FieldsOf(all)))
	var stuck []fields.Path
	for _, extra := range all {
		if isNamed(extra.Path, refusal) && isNamed(extra.Path, without) {
			stuck = append(stuck, extra.Path)
		}
	}
	if len(stuck) == 0 {
		return refusal
	}
	return r.errStuck(stuck)
}

func (r *rehearsal) takeUnblamed(ctx context.Context, refusal error) error {
	rest := r.unblamed(r.claimed, refusal)
	if rest.Equals(r.claimed) {
		return refusal
	}
	r.claimed = rest
	if err := r.prepare(ctx); err != nil {
		return err
	}
	return r.take(ctx, rest)
}

// removeObstacles first suspects what lies beside the change, and then everything.
func (r *rehearsal) removeObstacles(ctx context.Context) error {
	all, err := r.extras()
	if err != nil {
		return err
	}
	reply, suspects, err := r.tryWithout(ctx, near(all))
	if !isValid(err) {
		reply, suspects, err = r.tryWithout(ctx, all)
	}
	if !isValid(err) {
		return err
	}
	if reply != nil {
		suspects = r.movedIn(reply, suspects)
	}
	obstacles, err := r.fewestOf(ctx, suspects)
	if err != nil {
		return err
	}
	r.claimed = r.claimed.Union(fields.FieldsOf(obstacles))
	return r.take(ctx, r.claimed)
}

// isValid reports whether a dry run got past validation, which comes before a policy has its say.
func isValid(err error) bool { return err == nil || cluster.IsAdmission(err) }

// fewestOf lets each suspect stay that the write passes with. Those that someone owns
// come first, so that a default goes rather than a choice.
func (r *rehearsal) fewestOf(ctx context.Context, suspects []fields.Extra) (obstacles []fields.Extra, err error) {
	others := r.owners.Others()
	slices.SortStableFunc(suspects, func(a, b fields.Extra) int {
		return b.Fields.Intersection(others).Size() - a.Fields.Intersection(others).Size()
	})
	for i, suspect := range suspects {
		_, err := r.try(ctx, r.claimed.Union(fields.FieldsOf(obstacles)).Union(fields.FieldsOf(suspects[i+1:])))
		switch {
		case isValid(err):
		case len(cluster.Causes(err)) > 0:
			obstacles = append(obstacles, suspect)
		default:
			return nil, err
		}
	}
	return obstacles, nil
}

// dismissGuests is for a controller's key in an atomic map that is in the way.
func (r *rehearsal) dismissGuests(ctx context.Context) error {
	guests := r.guests
	r.guests = nil
	err := r.prepare(ctx)
	if err == nil {
		err = r.removeObstacles(ctx)
	}
	if !isValid(err) {
		r.guests = guests
	}
	return err
}
