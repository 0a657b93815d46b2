package config

import (
	"cmp"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/address"
	"github.com/holdfast-gitops/holdfast/internal/foreign"
	"github.com/holdfast-gitops/holdfast/object/policy"
)

// Derived are the settings that no file can write. They follow from where and how a unit is declared.
type Derived struct {
	// Name is that of a declared unit's declaration, which the unit itself may not have got.
	Name string `json:"name,omitempty"`
	// Reader is the account that reads a declared unit's ConfigMaps and Secrets. Empty is the agent's.
	Reader string `json:"reader,omitempty"`
	// HasDefaultAccount is set if its declaration names no account, and the other tool's installation does.
	HasDefaultAccount bool `json:"defaultAccount,omitempty"`
	// AnySource lets the units that a confined one declares have their charts and repositories anywhere.
	AnySource bool `json:"anySource,omitempty"`
	// FolderName names the unit of each folder, if the path is a glob that only a render can resolve.
	FolderName string `json:"folderName,omitempty"`

	Render foreign.Render `json:"render,omitzero"`
	// Namespace is created when an object needs it, in place of the unit's own.
	Namespace string           `json:"namespace,omitempty"`
	Recreate  bool             `json:"recreate,omitempty"`
	Ignore    []foreign.Ignore `json:"ignore,omitempty"`
	// ReviewInterval is the time between looks at what it fetches, if not the usual one.
	ReviewInterval Duration `json:"reviewInterval,omitempty"`

	// ChartIsArtifact is set for a chart from Flux's OCIRepository, whose ranges count tags with a v too.
	ChartIsArtifact bool `json:"chartIsArtifact,omitempty"`

	// ArgoCD is set for an Application and for an ApplicationSet.
	ArgoCD *ArgoCD `json:"argocd,omitempty"`
}

// ArgoCD is what a unit has of that tool's projects.
type ArgoCD struct {
	// Namespace has the projects and the repositories' credentials.
	Namespace string          `json:"namespace"`
	Project   string          `json:"project,omitempty"`
	Limits    *foreign.Limits `json:"limits,omitempty"`
	// SourceRepos, if set, are the only repositories that it gets credentials for.
	SourceRepos []string `json:"sourceRepos,omitempty"`
	// Imposed are the gates that it has from above. The others are its own, and do not pass on.
	Imposed Gates `json:"imposed,omitzero"`
}

// secretFor names no credentials for a base or a dependency that the project does not permit.
func (a ArgoCD) secretFor(url string) string {
	spellings := []string{url}
	// A project names a registry's chart by what is before it, with or without the scheme.
	if repository, isRegistry := strings.CutPrefix(url, "oci://"); isRegistry {
		spellings = append(spellings, repository, path.Dir(repository), "oci://"+path.Dir(repository))
	}
	isPermitted := func(spelling string) bool { return foreign.PermitsSource(a.SourceRepos, spelling) }
	if a.SourceRepos != nil && !slices.ContainsFunc(spellings, isPermitted) {
		return ""
	}
	return Repository{Namespace: a.Namespace, Project: a.Project, URL: url}.String()
}

// Gates are the settings that hold a change back.
type Gates struct {
	Windows  []Window `json:"windows,omitempty"`
	Approval string   `json:"approval,omitempty"`
}

// Imposed returns the gates that the units which this one declares have too.
func (u Unit) Imposed() Gates {
	if argo := u.Derived.ArgoCD; argo != nil {
		return argo.Imposed
	}
	return Gates{Windows: u.Windows, Approval: u.Approval}
}

// Limits returns those on the unit's objects, or nil.
func (u Unit) Limits() *foreign.Limits { return cmp.Or(u.Derived.ArgoCD, &ArgoCD{}).Limits }

// Repository stands for the credentials that Argo CD's Secrets in a namespace have for a URL.
type Repository struct{ Namespace, Project, URL string }

// repositoryMark is in no Secret's name.
const repositoryMark = "/argocd:"

// String returns the form that settings have in place of a Secret's name.
func (r Repository) String() string {
	return r.Namespace + repositoryMark + r.Project + ":" + address.Redact(r.URL)
}

// ParseRepository is the inverse of String.
func ParseRepository(name string) (r Repository, ok bool) {
	r.Namespace, name, ok = strings.Cut(name, repositoryMark)
	r.Project, r.URL, _ = strings.Cut(name, ":")
	return r, ok
}

// IsDeclared reports whether a manifest declares the unit, and no holdfast.yaml lists it.
func (u Unit) IsDeclared() bool { return u.Derived.Name != "" }

// Public returns the settings that a file could write, without the credentials in any URL.
func (u Unit) Public() Unit {
	u.Derived, u.AllowRemote = Derived{}, slices.Clone(u.AllowRemote)
	for i, remote := range u.AllowRemote {
		u.AllowRemote[i].Prefix = address.Redact(remote.Prefix)
	}
	if u.Source != nil {
		source := *u.Source
		u.Source, source.URL, source.Reader = &source, address.Redact(source.URL), ""
	}
	if u.Helm != nil {
		chart := *u.Helm
		u.Helm, chart.Repo, chart.Chart = &chart, address.Redact(chart.Repo), address.Redact(chart.Chart)
	}
	return u
}

// IsConfined reports whether the unit has other rights than the agent.
func (u Unit) IsConfined() bool { return u.ServiceAccount != "" }

// Reader returns the account that reads what the unit names outside the agent's namespace. Empty is the agent's.
func (u Unit) Reader() string {
	if u.IsDeclared() {
		return u.Derived.Reader
	}
	return u.ServiceAccount
}

// HasAgentsKeys reports whether the unit's fetches may use the credentials of the agent and its repository.
func (u Unit) HasAgentsKeys() bool {
	mayBeTenants := u.IsDeclared() && u.IsConfined()
	return u.Source == nil && !mayBeTenants
}

// User returns the name under which the API server knows an account, or "" for none.
func User(account string) string {
	if account == "" {
		return ""
	}
	return "system:serviceaccount:" + strings.Replace(account, "/", ":", 1)
}

// Elsewhere is how settings name a ConfigMap or Secret outside the agent's namespace. The result is
// never cleaned as a path, which would turn the namespace "." into the agent's.
func Elsewhere(namespace, name string) string {
	if name == "" || namespace == "" {
		return name
	}
	return namespace + "/" + name
}

// secretSeparator is in no Secret's name.
const secretSeparator = ","

// JoinSecrets names credentials that are spread over several Secrets.
func JoinSecrets(names ...string) string {
	return strings.Join(slices.DeleteFunc(names, func(name string) bool { return name == "" }), secretSeparator)
}

// SplitSecrets is the inverse of JoinSecrets.
func SplitSecrets(names string) []string { return strings.Split(names, secretSeparator) }

// ReadInRoot gives the unit root the tools of the flag --read.
func (c *Config) ReadInRoot(tools []string) error {
	if len(tools) == 0 {
		return nil
	}
	i := slices.IndexFunc(c.Units, func(u Unit) bool { return u.Name == RootUnit })
	if i >= 0 {
		c.Units[i].Read = tools
		c.Units[i].deriveFromRead()
		return nil
	}
	if slices.ContainsFunc(c.Units, func(u Unit) bool { return len(u.Read) > 0 }) {
		return nil
	}
	return errors.New(c.File + ":1: --read is for the unit root, and there is none; give read to the units that need it")
}

// CheckTools returns what is wrong with the value of --read.
func CheckTools(tools []string) error {
	for _, tool := range tools {
		if !slices.Contains(policy.Tools, tool) {
			return errors.New("--read must be " + strings.Join(policy.Tools, " or "))
		}
	}
	return nil
}

// deriveFromRead lets a listed unit fetch what the tool that it reads would, and see its folder as Flux would.
func (u *Unit) deriveFromRead() {
	r := &u.Derived.Render
	r.AnyRemote = len(u.Read) > 0 && !u.IsConfined() && len(u.AllowRemote) == 0
	if !policy.ReadsFlux(u.Read) {
		return
	}
	r.View.Ignores = true
	r.Scan = u.Helm == nil && len(u.Exclude) == 0
	r.SparesJSON = r.Scan
	if !u.IsConfined() {
		u.Derived.Namespace = policy.FluxNamespace
	}
}
