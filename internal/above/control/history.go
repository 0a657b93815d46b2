package control

import (
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/above/record"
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
	slices.SortStableFunc(all, func(a, b Sync) int { return strings.Compare(a.Time, b.Time) })
	return all
}

// Command returns a command line about this agent.
func (v View) Command(words string) string {
	if v.Namespace != "holdfast-system" {
		words += " -n " + v.Namespace
	}
	if v.Agent.Name != "holdfast" {
		words += " --name " + v.Agent.Name
	}
	return "holdfast " + words
}
