package promotion

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/holdfast-gitops/holdfast/agent/inputs"
	"github.com/holdfast-gitops/holdfast/agent/promotion/proof"
	"github.com/holdfast-gitops/holdfast/agent/rollout"
	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/sources"
)

// A render also changes with no commit, by a chart's version or by its cluster's data. These say how that bears on a promotion.

// withinRanges returns what proved versions come to, under the ranges that git's newest has for this cluster.
func withinRanges(u *rollout.Unit, proved proof.Versions) proof.Versions {
	allowed, applied := maps.Clone(proved), PassedVersions(u)
	for _, fact := range u.Newest.Inputs.Render.Facts {
		key := KeyOfRemote(fact.Remote)
		if _, isShared := proved[key]; !isShared || sources.Kind(fact.Remote.Kind) != sources.Chart {
			continue
		}
		allowed[key] = proof.Within(fact.Remote.Ref, proved[key], applied[key])
		if allowed[key].Digest == "" {
			delete(allowed, key)
		}
	}
	return allowed
}

// PassedVersions are those of the last render that passed the gates. Its inputs would not do, being unknown until it is whole.
func PassedVersions(u *rollout.Unit) proof.Versions {
	if versions := u.Meta().Versions; versions != nil {
		return versions
	}
	return VersionsOf(units.DecodeInputs(admittedInputs(u)))
}

// NewVersion returns one that git's newest gives a chart in place of the applied one, if any.
func NewVersion(u *rollout.Unit) string {
	applied := PassedVersions(u)
	for _, fact := range u.Newest.Inputs.Render.Facts {
		if had := applied[KeyOfRemote(fact.Remote)].Name; had != "" && had != fact.Version {
			return fact.Version
		}
	}
	return ""
}

// isOfThisClusterAlone reports whether git's newest differs from the applied render only by what no other
// cluster can prove: its gates, a request to run the hooks again, or a Secret that git does not have.
func (p *Promoter) isOfThisClusterAlone(u *rollout.Unit) bool {
	meta := u.Meta()
	switch {
	case u.Listing == rollout.Removed:
		return meta.HasBegun(u.Newest.Render) // One that a person has let through is finished.
	case u.EarlierSettings != nil:
		return false
	case meta.HasBegun(u.Newest.Render):
		return true
	}
	applied, newest := units.DecodeInputs(admittedInputs(u)), u.Newest.Inputs
	isSameInGit := applied.Render.Digest == newest.Render.Digest && VersionsOf(applied).Agree(VersionsOf(newest))
	return isSameInGit && !p.readsOtherManagedData(applied, newest)
}

// admittedInputs are those of the last render that passed the gates, if they are known.
func admittedInputs(u *rollout.Unit) json.RawMessage {
	meta := u.Meta()
	if meta.Admitted != nil {
		return meta.Admitted.Inputs
	}
	return meta.Inputs
}

// readsOtherManagedData reports whether a ConfigMap or a Secret that some unit applies has changed between two renders.
func (p *Promoter) readsOtherManagedData(before, after units.Inputs) bool {
	return slices.ContainsFunc(after.Render.Facts, func(fact render.Fact) bool {
		return p.isManagedData(fact) && !slices.Contains(before.Render.Facts, fact)
	})
}

func (p *Promoter) isManagedData(fact render.Fact) bool {
	return p.isManaged(inputs.IDOf(render.Data{Kind: fact.Kind, Name: fact.Name}, p.namespace))
}
