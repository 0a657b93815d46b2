// Package desired holds the one value that says what all units are to hold.
// Nothing in it is ever changed, so whoever has a State sees all units at the
// same moment.
package desired

import (
	"iter"
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/apply/limits"
	"github.com/holdfast-gitops/holdfast/interop"
	"github.com/holdfast-gitops/holdfast/object"
)

// Knowledge says what is known of a render.
type Knowledge int

// The values of Knowledge.
const (
	// Rendering means that it is not known yet. Every unit begins so.
	Rendering Knowledge = iota
	// Broken means that it cannot be made.
	Broken
	// AsApplied means that it is what the unit's inventory has.
	AsApplied
	// Rendered means that it is at hand.
	Rendered
)

// Intent is a render as far as it is known.
type Intent struct {
	Knowledge Knowledge
	// Render is set if that is Rendered.
	Render *Render
}

// Of returns the Intent of a render that is at hand.
func Of(render *Render) Intent { return Intent{Knowledge: Rendered, Render: render} }

// IsKnown reports whether it can be told what the render lacks.
func (i Intent) IsKnown() bool { return i.Knowledge == AsApplied || i.Knowledge == Rendered }

// Rules are the settings that bear on ownership and deletion.
type Rules struct {
	// Source is the unit's own repository, if any, and User the account that it acts as, if any.
	Source, User string
	// Limits, if set, say which objects its project lets it have.
	Limits *limits.Limits
	// KeepRemoved releases objects instead of deleting them.
	KeepRemoved bool
	// ConfirmRemovals holds each deletion for consent.
	ConfirmRemovals bool
	PruneLimit      PruneLimit
	// SharesObjects and LeavesDefinitions are as in the unit's settings.
	SharesObjects, LeavesDefinitions bool
	// Reads are the tools whose own objects are left alone.
	Reads interop.Toolset
}

// PruneLimit holds a commit that deletes both more than Count objects and more than Percent of all.
type PruneLimit struct {
	Count   int `json:"count"`
	Percent int `json:"percent"`
}

// Turn identifies one target of a unit, with no suspension in between. A sync
// serves one turn, and ends with it. No unit has the turn zero.
type Turn uint64

// Unit is what one unit is to hold.
type Unit struct {
	Name string
	Rules
	// Newest is what git has. Target is what the cluster is held to, which a
	// pin, a rollback or a gate may keep at an older commit.
	Newest, Target Intent
	Way            Way
	// HasChecks is set if a render is healthy only once its fingerprint is Checked.
	HasChecks bool
	Checked   string
	Feed      Feed
	Change    Change
	// Removed is set when git no longer has the unit.
	Removed   bool
	Suspended bool
	Hierarchy Hierarchy
	// Turn is given by the State.
	Turn Turn
}

// Feed is how a unit stands with the repository that it comes from.
type Feed struct {
	// Repository is the same for all spellings of its URL, and all refs.
	Repository string
	// Seen is the newest revision of a unit's own source. Units with other credentials learn of a commit at other times.
	Seen string
	// IsUnreadable is set while that source cannot be read.
	IsUnreadable bool
	// BehindOn is a repository with a commit that another unit has seen, and this one is about to look at.
	BehindOn string
}

// Change has the commits that have changed a unit's files or its declaration since it last had
// applied all of git. It is a text, with the commits separated by spaces, so that it can be compared.
type Change string

// maxCommits bounds a Change.
const maxCommits = 32

// With adds a commit.
func (c Change) With(commit string) Change {
	commits := strings.Fields(string(c))
	if commit == "" || slices.Contains(commits, commit) {
		return c
	}
	return Change(strings.Join(append(commits[max(len(commits)-maxCommits+1, 0):], commit), " "))
}

// Meets reports whether one commit is part of both changes.
func (c Change) Meets(other Change) bool {
	theirs := strings.Fields(string(other))
	return slices.ContainsFunc(strings.Fields(string(c)), func(commit string) bool { return slices.Contains(theirs, commit) })
}

// Way is what is known of the commits between a unit's target and git's newest, to which it may yet be promoted.
type Way struct {
	// Proved is the one that is proved, if any, unless that IsRendering.
	Proved      *Render
	IsRendering bool
	// PassedOver has the objects that only such commits declare, as far as those were rendered.
	PassedOver *Render
	// UnrenderedPeer is a unit that has such a commit, up to this unit's own, of which nothing is known.
	UnrenderedPeer string
}

// Declares reports whether any of them is known to declare an object.
func (w Way) Declares(id object.ID) bool {
	return w.Proved.DeclaresOrdinary(id) || w.PassedOver.DeclaresOrdinary(id)
}

// Hierarchy is how a unit stands among those that declare each other.
type Hierarchy struct {
	// Parent is the unit that declares it, if any, and the others are that one's own repository and account.
	Parent, ParentSource, ParentUser string
	// Dropper is the nearest unit above a removed one that stays.
	Dropper string
	// Dropped is the declaration that it has dropped: that of this unit, or of one above.
	Dropped object.ID
	// NeedsConsent is set if its declaration, or one above it, has asked for that.
	NeedsConsent bool
	// Withholds is set while git has declarations in the unit that are not in force, as under a pin.
	Withholds bool
	// Leaving is a unit that it declared, and that is on its way out.
	Leaving string
	// MayBeEmpty is set if it is no slip when the unit declares nothing.
	MayBeEmpty bool
}

// IsPeer reports whether two units have one repository and one account, so that any commit may move objects between them.
func (u *Unit) IsPeer(other *Unit) bool {
	return u.Feed.Repository == other.Feed.Repository && u.User == other.User
}

// SharesWith reports whether two units may both declare an object. With another account, one could keep what the other means to delete.
func (u *Unit) SharesWith(other *Unit) bool {
	return u != other && u.SharesObjects && other.SharesObjects && u.User == other.User
}

// IsHeldBack reports whether the unit's target is another than git's newest.
func (u *Unit) IsHeldBack() bool { return u.Target != u.Newest }

// Is reports whether either of the unit's renders is known only that far.
func (u *Unit) Is(k Knowledge) bool { return u.Newest.Knowledge == k || u.Target.Knowledge == k }

// State is what all units are to hold. The zero value has no units.
type State struct {
	// units are sorted by name.
	units []*Unit
	turns Turn
}

func byName(u *Unit, name string) int { return strings.Compare(u.Name, name) }

// Unit returns the named unit. One that the State lacks is unknown and suspended.
func (s *State) Unit(name string) *Unit {
	if i, found := slices.BinarySearchFunc(s.units, name, byName); found {
		return s.units[i]
	}
	return &Unit{Name: name, Suspended: true}
}

// Units visits all units, by name.
func (s *State) Units() iter.Seq[*Unit] { return slices.Values(s.units) }

// With returns the State in which these units have replaced their namesakes. That
// is s itself if none differs.
func (s *State) With(units ...Unit) *State {
	next := s
	for _, u := range units {
		i, found := slices.BinarySearchFunc(next.units, u.Name, byName)
		before := next.Unit(u.Name)
		u.Turn = before.Turn
		if found && u == *before {
			continue
		}
		if next == s {
			next = &State{units: slices.Clone(s.units), turns: s.turns}
		}
		if !found || u.Target != before.Target || u.Suspended != before.Suspended {
			next.turns++
			u.Turn = next.turns
		}
		if found {
			next.units[i] = &u
		} else {
			next.units = slices.Insert(next.units, i, &u)
		}
	}
	return next
}

// Without returns the State that lacks a unit.
func (s *State) Without(name string) *State {
	i, found := slices.BinarySearchFunc(s.units, name, byName)
	if !found {
		return s
	}
	return &State{units: slices.Concat(s.units[:i], s.units[i+1:]), turns: s.turns}
}

// ChangedSince visits the units that an earlier State lacks, or has otherwise.
func (s *State) ChangedSince(earlier *State) iter.Seq[*Unit] {
	return func(yield func(*Unit) bool) {
		for i, u := range s.units {
			// Most changes leave every unit in its place, which spares the search.
			same := i < len(earlier.units) && earlier.units[i] == u || earlier.Unit(u.Name) == u
			if !same && !yield(u) {
				return
			}
		}
	}
}
