package units

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/units/declared"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/internal/files"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/interop/tool"
	"github.com/holdfast-gitops/holdfast/interop/translators"
	"github.com/holdfast-gitops/holdfast/object"
)

// Members are all units at one moment, listed and declared.
type Members struct {
	Home declared.Home
	All  []Member
}

// Member is a unit that exists.
type Member struct {
	Spec     Spec
	Digest   string
	Said     Said
	Standing Standing
}

// Said is what a unit declares, with the settings that it was rendered with. Both stay
// as they are while its next render is unknown.
type Said struct {
	config.Unit
	Digest       string
	Declarations []desired.Declaration
}

// Standing says how far a Member's Said can be relied on.
type Standing int

// The values of Standing.
const (
	// Rendering means that it is about to be replaced, and InDoubt that it may lack something.
	Rendering Standing = iota
	InDoubt
	Complete
	// Leaving is for a unit that is removed, and so declares nothing.
	Leaving
)

// Child is a unit that is declared.
type Child struct {
	Spec   Spec
	Digest string
	At     object.Position
	// Problem says why it cannot run. Its Spec then has only what is known all the same.
	Problem error
	Notices []string
	// Needs are the declarations that must be in force before it changes, its own first.
	Needs []Need
	// Missing are the dependencies that nothing declares.
	Missing []string
	// Checks are the units beside its own children whose health counts towards its own, and Unchecked those that nothing declares.
	Checks, Unchecked []string
	// Assumes is a declaration that it does without.
	Assumes object.ID
	// Notifications are those that its own declaration asks for.
	Notifications []config.Notification
}

// Need is a declaration, and the unit that has it.
type Need struct {
	Unit        string
	Declaration desired.Declaration
}

// Resolution is what the members' declarations come to.
type Resolution struct {
	// Children are sorted by name.
	Children []Child
	// Faults are the declarations that give no unit, and Notices say more of others. Both are by the unit that has them.
	Faults  map[string][]error
	Notices map[string][]string
	// Findings say what their declarations mean for a switch.
	Findings  map[string][]tool.Finding
	Listeners []Listener
	// Elsewhere are the declarations for other clusters. Each has that as its Problem, and a name that is not its alone.
	Elsewhere []Child
	// Dropped are the members that a complete render no longer declares.
	Dropped []string
	// Adrift are those that it would drop, if no render under way could declare them.
	Adrift []string
	// IsPending is set if more will be known once a member's standing changes.
	IsPending bool
	// Questions are those that the translations rest on. While one IsUnanswered, nothing else here holds.
	Questions    []declared.Question
	IsUnanswered bool
	// Settings are the platform's objects from which they have taken the tools' settings.
	Settings []desired.Declaration
}

// Resolver remembers translations, so that the cost of a Resolution follows what has changed. The zero value is ready.
type Resolver struct {
	home  declared.Home
	memo  map[Identity]*translated
	heard map[Identity]*heard
}

// claim is a declaration of a unit, by one member.
type claim struct {
	desired.Declaration
	by *Member
}

func (c claim) identity() Identity { return Identity{Account: c.by.Said.ServiceAccount, ID: c.ID} }

// hasValidNamespace matters since the namespace becomes a part of the names of Secrets, in which other signs have meanings.
func (c claim) hasValidNamespace() bool { return len(validation.IsDNS1123Label(c.ID.Namespace)) == 0 }

// resolution is one in progress.
type resolution struct {
	Resolution
	*Resolver
	// order has the members from the top down.
	order   []*Member
	members map[string]*Member
	// holders has the member that each identity is, and claims all declarations.
	holders map[Identity]*Member
	claims  map[Identity][]claim
	names   names
	// after has the declarations that each child goes after, by its name.
	after map[string][]object.ID
	kept  map[Identity]*translated
	// usage is that of the children so far, by the budgets that they count against.
	usage map[budget]usage
	// byKind has the names of all declarations by their kind and namespace. It is filled when first needed.
	byKind map[object.ID][]object.ID
}

// Resolve says which units the members declare.
func (r *Resolver) Resolve(f Members) Resolution {
	if !reflect.DeepEqual(r.home, f.Home) {
		r.home, r.memo = f.Home, nil
	}
	s := r.begin(f)
	for _, c := range s.winners() {
		s.admit(c)
	}
	r.memo = s.kept
	slices.SortFunc(s.Children, func(a, b Child) int { return strings.Compare(a.Spec.Name, b.Spec.Name) })
	s.link()
	s.listen()
	s.drop()
	return s.Resolution
}

func (r *Resolver) begin(f Members) *resolution {
	s := &resolution{
		Resolution: Resolution{Faults: map[string][]error{}, Notices: map[string][]string{}, Findings: map[string][]tool.Finding{}}, Resolver: r,
		members: map[string]*Member{}, holders: map[Identity]*Member{}, claims: map[Identity][]claim{},
		names: names{}, after: map[string][]object.ID{}, kept: map[Identity]*translated{}, usage: map[budget]usage{},
	}
	for i := range f.All {
		m := &f.All[i]
		s.order, s.members[m.Spec.Name], s.names[m.Spec.Name] = append(s.order, m), m, m.Spec.Origin.ID.Kind
		if m.Spec.IsDeclared() {
			s.holders[m.Spec.Origin.Identity] = m
		}
	}
	s.followAccounts()
	depths := make(map[*Member]int, len(s.order))
	for _, m := range s.order {
		depths[m] = len(s.ancestors(m))
	}
	slices.SortStableFunc(s.order, func(a, b *Member) int { return depths[a] - depths[b] })
	for _, m := range s.order {
		for _, d := range m.Said.Declarations {
			// A unit's own declaration fails that unit.
			if c := (claim{Declaration: d, by: m}); c.hasValidNamespace() || declaresUnit(c.ID) {
				s.claims[c.identity()] = append(s.claims[c.identity()], c)
			} else {
				s.notice(c, "has no effect, since its namespace is not valid")
			}
		}
	}
	return s
}

// followAccounts lets a unit stay the same one when its parent gets another account.
func (s *resolution) followAccounts() {
	for _, m := range s.order {
		origin, parent := &m.Spec.Origin, s.members[m.Spec.Origin.Parent]
		if parent == nil || parent.Said.ServiceAccount == origin.Account {
			continue
		}
		next := Identity{Account: parent.Said.ServiceAccount, ID: origin.ID}
		isSaid := slices.ContainsFunc(parent.Said.Declarations, func(d desired.Declaration) bool { return d.ID == origin.ID })
		if isSaid && s.holders[next] == nil {
			delete(s.holders, origin.Identity)
			origin.Identity, s.holders[next] = next, m
		}
	}
}

// ancestors returns a member's, nearest first.
func (s *resolution) ancestors(m *Member) (above []*Member) {
	for m = s.members[m.Spec.Origin.Parent]; m != nil && !slices.Contains(above, m); m = s.members[m.Spec.Origin.Parent] {
		above = append(above, m)
	}
	return above
}

// winners returns one claim for each unit. Those of units that exist come first, so that no limit pushes one out.
func (s *resolution) winners() []claim {
	var existing, fresh []claim
	isDecided := map[Identity]bool{}
	for _, m := range s.order {
		for _, d := range m.Said.Declarations {
			identity := claim{Declaration: d, by: m}.identity()
			if !declaresUnit(d.ID) || isDecided[identity] {
				continue
			}
			isDecided[identity] = true
			switch winner, ok := s.choose(identity); {
			case !ok:
			case s.holders[identity] != nil:
				existing = append(existing, winner)
			default:
				fresh = append(fresh, winner)
			}
		}
	}
	return append(existing, fresh...)
}

// choose keeps a unit with its parent for as long as that declares it, and reports the other claims.
func (s *resolution) choose(identity Identity) (winner claim, ok bool) {
	holder := s.holders[identity]
	valid := slices.DeleteFunc(slices.Clone(s.claims[identity]), func(c claim) bool { return s.isCycle(c, holder) })
	if len(valid) == 0 {
		return claim{}, false
	}
	isParent := func(c claim) bool { return holder != nil && c.by.Spec.Name == holder.Spec.Origin.Parent }
	first := max(slices.IndexFunc(valid, isParent), 0)
	for i, twin := range valid {
		if i != first {
			s.noteTwin(twin, valid[first])
		}
	}
	return valid[first], true
}

// isCycle also reports it. Other tools let a declaration be among the objects of its own folder.
func (s *resolution) isCycle(c claim, holder *Member) bool {
	if holder == c.by && translators.ToolOf(c.ID) != "" {
		return true
	}
	chain := append([]*Member{c.by}, s.ancestors(c.by)...)
	i := slices.Index(chain, holder)
	if i < 0 {
		return false
	}
	var names []string
	for _, m := range slices.Backward(chain[:i+1]) {
		names = append(names, m.Spec.Name)
	}
	s.fault(c, "the declarations form a cycle: %s -> %s", strings.Join(names, " -> "), holder.Spec.Name)
	return true
}

func (s *resolution) noteTwin(twin, winner claim) {
	a, _ := declared.Spec[json.RawMessage](twin.JSON)
	b, _ := declared.Spec[json.RawMessage](winner.JSON)
	switch {
	case twin.by.Standing == Rendering || winner.by.Standing == Rendering:
		s.IsPending = true // It may be moving.
	case translators.ToolOf(twin.ID) != "" && bytes.Equal(a, b):
		s.notice(twin, "is also declared by unit %s at %s", winner.by.Spec.Name, winner.At)
	default:
		s.fault(twin, "it is also declared by unit %s at %s", winner.by.Spec.Name, winner.At)
	}
}

func (s *resolution) fault(c claim, format string, args ...any) {
	s.Faults[c.by.Spec.Name] = append(s.Faults[c.by.Spec.Name], files.Errorf(c.At, "%s: %s", c.ID, fmt.Sprintf(format, args...)))
}

func (s *resolution) notice(c claim, format string, args ...any) {
	s.Notices[c.by.Spec.Name] = append(s.Notices[c.by.Spec.Name], fmt.Sprintf("%s: %s %s", c.At, c.ID, fmt.Sprintf(format, args...)))
}

// admit makes a child of a claim.
func (s *resolution) admit(c claim) {
	if !s.hasRoomFor(c) {
		return
	}
	t := s.translate(c)
	s.count(c, t)
	s.takeNotes(c, t)
	holder := s.holders[c.identity()]
	if why, isLeftAlone := errors.AsType[declared.LeftAloneError](t.err); isLeftAlone && holder == nil {
		s.notice(c, "%s", why)
		return
	}
	child := Child{Spec: Spec{Unit: t.unit.Unit}, At: c.At, Notices: t.unit.Notices, Assumes: t.unit.Assumes, Needs: []Need{{c.by.Spec.Name, c.Declaration}}}
	child.Spec.Origin = Origin{
		Identity: c.identity(), APIVersion: t.apiVersion, Parent: c.by.Spec.Name, ParentSource: SourceOf(c.by.Said.Unit),
		Suspended: t.unit.Suspended, Removal: t.unit.Removal, NeedsConsent: t.unit.NeedsConsent, NeedsNamespaces: t.unit.NeedsNamespaces,
	}
	if translators.ToolOf(c.ID) != "" {
		child.Spec.Origin.Edition = declared.Edition
	}
	if holder == nil && errors.Is(t.err, declared.ErrElsewhere) {
		s.notice(c, "is not run, since %v", t.err)
		child.Problem = t.err
		s.Elsewhere = append(s.Elsewhere, child)
		return
	}
	if holder != nil {
		child.Spec.Name = holder.Spec.Name
	} else {
		child.Spec.Name = s.names.give(t.unit.Name, c.identity())
	}
	if err := cmp.Or(t.err, checkAccountIsKept(holder, t.unit)); err != nil {
		child.Problem = files.Errorf(c.At, "%s: %w", c.ID, err)
	}
	child.Notifications = t.unit.Notifications
	s.takeFindings(c, t.unit.Findings)
	for _, id := range t.unit.Needs {
		if source, _ := s.find(c, id); source.by.Spec.Name != child.Spec.Name {
			child.Needs = append(child.Needs, Need{source.by.Spec.Name, source.Declaration})
		}
	}
	s.Children, s.after[child.Spec.Name] = append(s.Children, child), t.unit.After
}

func (s *resolution) takeNotes(c claim, t *translated) {
	s.IsUnanswered = s.IsUnanswered || errors.Is(t.err, declared.ErrUnanswered)
	for _, q := range t.notes.Questions {
		if !slices.Contains(s.Questions, q) {
			s.Questions = append(s.Questions, q)
		}
	}
	for _, id := range t.notes.Settings {
		found, _ := s.find(c, id)
		isNoted := slices.ContainsFunc(s.Settings, func(d desired.Declaration) bool { return d.ID == id })
		if !isNoted && speaksForTool(found.by.Said.Unit, id) {
			s.Settings = append(s.Settings, found.Declaration)
		}
	}
}

// speaksForTool reports whether a unit's declaration of a tool's settings may outlast it, and so count for all units.
// The platform's own may be confined too: by a project, or by an account of the tool's namespace.
func speaksForTool(unit config.Unit, setting object.ID) bool {
	isPlatforms := unit.ServiceAccount == "" || strings.HasPrefix(unit.ServiceAccount, setting.Namespace+"/")
	return !unit.IsConfined() || unit.Source == nil && isPlatforms
}

// checkAccountIsKept keeps a tenant from getting the agent's rights when the other tool's installation leaves git.
func checkAccountIsKept(holder *Member, next declared.Unit) error {
	if holder == nil || !holder.Spec.Derived.HasDefaultAccount || next.IsConfined() || next.NamesAccount {
		return nil
	}
	return fmt.Errorf("it had the account %s by a flag that git no longer has; give it a serviceAccountName", holder.Spec.ServiceAccount)
}

func declaresUnit(id object.ID) bool {
	return id.GroupKind() == kinds.Unit || id.GroupKind() == kinds.Folder || translators.ToolOf(id) != ""
}
