package lifecycle

import (
	"encoding/json"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/rollout"
	"github.com/holdfast-gitops/holdfast/agent/units"
)

// configure gives a unit the settings of git's newest commit.
func (m *Machine) configure(u *rollout.Unit, spec units.Spec) {
	before := *u.InForce()
	// Another source moves on while the agent is pinned, perhaps at a commit from before the gate.
	if m.Branch.Pin != "" && spec.Source != nil && spec.Gate() == nil {
		spec.After = u.Spec.After
	}
	digest := spec.Digest()
	if u.Spec = spec; digest != u.Digest {
		u.NoteChange(m.declaredAt(u))
		m.NoteReconfigured(u)
	}
	u.Digest = digest
	m.recallDeclaration(u)
	if u.Meta().Began == 0 && u.EarlierSettings == nil || m.Branch.Pin != "" {
		before = spec.Unit
	}
	m.putInForce(u, before)
	m.obeyPin(u)
	m.touch(u)
}

// recallDeclaration is for a restart, which has lost the commit of settings that are not applied yet. The newest stands in for that.
func (m *Machine) recallDeclaration(u *rollout.Unit) {
	if u.Change == "" && u.Newest.Phase == rollout.Unread && u.Newest.Inputs.Settings != u.Digest {
		u.NoteChange(m.declaredAt(u))
		m.touch(u)
	}
}

func (m *Machine) putInForce(u *rollout.Unit, wanted config.Unit) {
	// A wish to keep objects waits for no one.
	wanted.Prune = wanted.Prune.AtMost(u.Spec.Prune)
	u.EarlierSettings = nil
	if u.Spec.Gate() != nil && wanted.DiffersBeyondGates(u.Spec.Unit) {
		u.EarlierSettings = &wanted
	}
	settings := u.InForce().Settings(m.Branch.PruneLimit)
	settings.Caller, _ = json.Marshal(units.Stored{Spec: u.Spec, Earlier: u.EarlierSettings}) // The type always encodes.
	u.Rules = settings.Rules()
	m.do(Configure{Unit: u.Name, Settings: settings})
}

// followSettings puts in force those of the commit that the gates have let through.
func (m *Machine) followSettings(u *rollout.Unit, c rollout.Choice) {
	switch {
	case c.Admitted == nil, m.IsSuspended(u): // By the end of a suspension the proof may have been withdrawn.
	case c.Admitted == u.Proved:
		m.putInForce(u, u.Proved.Spec.Unit)
	case u.EarlierSettings != nil:
		m.putInForce(u, u.Spec.Unit)
	}
}
