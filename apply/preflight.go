package apply

import (
	"context"

	"github.com/holdfast-gitops/holdfast/internal/cluster"
	"github.com/holdfast-gitops/holdfast/internal/policy"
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
		if cluster.IsInvalid(err) {
			s.fail(problem(c.id, c.at, err))
		}
	})
}

func (o *operation) preflight(ctx context.Context) error {
	if paused, _ := o.paused(); paused || o.wishes.Apply == policy.ApplySkip || o.live != nil && o.wishes.Apply == policy.ApplyOnce {
		return nil
	}
	_, err := o.send(ctx, dryRun)
	if o.live == nil || len(cluster.Causes(err)) == 0 {
		return err
	}
	// The fault may lie in the live object, which the real write can mend or replace.
	if len(cluster.ImmutableFields(err)) > 0 {
		if !o.wishes.Recreate {
			return immutableError(err)
		}
	} else if o.obstacles(err).Empty() {
		return err
	}
	if own := o.checkAsNew(ctx); cluster.IsInvalid(own) {
		return own
	}
	return nil
}
