// Package rollout has the state of an agent's units, and chooses from it what each is to
// hold: one of its Candidates, if that passes the Gates. It does no I/O and reads no clock.
// Package lifecycle changes the state as things happen.
package rollout

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/agent/units/declared"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/internal/address"
)

// State is all that an agent knows of its units and its sources. It is not safe for concurrent use.
type State struct {
	// Installed is what is known of other tools' settings, and Asking are the questions about them that have no answer of this process yet.
	Installed *declared.Installed
	Asking    []declared.Question
	// OnlyInCluster are sentences about those tools' objects that no unit stands for.
	OnlyInCluster []string
	units.Tree[*Unit]
	Branch Branch
	// Requests are those on the agent's own record.
	Requests Requests
	// Feeds are the repositories of the units that have their own.
	Feeds map[units.Feed]*Feed
	// Gates are those that a candidate has to pass.
	Gates     []Gate
	Promotion Promotion
	// Now is the time of the latest event.
	Now time.Time

	// repositories remembers RepositoryAt.
	repositories map[string]string
	// amended are the units whose amendments have not been taken yet.
	amended []*Unit
}

// Promotion is all that a rollout knows of the clusters that go first. They also give a unit its Proved candidate.
type Promotion interface {
	// Holds reports whether a unit's newest or proved candidate still waits for them.
	Holds(*Unit, *Candidate) bool
	// IsFarEnough reports whether a unit that waits for them has all that a dependant's next render needs.
	IsFarEnough(u, dependant *Unit) bool
	// Way says which objects the commits between a unit's target and its newest have.
	Way(*Unit) desired.Way
}

// Amend asks for a change to a unit's inventory. The unit's Meta shows it at once.
func (s *State) Amend(u *Unit, change func(*inventory.Meta)) {
	before := u.Meta()
	after := before
	if change(&after); reflect.DeepEqual(before, after) {
		return
	}
	if len(u.amendments) == 0 {
		s.amended = append(s.amended, u)
	}
	u.amendments = append(u.amendments, change)
}

// TakeAmendments passes on the changes that have been asked for. The caller has them made before the State is used again.
func (s *State) TakeAmendments(take func(u *Unit, change func(*inventory.Meta))) {
	for _, u := range s.amended {
		for _, change := range u.amendments {
			take(u, change)
		}
		u.amendments = nil
	}
	s.amended = nil
}

// Home returns the agent's repository as declarations can name it.
func (s *State) Home() declared.Home {
	home := s.Branch.Home
	home.Cluster, home.Installed = s.Branch.Identity, s.Installed
	return home
}

// RequestsOf returns the requests on a record, or nil for an unknown unit.
func (s *State) RequestsOf(name string) *Requests {
	if name == "" {
		return &s.Requests
	}
	if u := s.Unit(name); u != nil {
		return &u.Requests
	}
	return nil
}

// FeedOf returns the state of a unit's own repository, which is blank if it follows none.
func (s *State) FeedOf(u *Unit) Feed {
	if feed := s.Feeds[u.Spec.Feed()]; feed != nil && u.HasOwnFeed() {
		return *feed
	}
	return Feed{}
}

// RepositoryAt returns what all spellings of a repository's URL have in common. The empty one is the agent's own.
func (s *State) RepositoryAt(url string) string {
	url = cmp.Or(url, s.Branch.Home.URL)
	if s.repositories == nil {
		s.repositories = map[string]string{}
	}
	if s.repositories[url] == "" {
		s.repositories[url] = address.RepositoryKey(url)
	}
	return s.repositories[url]
}

// RepositoryOf is RepositoryAt for a unit's source.
func (s *State) RepositoryOf(u *Unit) string {
	return s.RepositoryAt(cmp.Or(u.Spec.Source, &config.Source{}).URL)
}

// IsCurrent reports whether what the unit has of git is known to be the newest.
func (s *State) IsCurrent(u *Unit) bool {
	if !u.HasOwnFeed() {
		return s.Branch.IsCurrent()
	}
	return s.FeedOf(u).Failure == "" && !u.Source.Stale
}

// IsSuspended reports whether the unit or the whole agent is, or the unit's declaration says so.
func (s *State) IsSuspended(u *Unit) bool {
	return u.Requests.InForce.Suspend || s.Requests.InForce.Suspend || u.Spec.Origin.Suspended
}

// PinOf returns the pin that a unit follows, its own or the branch's, as it was written.
func (s *State) PinOf(u *Unit) string {
	if u.Pin == "" && s.IsAtBranchPin(u) {
		return s.Requests.InForce.Pin
	}
	return u.Pin
}

// IsAtBranchPin reports whether a pin of the whole agent decides what git has for a unit.
func (s *State) IsAtBranchPin(u *Unit) bool { return s.Branch.Pin != "" && !u.HasOwnFeed() }

// DropperOf returns the nearest unit above a removed one that stays, or nil.
func (s *State) DropperOf(u *Unit) *Unit {
	if u.Listing != Removed {
		return nil
	}
	for _, above := range s.Ancestors(u) {
		if above.Listing != Removed {
			return above
		}
	}
	return nil
}

// AwaitedChildren returns those that count towards a unit's health.
func (s *State) AwaitedChildren(u *Unit) (children []*Unit) {
	settings := u.InForce()
	if !settings.Waits() && len(settings.Derived.AwaitedUnits) == 0 {
		return nil
	}
	for _, name := range u.Children {
		child := s.Unit(name)
		if child == nil || child.Listing == Removed || child.Spec.Origin.Suspended {
			continue
		}
		if settings.Waits() || slices.Contains(settings.Derived.AwaitedUnits, child.Spec.Origin.ID) {
			children = append(children, child)
		}
	}
	return children
}

// Declarers returns the units that a unit's settings come from, each after its own.
func (s *State) Declarers(u *Unit) (found []*Unit) {
	visited := []*Unit{u}
	var visit func(*Unit)
	visit = func(below *Unit) {
		names := []string{below.Spec.Origin.Parent}
		for _, need := range below.Declaration.Needs {
			names = append(names, need.Unit)
		}
		for _, name := range names {
			if above := s.Unit(name); above != nil && !slices.Contains(visited, above) {
				visited = append(visited, above)
				visit(above)
				found = append(found, above)
			}
		}
	}
	if u.Spec.IsDeclared() {
		visit(u)
	}
	return slices.DeleteFunc(found, func(above *Unit) bool { return above.Listing == Removed })
}

// HeldToken stands for the held deletions of all units.
func (s *State) HeldToken() string {
	var tokens []string
	for _, u := range s.Units() {
		if u.Health.Token != "" {
			tokens = append(tokens, u.Health.Token)
		}
	}
	if len(tokens) < 2 {
		return strings.Join(tokens, "")
	}
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(strings.Join(tokens, " "))))
}
