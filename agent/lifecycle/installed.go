package lifecycle

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/holdfast-gitops/holdfast/agent/rollout"
	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/agent/units/declared"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
)

// Translations may rest on other tools' settings in the cluster. No task begins while a question about
// those is put for the first time: until it is answered, nobody knows which units there are.

// Answered is the end of an Ask.
type Answered struct{ Answers []declared.Answer }

func (e Answered) happen(m *Machine) {
	installed := m.Installed
	for _, answer := range e.Answers {
		installed = installed.With(answer)
		if i := slices.Index(m.Asking, answer.Question); i >= 0 {
			m.Asking, m.hasMoved = slices.Delete(m.Asking, i, i+1), true
			m.MarkStale()
			m.do(Report{""})
		}
	}
	m.learn(installed)
}

// Questions returns those that the units rest on.
func (m *Machine) Questions() []declared.Question { return m.questions }

// rely takes in what a regrouping has asked, and the settings that it has found in git.
func (m *Machine) rely(questions []declared.Question, inGit []desired.Declaration) {
	m.Asking = slices.DeleteFunc(m.Asking, func(q declared.Question) bool { return !slices.Contains(questions, q) })
	for _, q := range questions {
		if !slices.Contains(m.questions, q) {
			m.Asking = append(m.Asking, q)
			m.do(Ask{})
		}
	}
	m.questions = questions
	if all := declared.Overlay(m.Installed.FromGit, inGit); !desired.AreSame(all, m.Installed.FromGit) {
		m.learn(&declared.Installed{Answers: m.Installed.Answers, FromGit: all})
	}
}

func (m *Machine) learn(installed *declared.Installed) {
	encoded, _ := json.Marshal(installed) // The type always encodes.
	if bytes.Equal(encoded, m.installed) {
		return
	}
	m.Installed, m.installed = installed, encoded
	m.MarkStale()
	for _, u := range m.Units() {
		m.keepInstalled(u)
	}
}

// keepInstalled copies what is known to the store of each listed unit that reads another tool's objects.
func (m *Machine) keepInstalled(u *rollout.Unit) {
	encoded := m.installed
	if encoded != nil && len(u.Spec.Read) > 0 && !u.Spec.IsDeclared() && !bytes.Equal(u.Meta().Installed, encoded) {
		m.Amend(u, func(meta *inventory.Meta) { meta.Installed = encoded })
	}
}

// recallInstalled takes the fullest copy, since the agent may have stopped between two saves and nothing is ever forgotten.
func (m *Machine) recallInstalled(u *rollout.Unit) {
	stored, installed := u.Meta().Installed, &declared.Installed{}
	if len(stored) > len(m.installed) && json.Unmarshal(stored, installed) == nil {
		m.Installed, m.installed = installed, stored
	}
}

// carryOver is for a unit whose declaration this release translates otherwise. An upgrade must write nothing,
// so the render that the unit has stands until its files or its declaration change. It reports whether there is one.
func (m *Machine) carryOver(u *rollout.Unit, child units.Child) bool {
	isAsApplied := !slices.ContainsFunc(child.Needs, func(need units.Need) bool {
		holder := m.Unit(need.Unit)
		return holder == nil || !slices.ContainsFunc(holder.Meta().Declarations, need.Declaration.Says)
	})
	if u.Spec.Origin.Edition == child.Spec.Origin.Edition || !u.FollowsGit() || u.Meta().Began == 0 || !isAsApplied {
		return false
	}
	before := u.Spec.Unit
	carried := func(stored json.RawMessage) json.RawMessage {
		if stored == nil {
			return nil
		}
		return units.DecodeInputs(stored).CarriedOver(before, child.Digest).Encode()
	}
	m.Amend(u, func(meta *inventory.Meta) {
		meta.Inputs = carried(meta.Inputs)
		if r := meta.Rejected; r != nil {
			meta.Rejected = &inventory.Rejected{Inputs: carried(r.Inputs), Reason: r.Reason, Render: r.Render}
		}
	})
	if u.Newest.IsOpen() || u.Newest.Inputs.Settings != u.Digest {
		return false
	}
	hasOtherFeed := u.Spec.Feed() != child.Spec.Feed()
	u.Newest.Inputs, u.Digest = u.Newest.Inputs.CarriedOver(before, child.Digest), child.Digest
	m.configure(u, child.Spec)
	if u.HasSource() {
		u.Source.Stale = true
		m.do(Poll{u.Spec.Feed()})
	}
	if hasOtherFeed {
		m.unread(u)
	}
	return true
}

// rejectAgain has the first render in today's translation stand for the one that an earlier release has rolled back.
func (m *Machine) rejectAgain(u *rollout.Unit, render *desired.Render) {
	m.Amend(u, func(meta *inventory.Meta) {
		if r := meta.Rejected; r != nil {
			meta.Rejected = &inventory.Rejected{Inputs: render.Inputs, Reason: r.Reason, Render: r.Render}
		}
	})
}
