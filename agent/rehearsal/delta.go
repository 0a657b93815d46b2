// Package rehearsal says what a change in git would do. It compares two renders, and puts the difference
// through real syncs and their guards, with a writer that changes nothing.
package rehearsal

import (
	"bytes"
	"cmp"
	"errors"
	"path"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/kustomize/kyaml/openapi"
	kyaml "sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/holdfast-gitops/holdfast/agent/explore"
	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/render"
)

// Action is what a change does to an object.
type Action string

// Git alone tells the first four. A rehearsal turns some into the others.
const (
	Add      Action = "add"
	Update   Action = "update"
	Move     Action = "move"
	Remove   Action = "remove"
	Hold     Action = "hold"
	Release  Action = "release"
	Recreate Action = "recreate"
	Postpone Action = "postpone"
	Refuse   Action = "refuse"
)

// Declared is an object as one unit has it.
type Declared struct {
	object.Manifest
	Unit *explore.Unit
}

// Change is what becomes of one object. Before or After may be nil.
type Change struct {
	Before, After *Declared
	Action        Action
	Why           string
}

// Last returns the object as git has it, or last had it.
func (c Change) Last() *Declared { return cmp.Or(c.After, c.Before) }

// Pair is a unit on both sides of a change. Either may be nil.
type Pair struct{ Before, After *explore.Unit }

// Last returns the unit as git has it, or last had it.
func (p Pair) Last() *explore.Unit { return cmp.Or(p.After, p.Before) }

// Delta is the difference between two renders of one cluster.
type Delta struct {
	// Units has each parent before its children.
	Units   []Pair
	Changes []*Change
	// Unknown are the units of which nothing can be said, since they or a unit above them were not rendered.
	Unknown sets.Set[string]
}

// Fault returns why a unit has no complete render, if that is its own fault.
func Fault(u *explore.Unit) error { return errors.Join(append(slices.Clip(u.Faults), u.Err)...) }

// Compare takes a unit that failed only before the change to have had no objects.
func Compare(before, after []*explore.Unit) Delta {
	d, places := Delta{Unknown: sets.New[string]()}, map[string]int{}
	for _, u := range after {
		places[u.Name], d.Units = len(d.Units), append(d.Units, Pair{After: u})
	}
	for _, u := range before {
		if i, stays := places[u.Name]; stays {
			d.Units[i].Before = u
		} else {
			d.Units = append(d.Units, Pair{Before: u})
		}
	}
	for _, p := range d.Units {
		isSkipped := p.Before != nil && p.Before.Skipped != "" || p.Last().Skipped != ""
		if isSkipped || p.After != nil && Fault(p.After) != nil || d.Unknown.Has(p.Last().Origin.Parent) {
			d.Unknown.Insert(p.Last().Name)
		}
	}
	d.doubtTakers()
	was, is := index(before), index(after)
	for key, old := range was {
		if is[key] == nil {
			d.add(&Change{Before: old[len(old)-1], Action: Remove})
		}
	}
	for key, now := range is {
		for _, one := range now {
			d.compareObject(one, was[key], now)
		}
	}
	slices.SortFunc(d.Changes, func(a, b *Change) int {
		x, y := a.Last(), b.Last()
		return cmp.Or(strings.Compare(x.Unit.Name, y.Unit.Name), x.placed().Compare(y.placed()), bytes.Compare(x.JSON, y.JSON))
	})
	return d
}

// doubtTakers is for the units that would be rendered without the data that an unknown one had.
func (d *Delta) doubtTakers() {
	lost := DataSet{}
	for _, p := range d.Units {
		if p.Before == nil || !d.Unknown.Has(p.Before.Name) {
			continue
		}
		for _, m := range p.Before.Manifests {
			lost.Add(m.ID)
		}
	}
	for _, p := range d.Units {
		if lost.IsTakenBy(p.Last()) || d.Unknown.Has(p.Last().Origin.Parent) {
			d.Unknown.Insert(p.Last().Name)
		}
	}
}

// DataSet has objects that units may take variables or values from. It goes by kind and name, in any namespace.
type DataSet map[render.Data]bool

// Add takes in an object of any kind.
func (s DataSet) Add(id object.ID) { s[render.Data{Kind: id.Kind, Name: id.Name}] = true }

// IsTakenBy reports whether a unit names one of the objects.
func (s DataSet) IsTakenBy(u *explore.Unit) bool {
	return slices.ContainsFunc(u.DataSources(), func(from render.Data) bool { return s[render.Data{Kind: from.Kind, Name: path.Base(from.Name)}] })
}

// compareObject takes an object in one unit, and in all that had it and have it.
func (d *Delta) compareObject(now *Declared, had, have []*Declared) {
	isOfSameUnit := func(a *Declared) func(*Declared) bool {
		return func(b *Declared) bool { return a.Unit.Name == b.Unit.Name }
	}
	own := slices.IndexFunc(had, isOfSameUnit(now))
	giver := slices.IndexFunc(had, func(old *Declared) bool { return !slices.ContainsFunc(have, isOfSameUnit(old)) })
	rival := slices.IndexFunc(have, func(other *Declared) bool { return other != now })
	switch {
	case own >= 0 && bytes.Equal(had[own].JSON, now.JSON):
	case own >= 0:
		d.add(&Change{Before: had[own], After: now, Action: Update})
	case giver >= 0:
		d.add(&Change{Before: had[giver], After: now, Action: Move, Why: "from unit " + had[giver].Unit.Name})
	case rival >= 0:
		d.add(&Change{After: now, Action: Add, Why: "unit " + have[rival].Unit.Name + " declares it too"})
	default:
		d.add(&Change{After: now, Action: Add})
	}
}

// Widen tells a Sparer what else must be rendered for the cluster in a folder, and reports whether that is news.
func (d Delta) Widen(s *explore.Sparer, dir string) (isNews bool) {
	// The guards ask what all other units have, and any of them may have an object that one gains or loses.
	if slices.ContainsFunc(d.Changes, func(c *Change) bool { return c.Action != Update }) {
		return s.NeedAll()
	}
	for _, p := range d.Units {
		if p.Before == nil || p.After == nil || !reflect.DeepEqual(p.Before.Unit, p.After.Unit) {
			isNews = s.Need(dir, p.Last().Name) || isNews
		}
	}
	return isNews
}

func (d *Delta) add(c *Change) {
	if !d.Unknown.Has(c.Last().Unit.Name) {
		d.Changes = append(d.Changes, c)
	}
}

// placed cannot know which kinds have no namespace, so it gives one to all.
func (d *Declared) placed() object.ID {
	id := d.ID
	id.Namespace = cmp.Or(id.Namespace, d.Unit.Namespace)
	return id
}

type identity struct {
	id object.ID
	// hook is set for one that has another object's name.
	hook string
}

func index(units []*explore.Unit) map[identity][]*Declared {
	all := map[identity][]*Declared{}
	for _, u := range units {
		for _, m := range u.Manifests {
			d := &Declared{m, u}
			key := identity{id: d.placed()}
			if isClusterWide(m.ID) {
				key.id.Namespace = ""
			}
			if slices.ContainsFunc(all[key], func(other *Declared) bool { return other.Unit == u }) {
				key.hook = manifest.IdentityOf(m).Hook
			}
			all[key] = append(all[key], d)
		}
	}
	return all
}

// isClusterWide knows only Kubernetes' own kinds.
func isClusterWide(id object.ID) bool {
	return openapi.IsCertainlyClusterScoped(kyaml.TypeMeta{APIVersion: id.GroupKind().WithVersion("v1").GroupVersion().String(), Kind: id.Kind})
}
