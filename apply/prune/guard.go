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
	// none is the verdict of a rule that has nothing against the deletion.
	none Action = iota
	// Stop ends the pass, because the unit has another target by now.
	Stop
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
	// Moving is for an object that another unit declares, or has handed over.
	Moving
	// MayHaveMoved is for an object that an unknown unit may declare, or a renamed one.
	MayHaveMoved
	// OfOthers is for any other hold that news of another unit may end.
	OfOthers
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

func (v Verdict) decides() bool { return v.Action != none }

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
	barred      Barred
}

// See returns a unit's View.
func See(state *desired.State, inventories *inventory.Owners, unit string) View {
	return View{state: state, inventories: inventories, unit: state.Unit(unit), inv: inventories.Find(unit)}
}

// A rule returns the zero Verdict if it has nothing against a deletion.
type rule func(View, Pass, inventory.Entry, Facts) Verdict

// A deletion needs a reason: without consent, all four rules must let it pass. The first two say whether git means
// the object to go, and only approval overrides them. The others say what would be lost, and prune: allow overrides them too.
var (
	rulesOfIntent = []rule{View.aChangeAskedForIt, View.nobodyTakesItOver}
	rulesOfLoss   = []rule{View.gitCanBringItBack, View.nothingNeedsIt, View.needsNoConfirmation}
)

// Judge returns the verdict on an entry that is leaving. Delete holds only for this
// View, so it must be of the newest desired state just before the request.
func (v View) Judge(pass Pass, e inventory.Entry, facts Facts) Verdict {
	if !pass.Order.Stands(v.state) {
		return Verdict{Action: Stop}
	}
	if sharer := v.Sharer(e); sharer != "" {
		return leaveTo(sharer, e, facts)
	}
	doubt := v.doubt(pass, e)
	if verdict := v.tooEarly(e, doubt); verdict.decides() {
		return verdict
	}
	if verdict, decided := judgePresence(e, facts); decided {
		return verdict
	}
	if verdict, protected := v.judgeProtection(pass, e, facts); protected {
		return verdict
	}
	if e.Removal.Approved {
		doubt = Verdict{}
	}
	switch verdict := together(v.loss(pass, e, facts), doubt); {
	case verdict.decides():
		return verdict
	case pass.sparesForHooks(e):
		return Verdict{Action: Wait, Code: AwaitsHooks}
	default:
		return judgeTurn(e, facts)
	}
}

// doubt asks the rules of intent, which need no facts. A wait goes before a hold, since the object may not be going at all.
func (v View) doubt(pass Pass, e inventory.Entry) (doubt Verdict) {
	if pass.HookFailure != "" {
		doubt = Verdict{Action: Hold, Why: pass.HookFailure}
	}
	for _, rule := range rulesOfIntent {
		verdict := rule(v, pass, e, Facts{})
		if verdict.Action == Wait || verdict.Action == AwaitRenders {
			return verdict
		}
		doubt = together(doubt, verdict)
	}
	return doubt
}

// tooEarly decides for an object that needs no look at the cluster yet.
func (v View) tooEarly(e inventory.Entry, doubt Verdict) Verdict {
	switch child := v.unit.Hierarchy.Leaving; {
	case v.isSpentHook(e):
		return Verdict{}
	case doubt.decides() && doubt.Action != Hold:
		return doubt
	case !e.Removal.Final && !doubt.decides():
		return Verdict{Action: AwaitRenders} // A render has ended since the removals were settled.
	case child != "" && !e.Newest().Hook:
		// That unit's own removal may need its namespace, its account or its Secrets.
		return Verdict{Action: Wait, Code: Moving, Why: fmt.Sprintf("%s is kept until unit %s is removed", e.ID, child)}
	default:
		return Verdict{}
	}
}

// loss asks the rules of loss, unless someone has consented.
func (v View) loss(pass Pass, e inventory.Entry, facts Facts) (loss Verdict) {
	if e.Removal.Approved || optionOf(e, facts, v.MayGoWithAUnit(e)) == policy.PruneAllow {
		verdict, _ := shelter(e, facts)
		return verdict
	}
	for _, rule := range rulesOfLoss {
		if loss = together(loss, rule(v, pass, e, facts)); loss.Action == Ask {
			break
		}
	}
	return loss
}

// together names the reasons of both holds, since one approval ends them all. A question goes before a hold, and a hold before a wait.
func together(a, b Verdict) Verdict {
	switch {
	case a.Action == Hold && b.Action == Hold:
		return Verdict{Action: Hold, Code: max(a.Code, b.Code), Why: a.Why + "; " + b.Why}
	case a.Action == Ask, !b.decides(), a.Action == Hold && b.Action != Ask:
		return a
	default:
		return b
	}
}

// needsNoConfirmation holds what people have asked to confirm: one object by its mark, or many by pruneLimit.
func (v View) needsNoConfirmation(pass Pass, e inventory.Entry, facts Facts) Verdict {
	switch {
	case optionOf(e, facts, v.MayGoWithAUnit(e)) == policy.PruneConfirm:
		return Verdict{Action: Hold, Why: needsConfirmation}
	case v.unit.ConfirmRemovals && !v.isSpentHook(e) && (!v.unit.Removed || !e.Newest().Hook):
		return Verdict{Action: Hold, Why: "the unit prunes only with consent"}
	case e.Removal.Bulk != "":
		return Verdict{Action: Hold, Why: e.Removal.Bulk}
	case e.Reprieved && pass.goesBack():
		return Verdict{Action: Hold, Why: "its deletion was held before, and never approved"}
	default:
		return Verdict{}
	}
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
		isOrdinary := e.ID.Group != "" && e.ID.Group == tool.OrdinaryGroup
		if !isOrdinary && tool.Owns(e.ID, manifest.Parse(e.Newest().Manifest)) {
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
	if !protected && v.unit.LeavesDefinitions && e.ID.GroupKind() == kinds.CRD {
		verdict, protected = Verdict{Action: Release, Why: "such a unit deletes no CRD"}, true
	}
	if !protected && v.isLeftByHelm(e) {
		verdict, protected = Verdict{Action: Release, Why: "it is a hook, which Helm leaves at an uninstall too"}, true
	}
	if protected && !e.Removal.Final {
		return Verdict{Action: Keep}, true
	}
	return verdict, protected
}

// isLeftByHelm is for a hook that may hold something, such as the Secret that an install has generated.
func (v View) isLeftByHelm(e inventory.Entry) bool {
	if !v.unit.Removed || !e.Newest().Hook || kinds.Ends(e.ID) {
		return false
	}
	options, chart := e.Options(), v.inv.Meta().Release
	return options.IsHelms && !options.DeleteOnSuccess && chart.Declares(e.Newest().Source) && !chart.AsTemplate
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
