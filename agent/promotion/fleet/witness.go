package fleet

import (
	"cmp"
	"regexp"
	"strings"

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

// Counterpart returns the name that a declaration has in another cluster, if it has this cluster's name among its words.
// Generators name Applications so: shop-prod here is shop-staging there.
func Counterpart(name, here, there string) string {
	word := regexp.MustCompile(`(^|[-./ ])` + regexp.QuoteMeta(here) + `($|[-./])`)
	return word.ReplaceAllString(name, "${1}"+there+"${2}")
}

// subjectIn returns the Subject as a cluster would name it.
func (m *Member) subjectIn(cluster, self string, unit Subject) Subject {
	if self == "" || !strings.Contains(unit.DeclaredBy, self) || m.find(unit) != nil {
		return unit
	}
	for _, name := range []*string{&unit.Name, &unit.DeclaredBy, &unit.WrittenName} {
		*name = Counterpart(*name, self, cluster)
	}
	return unit
}

func (m *Member) witness(cluster string, unit Subject) proof.Witness {
	w := proof.Witness{Cluster: cluster, Fault: m.Fault, Seen: m.Report.Seen}
	switch names := m.find(unit); {
	case m.Report.Version < Version:
		w.Fault = cmp.Or(w.Fault, proof.NeedsUpgrade)
	case len(names) > 1:
		w.Fault = cmp.Or(w.Fault, "it has several units of that name, and none of this declaration")
	case len(names) == 1:
		u := m.Report.Units[names[0]]
		w.HasUnit, w.Timeline, w.Pending, w.IsWell = true, u.Timeline, u.Pending, u.IsWell
		w.Condition, w.Cause, w.IsDegraded = prose.Line(u.condition(), MaxText), prose.Line(u.Cause, MaxText), u.Health == object.Degraded
	default:
		for _, gone := range m.Report.Gone {
			if cmp.Or(gone.DeclaredBy, gone.Name) == unit.Key() {
				w.Timeline, w.IsWell = gone.Timeline, true
			}
		}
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

// TakeMemory returns what the report keeps of one of its own cluster's units. It does so once, so that a later unit of that name starts anew.
func (m *Member) TakeMemory(unit Subject) (memory Memory, isFound bool) {
	for _, name := range m.find(unit) {
		if u := m.Report.Units[name]; u.DeclaredBy == unit.DeclaredBy {
			delete(m.Report.Units, name)
			return u.Memory, true
		}
	}
	return Memory{}, false
}
