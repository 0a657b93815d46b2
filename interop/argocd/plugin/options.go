package plugin

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Options are what an Application gives a plugin. Without a name, the one that claims the folder is meant.
type Options struct {
	Name       string      `json:"name,omitempty"`
	Env        []Variable  `json:"env,omitempty"`
	Parameters []Parameter `json:"parameters,omitempty"`
}

// Variable is an item of a plugin's env.
type Variable struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// Parameter has one of three forms.
type Parameter struct {
	Array  []string          `json:"array,omitzero"`
	Map    map[string]string `json:"map,omitzero"`
	Name   string            `json:"name"`
	String *string           `json:"string,omitempty"`
}

// App is what a plugin, and an Application's own $VARIABLES, know of what is being rendered.
type App struct {
	Name, Namespace, Project            string
	URL, Path, TargetRevision, Revision string
}

// RevisionVariable begins the names of those that have the revision.
const RevisionVariable = "ARGOCD_APP_REVISION"

// Variables returns Argo CD's build environment.
func (a App) Variables() map[string]string {
	return map[string]string{
		"ARGOCD_APP_NAME": a.Name, "ARGOCD_APP_NAMESPACE": a.Namespace, "ARGOCD_APP_PROJECT_NAME": a.Project,
		"ARGOCD_APP_SOURCE_REPO_URL": a.URL, "ARGOCD_APP_SOURCE_PATH": a.Path, "ARGOCD_APP_SOURCE_TARGET_REVISION": a.TargetRevision,
		RevisionVariable: a.Revision, RevisionVariable + "_SHORT": fmt.Sprintf("%.7s", a.Revision), RevisionVariable + "_SHORT_8": fmt.Sprintf("%.8s", a.Revision),
	}
}

// addTo adds the options to a build environment. Their prefixes keep them from replacing the sidecar's own variables.
func (o *Options) addTo(variables map[string]string) {
	if o == nil {
		return
	}
	known := maps.Clone(variables)
	known["$"] = "$"
	for _, v := range o.Env {
		variables["ARGOCD_ENV_"+v.Name] = os.Expand(v.Value, func(name string) string { return known[name] })
	}
	encoded, _ := json.Marshal(o.Parameters) // The type always encodes.
	variables["ARGOCD_APP_PARAMETERS"] = string(encoded)
	for _, p := range o.Parameters {
		name := "PARAM_" + asVariable(p.Name)
		if p.String != nil {
			variables[name] = *p.String
		}
		for _, key := range slices.Sorted(maps.Keys(p.Map)) {
			variables[name+"_"+asVariable(key)] = p.Map[key]
		}
		for i, item := range p.Array {
			variables[name+"_"+strconv.Itoa(i)] = item
		}
	}
}

var notInVariable = regexp.MustCompile(`[^A-Z0-9_]`)

func asVariable(name string) string {
	return notInVariable.ReplaceAllString(strings.ToUpper(name), "_")
}
