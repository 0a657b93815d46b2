package prune

import (
	"fmt"
	"strings"

	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/object/policy"
)

// These guards look at one object, whatever other units declare. A protection is
// final: the object is released. A hold lasts until someone consents.

const needsConfirmation = "it is marked to need confirmation"

// Disposable returns the verdict on deleting an object in order to create it again.
// No consent counts here, so anything but Ask or Delete is a refusal.
func Disposable(e inventory.Entry, facts Facts) Verdict {
	option := optionOf(e, facts, false)
	if verdict, protected := protection(e, option, false, facts); protected {
		return verdict
	}
	if option == policy.PruneConfirm {
		return Verdict{Action: Hold, Why: needsConfirmation}
	}
	if verdict := holdForContent(e, facts); verdict.decides() {
		return verdict
	}
	return Verdict{Action: Delete}
}

// MayGoWithAUnit reports whether the options count that an object has for the removal of its whole unit.
func (v View) MayGoWithAUnit(e inventory.Entry) bool { return v.unit.Removed || e.WasMoving() }

// optionOf is the more careful of the options in git and on the live object, except
// that consent on the live object answers git's request for it.
func optionOf(e inventory.Entry, facts Facts, unitRemoved bool) policy.Prune {
	inGit := e.Options().PruneIf(unitRemoved)
	if facts.Option == policy.PruneAllow && inGit != policy.PruneNever {
		return policy.PruneAllow
	}
	return max(facts.Option, inGit)
}

func protection(e inventory.Entry, option policy.Prune, keepRemoved bool, facts Facts) (verdict Verdict, protected bool) {
	if why := standingProtection(e, option, keepRemoved); why != "" {
		return Verdict{Action: Release, Why: why}, true
	}
	if verdict, found := facts.consult(Alias, Release, "git declares it %s", "whether git declares it otherwise cannot be told"); found {
		return verdict, true
	}
	verdict, protected = facts.consult(AgentPart, Release, "the agent itself needs %s", "whether the agent needs it cannot be told")
	return verdict, protected
}

func standingProtection(e inventory.Entry, option policy.Prune, keepRemoved bool) string {
	switch {
	case option == policy.PruneNever:
		return "it is marked never to be pruned"
	case e.Preexisting:
		return "it existed before the agent wrote to it"
	case e.Options().Apply == policy.ApplySkip:
		return "it is marked to be skipped"
	case keepRemoved:
		return "the unit does not prune"
	case isSystemNamespace(e.ID):
		return "it is one of Kubernetes' own namespaces"
	default:
		return ""
	}
}

func isSystemNamespace(id object.ID) bool {
	return id.GroupKind() == kinds.Namespace && (id.Name == "default" || strings.HasPrefix(id.Name, "kube-"))
}

// consult gives the action if a question has found something, and a hold if it has failed.
func (f Facts) consult(question Question, action Action, found, failed string) (verdict Verdict, decided bool) {
	answer, answered := f.Answers[question]
	switch {
	case !answered:
		return Verdict{Action: Ask, Question: question}, true
	case answer.Err != nil && question == Contents:
		return Verdict{Action: Hold, Code: Unlisted, Why: failed + ": " + answer.Err.Error()}, true
	case answer.Found != "":
		return Verdict{Action: action, Why: fmt.Sprintf(found, answer.Found)}, true
	case answer.Err != nil:
		return Verdict{Action: Hold, Code: Unknown, Why: failed + ": " + answer.Err.Error()}, true
	default:
		return Verdict{}, false
	}
}

// shelter is the one hold that consent does not release: consent to delete a
// Namespace or CRD is none to delete an object that is marked never to be pruned.
func shelter(e inventory.Entry, facts Facts) (verdict Verdict, held bool) {
	if !kinds.IsContainer(e.ID) {
		return Verdict{}, false
	}
	verdict, held = facts.consult(Sheltered, Hold, "it holds %s, marked never to be pruned, which no consent overrides", unlisted)
	if verdict.Code != Unknown {
		return verdict, held
	}
	// Such an object may be among those that cannot be listed. Only someone who was told can take that risk.
	if e.Removal.Approved && e.Removal.Unlisted {
		return Verdict{}, false
	}
	verdict.Code = Unlisted
	return verdict, true
}

// WithoutRights returns the verdict on an object of a removed unit whose account may no longer delete it.
func WithoutRights(e inventory.Entry, exists bool) Verdict {
	if !exists {
		return Verdict{Action: Forget}
	}
	return OutOfReach(e, "its unit's ServiceAccount may no longer delete it")
}

// OutOfReach returns the verdict on an object that its unit may not touch. The agent
// does not lend its own rights to a deletion, so all that consent can do is let go.
func OutOfReach(e inventory.Entry, why string) Verdict {
	if e.Removal.Approved {
		return Verdict{Action: Release, Why: why}
	}
	return Verdict{Action: Hold, Why: why + ", so approval leaves it in place"}
}
