package lifecycle

import (
	"fmt"
	"slices"

	"github.com/holdfast-gitops/holdfast/agent/rollout"
	"github.com/holdfast-gitops/holdfast/apply/plan"
	"github.com/holdfast-gitops/holdfast/object"
)

// distribute passes a token on the agent's record to the units that it is for.
func (m *Machine) distribute(token string) {
	isForAll, isKnown := token == m.HeldToken(), false
	for _, u := range m.Units() {
		held := u.Health.Token
		if held == token || isForAll && held != "" {
			u.Asked.Approval, isKnown = held, true
			m.do(Queue{Unit: u.Name})
		}
	}
	if !isKnown {
		m.refuseApproval("", token)
		m.Requests.Answered = token
	}
}

func (m *Machine) concludeApproval(u *rollout.Unit, token string, approval plan.Approval) {
	if approval == plan.ApprovalUnread {
		return
	}
	if approval == plan.ApprovalStale {
		m.refuseApproval(u.Name, token)
	}
	if u.Asked.Approval == token {
		u.Asked.Approval = ""
	}
	if u.Requests.InForce.ApprovePrune == token {
		u.Requests.Answered = token
	}
	hasAgentsToken := func(u *rollout.Unit) bool {
		return u.Asked.Approval != "" && u.Asked.Approval != u.Requests.InForce.ApprovePrune
	}
	if !slices.ContainsFunc(m.Units(), hasAgentsToken) {
		m.Requests.Answered = m.Requests.InForce.ApprovePrune
	}
}

func (m *Machine) refuseApproval(unit, token string) {
	m.warn(unit, "ApprovalRefused", fmt.Sprintf("%s %.40q does not stand for the deletions now held, so nothing was deleted; see %s",
		object.AnnotationApprovePrune, token, object.AnnotationHeldPrune))
}

// TokenCleared says that a record no longer has a token that was answered.
type TokenCleared struct{ Unit, Token string }

func (e TokenCleared) happen(m *Machine) {
	if b := m.RequestsOf(e.Unit); b != nil && b.Answered == e.Token {
		b.Answered = ""
	}
}
