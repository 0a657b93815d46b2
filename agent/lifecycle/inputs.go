package lifecycle

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"

	"github.com/holdfast-gitops/holdfast/agent/inputs"
	"github.com/holdfast-gitops/holdfast/agent/rollout"
	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/object"
)

// declaredInputs follows the ConfigMaps and Secrets that one unit declares and another, or itself, is rendered with.
type declaredInputs struct {
	// readers has the units whose settings name each.
	readers map[object.ID][]string
	// inTargets has those that a target at hand declares. The inventories have the others.
	inTargets map[object.ID]declaredInput
	// looked has the render of each unit that inTargets accounts for.
	looked map[string]*desired.Render
}

type declaredInput struct {
	unit     string
	manifest json.RawMessage
}

// relist follows a change of the units or their settings.
func (m *Machine) relist() {
	before := m.inputs.readers
	m.inputs.readers = map[object.ID][]string{}
	isAnyNew := false
	for _, u := range m.Units() {
		for _, input := range u.Spec.DataSources() {
			id := inputs.IDOf(input, m.namespace)
			m.inputs.readers[id], isAnyNew = append(m.inputs.readers[id], u.Name), isAnyNew || before[id] == nil
		}
	}
	if isAnyNew {
		clear(m.inputs.looked)
		for _, u := range m.Units() {
			m.noteInputs(u, m.desired.Unit(u.Name).Target)
			m.touch(u)
		}
	}
	m.do(Relisted{})
}

// noteInputs has the readers of what a unit's target changes rendered again. That is part of the
// same Step, so no sync can go on with a render of the earlier content.
func (m *Machine) noteInputs(u *rollout.Unit, target desired.Intent) {
	render := target.Render
	if m.IsSuspended(u) {
		render = nil
	}
	if len(m.inputs.readers) == 0 || !target.IsKnown() || m.inputs.looked[u.Name] == render {
		return
	}
	m.inputs.looked[u.Name] = render
	next := m.inputsIn(render)
	for id, input := range m.inputs.inTargets {
		if input.unit == u.Name && next[id] == nil {
			next[id] = nil
		}
	}
	for _, id := range slices.SortedFunc(maps.Keys(next), object.ID.Compare) {
		before := m.declarationOf(id)
		switch {
		case next[id] == nil:
			delete(m.inputs.inTargets, id)
		case before.unit == "" || before.unit == u.Name || !u.Spec.IsConfined():
			m.inputs.inTargets[id] = declaredInput{unit: u.Name, manifest: next[id]}
		}
		if !bytes.Equal(before.manifest, m.declarationOf(id).manifest) {
			m.renderReaders(id, u)
		}
	}
}

func (m *Machine) inputsIn(render *desired.Render) map[object.ID]json.RawMessage {
	found := map[object.ID]json.RawMessage{}
	for i := 0; render != nil && i < len(render.Manifests); i++ {
		id := render.Manifests[i].ID
		if id.Namespace = render.NamespaceOf(id); m.inputs.readers[id] != nil {
			found[id] = render.Manifests[i].JSON
		}
	}
	return found
}

func (m *Machine) renderReaders(id object.ID, declarer *rollout.Unit) {
	for _, name := range m.inputs.readers[id] {
		u := m.Unit(name)
		if u == nil || !u.HasSnapshot() || !u.FollowsGit() || m.IsAtBranchPin(u) && u.Newest.IsDone() {
			continue
		}
		// A unit whose input depends on itself would never get to a sync.
		if u == declarer && u.Newest.IsSecondPass {
			continue
		}
		m.begin(u)
		u.Newest.IsSecondPass = u == declarer
	}
}

// declarationOf returns the zero value for an object that no unit declares.
func (m *Machine) declarationOf(id object.ID) declaredInput {
	if input := m.inputs.inTargets[id]; m.Unit(input.unit) != nil {
		return input
	}
	owner := m.Unit(m.inventories.UnitOf(id))
	if owner == nil {
		return declaredInput{}
	}
	if e, exists := owner.Inventory.Get(id); exists && e.Applied != nil && !e.IsLeaving() {
		return declaredInput{unit: owner.Name, manifest: e.Newest().Manifest}
	}
	return declaredInput{}
}

// InputsOf returns what units declare of the inputs that a unit's settings name.
func (m *Machine) InputsOf(u *rollout.Unit) inputs.Declared {
	declared := inputs.Declared{}
	for _, input := range u.Spec.DataSources() {
		if content, isGits := m.contentOf(inputs.IDOf(input, m.namespace), u); isGits {
			declared[input] = content
		}
	}
	return declared
}

// contentOf leaves to the cluster what people are free to change there.
func (m *Machine) contentOf(id object.ID, reader *rollout.Unit) (content inputs.Content, isGits bool) {
	input := m.declarationOf(id)
	declarer := m.Unit(input.unit)
	if declarer == nil || m.IsSuspended(declarer) || declarer.InForce().ReportsDrift() {
		return content, false
	}
	e, _ := declarer.Inventory.Get(id)
	// Anyone can declare anything, so only a unit that has written it, or has every right that the reader has, is believed.
	isUnlimited := declarer.Spec.Limits() == nil && (!declarer.Spec.IsConfined() || declarer.Spec.ServiceAccount == reader.Spec.ServiceAccount)
	if e.Applied == nil && !isUnlimited || e.Pause != "" {
		return content, false
	}
	if content.Data, isGits = inputs.DataOf(id, input.manifest); e.Applied != nil {
		before, _ := inputs.DataOf(id, e.Applied.Manifest) // One that cannot be read had no keys to drop.
		content.Dropped = slices.Collect(maps.Keys(before))
	}
	return content, isGits
}

// renderingDeclarers returns the other units that have declared a unit's inputs, and are being rendered from the same source.
func (m *Machine) renderingDeclarers(u *rollout.Unit) (found []*rollout.Unit) {
	for _, input := range u.Spec.DataSources() {
		other := m.Unit(m.declarationOf(inputs.IDOf(input, m.namespace)).unit)
		if other != nil && other != u && other.Standing == units.Rendering && other.Newest.Phase == rollout.Rendering && other.Spec.Feed() == u.Spec.Feed() {
			found = append(found, other)
		}
	}
	return found
}

// awaitsInput reports whether one of those goes first. None does that waits itself, so there is no cycle.
func (m *Machine) awaitsInput(u *rollout.Unit) bool {
	return slices.ContainsFunc(m.renderingDeclarers(u), func(other *rollout.Unit) bool {
		return !m.awaitsRenderAbove(other) && len(m.renderingDeclarers(other)) == 0
	})
}
