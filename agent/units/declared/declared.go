// Package declared is what the tree of units and the translators of other tools' objects
// have in common. Nothing in it does I/O.
package declared

import (
	"errors"
	"slices"

	"github.com/holdfast-gitops/holdfast/interop/tool"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/internal/address"
	"github.com/holdfast-gitops/holdfast/object"
)

// ErrUndeclared is wrapped by the error for a reference to something that no unit declares, or none yet.
var ErrUndeclared = errors.New("is not declared")

// ErrRefused is wrapped by the error for a field that fails its unit.
var ErrRefused = errors.New("cannot be honoured")

// ErrElsewhere is wrapped by the answer for a declaration that is meant for another cluster.
var ErrElsewhere = errors.New("is for another cluster")

// LeftAloneError is the answer for a declaration that must give no unit. Its text follows the declaration's name.
type LeftAloneError string

func (e LeftAloneError) Error() string { return string(e) }

// Home is the agent's own repository.
type Home struct {
	// Path is the agent's folder, and Read the tools that the unit root reads.
	Path string
	Read []string
	URL  string
	// Refs are the names for what the agent follows.
	Refs []string
	// IsVerified is set if it takes only signed revisions.
	IsVerified bool
	// Keys names the Secret in which an installation has the keys for sops, if it has any.
	Keys string
	// IsCheckout is set for files on disk, which may be meant for any ref.
	IsCheckout bool
	// Cluster has the flag's name, and for a translator all that holdfast.yaml says too.
	Cluster config.Cluster
	// Installed is nil if there is no cluster to ask.
	Installed *Installed
}

// KeysSuffix follows the agent's name in that of its Keys.
const KeysSuffix = "-sops"

// Edition counts the releases that translate the same declarations into other settings. Raise it with any such change.
const Edition = 1

// Head stands for a repository's default branch.
const Head = "HEAD"

// UsualRefs are the commonest names for what a repository or a registry gives by default.
var UsualRefs = []string{Head, "main", "master", "latest"}

// IsAt reports whether a URL leads to the repository.
func (h Home) IsAt(url string) bool {
	own, ownErr := address.Parse(h.URL)
	other, otherErr := address.Parse(url)
	return h.URL != "" && ownErr == nil && otherErr == nil && own.IsSameRepository(other)
}

// Follows reports whether a ref is the agent's.
func (h Home) Follows(ref string) bool {
	return slices.ContainsFunc(h.Refs, func(own string) bool {
		return slices.Contains([]string{own, "refs/heads/" + own, "refs/tags/" + own}, ref) || own == "refs/heads/"+ref
	})
}

// Heritage returns what another tool's object has of its parent, in Holdfast's terms. The tools themselves pass nothing on.
func (r Request) Heritage() config.Unit {
	u, parent := config.Default(), r.Parent
	u.Name, u.Derived.Name = r.ID.Name, r.ID.Name
	u.Read, u.AllowRemote, u.Source, u.ServiceAccount = parent.Read, parent.AllowRemote, parent.Source, parent.ServiceAccount
	u.Windows, u.Approval = parent.Imposed().Windows, parent.Imposed().Approval
	u.InheritPromotion(parent)
	u.Derived.AnySource = parent.Derived.AnySource || !parent.IsConfined()
	return u
}

// Bootstrap is what a listed unit declares when one of its declarations stands for its own folder.
type Bootstrap struct {
	// Kept is nil if there is no such declaration.
	Kept []desired.Declaration
	// NeedsOthers is set if that one cannot run alone, so that all are kept.
	NeedsOthers bool
}

// Request asks for the unit that a declaration stands for.
type Request struct {
	desired.Declaration
	// Parent has the settings of the unit that declares it.
	Parent config.Unit
	Home   Home
	// Find returns another declaration, if the parent may rely on it.
	Find func(object.ID) (desired.Declaration, bool)
	// List returns all that Find would of a kind in a namespace, given as an ID without a name.
	List  func(object.ID) []desired.Declaration
	Notes *Notes
}

// Unit is the answer. With an error it has what is known so far.
type Unit struct {
	config.Unit
	// After are the declarations of the units that go first.
	After []object.ID
	// Needs are the other declarations that its settings come from.
	Needs []object.ID
	// Assumes is one that it does without, though a render that is under way may have it.
	Assumes object.ID
	// Wave puts it after those of its parent's that have a lower one.
	Wave      *int
	Suspended bool
	Removal   Removal
	// NeedsConsent holds its deletions when the declaration goes.
	NeedsConsent bool
	// NeedsNamespaces is set if its tool refuses an object that names no namespace.
	NeedsNamespaces bool
	// NamesAccount is set if the declaration itself says whose rights it has.
	NamesAccount bool
	// Notices name what is not honoured, and changes nothing that is applied.
	Notices []string
	// Notifications are for this unit alone. They are no settings, so that a change of them renders nothing.
	Notifications []config.Notification
	// Findings say what a switch loses, or has to prepare.
	Findings []tool.Finding
}

// Removal says what becomes of a unit's objects when its declaration goes.
type Removal string

// The values of Removal.
const (
	// AsPruned follows the setting prune.
	AsPruned Removal = ""
	Delete   Removal = "delete"
	Keep     Removal = "keep"
)
