package explore

import (
	"bytes"
	"errors"
	"slices"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/agent/units/declared"
	"github.com/holdfast-gitops/holdfast/internal/files"
	"github.com/holdfast-gitops/holdfast/internal/treewalk"
	"github.com/holdfast-gitops/holdfast/render"
)

// conclude puts the units in order, and tells the faults of a repository from what cannot be known here.
func (x *exploration) conclude(listed []*node, blocked map[string]error) (found []*Unit) {
	// A chart could declare anything too, but hardly any does.
	isAnyUnread := slices.ContainsFunc(x.Units(), func(n *node) bool { return (n.isUnread() || blocked[n.Name] != nil) && n.Spec.Helm == nil })
	below := slices.DeleteFunc(slices.Clone(x.Units()), func(n *node) bool { return !n.Spec.IsDeclared() })
	slices.SortStableFunc(below, func(a, b *node) int { return a.Spec.Origin.ID.Compare(b.Spec.Origin.ID) })
	for _, n := range treewalk.Walk(append(listed, below...), func(n *node) (name, parent string) { return n.Name, n.Spec.Origin.Parent }) {
		u := n.asUnit()
		u.Err = errors.Join(blocked[n.Name], u.Err)
		u.judge(n.Declaration, isAnyUnread)
		if u.Err != nil && !errors.Is(u.Err, declared.ErrRefused) && x.hasUnsetVariable(n) {
			u.Skipped, u.Err = "its declaration has a variable without a value here: "+u.Err.Error(), nil
		}
		found = append(found, u)
	}
	return found
}

func (n *node) asUnit() *Unit {
	u := &Unit{Spec: n.Spec, Rendered: n.Rendered, At: n.Declaration.At, Skipped: n.Skipped, Err: n.Err, Faults: n.Faults, Remarks: slices.Clip(n.Notes), Elsewhere: n.Elsewhere, Findings: n.Findings}
	if needs := n.Declaration.Needs; len(needs) > 0 {
		u.Declaration = needs[0].Declaration.JSON
	}
	for _, notice := range n.Declaration.Notices {
		u.Remarks = append(u.Remarks, u.At.String()+": "+u.Origin.ID.String()+": "+notice)
	}
	return u
}

func (u *Unit) judge(declaration units.Child, isAnyUnread bool) {
	const doubt = " (or it is in a unit that was not rendered)"
	switch refusal := declaration.Problem; {
	case errors.Is(refusal, declared.ErrUndeclared) && isAnyUnread:
		u.Skipped = refusal.Error() + doubt
		return
	case refusal != nil:
		u.Err = refusal
		return
	}
	for _, name := range declaration.Missing {
		err := files.Errorf(u.At, "%s depends on %s, which nothing declares", u.Origin.ID, name)
		if isAnyUnread {
			u.Remarks = append(u.Remarks, err.Error()+doubt)
		} else {
			u.Err = errors.Join(u.Err, err)
		}
	}
}

// hasUnsetVariable reports whether a unit's declaration may have a variable that only a cluster has the value of.
func (x *exploration) hasUnsetVariable(n *node) bool {
	parent := x.Parent(n)
	if parent == nil || !bytes.Contains(n.Declaration.Needs[0].Declaration.JSON, []byte("${")) {
		return false
	}
	return slices.ContainsFunc(config.Unit{VarsFrom: parent.Spec.VarsFrom}.DataSources(), func(from render.Data) bool {
		return parent.last == nil || parent.last.data[from] == nil
	})
}
