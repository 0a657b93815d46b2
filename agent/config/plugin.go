package config

import (
	"encoding/json"
	"errors"
	"slices"

	"github.com/holdfast-gitops/holdfast/render"
)

// Plugin names the sidecar that renders a unit's folder.
type Plugin struct {
	Name       string            `json:"name" doc:"One of the agent's --plugins."`
	Env        map[string]string `json:"env,omitempty" doc:"Variables for its commands, which get them with the prefix ARGOCD_ENV_."`
	Parameters []Parameter       `json:"parameters,omitempty" doc:"Parameters for its commands."`
}

// Parameter is one for a plugin.
type Parameter struct {
	Name   string            `json:"name" doc:"Its name."`
	String *string           `json:"string,omitempty" doc:"Its value as text."`
	Array  []string          `json:"array,omitzero" doc:"Its value as a list."`
	Map    map[string]string `json:"map,omitzero" doc:"Its value as a mapping."`
}

func (p *Plugin) render() *render.Plugin {
	if p == nil {
		return nil
	}
	parameters, _ := json.Marshal(p.Parameters) // The type always encodes.
	return &render.Plugin{Name: p.Name, Env: p.Env, Parameters: parameters}
}

func (p *Plugin) check(u Unit) error {
	switch {
	case p == nil:
		return nil
	case p.Name == "":
		return errors.New("name is missing")
	case u.Helm != nil, len(u.Exclude) > 0:
		return errors.New("it reads the folder in its own way, so the unit cannot have helm or exclude")
	case u.Vars != nil, len(u.VarsFrom) > 0:
		return errors.New("its output is not substituted; give it env in place of vars and varsFrom")
	case slices.ContainsFunc(p.Parameters, func(p Parameter) bool { return p.Name == "" }):
		return errors.New("a parameter has no name")
	default:
		return nil
	}
}
