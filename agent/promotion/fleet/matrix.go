package fleet

import (
	"maps"
	"slices"
	"time"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/object"
)

// Matrix is a reading as people see it.
type Matrix struct {
	// Units has every name that any cluster has.
	Units    []string `json:"units"`
	Clusters []Row    `json:"clusters"`
}

// Row is one cluster.
type Row struct {
	Name string `json:"name"`
	// Stage counts the clusters in a row that it waits for.
	Stage int `json:"stage"`
	// Version is its agent's, if that has said.
	Version string `json:"version,omitempty"`
	// Reported is by the cluster's own clock, and AgeSeconds by this machine's.
	Reported   time.Time `json:"reported,omitzero"`
	AgeSeconds int       `json:"ageSeconds"`
	// Problem says why its report cannot be relied on. Then no unit has a state, and each has the health Unknown.
	Problem string `json:"problem,omitempty"`
	// Fault says why it cannot use its repository, if so.
	Fault record.Reason   `json:"fault,omitempty"`
	Units map[string]Cell `json:"units"`
}

// Cell is one unit in one cluster.
type Cell struct {
	State    record.State       `json:"state,omitempty"`
	Health   object.HealthState `json:"health"`
	Reason   record.Reason      `json:"reason,omitempty"`
	Revision string             `json:"revision,omitempty"`
	// Attempted is set if it is another than Revision.
	Attempted string `json:"attempted,omitempty"`
	WaitsFor  string `json:"waitsFor,omitempty"`
	// Runs are its images and charts, as in "image shop:1.4.2".
	Runs []string `json:"runs,omitempty"`
}

// Matrix returns the units that globs select, or all.
func (r Reading) Matrix(units []string) Matrix {
	m, names := Matrix{Clusters: []Row{}}, map[string]bool{}
	ordered, stages := r.inOrderOfPromotion()
	for _, cluster := range ordered {
		member := r.Members[cluster]
		row := Row{
			Name: cluster, Stage: stages[cluster], Version: member.Report.AgentVersion, Reported: member.Report.Time, AgeSeconds: int(member.Age.Seconds()),
			Problem: member.Fault, Fault: member.Report.Fault, Units: map[string]Cell{},
		}
		for name, u := range member.Report.Units {
			if config.Selects(units, name) {
				names[name], row.Units[name] = true, member.cellOf(u)
			}
		}
		m.Clusters = append(m.Clusters, row)
	}
	m.Units = append([]string{}, slices.Sorted(maps.Keys(names))...)
	return m
}

// inOrderOfPromotion has each cluster after those that it waits for, and otherwise goes by name.
func (r Reading) inOrderOfPromotion() (ordered []string, stages map[string]int) {
	left, stages := slices.Sorted(maps.Keys(r.Members)), map[string]int{}
	for len(left) > 0 {
		// Most clusters share their globs.
		matches := map[string][]string{}
		var next, later []string
		for _, cluster := range left {
			isBehind := slices.ContainsFunc(r.Members[cluster].Report.After, func(glob string) bool {
				if _, isKnown := matches[glob]; !isKnown {
					matches[glob] = slices.DeleteFunc(slices.Clone(left), func(name string) bool { return !config.Selects([]string{glob}, name) })
				}
				return slices.ContainsFunc(matches[glob], func(name string) bool { return name != cluster })
			})
			if isBehind {
				later = append(later, cluster)
			} else {
				next = append(next, cluster)
			}
		}
		if next == nil {
			return append(ordered, later...), stages // Their units wait in different directions.
		}
		for _, cluster := range later {
			stages[cluster]++
		}
		ordered, left = append(ordered, next...), later
	}
	return ordered, stages
}

func (m Member) cellOf(u Unit) Cell {
	if m.Fault != "" {
		return Cell{Health: object.HealthUnknown, Revision: u.Applied}
	}
	cell := Cell{State: u.State, Health: u.Health, Reason: u.Reason, Revision: u.Applied, WaitsFor: u.Waits}
	if u.Attempted != u.Applied {
		cell.Attempted = u.Attempted
	}
	for _, words := range u.Running {
		cell.Runs = append(cell.Runs, prose.Line(words, MaxText))
	}
	return cell
}
