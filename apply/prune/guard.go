// Package prune decides what becomes of an object that its unit has dropped. A
// verdict is a function of one desired state, the inventory, and facts about the
// cluster. A fact that is lacking is asked for, and one that cannot be had holds.
package prune

import (
	"fmt"

	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/apply/plan"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/object/policy"
)

// Action is what is done about a removal.
type Action int

// The actions. Only Delete and Release touch the object.
const (
	// Stop ends the pass, because the unit has another target by now.
	Stop Action = iota
	// Ask wants the answer to the verdict's question, and then another verdict.
	Ask
	// AwaitRenders keeps the object until it can be told whether it has moved.
	AwaitRenders
	// Wait keeps the object until something happens in another unit or the cluster.
	Wait
	// Keep leaves the object as it is, with nothing to say.
	Keep
	// Hold keeps the object until someone consents.
	Hold
	// Forget drops the entry of an object that is gone.
	Forget
	// Release stops managing the object.
	Release
	Delete
)

// Code says which rule gave a verdict.
type Code int

// The codes that callers act on. Other rules have Plain.
const (
	Plain Code = iota
	// Moving is for an object that a sibling declares, or has handed over.
	Moving
	// MayHaveMoved is for an object that a broken sibling may declare, or a renamed one.
	MayHaveMoved
	// OutOfTurn is for an agreed deletion that another must go before.
	OutOfTurn
	// AwaitsHooks is for an agreed deletion that the unit's delete hooks must go before.
	AwaitsHooks
	// Unknown is for a fact that could not be read, and Unlisted is that for the contents.
	Unknown
	Unlisted
)

// Verdict is what the guards make of one removal.
type Verdict struct {
	Action   Action
	Code     Code
	Question Question
	// Why is kept with a hold, and shown with a wait or a release.
	Why string
}

// Pass is one look at a unit's removals, at the end of a sync.
type Pass struct {
	Order  plan.Order
	Ending plan.Ending
	// Due is the phase of the unit's delete hooks that is still to run, if any, and HookFailure why it cannot.
	Due         policy.Phase
	HookFailure string
}

// sparesForHooks keeps what a delete hook may need: before pre-delete hooks everything, and
// before post-delete hooks a namespace to run in and what earlier hooks have left.
func (p Pass) sparesForHooks(e inventory.Entry) bool {
	return p.Due == policy.PreDelete || p.Due == policy.PostDelete && OutlastsHooks(e)
}

// OutlastsHooks reports whether post-delete hooks run while a removed unit still has the object.
func OutlastsHooks(e inventory.Entry) bool {
	return e.Newest().Hook || e.ID.GroupKind() == kinds.Namespace || e.IsLeaving() && e.Removal.IsShared
}

func (p Pass) goesBack() bool { return p.Order.Render != nil && p.Order.Render.Past }

// View is the desired state and the inventory, as one unit sees them.
type View struct {
	state       *desired.State
	inventories *inventory.Owners
	unit        *desired.Unit
	inv         *inventory.View
}

// See returns a unit's View.
func See(state *desired.State, inventories *inventory.Owners, unit string) View {
	return View{state: state, inventories: inventories, unit: state.Unit(unit), inv: inventories.Find(unit)}
}

// Judge returns the verdict on an entry that is leaving. Delete holds only for this
// View, so it must be of the newest desired state just before the request.
func (v View) Judge(pass Pass, e inventory.Entry, facts Facts) Verdict {
	if !pass.Order.Stands(v.state) {
		return Verdict{Action: Stop}
	}
	if sharer := v.Sharer(e); sharer != "" {
		return leaveTo(sharer, e, facts)
	}
	doubt := v.doubt(pass)
	if verdict, claimed := v.claims(e, doubt); claimed {
		return verdict
	}
	if verdict, decided := judgePresence(e, facts); decided {
		return verdict
	}
	if verdict, protected := v.judgeProtection(pass, e, facts); protected {
		return verdict
	}
	if successor := v.successor(e.ID); successor != nil && !e.Removal.Approved {
		return Verdict{Action: Hold, Why: fmt.Sprintf(
			"unit %s declares it with another source or service account; annotate it with %s: never to let that unit adopt it", successor.Name, object.AnnotationPrune)}
	}
	hold, held := v.holdUnlessConsented(pass, e, facts)
	inDoubt := doubt.Action == Hold && !e.Removal.Approved && !v.isSpentHook(e)
	switch {
	case hold.Action == Ask:
		return hold
	case held && inDoubt:
		// Approval releases every hold, so all of them must be seen.
		return Verdict{Action: Hold, Code: max(hold.Code, doubt.Code), Why: hold.Why + "; " + doubt.Why}
	case held:
		return hold
	case inDoubt:
		return doubt
	case pass.sparesForHooks(e):
		return Verdict{Action: Wait, Code: AwaitsHooks}
	}
	return judgeTurn(e, facts)
}

func judgePresence(e inventory.Entry, facts Facts) (verdict Verdict, decided bool) {
	switch {
	case facts.Live == Unread:
		return Verdict{Action: Ask, Question: Presence}, true
	case facts.Live == Gone && !e.Removal.Final && e.Applied != nil:
		return Verdict{Action: Keep}, true // Repair still answers for it.
	case facts.Live == Gone:
		return Verdict{Action: Forget}, true
	case facts.Live == Stranger || e.Provisional:
		return Verdict{Action: Release, Why: "someone else has created it since"}, true
	case facts.Live == Terminating || facts.Live == Paused:
		return Verdict{Action: Keep}, true
	default:
		return Verdict{}, false
	}
}

func (v View) judgeProtection(pass Pass, e inventory.Entry, facts Facts) (verdict Verdict, protected bool) {
	for _, tool := range v.unit.Reads.Tools() {
		if tool.Owns(e.ID, manifest.Parse(e.Newest().Manifest)) {
			return Verdict{Action: Release, Why: "it is " + tool.Title + "'s own"}, true
		}
	}
	verdict, protected = protection(e, optionOf(e, facts, v.MayGoWithAUnit(e)), v.unit.KeepRemoved, facts)
	if protected && verdict.Action != Release {
		return verdict, true
	}
	if !protected && pass.goesBack() && e.Adopted {
		verdict, protected = Verdict{Action: Release, Why: "it existed before the commit that is undone"}, true
	}
	if successor := v.successor(e.ID); successor != nil && e.Newest().Hook {
		verdict, protected = Verdict{Action: Release, Why: "it is a hook of unit " + successor.Name + " now"}, true
	}
	if protected && !e.Removal.Final {
		return Verdict{Action: Keep}, true
	}
	return verdict, protected
}

func judgeTurn(e inventory.Entry, facts Facts) Verdict {
	answer, answered := facts.Answers[GoesFirst]
	switch {
	case !answered:
		return Verdict{Action: Ask, Question: GoesFirst}
	case answer.Err != nil:
		return Verdict{Action: Hold, Code: Unknown, Why: "what must go before it cannot be told: " + answer.Err.Error()}
	case answer.Found != "":
		return Verdict{Action: Wait, Code: OutOfTurn, Why: fmt.Sprintf("%s is kept until %s", e.ID, answer.Found)}
	default:
		return Verdict{Action: Delete}
	}
}

// Amendment keeps with the removal whether the verdict holds the deletion. It is nil for a verdict that does not say.
func (v Verdict) Amendment() Amendment {
	switch v.Action {
	case Hold:
		return func(r *inventory.Removal) {
			// Consent that was given without this news does not cover it.
			r.Approved = r.Approved && v.Code != Unlisted
			r.Hold, r.Unlisted = v.Why, v.Code == Unlisted
		}
	case Wait, Keep, Delete:
		return func(r *inventory.Removal) { r.Hold = "" }
	default:
		return nil
	}
}

// HoldsUpHooks reports whether the verdict leaves it open that the unit's object goes, so that no
// delete hook may run yet. Helm runs them without deleting what is in a chart's crds folders.
func (v Verdict) HoldsUpHooks(e inventory.Entry) bool {
	switch v.Action {
	case Hold:
		return !e.IsLeaving() || !e.Removal.IsShared
	case Keep:
		return e.Pause != "" || e.IsLeaving() && !e.Removal.Final
	default:
		return v.Code != AwaitsHooks
	}
}

// DependsOnOthers reports whether news of another unit or object may change a
// verdict. What a Namespace or CRD holds may be another unit's, and about to go.
func (v Verdict) DependsOnOthers(id object.ID) bool {
	if v.Action == Hold {
		return v.Code != Plain || kinds.IsContainer(id)
	}
	return v.Action == Wait && v.Code != AwaitsHooks || v.Action == AwaitRenders
}
