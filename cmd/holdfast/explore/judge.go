package explore

import (
	"bytes"
	"errors"
	"slices"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/units/declared"
	"github.com/holdfast-gitops/holdfast/internal/files"
	"github.com/holdfast-gitops/holdfast/render"
)

// judge tells the faults of a repository from what cannot be known here.
func (x *exploration) judge() {
	// A chart could declare anything too, but hardly any does.
	isAnyUnread := slices.ContainsFunc(x.units, func(u *Unit) bool {
		isUnread := u.Skipped != "" || u.Err != nil
		return isUnread && u.Helm == nil
	})
	for _, u := range x.units {
		switch {
		case u.IsDropped:
		case !u.isNamed:
			u.Skipped = "what unit " + u.Origin.Parent + " declares is not known"
		case errors.Is(u.refusal, declared.ErrUndeclared) && isAnyUnread:
			u.Skipped = u.refusal.Error() + " (or it is in a unit that was not rendered)"
		case u.refusal != nil:
			u.Err = u.refusal
		default:
			u.noteMissing(isAnyUnread)
		}
		if u.Err != nil && u.hasUnsetVariable() {
			u.Skipped, u.Err = "its declaration has a variable without a value here: "+u.Err.Error(), nil
		}
	}
}

func (u *Unit) noteMissing(mayBeUnread bool) {
	for _, name := range u.missing {
		err := files.Errorf(u.At, "%s depends on %s, which nothing declares", u.Origin.ID, name)
		if mayBeUnread {
			u.Remarks = append(u.Remarks, err.Error()+" (or it is in a unit that was not rendered)")
		} else {
			u.Err = errors.Join(u.Err, err)
		}
	}
}

// hasUnsetVariable reports whether the unit's fault may come from a variable that only a cluster has.
func (u *Unit) hasUnsetVariable() bool {
	return u.mayLackVariables && !errors.Is(u.Err, declared.ErrRefused) && bytes.Contains(u.declaration, []byte("${"))
}

// lacksVariables reports whether some of the unit's are in no file.
func (u *Unit) lacksVariables() bool {
	return slices.ContainsFunc(config.Unit{VarsFrom: u.VarsFrom}.DataSources(), func(from render.Data) bool {
		return u.last == nil || u.last.data[from] == nil
	})
}
