package write

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/holdfast-gitops/holdfast/apply/fields"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/object"
)

// An apply is a merge, so what the object was shows through: a default that was derived
// from an earlier manifest, a dropped field that the server keeps, or a field that makes
// the result invalid. A write is tried in dry runs when the change suggests any of that, when it
// is refused, or when its reply shows it. Any other is one request.

// overwrite makes the live object what the manifest means.
func (o *operation) overwrite(ctx context.Context, wanted claim) (*unstructured.Unstructured, error) {
	if o.needsDryRuns(wanted) {
		return o.probeAndWrite(ctx, wanted)
	}
	before := o.live
	reply, err := o.write(ctx, wanted)
	if isInvalidMerge(err) {
		return o.probeAndWrite(ctx, wanted)
	}
	if err != nil || len(o.unmoved(wanted, before, reply)) == 0 {
		return reply, err
	}
	return o.correct(ctx, wanted, before, reply)
}

// isInvalidMerge reports whether a refusal may be the fault of what the live object has besides.
func isInvalidMerge(err error) bool {
	return len(kube.Causes(err)) > 0 && len(kube.ImmutableFields(err)) == 0
}

// needsDryRuns looks ahead, since a correction after the write would roll pods out twice.
func (o *operation) needsDryRuns(wanted claim) bool {
	switch {
	case o.isAdopting():
		return o.adoptionRollsOut
	case o.entry.Applied != nil && o.holdsAnotherVersion():
		return true
	case o.isChange():
		return len(o.undeclared(wanted)) > 0 || fields.MayOutdateDefault(o.applied(), o.manifest.Object, o.live.Object)
	default:
		return false
	}
}

// holdsAnotherVersion reports whether a write has landed of which the store has no manifest to compare with.
func (o *operation) holdsAnotherVersion() bool {
	digest := o.live.GetAnnotations()[object.AnnotationDigest]
	return digest != "" && digest != o.entry.Applied.Digest && digest != o.version.Digest
}

// wouldProbe reports whether overwrite would, if the apply gave this reply.
func (o *operation) wouldProbe(wanted claim, reply *unstructured.Unstructured) bool {
	return o.needsDryRuns(wanted) || len(o.unmovedOfGit(o.live, reply)) > 0
}

// undeclared returns the content that a claim is to remove, and that git never had.
func (o *operation) undeclared(wanted claim) (paths []fields.Path) {
	if wanted.fields.Empty() {
		return nil
	}
	applied := o.applied()
	for path := range wanted.fields.Leaves().All() {
		isInGit := fields.At(o.manifest.Object, path) != nil || fields.At(applied, path) != nil
		if fields.IsContent(path) && !isInGit {
			paths = append(paths, path.Copy())
		}
	}
	return paths
}

// unmoved names the fields that a write was to change or remove, and that its reply has as they were.
func (o *operation) unmoved(wanted claim, before, reply *unstructured.Unstructured) []string {
	if o.isAdopting() {
		return nil // Client-side tools own every default.
	}
	names := o.unmovedOfGit(before, reply)
	for _, path := range o.undeclared(wanted) {
		value := fields.At(reply.Object, path)
		if value != nil && fields.Equal(value, fields.At(before.Object, path)) {
			names = append(names, manifest.PathName(path))
		}
	}
	return names
}

func (o *operation) unmovedOfGit(before, reply *unstructured.Unstructured) []string {
	names := fields.Unmoved(o.applied(), o.manifest.Object, before.Object, reply.Object)
	return slices.DeleteFunc(names, func(name string) bool { return name == "spec.replicas" })
}

func (o *operation) probeAndWrite(ctx context.Context, wanted claim) (*unstructured.Unstructured, error) {
	before := o.live
	c, err := o.probeWithDryRuns(ctx, wanted)
	if err != nil {
		return nil, err
	}
	reply, err := o.follow(ctx, c)
	if err == nil {
		o.noteDoubt(c, before, reply)
	}
	return reply, err
}

// follow makes the write that a series of dry runs has found.
func (o *operation) follow(ctx context.Context, c course) (*unstructured.Unstructured, error) {
	o.guests, o.resets = c.guests, c.resets
	owners := o.owners
	reply, err := o.write(ctx, c.claim)
	if err != nil {
		return nil, err
	}
	o.keepGuests()
	if lost := owners.Lost(c.obstacles, reply.Object); len(lost) > 0 {
		o.displaced = o.mask(prose.List(lost, 3) + " of " + prose.List(owners.Names(c.obstacles), 3))
	}
	return reply, nil
}

// correct follows up on a write whose reply has fields that did not move.
func (o *operation) correct(ctx context.Context, wanted claim, before, reply *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	o.unsure = true // The version has landed, whatever comes of this.
	if err := o.setLive(reply); err != nil {
		return nil, err
	}
	c, err := o.probeWithDryRuns(ctx, wanted)
	if err != nil {
		return nil, err
	}
	if len(c.resets) > 0 || !c.claim.fields.Equals(wanted.fields) {
		reply, err = o.follow(ctx, c)
	}
	if err == nil {
		o.noteDoubt(c, before, reply)
	}
	return reply, err
}

// noteDoubt names what a series of dry runs that broke off has left unchecked.
func (o *operation) noteDoubt(c course, before, reply *unstructured.Unstructured) {
	if c.brokeOff == nil {
		return
	}
	if names := o.unmovedOfGit(before, reply); len(names) > 0 {
		o.doubt = fmt.Sprintf("%s still has its earlier %s, and whether that is the default cannot be told: %v", o.entry.ID, prose.List(names, 3), o.explain(c.brokeOff))
	}
}

// write claims and applies, and gets past a claim or an owner that cannot stand.
func (o *operation) write(ctx context.Context, wanted claim) (*unstructured.Unstructured, error) {
	reply, err := o.claimAndSend(ctx, wanted)
	if err != nil && !kube.IsRace(err) && o.hasStaleVersions(ctx) {
		if err := o.setManagedFields(ctx, o.withCurrentVersions()); err != nil {
			return nil, err
		}
		reply, err = o.claimAndSend(ctx, wanted)
	}
	if rest := o.unblamed(wanted.fields, err); !rest.Equals(wanted.fields) {
		return o.claimAndSend(ctx, claim{fields: rest, retire: wanted.retire})
	}
	return reply, err
}
