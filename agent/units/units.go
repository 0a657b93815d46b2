// Package units says which units there are, listed and declared, with their settings,
// and which of them a commit changes. It reads nothing but the trees that it is given.
package units

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/units/declared"
	"github.com/holdfast-gitops/holdfast/interop/translators"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/sources"
)

// Spec is a unit's settings. Its store keeps them, for when git cannot be read
// or has dropped the unit.
type Spec struct {
	config.Unit
	// File is the holdfast.yaml that they come from, if any.
	File   string `json:"file,omitempty"`
	Origin Origin `json:"origin,omitzero"`
}

// Origin is where a declared unit comes from. A listed one has the zero value.
type Origin struct {
	Identity
	APIVersion string `json:"apiVersion"`
	Parent     string `json:"parent"`
	// Edition is that of the translation, for another tool's object.
	Edition int `json:"edition,omitempty"`
	// ParentSource is the parent's own repository, if any, as the rules of deletion name it.
	ParentSource    string           `json:"parentSource,omitempty"`
	Suspended       bool             `json:"suspended,omitempty"`
	Removal         declared.Removal `json:"removal,omitempty"`
	NeedsConsent    bool             `json:"needsConsent,omitempty"`
	NeedsNamespaces bool             `json:"needsNamespaces,omitempty"`
}

// Identity tells declarations apart. No account can speak for another's, since no API server checks who declares what.
type Identity struct {
	// Account is the parent's.
	Account string    `json:"account,omitempty"`
	ID      object.ID `json:"id"`
}

// AsDropped returns the settings with which a declared unit is removed. Its objects stay where
// the declaration asks for that, or the parent does. parent is nil if that is gone too.
func (s Spec) AsDropped(parent *Spec) Spec {
	origin := &s.Origin
	isNoLongerRead := parent != nil && translators.ToolOf(origin.ID) != "" && !slices.Contains(parent.Read, translators.ToolOf(origin.ID))
	parentKeeps := parent != nil && parent.Prune == config.PruneNothing
	switch {
	case origin.Suspended, origin.Removal == declared.Keep, isNoLongerRead, parentKeeps:
		s.Prune, origin.Removal = config.PruneNothing, declared.Keep
	case origin.Removal == declared.Delete:
		s.Prune = config.PruneAll
	}
	origin.NeedsConsent = origin.NeedsConsent || parent != nil && parent.Prune == config.PruneConfirmed
	// The parent's change has passed its gates. Those of a unit in a project are for its syncs.
	origin.Suspended = false
	if s.Derived.Project != nil {
		s.Windows, s.Approval = s.Imposed().Windows, s.Imposed().Approval
	}
	return s
}

// Feed is a repository with all that decides what a poll of it returns. The zero
// value stands for the agent's own.
type Feed struct {
	URL, Ref, Layer          string
	Secret, Reader, Provider string
	Login                    config.Login
	Trust                    config.Trust
	Registry                 config.Registry
}

// Secrets returns those that a poll reads.
func (f Feed) Secrets() []string {
	return append(config.SplitSecrets(f.Secret), f.Trust.Verify().Secrets()...)
}

// IsOwn reports whether the feed is the agent's own repository.
func (f Feed) IsOwn() bool { return f.URL == "" }

// Feed returns where the unit's manifests come from.
func (s Spec) Feed() Feed {
	if s.Source == nil {
		return Feed{}
	}
	from := s.Source
	return Feed{URL: from.URL, Ref: from.Ref, Secret: from.Secret, Login: from.Login, Provider: from.Provider, Trust: from.Verification().Trust(), Layer: from.Layer, Reader: from.Reader, Registry: from.Registry}
}

// Inputs are all that a unit's objects depend on. The zero value matches no tree.
type Inputs struct {
	Render   render.Inputs `json:"render"`
	Settings string        `json:"settings"`
	// RenderedAs is set if an earlier release made the render, and took the same declaration to mean this.
	RenderedAs *render.Unit `json:"renderedAs,omitempty"`
}

// AreOf reports whether encoded Inputs are those of the settings with a digest.
func AreOf(stored json.RawMessage, digest string) bool {
	return bytes.Contains(stored, []byte(`"settings":"`+digest+`"`))
}

// CarriedOver returns the inputs with which a render stands until its files change, though its settings are translated anew.
func (in Inputs) CarriedOver(before config.Unit, digest string) Inputs {
	if in.Settings == before.Digest() {
		in.Settings, in.RenderedAs = digest, cmp.Or(in.RenderedAs, new(before.Render()))
	}
	return in
}

// Encode returns the form that the store has.
func (in Inputs) Encode() json.RawMessage {
	encoded, _ := json.Marshal(in) // The type always encodes.
	return encoded
}

// HoldFor reports whether a render of the tree with these settings would read the same.
func (in Inputs) HoldFor(tree render.Tree, spec *config.Unit) bool {
	return in.holdAfter(nil, tree, spec, spec.Digest())
}

// Contents returns those of a tree for which the inputs hold.
func (in Inputs) Contents(tree render.Tree, spec config.Unit) (render.Contents, error) {
	if spec.IsLimited() {
		tree = withoutSubmodules(tree)
	}
	return in.Render.Contents(tree, *cmp.Or(in.RenderedAs, new(spec.Render())))
}

// holdAfter takes the names that have changed since the inputs last held, or nil.
func (in Inputs) holdAfter(changes map[string]bool, tree render.Tree, spec *config.Unit, digest string) bool {
	if spec.IsLimited() {
		tree = withoutSubmodules(tree)
	}
	return in.Settings == digest && in.Render.UnchangedBy(changes, tree, func() render.Unit {
		if in.RenderedAs != nil {
			return *in.RenderedAs
		}
		return spec.Render()
	})
}

// Known is what the agent has of a unit that git had last.
type Known struct {
	Spec   Spec
	Digest string
	Inputs Inputs
	// IsRemoved is set if git has dropped it since. It keeps its name until its objects are gone.
	IsRemoved bool
}

// Commit is a snapshot of the agent's repository with its complete list of units.
type Commit struct {
	sources.Snapshot
	config.Config
	// Digests has that of each unit's settings, and Reconfigured is false if
	// those are all as in the commit before.
	Digests      map[string]string
	Reconfigured bool
	// Changed has the units of this repository whose inputs differ.
	Changed map[string]bool
	// Declared has the digest of the settings that each declared unit was compared with.
	Declared map[string]string
}

// Read compares every unit's inputs with a snapshot. last is the commit that they
// were last compared with, if any. With an error, nothing is known of any unit.
func Read(snapshot sources.Snapshot, home declared.Home, last Commit, known map[string]Known) (Commit, error) {
	changes := sources.Changes(last.Tree, snapshot.Tree)
	next := Commit{Snapshot: snapshot, Config: last.Config, Digests: last.Digests, Reconfigured: !last.IsUnchangedBy(changes), Changed: map[string]bool{}, Declared: map[string]string{}}
	if next.Reconfigured {
		if err := next.load(home, known); err != nil {
			return Commit{}, err
		}
	}
	if err := checkComplete(next.Config, known); err != nil {
		return Commit{}, err
	}
	for i := range next.Units {
		spec, since := &next.Units[i], changes
		digest := next.Digests[spec.Name]
		// With other settings, such as a source of its own, its inputs did not hold for the last tree.
		if last.Digests[spec.Name] != digest {
			since = nil
		}
		if spec.Source == nil && !known[spec.Name].Inputs.holdAfter(since, snapshot.Tree, spec, digest) {
			next.Changed[spec.Name] = true
		}
	}
	next.compareDeclared(last, known, changes)
	return next, nil
}

// compareDeclared uses the settings that those units have now. Their parents' renders may bring others.
func (c *Commit) compareDeclared(last Commit, known map[string]Known, changes map[string]bool) {
	for name, unit := range known {
		_, isListed := c.Digests[name]
		if isListed || unit.IsRemoved || !unit.Spec.IsDeclared() || unit.Spec.Source != nil {
			continue
		}
		since := changes
		if last.Declared[name] != unit.Digest {
			since = nil
		}
		c.Declared[name] = unit.Digest
		c.Changed[name] = !unit.Inputs.holdAfter(since, c.Tree, &unit.Spec.Unit, unit.Digest)
	}
}

// Load reads the listed units in a tree of the agent's repository.
func Load(tree render.Tree, home declared.Home, inUse ...config.HealthCheck) (config.Config, error) {
	loaded, err := config.Load(tree, home.Path, inUse...)
	if err == nil {
		err = loaded.ReadInRoot(home.Read)
	}
	loaded.Cluster.Name = cmp.Or(home.Cluster.Name, loaded.Cluster.Name)
	return loaded, err
}

func (c *Commit) load(home declared.Home, known map[string]Known) (err error) {
	var inUse []config.HealthCheck
	for _, unit := range known {
		inUse = append(inUse, unit.Spec.HealthChecks...)
	}
	c.Config, err = Load(c.Tree, home, inUse...)
	giveFreeNames(&c.Config, known)
	c.Digests = make(map[string]string, len(c.Units))
	for _, spec := range c.Units {
		c.Digests[spec.Name] = spec.Digest()
	}
	return err
}

// SourceOf names a unit's own repository as the rules of deletion do.
func SourceOf(u config.Unit) string { return u.Settings(config.PruneLimit{}).Source }

// checkComplete refuses a list of units that looks like a slip, and would remove them all.
func checkComplete(loaded config.Config, known map[string]Known) error {
	for name, unit := range known {
		switch {
		case unit.Spec.File == "", unit.IsRemoved:
		case loaded.File == "":
			return fmt.Errorf("%s:1: the file has vanished while its units exist; restore it, with the units that should remain", unit.Spec.File)
		case !loaded.HasUnits && name != config.RootUnit:
			return fmt.Errorf("%s:1: it has lost all its units and includes; list the units that should remain", loaded.File)
		}
	}
	return nil
}

// DecodeInputs is the inverse of Encode. What a store lacks stays blank, and so matches no tree.
func DecodeInputs(stored json.RawMessage) (inputs Inputs) {
	_ = json.Unmarshal(stored, &inputs)
	return inputs
}

// Stored is what a unit's store keeps of its settings.
type Stored struct {
	Spec
	// Earlier are the settings in force, while other clusters have not proved those of the Spec.
	Earlier *config.Unit `json:"earlier,omitempty"`
}
