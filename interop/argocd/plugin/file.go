// Package plugin runs Argo CD's config management plugins. A Server runs one in a sidecar, and the
// agent sends it a repository over a socket, so that the agent's own container runs no program.
package plugin

import (
	"bytes"
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/holdfast-gitops/holdfast/render"
)

// Kind is that of a plugin.yaml.
const Kind = "ConfigManagementPlugin"

// File is what is read of a plugin.yaml.
type File struct {
	Kind     string `json:"kind"`
	Metadata struct {
		Name string `json:"name"`
	} `json:"metadata"`
	Spec struct {
		Version  string  `json:"version,omitempty"`
		Init     Command `json:"init,omitzero"`
		Generate Command `json:"generate,omitzero"`
		Discover struct {
			FileName string `json:"fileName,omitempty"`
			Find     struct {
				Command
				Glob string `json:"glob,omitempty"`
			} `json:"find"`
		} `json:"discover"`
	} `json:"spec"`
}

// Command is a program with its arguments, in two lists.
type Command struct {
	Command []string `json:"command,omitempty"`
	Args    []string `json:"args,omitempty"`
}

func (c Command) words() []string { return slices.Concat(c.Command, c.Args) }

// Parse returns an error that quotes nothing of the text, whose commands may have credentials.
func Parse(text []byte) (f File, err error) {
	if !bytes.Contains(text, []byte(Kind)) || yaml.Unmarshal(text, &f) != nil || f.Kind != Kind {
		return f, errors.New("it is no valid " + Kind)
	}
	return f, nil
}

// Name is that by which Applications ask for it.
func (f File) Name() string {
	return strings.TrimSuffix(f.Metadata.Name+"-"+f.Spec.Version, "-")
}

// Description is what may be known of a plugin outside its sidecar.
type Description struct {
	Name string `json:"name"`
	// Glob, or else a command, finds the folders that it claims.
	Glob       string `json:"glob,omitempty"`
	HasCommand bool   `json:"hasCommand,omitempty"`
	// FindsPlaceholders is set if that command looks for those of argocd-vault-plugin, which a render sees for itself.
	FindsPlaceholders bool `json:"findsPlaceholders,omitempty"`
	// Build is set if all that it does is kustomize build.
	Build *render.KustomizeLimits `json:"build,omitempty"`
	// The rest only a sidecar says. Tenants are globs of the accounts and projects that it serves.
	Tenants []string `json:"tenants,omitempty"`
	Digest  string   `json:"digest,omitempty"`
}

// Describe leaves out the commands.
func (f File) Describe() Description {
	rule := f.Spec.Discover
	find := strings.Join(rule.Find.words(), " ")
	return Description{
		Name: f.Name(), Glob: cmp.Or(rule.FileName, rule.Find.Glob), HasCommand: find != "", Build: f.build(),
		FindsPlaceholders: strings.Contains(find, "<path") || strings.Contains(find, "avp.kubernetes.io"),
	}
}

// onlyBuilds matches kustomize build in the folder itself, with flags that change nothing or that the built-in one has.
var onlyBuilds = regexp.MustCompile(`^((/usr)?(/bin/)?(ba)?sh -c )?(kustomize build|kubectl kustomize)` +
	`( +(\./?|--enable-(helm|exec|alpha-plugins)|--load-restrictor[ =]LoadRestrictions(None|RootOnly)))*$`)

func (f File) build() *render.KustomizeLimits {
	line := strings.TrimSpace(strings.Join(f.Spec.Generate.words(), " "))
	if len(f.Spec.Init.words()) > 0 || !onlyBuilds.MatchString(line) {
		return nil
	}
	return &render.KustomizeLimits{NoInflation: !strings.Contains(line, "--enable-helm"), OwnFilesOnly: !strings.Contains(line, "LoadRestrictionsNone")}
}
