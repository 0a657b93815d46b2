package config

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/apply/limits"
	"github.com/holdfast-gitops/holdfast/internal/address"
)

// Project limits what a unit may read and write, and has the logins of its repositories.
type Project struct {
	// Namespace has the projects and the logins.
	Namespace string         `json:"namespace"`
	Name      string         `json:"project,omitempty"`
	Limits    *limits.Limits `json:"limits,omitempty"`
	// SourceRepos, if set, are the only repositories that it gets logins for.
	SourceRepos []string `json:"sourceRepos,omitempty"`
	// Imposed are the gates that the unit has from above. The others are its own, and do not pass on.
	Imposed Gates `json:"imposed,omitzero"`
}

// Login asks for the credentials that another tool keeps for a URL. It finds
// them by the URL, where settings would name a Secret. The zero value asks for none.
type Login struct {
	Namespace string `json:"namespace"`
	Project   string `json:"project,omitempty"`
	URL       string `json:"url"`
}

// LoginTo returns the project's login to a URL.
func (p Project) LoginTo(url string) Login {
	return Login{Namespace: p.Namespace, Project: p.Name, URL: address.Redact(url)}
}

// permits reports whether a base or a dependency may be fetched with a login.
func (p Project) permits(url string) bool {
	spellings := []string{url}
	// A project names a registry's chart by what is before it, with or without the scheme.
	if repository, isRegistry := strings.CutPrefix(url, "oci://"); isRegistry {
		spellings = append(spellings, repository, path.Dir(repository), "oci://"+path.Dir(repository))
	}
	return p.SourceRepos == nil || slices.ContainsFunc(spellings, func(spelling string) bool { return limits.PermitsSource(p.SourceRepos, spelling) })
}

// Gates are the settings that hold a change back.
type Gates struct {
	Windows  []Window `json:"windows,omitempty"`
	Approval string   `json:"approval,omitempty"`
}

// Imposed returns the gates that the units which this one declares have too.
func (u Unit) Imposed() Gates {
	if project := u.Derived.Project; project != nil {
		return project.Imposed
	}
	return Gates{Windows: u.Windows, Approval: u.Approval}
}

// Limits returns those on the unit's objects, or nil.
func (u Unit) Limits() *limits.Limits { return cmp.Or(u.Derived.Project, &Project{}).Limits }

// IsOrderedByWave reports whether the unit's dependsOn comes from the waves of its parent's declarations.
func (u Unit) IsOrderedByWave() bool { return u.Derived.Project != nil && !u.Derived.IsRolledOut }
