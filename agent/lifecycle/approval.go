package lifecycle

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/apply/plan"
	"github.com/holdfast-gitops/holdfast/object"
)

// HeldToken stands for the held deletions of all units.
func (m *Machine) HeldToken() string {
	var tokens []string
	for _, u := range m.units {
		if u.Health.Token != "" {
			tokens = append(tokens, u.Health.Token)
		}
	}
	if len(tokens) < 2 {
		return strings.Join(tokens, "")
	}
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(strings.Join(tokens, " "))))
}

// distribute passes a token on the agent's record to the units that it is for.
func (m *Machine) distribute(token string) {
	isForAll, isKnown := token == m.HeldToken(), false
	for _, u := range m.units {
		held := u.Health.Token
		if held == token || isForAll && held != "" {
			u.Asked.Approval, isKnown = held, true
			m.do(Queue{Unit: u.Name})
		}
	}
	if !isKnown {
		m.refuseApproval("", token)
		m.Board.Answered = token
	}
}

func (m *Machine) concludeApproval(u *Unit, token string, approval plan.Approval) {
	if approval == plan.ApprovalUnread {
		return
	}
	if approval == plan.ApprovalStale {
		m.refuseApproval(u.Name, token)
	}
	if u.Asked.Approval == token {
		u.Asked.Approval = ""
	}
	if u.Board.Requests.ApprovePrune == token {
		u.Board.Answered = token
	}
	hasAgentsToken := func(u *Unit) bool { return u.Asked.Approval != "" && u.Asked.Approval != u.Board.Requests.ApprovePrune }
	if !slices.ContainsFunc(m.units, hasAgentsToken) {
		m.Board.Answered = m.Board.Requests.ApprovePrune
	}
}

func (m *Machine) refuseApproval(unit, token string) {
	m.warn(unit, "ApprovalRefused", fmt.Sprintf("%s %.40q does not stand for the deletions now held, so nothing was deleted; see %s",
		object.AnnotationApprovePrune, token, object.AnnotationHeldPrune))
}

// TokenCleared says that a record no longer has a token that was answered.
type TokenCleared struct{ Unit, Token string }

func (e TokenCleared) happen(m *Machine) {
	if b := m.BoardOf(e.Unit); b != nil && b.Answered == e.Token {
		b.Answered = ""
	}
}
