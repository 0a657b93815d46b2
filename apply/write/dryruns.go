package write

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/holdfast-gitops/holdfast/apply/fields"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/object/policy"
)

// course is what a series of dry runs has found out about a write.
type course struct {
	// claim is what to claim first, and obstacles are those of its fields that were in the way.
	claim     claim
	obstacles *fields.Set
	// guests and resets are what to send besides the manifest.
	guests fields.Guests
	resets []reset
	// result is the object after the write, or nil if that is not known.
	result *unstructured.Unstructured
	// brokeOff says why the server did not let the dry runs finish. The write may still pass.
	brokeOff error
}

// dryRuns try a write out and change nothing. A dry run of an apply cannot claim
// fields, so the merge is made here, and its result is dry-run as an update.
type dryRuns struct {
	// operation is a copy, so that what it would send can be varied.
	operation
	types managedfields.TypeConverter
	merge fields.Merge
	// claimed grows with what must go, and result is the reply to its last dry run.
	claimed, obstacles *fields.Set
	result             *unstructured.Unstructured
}

// probeWithDryRuns finds how a write makes the live object equal to a new one. With an error
// the manifest is invalid, a field cannot be changed, or the server did not answer.
func (o *operation) probeWithDryRuns(ctx context.Context, wanted claim) (course, error) {
	r := &dryRuns{operation: *o, claimed: wanted.fields, obstacles: &fields.Set{}}
	err := r.run(ctx)
	c := course{claim: claim{fields: r.claimed, retire: wanted.retire}, obstacles: r.obstacles, guests: r.guests, resets: r.resets, result: r.result}
	if final, ok := errors.AsType[finding](err); ok {
		return c, final.error
	}
	isRefused := kube.IsRefusal(err) && !kube.IsRace(err) && !apierrors.IsTooManyRequests(err)
	if isRefused || errors.Is(err, kube.ErrNoSchema) {
		c.brokeOff, err = err, nil
	}
	return c, err
}

// finding is a series of dry runs's verdict that the write must not be made.
type finding struct{ error }

// errStuck puts fields that the server keeps in silence as it would put immutable ones.
func (r *dryRuns) errStuck(paths []fields.Path) error {
	var causes field.ErrorList
	for _, path := range paths {
		causes = append(causes, field.Forbidden(field.NewPath(manifest.PathName(path)), "is immutable"))
	}
	return finding{apierrors.NewInvalid(r.entry.ID.GroupKind(), r.entry.ID.Name, causes)}
}

func (r *dryRuns) run(ctx context.Context) error {
	published, err := r.schema(ctx)
	if err != nil {
		return err
	}
	r.types = published.Types
	if err := r.prepare(ctx); err != nil {
		return err
	}
	err = r.take(ctx, r.claimed)
	if len(kube.Causes(err)) > 0 {
		err = r.getPast(ctx, err)
	}
	if err != nil || r.isAdopting() && !r.rollsOut() {
		return err
	}
	if err := r.renewDefaults(ctx); err != nil {
		return err
	}
	return r.resetKept(ctx)
}

// prepare takes in the body as it would be sent now.
func (r *dryRuns) prepare(ctx context.Context) error {
	// What is sent depends on who owns what, once the claim is made.
	claimant := r.operation
	claimant.owners = r.owners.After(r.claimed)
	body, err := claimant.body(ctx)
	if err != nil {
		return err
	}
	r.merge, err = r.owners.Merge(r.types, body)
	if err != nil {
		// The error may quote a value. If the manifest is at fault, the write says how.
		return kube.ErrNoSchema
	}
	return nil
}

// take makes a claim the dryRuns's, if the server accepts the result.
func (r *dryRuns) take(ctx context.Context, claimed *fields.Set) error {
	result, err := r.try(ctx, claimed)
	if err == nil {
		r.claimed, r.result = claimed, result
	}
	return err
}

// try returns the server's reply to the write, if it were made with a claim.
func (r *dryRuns) try(ctx context.Context, claimed *fields.Set) (*unstructured.Unstructured, error) {
	merged, err := r.merge.Result(claimed)
	if err != nil {
		return nil, kube.ErrNoSchema
	}
	return r.dryRunUpdate(ctx, merged)
}

// dryRunUpdate is a patch, so that it needs no right that an apply does not. The
// object has the live resource version, which makes it conditional.
func (r *dryRuns) dryRunUpdate(ctx context.Context, obj map[string]any) (*unstructured.Unstructured, error) {
	patch, err := json.Marshal([]map[string]any{{"op": "replace", "path": "", "value": obj}})
	if err != nil {
		return nil, fmt.Errorf("cannot encode a dry run: %w", err)
	}
	options := metav1.PatchOptions{FieldManager: r.client.Managers.Ours, DryRun: dryRun.option()}
	return r.api().Patch(ctx, r.entry.ID.Name, types.JSONPatchType, patch, options)
}

// extras returns what the write would leave in place undeclared, and the agent may remove.
func (r *dryRuns) extras() ([]fields.Extra, error) {
	all, err := r.merge.Extras(r.claimed)
	if err != nil {
		return nil, kube.ErrNoSchema
	}
	var extras []fields.Extra
	for _, extra := range all {
		extra.Fields = r.unspared(extra.Fields, r.secretKeys()...)
		isKept := r.options.Apply == policy.ApplyMerge && r.isOwned(extra)
		if !isKept && !extra.Fields.Empty() {
			extras = append(extras, extra)
		}
	}
	return extras, nil
}

func (r *dryRuns) isOwned(extra fields.Extra) bool {
	return !extra.Fields.Intersection(r.owners.Others()).Empty()
}

func (r *dryRuns) unowned(extras []fields.Extra) []fields.Extra {
	return slices.DeleteFunc(slices.Clone(extras), r.isOwned)
}

func near(extras []fields.Extra) []fields.Extra {
	return slices.DeleteFunc(slices.Clone(extras), func(extra fields.Extra) bool { return !extra.Near })
}

// isAsLive reports whether a reply has a field as the live object does.
func (r *dryRuns) isAsLive(reply *unstructured.Unstructured, path fields.Path) bool {
	return fields.Equal(fields.At(reply.Object, path), fields.At(r.live.Object, path))
}

// movedIn returns the extras that the server has not put back as they were.
func (r *dryRuns) movedIn(reply *unstructured.Unstructured, extras []fields.Extra) []fields.Extra {
	return slices.DeleteFunc(slices.Clone(extras), func(extra fields.Extra) bool { return r.isAsLive(reply, extra.Path) })
}

// tryWithout is try with extras left out too. Those that the server then misses are put
// back, so it also returns the ones that it did without.
func (r *dryRuns) tryWithout(ctx context.Context, extras []fields.Extra) (*unstructured.Unstructured, []fields.Extra, error) {
	for {
		reply, err := r.try(ctx, r.claimed.Union(fields.AllOf(extras)))
		rest := slices.DeleteFunc(slices.Clone(extras), func(extra fields.Extra) bool { return isBlamed(extra.Path, err) })
		if len(rest) == len(extras) {
			return reply, extras, err
		}
		extras = rest
	}
}

// listIndex matches what a refusal has in the place of a list item's key.
var listIndex = regexp.MustCompile(`\[[^\]]*\]`)

// isNamed reports whether a refusal is about a field, or a part of it.
func isNamed(path fields.Path, refusal error) bool {
	return slices.ContainsFunc(kube.Causes(refusal), func(cause metav1.StatusCause) bool {
		return isWithin(cause.Field, manifest.PathName(path))
	})
}

// isBlamed also counts a refusal that is about what the field is part of.
func isBlamed(path fields.Path, refusal error) bool {
	return isNamed(path, refusal) || slices.ContainsFunc(kube.Causes(refusal), func(cause metav1.StatusCause) bool {
		return isWithin(manifest.PathName(path), cause.Field)
	})
}

func isWithin(inner, outer string) bool {
	return strings.HasPrefix(listIndex.ReplaceAllString(inner, "")+".", listIndex.ReplaceAllString(outer, "")+".")
}
