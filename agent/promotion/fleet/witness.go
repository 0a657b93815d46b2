package fleet

import (
	"cmp"

	"github.com/holdfast-gitops/holdfast/agent/promotion/proof"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/object"
)

// Subject is the unit that other clusters are asked about.
type Subject struct {
	Name string
	Origin
	// Known has the keys of the asking cluster's units, none of which can stand for another.
	Known map[string]bool
}

// Key tells a unit from the others, alike in every cluster.
func (s Subject) Key() string { return cmp.Or(s.DeclaredBy, s.Name) }

func (m *Member) witness(cluster string, unit Subject) proof.Witness {
	w := proof.Witness{Cluster: cluster, Fault: m.Fault, Seen: m.Report.Seen}
	var u Unit
	switch names := m.find(unit); {
	case unit.DeclaredBy != "" && !m.Report.HasTags:
		w.Fault = cmp.Or(w.Fault, proof.NeedsUpgrade)
	case len(names) > 1:
		w.Fault = cmp.Or(w.Fault, "it has several units of that name, and none of this declaration")
	case len(names) == 1:
		u, w.HasUnit = m.Report.Units[names[0]], true
		w.Condition, w.IsDegraded, w.Runs = prose.Line(u.condition(), MaxText), u.Health == object.Degraded, u.Runs
	}
	if m.Report.HasTags {
		w.Tags = &u.Tags
	}
	for _, key := range []string{unit.Name, unit.WrittenName, unit.DeclaredBy} {
		if went, wasRemoved := m.Report.Removed[key]; wasRemoved {
			w.WasRemoved, w.GoneFor = true, max(m.Report.Time.Sub(went), 0)
		}
	}
	return w
}

// find takes the unit of the same declaration. Clusters may have that in different namespaces, so else it takes those of its written name.
func (m *Member) find(unit Subject) (names []string) {
	if unit.DeclaredBy == "" {
		if _, has := m.Report.Units[unit.Name]; has {
			return []string{unit.Name}
		}
		return nil
	}
	if same := m.index()[unit.DeclaredBy]; same != nil {
		return same
	}
	for _, name := range m.index()[unit.WrittenName] {
		if !unit.Known[cmp.Or(m.Report.Units[name].DeclaredBy, name)] {
			names = append(names, name)
		}
	}
	return names
}

// index has the units' names by their declarations and by their written names.
func (m *Member) index() map[string][]string {
	if m.names == nil {
		m.names = map[string][]string{}
		for name, u := range m.Report.Units {
			for _, key := range []string{u.DeclaredBy, cmp.Or(u.WrittenName, name)} {
				m.names[key] = append(m.names[key], name)
			}
		}
	}
	return m.names
}
