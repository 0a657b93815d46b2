package config

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/apply/health"

	"github.com/holdfast-gitops/holdfast/apply"
	"github.com/holdfast-gitops/holdfast/apply/ignore"
	"github.com/holdfast-gitops/holdfast/internal/address"
	"github.com/holdfast-gitops/holdfast/interop"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/render"
)

// Derived are the settings that no file can write. They follow from where and how a unit is declared.
type Derived struct {
	// Name is that of a declared unit's declaration, which the unit itself may not have got.
	Name string `json:"name,omitempty"`
	// ListedAs is a listed unit's name in holdfast.yaml, if it runs under another.
	ListedAs string `json:"listedAs,omitempty"`
	// Reader is the account that reads a declared unit's ConfigMaps and Secrets. Empty is the agent's.
	Reader string `json:"reader,omitempty"`
	// HasDefaultAccount is set if its declaration names no account, and the other tool's installation does.
	HasDefaultAccount bool `json:"defaultAccount,omitempty"`
	// AnySource lets the units that a confined one declares have their charts and repositories anywhere.
	AnySource bool `json:"anySource,omitempty"`
	// FolderName names the unit of each folder, if the path is a glob that only a render can resolve.
	FolderName string `json:"folderName,omitempty"`

	Render render.Derived `json:"render,omitzero"`
	// Namespace is created when an object needs it, in place of the unit's own.
	Namespace string        `json:"namespace,omitempty"`
	Recreate  bool          `json:"recreate,omitempty"`
	Ignore    []ignore.Rule `json:"ignore,omitempty"`
	// Manner says how its objects are treated, where its tool differs from a listed unit.
	Manner apply.Manner `json:"manner,omitzero"`
	// Awaits are objects that must be healthy before the unit counts as ready, and AwaitedUnits the declarations of such units.
	Awaits       []Dependency `json:"awaits,omitempty"`
	AwaitedUnits []object.ID  `json:"awaitedUnits,omitempty"`
	// FirstRetries, if set, stand for Retries until the unit has been healthy once.
	FirstRetries *Retries `json:"firstRetries,omitempty"`
	// Logins are for what the unit may fetch anyway. Unlike allowRemote, they allow nothing.
	Logins []Remote `json:"logins,omitempty"`
	// ReviewInterval is the time between looks at what it fetches, if not the usual one.
	ReviewInterval Duration `json:"reviewInterval,omitempty"`

	// ChartIsArtifact is set for a chart that is fetched as an artifact, whose ranges count tags with a v too.
	ChartIsArtifact bool `json:"chartIsArtifact,omitempty"`

	// HealthScripts judge kinds for which it has no health check.
	HealthScripts []health.Script `json:"healthScripts,omitempty"`
	// Copied are the ConfigMaps and Secrets whose data it copies, as far as that is known before a render.
	Copied []VarsFrom `json:"copied,omitempty"`
	// IsRolledOut is set if every change of the unit waits for its dependsOn, also for one that waits for a person.
	IsRolledOut bool `json:"rolledOut,omitempty"`
	// Project is set for a unit whose tool puts each into a project.
	Project *Project `json:"argocd,omitempty"`
}

// IsDeclared reports whether a manifest declares the unit, and no holdfast.yaml lists it.
func (u Unit) IsDeclared() bool { return u.Derived.Name != "" }

// Public returns the settings that a file could write, without the credentials in any URL.
func (u Unit) Public() Unit {
	u.Derived, u.AllowRemote = Derived{}, slices.Clone(u.AllowRemote)
	u.DependsOnObjects = slices.DeleteFunc(slices.Clone(u.DependsOnObjects), func(d Dependency) bool { return d.Given != nil })
	for i, remote := range u.AllowRemote {
		u.AllowRemote[i].Prefix = address.Redact(remote.Prefix)
	}
	if u.Source != nil {
		source := *u.Source
		u.Source, source.URL, source.Reader, source.Login = &source, address.Redact(source.URL), "", Login{}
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

// IsLimited reports whether the unit may do less than the agent, by its account or by its project.
func (u Unit) IsLimited() bool { return u.IsConfined() || u.Limits() != nil }

// Tenant names the account or the project whose budgets the unit shares. It is empty for a unit of the platform.
func (u Unit) Tenant() string {
	switch {
	case u.IsConfined():
		return "the account " + u.ServiceAccount
	case u.Limits() != nil:
		return u.Limits().Name
	default:
		return ""
	}
}

// WrittenName returns the name in the unit's entry or declaration, which another unit may have taken first.
func (u Unit) WrittenName() string { return cmp.Or(u.Derived.Name, u.Derived.ListedAs, u.Name) }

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
		if !slices.Contains(interop.Names(), tool) {
			return errors.New("--read must be " + strings.Join(interop.Names(), " or "))
		}
	}
	return nil
}

// deriveFromRead lets a listed unit fetch what the tools that it reads would, and see its folder as they would.
func (u *Unit) deriveFromRead() {
	r := &u.Derived.Render
	r.AnyRemote = len(u.Read) > 0 && !u.IsConfined() && len(u.AllowRemote) == 0
	scanner := interop.Scanner()
	if !slices.Contains(u.Read, scanner.Name) {
		return
	}
	r.View.Ignores = true
	r.Scan = u.Helm == nil && len(u.Exclude) == 0
	r.SparesJSON = r.Scan
	if !u.IsConfined() {
		u.Derived.Namespace = scanner.Namespace
	}
}
