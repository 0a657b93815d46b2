package fleet

import (
	"cmp"

	"github.com/holdfast-gitops/holdfast/agent/promotion/proof"
	"github.com/holdfast-gitops/holdfast/internal/prose"
)

// Subject is the unit that other clusters are asked about.
type Subject struct {
	Name string
	Origin
}

func (m Member) witness(cluster string, unit Subject) proof.Witness {
	w := proof.Witness{Cluster: cluster, Fault: m.Fault, Seen: m.Report.Seen}
	if unit.DeclaredBy != "" && !m.Report.HasTags {
		w.Fault = cmp.Or(w.Fault, proof.NeedsUpgrade)
	}
	u, has := m.Report.find(unit)
	if has {
		w.HasUnit, w.Condition, w.Runs = true, prose.Line(u.condition(), MaxText), u.Runs
	}
	if m.Report.HasTags {
		w.Tags = &u.Tags
	}
	if went, wasRemoved := m.Report.Removed[unit.Name]; wasRemoved {
		w.WasRemoved, w.GoneFor = true, max(m.Report.Time.Sub(went), 0)
	}
	return w
}

// find takes the unit of the same declaration. Clusters may have that in different namespaces, so the only one of its written name does too.
func (r Report) find(unit Subject) (found Unit, has bool) {
	if u, has := r.Units[unit.Name]; unit.DeclaredBy == "" || u.DeclaredBy == unit.DeclaredBy {
		return u, has
	}
	namesakes := 0
	for name, u := range r.Units {
		switch {
		case u.DeclaredBy == unit.DeclaredBy:
			return u, true
		case cmp.Or(u.WrittenName, name) == unit.WrittenName:
			found, namesakes = u, namesakes+1
		}
	}
	if namesakes != 1 {
		return Unit{}, false
	}
	return found, true
}
