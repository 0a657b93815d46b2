// Package catalog says which units a commit has, with their settings, and which
// of them it changes. It reads nothing but the tree that it is given.
package catalog

import (
	"encoding/json"
	"fmt"

	"github.com/holdfast-gitops/holdfast/internal/above/config"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/sources"
)

// Spec is a unit's settings. Its store keeps them, for when git cannot be read
// or has dropped the unit.
type Spec struct {
	config.Unit
	// File is the holdfast.yaml that they come from, if any.
	File string `json:"file,omitempty"`
}

// Feed is a repository with all that decides what a poll of it returns. The zero
// value stands for the agent's own.
type Feed struct {
	URL, Ref, Secret, VerifySecret string
}

// IsOwn reports whether the feed is the agent's own repository.
func (f Feed) IsOwn() bool { return f.URL == "" }

// Feed returns where the unit's manifests come from.
func (s Spec) Feed() Feed {
	if s.Source == nil {
		return Feed{}
	}
	return Feed{URL: s.Source.URL, Ref: s.Source.Ref, Secret: s.Source.Secret, VerifySecret: s.Source.VerifySecret}
}

// Inputs are all that a unit's objects depend on. The zero value matches no tree.
type Inputs struct {
	Render   render.Inputs `json:"render"`
	Settings string        `json:"settings"`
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

// holdAfter takes the names that have changed since the inputs last held, or nil.
func (in Inputs) holdAfter(changes map[string]bool, tree render.Tree, spec *config.Unit, digest string) bool {
	return in.Settings == digest && in.Render.UnchangedBy(changes, tree, func() render.Unit { return spec.Render() })
}

// Known is what the agent has of a unit that git had last.
type Known struct {
	File         string
	Inputs       Inputs
	HealthChecks []config.HealthCheck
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
}

// Read compares every unit's inputs with a snapshot. last is the commit that they
// were last compared with, if any. With an error, nothing is known of any unit.
func Read(snapshot sources.Snapshot, path string, last Commit, known map[string]Known) (Commit, error) {
	changes := sources.Changes(last.Tree, snapshot.Tree)
	next := Commit{Snapshot: snapshot, Config: last.Config, Digests: last.Digests, Reconfigured: !last.IsUnchangedBy(changes), Changed: map[string]bool{}}
	if next.Reconfigured {
		if err := next.load(path, known); err != nil {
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
	return next, nil
}

func (c *Commit) load(path string, known map[string]Known) (err error) {
	var inUse []config.HealthCheck
	for _, unit := range known {
		inUse = append(inUse, unit.HealthChecks...)
	}
	c.Config, err = config.Load(c.Tree, path, inUse...)
	c.Digests = make(map[string]string, len(c.Units))
	for _, spec := range c.Units {
		c.Digests[spec.Name] = spec.Digest()
	}
	return err
}

// checkComplete refuses a list of units that looks like a slip, and would remove them all.
func checkComplete(loaded config.Config, known map[string]Known) error {
	for name, unit := range known {
		switch {
		case unit.File == "":
		case loaded.File == "":
			return fmt.Errorf("%s:1: the file has vanished while its units exist; restore it, with the units that should remain", unit.File)
		case !loaded.HasUnits && name != config.RootUnit:
			return fmt.Errorf("%s:1: it has lost all its units and includes; list the units that should remain", loaded.File)
		}
	}
	return nil
}

// Earlier returns a unit's settings in another tree of its source. One that was
// renamed since is found by its folder. A unit with its own source keeps today's
// settings, since those do not come from that source.
func Earlier(tree render.Tree, path string, today config.Unit) (config.Unit, error) {
	if today.Source != nil {
		return today, nil
	}
	then, err := config.Load(tree, path, today.HealthChecks...)
	if err != nil {
		return config.Unit{}, err
	}
	var inFolder []config.Unit
	for _, u := range then.Units {
		switch {
		case u.Source != nil:
		case u.Name == today.Name:
			return u, nil
		case u.Path == today.Path && u.Namespace == today.Namespace && u.Path != "":
			inFolder = append(inFolder, u)
		}
	}
	if len(inFolder) != 1 {
		return config.Unit{}, fmt.Errorf("that commit has no unit %s, nor one in its folder; a pin of the whole agent goes back across that", today.Name)
	}
	return inFolder[0], nil
}
