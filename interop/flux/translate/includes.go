package translate

import (
	"cmp"
	"fmt"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/units/declared"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/render/view"
)

// maxIncludes bounds the repositories that one render fetches for its source.
const maxIncludes = 50

type include struct {
	Repository reference `json:"repository"`
	FromPath   string    `json:"fromPath"`
	ToPath     string    `json:"toPath"`
}

// takeIncludes has the other repositories fetched beside the unit's own, each with its own login.
func (t *translation) takeIncludes(all []include, into object.ID) error {
	if len(all) > maxIncludes {
		return fmt.Errorf("%s includes more than the limit of %d repositories", into, maxIncludes)
	}
	derived := &t.unit.Derived
	for _, included := range all {
		id := object.ID{Group: sourceGroup, Kind: gitRepository, Namespace: into.Namespace, Name: included.Repository.Name}
		spec, err := t.repository(id)
		to, interval := inSource(cmp.Or(included.ToPath, id.Name)), derived.ReviewInterval
		switch err := cmp.Or(err, takeDuration(&interval, id.String()+": interval", spec.Interval)); {
		case err != nil:
			return err
		case len(spec.Include) > 0 || spec.Verify != nil || spec.cloud() != "":
			return fmt.Errorf("the include of %s %w, since that has an include, verify or a provider of its own; use a submodule", id, declared.ErrRefused)
		case to == ".":
			return fmt.Errorf("%s: the toPath of %s must be below the root", into, id.Name)
		}
		seen := &derived.Render.View
		seen.Includes = append(seen.Includes, view.Include{
			URL: spec.URL, Ref: spec.Ref.inGit(), From: inSource(included.FromPath), To: to, View: &view.View{Ignores: true, Patterns: spec.Ignore, Only: spec.SparseCheckout},
		})
		if secret := spec.secret(id.Namespace); secret != "" {
			derived.Logins = append(derived.Logins, config.Remote{Prefix: spec.URL, Secret: secret})
		}
		derived.ReviewInterval, t.unit.Suspended = min(interval, cmp.Or(derived.ReviewInterval, interval)), t.unit.Suspended || spec.Suspend
	}
	return nil
}
