package promotion

import (
	"cmp"

	"github.com/holdfast-gitops/holdfast/agent/promotion/fleet"
	"github.com/holdfast-gitops/holdfast/agent/rollout"
)

// subjectOf returns the unit that a unit's gate asks other clusters about.
func (p *Promoter) subjectOf(u *rollout.Unit) fleet.Subject {
	if named := u.Spec.Gate().Unit; named != "" {
		return fleet.Subject{Name: named}
	}
	subject := ownSubject(u)
	subject.Known = p.known
	return subject
}

func ownSubject(u *rollout.Unit) fleet.Subject {
	return fleet.Subject{Name: cmp.Or(u.Spec.Derived.ListedAs, u.Name), Origin: OriginOf(u)}
}

// OriginOf returns what is the same for a unit in every cluster.
func OriginOf(u *rollout.Unit) fleet.Origin {
	if !u.Spec.IsDeclared() {
		return fleet.Origin{}
	}
	return fleet.Origin{DeclaredBy: u.Spec.Origin.ID.String(), WrittenName: u.Spec.WrittenName()}
}
