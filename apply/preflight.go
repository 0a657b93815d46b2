package apply

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/below/cluster"
	"github.com/holdfast-gitops/holdfast/internal/below/policy"
	"github.com/holdfast-gitops/holdfast/object"
)

// preflight dry-runs the changes, so that a commit with an invalid object
// changes nothing and reports every such object at once. One change is its own
// test, and a first sync has no earlier state to protect.
func (s *syncer) preflight(ctx context.Context, p plan) {
	changes := p.changes
	if !s.isGated() || s.unit.checked == s.request.Render.fingerprint() {
		return
	}
	// The syncs that go on with its later waves need not ask again.
	defer func() {
		if s.unit.checked = ""; len(s.outcome.Problems) == 0 {
			s.unit.checked = s.request.Render.fingerprint()
		}
	}()
	if len(s.outcome.Problems) == 0 && (len(changes) < 2 && len(p.hooks) == 0 || s.before == 0) {
		return
	}
	// These fill objects in before they are validated, and a dry run meets the old ones.
	alters := func(id object.ID) bool {
		return id.Kind == "LimitRange" || id.Group == admissionGroup && strings.HasPrefix(id.Kind, "Mutating")
	}
	altered := slices.ContainsFunc(p.leaving, alters) || slices.ContainsFunc(changes, func(c change) bool { return alters(c.id) })
	each(s.unit.applier, changes, func(c change) {
		// A CRD of the same commit decides what is valid for its instances.
		if s.defined[c.id.GroupKind()] {
			return
		}
		e, _ := s.unit.store.Get(c.id)
		e.ID = c.id
		o, err := s.unit.operate(ctx, e, c.version, s.began)
		if err == nil {
			err = o.explain(o.retrying(ctx, o.preflight))
		}
		// Any other failure may be for want of an earlier object of the commit.
		if cluster.IsMalformed(err) || cluster.IsInvalid(err) && !altered {
			s.fail(problem(c.id, c.at, err))
		}
	})
}

func (o *operation) preflight(ctx context.Context) error {
	if paused, _ := pauseOf(o.entry, o.live).At(time.Now()); paused || o.wishes.Apply == policy.ApplySkip || o.live != nil && o.wishes.Apply == policy.ApplyOnce {
		return nil
	}
	_, err := o.send(ctx, dryRun)
	if o.live == nil && cluster.IsGone(err) && o.resource.Namespaced && o.entry.ID.GroupKind() != kindPod {
		// Its namespace is still to come, and validation is the same in any.
		o.entry.ID.Namespace = o.unit.applier.options.Namespace
		o.manifest.SetNamespace(o.entry.ID.Namespace)
		return o.checkAsNew(ctx)
	}
	if o.live == nil || len(cluster.Causes(err)) == 0 {
		return err
	}
	// The fault may lie in the live object, which the real write can mend or replace.
	if len(cluster.ImmutableFields(err)) > 0 {
		if !o.wishes.Recreate {
			return o.immutable(err, recreateAdvice)
		}
	} else if o.obstacles(err).Empty() {
		return err
	}
	if own := o.checkAsNew(ctx); cluster.IsInvalid(own) {
		return own
	}
	return nil
}
