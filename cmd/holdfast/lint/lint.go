// Package lint finds in the whole render of a cluster what its API server would refuse, and what
// may be a slip. The first is a problem. The second is a notice, which a comment can answer.
package lint

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/holdfast-gitops/holdfast/agent/explore"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/render"
)

// Level says how sure a Finding is.
type Level int

// The levels.
const (
	Notice Level = iota
	Problem
)

// Finding is one thing about one place.
type Finding struct {
	Level Level
	At    object.Position
	Text  string
	// Unit is where the unit that it is about is declared.
	Unit object.Position
}

func (f Finding) String() string { return f.At.String() + ": " + f.Text }

// Cluster is the units of one configuration.
type Cluster struct {
	// Tree has the configuration, and File is its name there.
	Tree  render.Tree
	File  string
	Units []*explore.Unit
	// KubeVersion may be empty.
	KubeVersion string
	// Schemas are CRDs that the cluster has beside those of its units.
	Schemas []object.Manifest
}

// flaw is what a check has against one field of an object.
type flaw struct {
	level       Level
	field, text string
}

// item is an object with the unit that declares it.
type item struct {
	object.Manifest
	unit *explore.Unit
}

// id cannot know which kinds have no namespace, so it gives one to all.
func (i item) id() object.ID {
	i.ID.Namespace = cmp.Or(i.ID.Namespace, i.unit.Namespace)
	return i.ID
}

// Check returns the findings about the cluster's objects and values.
func (c Cluster) Check() (findings []Finding) {
	var items []item
	for _, u := range c.Units {
		for _, m := range u.Manifests {
			if !isSkipped(m) {
				items = append(items, item{m, u})
			}
		}
		findings = append(findings, c.unreadValues(u)...)
	}
	checks := []func(item) []flaw{newBuiltIns(c.KubeVersion).check, newDefinitions(items, c.Schemas).check, c.checkEncrypted}
	// A unit that was not rendered may declare anything.
	if !slices.ContainsFunc(c.Units, func(u *explore.Unit) bool { return u.Skipped != "" || u.Err != nil || len(u.Faults) > 0 }) {
		checks = append(checks, newSupply(c.Units, items).check)
	}
	for _, i := range items {
		for _, check := range checks {
			for _, f := range check(i) {
				text := i.unit.Result.Secrets.MaskText(fmt.Sprintf("%s: %s", i.ID, f.text))
				findings = append(findings, Finding{Level: f.level, At: i.locate(f.field), Text: text, Unit: c.declarationOf(i.unit)})
			}
		}
	}
	return findings
}

func (c Cluster) declarationOf(u *explore.Unit) object.Position {
	return cmp.Or(u.At, object.Position{File: c.File})
}

// locate falls back on the object's name, for a field that an overlay has added or that is missing.
func (i item) locate(field string) object.Position {
	if i.unit.Locate == nil {
		return i.Position
	}
	at := i.unit.Locate(i.ID, i.Position, cmp.Or(field, "kind"))
	if at.Line == 0 {
		at = i.unit.Locate(i.ID, i.Position, "metadata.name")
	}
	return at
}
