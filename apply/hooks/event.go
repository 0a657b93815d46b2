package hooks

import (
	"slices"

	"github.com/holdfast-gitops/holdfast/apply/plan"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/object/policy"
	"github.com/holdfast-gitops/holdfast/render/helm/release"
)

// eventOfRender says whether a render is an install, an upgrade, or an adoption that changes nothing.
func (s Sync) eventOfRender() (policy.HookEvent, error) {
	meta := s.Before
	switch {
	case s.Order.NoHooks, meta.HasBegun(s.Order.Render) && meta.IsGitsWord():
		return policy.None, nil
	case s.isRerun():
		return policy.Upgrade, nil
	case meta.Outdated:
		found, err := s.LookAt(s.Plan.Changes)
		return found.change(), err
	case meta.Revision != "":
		return policy.Upgrade, nil
	case meta.Hooks != nil && meta.Hooks.Event == policy.Install:
		return policy.Install, nil // The first one never finished.
	}
	found, err := s.LookAt(s.Plan.Changes)
	if found.present == 0 {
		return policy.Install, err
	}
	return found.change(), err
}

func (s Sync) isRerun() bool {
	return s.Before.Revision != "" && s.Order.Render.Rerun != s.Before.Rerun
}

// eventOfRevision says the same of a chart's revision.
func (s Sync) eventOfRevision() (policy.HookEvent, error) {
	meta, next := s.Before, s.Plan.Release
	isOwn := next.Origin == release.Own && !meta.Outdated
	switch {
	case s.Order.NoHooks, meta.Release.Key() == next.Key() && meta.IsGitsWord():
		return policy.None, nil
	case isOwn && next.IsUpgrade, next.IsUpgrade && s.isRerun():
		return policy.Upgrade, nil
	case isOwn && meta.HasBegunInstall(next):
		return policy.Install, nil
	}
	// Whether it is there already, and differs, only the cluster can tell.
	found, err := s.LookAt(slices.DeleteFunc(slices.Clone(s.Plan.Changes), func(c plan.Change) bool {
		return !next.Declares(c.At.File) || next.Shares(c.At.File)
	}))
	if isOwn && !found.showsRelease() {
		return policy.Install, err
	}
	return found.change(), err
}

// showsRelease does not take what an earlier install has left behind for one.
func (p Presence) showsRelease() bool {
	if p.signs == 0 {
		return p.present > 0 && !p.differs
	}
	return p.hasWorkload || p.signsPresent == p.signs
}

func (p Presence) change() policy.HookEvent {
	if p.differs {
		return policy.Upgrade
	}
	return policy.None
}

// Presence is what the cluster has of some changes.
type Presence struct {
	// present counts the objects that exist, but for namespaces, which are often made ahead.
	present int
	differs bool
	// These count only the objects that show an install.
	signs, signsPresent int
	hasWorkload         bool
}

// Add takes in what the cluster has of one change.
func (p *Presence) Add(c plan.Change, exists, differs bool) {
	p.differs = p.differs || differs
	if exists && c.ID.GroupKind() != kinds.Namespace {
		p.present++
	}
	if !ShowsInstall(c.ID, c.Version.Options()) {
		return
	}
	p.signs++
	if exists {
		p.signsPresent++
		p.hasWorkload = p.hasWorkload || kinds.IsWorkload(c.ID)
	}
}

// ShowsInstall is false for what often exists before a release does, or outlives it.
func ShowsInstall(id object.ID, options policy.Policy) bool {
	mayOutlive := kinds.IsContainer(id) || slices.Contains([]string{kinds.Claim.Kind, kinds.Volume.Kind, kinds.Secret.Kind, kinds.Job.Kind}, id.Kind)
	return !mayOutlive && options.Prune != policy.PruneNever
}
