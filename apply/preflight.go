package apply

import (
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/apply/hooks"
	"github.com/holdfast-gitops/holdfast/apply/plan"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/object"
)

// passesPreflight dry-runs the changes, so that a commit with an invalid object
// changes nothing and reports every such object at once. One change is its own
// test, and a first sync has no earlier state to protect.
func (s *syncer) passesPreflight() bool {
	if !s.isGated() || s.unit.checked == s.order.Render.Fingerprint() {
		return len(s.outcome.Problems) == 0
	}
	isOwnTest := len(s.plan.Changes) < 2 && len(s.hooks.Hooks) == 0
	needless := isOwnTest || s.size == 0
	if !needless || len(s.outcome.Problems) > 0 {
		s.dryRunChanges()
	}
	if len(s.outcome.Problems) > 0 || !s.stands() {
		return false
	}
	// The syncs that go on with later waves need not ask again.
	s.unit.checked = s.order.Render.Fingerprint()
	return true
}

func (s *syncer) dryRunChanges() {
	// These fill objects in before they are validated, and a dry run meets the old ones.
	alters := func(id object.ID) bool {
		return id.Kind == "LimitRange" || id.Group == kinds.AdmissionGroup && strings.HasPrefix(id.Kind, "Mutating")
	}
	altered := slices.ContainsFunc(s.plan.Leaving, alters) || slices.ContainsFunc(s.plan.Changes, func(c plan.Change) bool { return alters(c.ID) })
	ctx, mayBeCleared := s.turn.ctx, slices.ContainsFunc(s.hooks.Due(), hooks.Hook.MayClearTheWay)
	each(s, s.plan.Changes, func(c plan.Change) {
		// A CRD of the same commit decides what is valid for its instances.
		if s.defined[c.ID.GroupKind()] {
			return
		}
		e, _ := s.unit.inventory.Get(c.ID)
		e.ID = c.ID
		err := s.writer.Validate(ctx, s.unit, s.request(e, c.Version, s.began))
		// A chart's hook may delete the object, or bring its CRD up to date.
		if mayBeCleared && (len(kube.ImmutableFields(err)) > 0 || kinds.IsCustom(c.ID)) {
			return
		}
		// Any other failure may be for want of an earlier object of the commit.
		if kube.IsMalformed(err) || kube.IsInvalid(err) && !altered {
			s.fail(problem(c, err))
		}
	})
}
