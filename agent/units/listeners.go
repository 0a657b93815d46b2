package units

import (
	"slices"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/units/declared"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/interop/tool"
	"github.com/holdfast-gitops/holdfast/interop/translators"
	"github.com/holdfast-gitops/holdfast/object"
)

// maxListenersOfTenant bounds the receivers that one account has the agent call, and the tokens that it has it try.
const maxListenersOfTenant = 100

// Listener is a Listening with whoever has declared it.
type Listener struct {
	declared.Listening
	Unit string
	// Account reads its Secrets. It is empty for the platform.
	Account string
}

// heard is a Listening with the declarations that it was made from.
type heard struct {
	declared.Listening
	from map[object.ID]desired.Declaration
}

// listen finds the Listeners among the members' declarations.
func (s *resolution) listen() {
	kept, counts := map[Identity]*heard{}, map[string]int{}
	for _, m := range s.order {
		for _, d := range m.Said.Declarations {
			c, account := claim{Declaration: d, by: m}, m.Said.ServiceAccount
			i := slices.IndexFunc(translators.All, func(t declared.Translator) bool { return t.Listens != nil && t.Listens(d.ID) })
			if i < 0 || kept[c.identity()] != nil || !c.hasValidNamespace() {
				continue
			}
			if counts[account]++; account != "" && counts[account] > maxListenersOfTenant {
				s.notice(c, "has no effect, since the account %s has more than the limit of %d such objects", account, maxListenersOfTenant)
				continue
			}
			h := s.hear(c, translators.All[i])
			kept[c.identity()] = h
			s.takeFindings(c, h.Findings)
			s.Listeners = append(s.Listeners, Listener{Listening: h.Listening, Unit: m.Spec.Name, Account: account})
		}
	}
	s.heard = kept
}

func (s *resolution) hear(c claim, translator declared.Translator) *heard {
	if h := s.heard[c.identity()]; h != nil && h.from[c.ID].Says(c.Declaration) && s.findsSame(c, h.from) {
		return h
	}
	h := &heard{from: map[object.ID]desired.Declaration{c.ID: c.Declaration}}
	h.Listening = translator.Listen(c.Declaration, func(id object.ID) (desired.Declaration, bool) {
		found, ok := s.find(c, id)
		h.from[id] = found.Declaration
		return found.Declaration, ok
	})
	return h
}

func (s *resolution) findsSame(c claim, before map[object.ID]desired.Declaration) bool {
	for id, d := range before {
		if now, _ := s.find(c, id); !now.Says(d) {
			return false
		}
	}
	return true
}

// takeFindings gives them to the unit that has the declaration. A loss is also a notice.
func (s *resolution) takeFindings(c claim, all []tool.Finding) {
	name := c.by.Spec.Name
	for _, f := range all {
		if s.Findings[name] = append(s.Findings[name], f.At(c.At)); f.Level == tool.Lost {
			s.Notices[name] = append(s.Notices[name], c.At.String()+": "+f.Text)
		}
	}
}

// Listeners returns those that the units declare. The list must not be changed.
func (t *Tree[U]) Listeners() []Listener { return t.listeners }

// Reach says whether a unit's source can be read, and could be before.
type Reach int

// The values of Reach.
const (
	SourceIsRead Reach = iota
	SourceIsInDoubt
)

// NotificationsOf returns the targets that declarations give a unit. A tenant hears only of its own account, and of what it declares.
func (t *Tree[U]) NotificationsOf(u U, reach Reach) []config.Notification {
	n := u.node()
	all := slices.Clone(n.Declaration.Notifications)
	for _, l := range t.listeners {
		if l.Subscription == nil || !n.isSelectedBy(l.Subscription, reach) {
			continue
		}
		isAbove := slices.ContainsFunc(t.Ancestors(u), func(above U) bool { return above.node().Name == l.Unit })
		if l.Account == "" || l.Account == n.Spec.ServiceAccount || isAbove {
			all = append(all, l.target())
		}
	}
	for i := range all {
		all[i].Units = []string{n.Name}
	}
	return all
}

// NotificationsOfAgent returns the targets that declarations give the agent's own record.
func (t *Tree[U]) NotificationsOfAgent() (all []config.Notification) {
	for _, l := range t.listeners {
		if l.Subscription != nil && l.Subscription.HearsAgent && l.Account == "" {
			all = append(all, l.target())
		}
	}
	return all
}

func (l Listener) target() config.Notification {
	to := l.Subscription.To
	to.Declared.Reader = l.Account
	return to
}

func (n *Node) isSelectedBy(s *declared.Subscription, reach Reach) bool {
	if !n.Spec.IsDeclared() {
		return s.HearsRoot && len(n.Spec.Read) > 0
	}
	selects := func(all []declared.Selector, d desired.Declaration) bool {
		return slices.ContainsFunc(all, func(selector declared.Selector) bool { return selector.Selects(d) })
	}
	// One that is removed has no declaration any more.
	return selects(s.Units, desired.Declaration{ID: n.Spec.Origin.ID}) || slices.ContainsFunc(n.Declaration.Needs, func(need Need) bool {
		isOwn := need.Declaration.ID == n.Spec.Origin.ID
		return isOwn && selects(s.Units, need.Declaration) || reach == SourceIsInDoubt && selects(s.Sources, need.Declaration)
	})
}
