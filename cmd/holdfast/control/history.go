package control

import (
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/agent/status/record"
)

// Sync is an entry of a unit's history.
type Sync struct {
	Unit string `json:"unit"`
	record.Sync
}

// History returns that of one unit, or of all for an empty name, oldest first.
func (v View) History(unit string) []Sync {
	all := []Sync{}
	for _, u := range v.Units {
		for i := 0; i < len(u.History) && (unit == "" || unit == u.Name); i++ {
			all = append(all, Sync{u.Name, u.History[i]})
		}
	}
	for _, removal := range v.removals(unit) {
		all = append(all, Sync{removal.RemovedUnit, removal})
	}
	slices.SortStableFunc(all, func(a, b Sync) int { return strings.Compare(a.Time, b.Time) })
	return all
}

func (v View) removals(unit string) []record.Sync {
	return slices.DeleteFunc(slices.Clone(v.Agent.History), func(s record.Sync) bool { return unit != "" && s.RemovedUnit != unit })
}

// Moment is a sync or a person's act, for reading.
type Moment struct {
	// Unit is empty for an act on the whole agent.
	Unit     string `json:"unit,omitempty"`
	Time     string `json:"time"`
	Revision string `json:"revision,omitempty"`
	// What is the state of a sync, or the verb of an act.
	What string `json:"what"`
	// Health is that of the applied render now, and for an earlier one whether it ever was healthy.
	Health string `json:"health,omitempty"`
	// By is the commit's author, or who claims to have asked.
	By      string `json:"by,omitempty"`
	Subject string `json:"subject,omitempty"`
	Summary string `json:"summary"`
}

// Timeline returns the syncs and the acts that bear on one unit, or on all for an empty name, oldest first.
func (v View) Timeline(unit string) []Moment {
	units := slices.DeleteFunc(slices.Clone(v.Units), func(u Status) bool { return unit != "" && u.Name != unit })
	// Within a second, an act goes before the sync that it has caused.
	all := momentsOf("", v.Agent.Acts)
	for _, u := range units {
		all = append(all, momentsOf(u.Name, u.Acts)...)
	}
	for _, u := range units {
		for i, s := range u.History {
			all = append(all, Moment{Unit: u.Name, Time: s.Time, Revision: s.Revision, What: string(s.State), Health: u.healthAt(i), By: s.Author, Subject: s.Subject, Summary: s.Summary})
		}
	}
	for _, s := range v.removals(unit) {
		all = append(all, Moment{Unit: s.RemovedUnit, Time: s.Time, Revision: s.Revision, What: string(s.State), By: s.Author, Subject: s.Subject, Summary: s.Summary})
	}
	slices.SortStableFunc(all, func(a, b Moment) int { return strings.Compare(a.Time, b.Time) })
	return all
}

func momentsOf(unit string, acts []record.Act) []Moment {
	moments := []Moment{}
	for _, act := range acts {
		moments = append(moments, Moment{Unit: unit, Time: act.Time, What: string(act.Verb), By: act.By, Summary: act.Summary})
	}
	return moments
}

func (s Status) healthAt(entry int) string {
	past := s.History[entry]
	isLatest := !slices.ContainsFunc(s.History[entry+1:], func(later record.Sync) bool { return later.State != record.Failed })
	switch {
	case past.State != record.Synced:
		return ""
	case isLatest && past.Revision == s.AppliedRevision:
		return string(s.Health)
	case s.wasHealthy(past):
		return "was healthy"
	default:
		return "not proved healthy"
	}
}
