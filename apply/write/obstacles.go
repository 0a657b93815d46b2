package write

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/holdfast-gitops/holdfast/apply/fields"
	"github.com/holdfast-gitops/holdfast/internal/kube"
)

// A refusal often names another field than the one that is in the way, or none. So
// what must go is found by trying, and not from its words.

// getPast claims what makes a valid manifest invalid in the live object, and no more.
func (r *dryRuns) getPast(ctx context.Context, refusal error) error {
	if !isInvalidMerge(refusal) || kube.IsTooLarge(refusal) {
		return r.takeUnblamed(ctx, refusal)
	}
	if own := r.checkAsNew(ctx); kube.IsInvalid(own) {
		// A manifest that is only a part of its object needs what the claim would remove.
		if err := r.takeUnblamed(ctx, refusal); len(kube.Causes(err)) == 0 {
			return err
		}
		return finding{own}
	}
	err := r.removeObstacles(ctx)
	if len(kube.Causes(err)) > 0 && len(r.guests) > 0 {
		err = r.dismissGuests(ctx)
	}
	if len(kube.Causes(err)) > 0 {
		return r.blameKept(ctx, err)
	}
	return err
}

// blameKept finds an obstacle that the refusal still names when it is left out, because
// the server puts it back. The address of a headless Service is one.
func (r *dryRuns) blameKept(ctx context.Context, refusal error) error {
	all, err := r.extras()
	if err != nil {
		return err
	}
	_, without := r.try(ctx, r.claimed.Union(fields.AllOf(all)))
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

func (r *dryRuns) takeUnblamed(ctx context.Context, refusal error) error {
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

// removeObstacles suspects the defaults first, then what lies beside the change, and then everything.
func (r *dryRuns) removeObstacles(ctx context.Context) error {
	all, err := r.extras()
	if err != nil {
		return err
	}
	var reply *unstructured.Unstructured
	var suspects []fields.Extra
	for _, circle := range [][]fields.Extra{r.unowned(near(all)), near(all), all} {
		reply, suspects, err = r.tryWithout(ctx, circle)
		if isValid(err) {
			break
		}
	}
	if !isValid(err) {
		return err
	}
	if reply != nil {
		suspects = r.movedIn(reply, suspects)
	}
	obstacles, err := r.fewestOf(ctx, suspects)
	for i := 0; err == nil && i < len(obstacles); i++ {
		obstacles[i], err = r.leastOf(ctx, obstacles[i], slices.Concat(obstacles[:i], obstacles[i+1:]))
	}
	if err != nil {
		return err
	}
	r.obstacles = fields.AllOf(obstacles)
	r.claimed = r.claimed.Union(r.obstacles)
	return r.take(ctx, r.claimed)
}

// isValid takes a policy's refusal for a pass, since most have their say after validation. The write then shows.
func isValid(err error) bool { return err == nil || kube.IsAdmission(err) }

// passesWithout reports whether the write is valid if these extras go.
func (r *dryRuns) passesWithout(ctx context.Context, extras []fields.Extra) (bool, error) {
	_, err := r.try(ctx, r.claimed.Union(fields.AllOf(extras)))
	if isValid(err) || len(kube.Causes(err)) > 0 {
		return isValid(err), nil
	}
	return false, err
}

// fewestOf lets each suspect stay that the write passes with. Those that someone owns come
// first, so that a default goes rather than a choice. One may be valid only with another,
// as a container is with its volume, so each that stays gives the rest another try.
func (r *dryRuns) fewestOf(ctx context.Context, suspects []fields.Extra) ([]fields.Extra, error) {
	others := r.owners.Others()
	slices.SortStableFunc(suspects, func(a, b fields.Extra) int {
		return b.Fields.Intersection(others).Size() - a.Fields.Intersection(others).Size()
	})
	for before := -1; before != len(suspects); {
		before = len(suspects)
		for i := 0; i < len(suspects); {
			rest := slices.Concat(suspects[:i], suspects[i+1:])
			passes, err := r.passesWithout(ctx, rest)
			switch {
			case err != nil:
				return nil, err
			case passes:
				suspects = rest
			default:
				i++
			}
		}
	}
	return suspects, nil
}

// leastOf narrows someone's obstacle down to the one part of it that is in the way, if there is such.
func (r *dryRuns) leastOf(ctx context.Context, obstacle fields.Extra, others []fields.Extra) (fields.Extra, error) {
	if !r.isOwned(obstacle) {
		return obstacle, nil
	}
	for _, part := range obstacle.Parts() {
		passes, err := r.passesWithout(ctx, append(slices.Clip(others), part))
		if err != nil {
			return obstacle, err
		}
		if passes {
			return r.leastOf(ctx, part, others)
		}
	}
	return obstacle, nil
}

// dismissGuests is for a controller's key in an atomic map that is in the way.
func (r *dryRuns) dismissGuests(ctx context.Context) error {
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
