package rollout

import (
	"github.com/holdfast-gitops/holdfast/agent/config"
)

// TeamsOf returns those that have a unit.
func (s *State) TeamsOf(u *Unit) (teams []config.Team) {
	for _, t := range s.Branch.Teams {
		line := append([]*Unit{u}, s.Ancestors(u)...)
		if top := line[len(line)-1]; t.Has(u.Spec.Unit, top.Name) {
			teams = append(teams, t)
		}
	}
	return teams
}

// IsOfATeam reports whether any has the unit.
func (s *State) IsOfATeam(u *Unit) bool { return len(s.TeamsOf(u)) > 0 }
