package config

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"
)

// Team is some people's share of the units.
type Team struct {
	Name     string   `json:"name" doc:"A DNS label. The Role is AGENT-team.NAME."`
	Units    []string `json:"units,omitempty" doc:"Names or globs of listed units. The team also has all that those declare."`
	Accounts []string `json:"accounts,omitempty" doc:"Service accounts, as namespace/name. The team has every unit that acts as one."`
	Projects []string `json:"projects,omitempty" doc:"Projects of another tool. The team has every unit in one."`
	May      []string `json:"may,omitempty" enum:"steer,approve,promote" doc:"What it may do beyond looking. Each includes steer."`
}

// Has takes a unit, and the name of the listed one that it is or comes from.
func (t Team) Has(u Unit, listed string) bool {
	isInProject := u.Derived.Project != nil && slices.Contains(t.Projects, u.Derived.Project.Name)
	return len(t.Units) > 0 && Selects(t.Units, listed) || slices.Contains(t.Accounts, u.ServiceAccount) || isInProject
}

func checkTeams(teams []Team) error {
	for i, t := range teams {
		switch {
		case len(validation.IsDNS1123Label(t.Name)) > 0:
			return fmt.Errorf("the name %q is not a DNS label", t.Name)
		case slices.ContainsFunc(teams[:i], func(other Team) bool { return other.Name == t.Name }):
			return fmt.Errorf("two are named %s", t.Name)
		case len(t.Units)+len(t.Accounts)+len(t.Projects) == 0:
			return fmt.Errorf("%s needs units, accounts or projects", t.Name)
		case slices.Contains(slices.Concat(t.Units, t.Accounts, t.Projects), ""):
			return fmt.Errorf("%s has an empty name among its units, accounts or projects", t.Name)
		}
	}
	return nil
}
