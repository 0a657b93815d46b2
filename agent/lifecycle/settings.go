package lifecycle

import (
	"cmp"
	"encoding/json"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/apply"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/object/policy"
)

// storedSpec is what a unit's store has of its settings.
type storedSpec struct {
	units.Spec
	Earlier *config.Unit `json:"earlier,omitempty"`
}

// InForce returns the settings that a unit is applied, repaired and judged with. They are those of an
// earlier commit while other clusters have not proved git's newest. Its gates are always the Spec's.
func (u *Unit) InForce() *config.Unit { return cmp.Or(u.earlier, &u.Spec.Unit) }

// configure gives a unit the settings of git's newest commit.
func (m *Machine) configure(u *Unit, spec units.Spec) {
	before := *u.InForce()
	// Another source moves on while the agent is pinned, perhaps at a commit from before the gate.
	if m.Branch.Pin != "" && spec.Source != nil && spec.Gate() == nil {
		spec.After = u.Spec.After
	}
	u.Spec, u.digest = spec, spec.Digest()
	if u.Meta().Began == 0 && u.earlier == nil || m.Branch.Pin != "" {
		before = spec.Unit
	}
	m.putInForce(u, before)
	m.obeyPin(u)
	m.touch(u)
}

func (m *Machine) putInForce(u *Unit, wanted config.Unit) {
	// A wish to keep objects waits for no one.
	wanted.Prune = wanted.Prune && u.Spec.Prune
	u.earlier = nil
	if u.Spec.Gate() != nil && wanted.DiffersBeyondGates(u.Spec.Unit) {
		u.earlier = &wanted
	}
	settings := u.InForce().Settings(m.Branch.pruneLimit)
	settings.Caller, _ = json.Marshal(storedSpec{Spec: u.Spec, Earlier: u.earlier}) // The type always encodes.
	u.rules = rulesOf(settings)
	m.do(Configure{Unit: u.Name, Settings: settings})
}

// followSettings puts in force those of the commit that the gates have let through.
func (m *Machine) followSettings(u *Unit, c Choice) {
	if m.IsSuspended(u) {
		return // By its end the proof may have been withdrawn.
	}
	switch j := c.job; {
	case j == nil || j == u.settledBy:
	case j == u.Change && u.earlier != nil:
		m.putInForce(u, u.Spec.Unit)
	case j == u.Promotion.Interim:
		m.putInForce(u, j.spec.Unit)
	}
	u.settledBy = c.job
}

func rulesOf(s apply.Settings) desired.Rules {
	return desired.Rules{Source: s.Source, User: s.User, KeepRemoved: s.KeepRemoved, PruneLimit: desired.PruneLimit(s.PruneLimit), Reads: policy.ToolsetOf(s.Reads)}
}
