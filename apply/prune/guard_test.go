package prune_test

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/apply/plan"
	"github.com/holdfast-gitops/holdfast/apply/prune"
	"github.com/holdfast-gitops/holdfast/internal/testing/scene"
	"github.com/holdfast-gitops/holdfast/object/policy"
)

// removal is a scene in which unit a has dropped some objects, and keeps another.
type removal struct {
	// dropped defaults to "x". The first is the one that is judged.
	dropped []string
	// unit changes a, and entry the object's.
	unit    func(*desired.Unit)
	entry   func(*inventory.Entry)
	failing bool
	others  []desired.Unit
	// later replaces units after the removals have been settled.
	later []desired.Unit
	// barred are the units whose account may not write it.
	barred  []string
	live    prune.Live
	outside string
	option  policy.Prune
	answers map[prune.Question]prune.Answer

	want prune.Action
	says string
}

func (r removal) judge() prune.Verdict {
	if r.dropped == nil {
		r.dropped = []string{"x"}
	}
	inventories, a := scene.Applied(map[string][]string{"a": append(r.dropped, "kept")}), scene.Following("a", "kept")
	inv, id := inventories.Of("a"), scene.Render(r.dropped[0]).Manifests[0].ID
	for _, m := range scene.Render(r.dropped...).Manifests {
		inv.UpdateRemoval(m.ID, func(r *inventory.Removal) { r.Since = "new" })
	}
	if r.unit != nil {
		r.unit(&a)
	}
	if r.entry != nil {
		inv.Update(id, r.entry)
	}
	state := new(desired.State).With(append(r.others, a)...)
	pass := prune.Pass{Order: plan.Order{Unit: "a", Turn: state.Unit("a").Turn, Render: a.Target.Render}, Ending: plan.Complete}
	if r.failing {
		pass.Ending = plan.Failing
	}
	for id, amendment := range prune.See(state, &inventories.Owners, "a").Barring(prune.Barred{id: r.barred}).Settle(pass) {
		inv.UpdateRemoval(id, amendment)
	}
	e, _ := inv.Get(id)
	facts := prune.Facts{Outside: r.outside, Answers: map[prune.Question]prune.Answer{}}
	for {
		verdict := prune.See(state.With(r.later...), &inventories.Owners, "a").Barring(prune.Barred{id: r.barred}).Judge(pass, e, facts)
		if verdict.Action != prune.Ask {
			return verdict
		}
		facts.Live, facts.Option, facts.Answers[verdict.Question] = cmp.Or(r.live, prune.Ours), r.option, r.answers[verdict.Question]
	}
}

func check(t *testing.T, cases map[string]removal) {
	t.Helper()
	for name, c := range cases {
		if have := c.judge(); have.Action != c.want || !strings.Contains(have.Why, c.says) {
			t.Errorf("%s: have %+v, want action %d that says %q", name, have, c.want, c.says)
		}
	}
}

func units(all ...desired.Unit) []desired.Unit { return all }

func approved(e *inventory.Entry) { e.Removal = &inventory.Removal{Approved: true, Final: true} }

func TestMovesAreToldFromRemovals(t *testing.T) {
	rendering, broken := units(scene.Known("b", desired.Rendering)), units(scene.Known("b", desired.Broken))
	goesBack := func(u *desired.Unit) { *u = scene.Pinned(scene.Following("a", "kept", "x"), "kept") }
	check(t, map[string]removal{
		"nobody wants it":            {others: units(scene.Following("b", "y")), want: prune.Delete},
		"a peer declares it":         {others: units(scene.Following("b", "x")), want: prune.Wait, says: "unit b"},
		"consent is none to a move":  {others: units(scene.Following("b", "x")), entry: approved, want: prune.Wait},
		"a peer is pinned at it":     {others: units(scene.Pinned(scene.Following("b"), "x")), want: prune.Wait},
		"a pinned peer will get it":  {others: units(scene.Pinned(scene.Following("b", "x"))), want: prune.Wait},
		"a tenant is being rendered": {others: units(scene.Tenant(rendering[0])), want: prune.Delete},
		"a peer is being rendered":   {others: rendering, want: prune.AwaitRenders},
		"a peer is broken":           {others: broken, want: prune.Hold, says: "may have moved to unit b"},
		"it breaks during the pass":  {others: rendering, later: broken, want: prune.Hold},
		"it renders during the pass": {others: rendering, later: units(scene.Following("b")), want: prune.AwaitRenders},
		"a commit during the pass":   {later: rendering, want: prune.AwaitRenders},
		"a revert during the pass":   {later: units(scene.Following("a", "kept", "x")), want: prune.Stop},
		"a peer has seen more":       {unit: func(u *desired.Unit) { u.Feed.Seen = "other" }, others: units(scene.Following("b")), want: prune.AwaitRenders},
		"a peer may be promoted":     {unit: func(u *desired.Unit) { u.Way.UnrenderedPeer = "b" }, want: prune.Hold, says: "yet to prove"},
		"an object fails":            {failing: true, want: prune.Hold, says: "not every object"},
		"a pin undoes its creation":  {unit: goesBack, want: prune.Delete},
		"a pin undoes its adoption":  {unit: goesBack, entry: func(e *inventory.Entry) { e.Adopted = true }, want: prune.Release},
		"a pin undoes its reprieve":  {unit: goesBack, entry: func(e *inventory.Entry) { e.Reprieved = true }, want: prune.Hold, says: "never approved"},
		"a pin undoes its move":      {unit: goesBack, entry: func(e *inventory.Entry) { e.Handovers = 1 }, want: prune.Wait},
	})
}

func TestAnObjectMayHaveMovedIntoAChildThatIsNotInForce(t *testing.T) {
	gated := func(u *desired.Unit) { u.Newest, u.Hierarchy.Withholds = desired.Of(scene.Render("kept")), true }
	broken := func(u *desired.Unit) { u.Newest = desired.Intent{Knowledge: desired.Broken} }
	pinned := func(u *desired.Unit) { *u = scene.Pinned(*u, "kept"); broken(u) }
	undone := func(e *inventory.Entry) { e.Removal = &inventory.Removal{Undoes: true} }
	check(t, map[string]removal{
		"a gate holds the declaration": {unit: gated, want: prune.Wait, says: "may have moved"},
		"the newest commit is broken":  {unit: broken, want: prune.Wait, says: "may have moved"},
		"a pin undoes its creation":    {unit: pinned, entry: undone, want: prune.Delete},
		"a pin meets it on its way":    {unit: pinned, want: prune.Wait, says: "may have moved"},
		"or goes to where it left":     {unit: pinned, entry: func(e *inventory.Entry) { e.Removal = &inventory.Removal{Undoes: true, WasMoving: true} }, want: prune.Wait},
		"a peer is broken too":         {unit: pinned, entry: undone, others: units(scene.Known("b", desired.Broken)), want: prune.Hold, says: "unit b"},
	})
}

func TestTheRemovalOfADeclaredUnitMayBeAMove(t *testing.T) {
	below := func(hierarchy desired.Hierarchy) func(*desired.Unit) {
		hierarchy.Parent = "top"
		return func(u *desired.Unit) {
			u.Source, u.Feed.Repository, u.Removed, u.Hierarchy = "own", "own", true, hierarchy
		}
	}
	// Nothing has been applied in top, and a has another repository than the others.
	top, broken, withholding := scene.Following("top"), scene.Known("b", desired.Broken), scene.Following("b")
	top.Hierarchy.MayBeEmpty, withholding.Hierarchy.Withholds = true, true
	dropped := below(desired.Hierarchy{})
	check(t, map[string]removal{
		"nothing else can declare it":    {unit: dropped, others: units(top), want: prune.Delete},
		"its parent renders nothing":     {unit: dropped, others: units(scene.Following("top")), want: prune.Hold, says: "renders nothing"},
		"another parent is broken":       {unit: dropped, others: units(top, broken), want: prune.Hold, says: "may be declared by unit b"},
		"another parent is held back":    {unit: dropped, others: units(top, withholding), want: prune.Hold, says: "may be declared by unit b"},
		"a tenant is broken":             {unit: dropped, others: units(top, scene.Tenant(broken)), want: prune.Delete},
		"it asks for consent":            {unit: below(desired.Hierarchy{NeedsConsent: true}), others: units(top), want: prune.Hold, says: "confirmation"},
		"its parent has yet to apply":    {unit: below(desired.Hierarchy{Dropper: "top"}), others: units(top), want: prune.Hold, says: "has not applied"},
		"a unit that it declares leaves": {unit: below(desired.Hierarchy{Leaving: "c"}), others: units(top), want: prune.Wait, says: "until unit c is removed"},
	})
}

func TestProtectionsAndHolds(t *testing.T) {
	found := func(q prune.Question) map[prune.Question]prune.Answer {
		return map[prune.Question]prune.Answer{q: {Found: "that"}}
	}
	namespace, claim := []string{"Namespace/n"}, []string{"PersistentVolumeClaim/data"}
	check(t, map[string]removal{
		"gone":                  {live: prune.Gone, want: prune.Forget},
		"a stranger":            {live: prune.Stranger, want: prune.Release},
		"paused":                {live: prune.Paused, want: prune.Keep},
		"never in git":          {dropped: []string{"x prune=never"}, option: policy.PruneAllow, want: prune.Release},
		"never when live":       {option: policy.PruneNever, entry: approved, want: prune.Release},
		"the unit keeps all":    {unit: func(u *desired.Unit) { u.KeepRemoved = true }, want: prune.Release},
		"a system namespace":    {dropped: []string{"Namespace/kube-public"}, want: prune.Release},
		"in another group":      {answers: found(prune.Alias), want: prune.Release},
		"part of the agent":     {answers: found(prune.AgentPart), entry: approved, want: prune.Release},
		"a claim":               {dropped: claim, want: prune.Hold, says: "data"},
		"an approved claim":     {dropped: claim, entry: approved, want: prune.Delete},
		"an allowed claim":      {dropped: claim, option: policy.PruneAllow, want: prune.Delete},
		"both holds are shown":  {dropped: claim, failing: true, want: prune.Hold, says: "data; not every object"},
		"an owner":              {answers: found(prune.Dependant), want: prune.Hold, says: "it owns that"},
		"a full namespace":      {dropped: namespace, answers: found(prune.Contents), want: prune.Hold, says: "it holds that"},
		"a shelter":             {dropped: namespace, answers: found(prune.Sheltered), entry: approved, want: prune.Hold, says: "no consent"},
		"too many":              {dropped: []string{"x", "y", "z"}, want: prune.Hold, says: "3 of 4 objects"},
		"moves are not counted": {dropped: []string{"x", "y", "z"}, others: units(scene.Following("b", "y")), want: prune.Delete},
		"out of turn":           {answers: found(prune.GoesFirst), want: prune.Wait},
	})
}

func TestWhatIsUnknownHolds(t *testing.T) {
	for _, question := range []prune.Question{prune.Alias, prune.AgentPart, prune.Dependant, prune.Contents, prune.Sheltered, prune.GoesFirst} {
		r := removal{dropped: []string{"Namespace/n"}, answers: map[prune.Question]prune.Answer{question: {Err: errors.New("no reply")}}, want: prune.Hold, says: "no reply"}
		if question == prune.Sheltered {
			r.entry = approved
		}
		check(t, map[string]removal{fmt.Sprint("question ", question): r})
	}
}

func TestAGeneratedNameWithASuccessorIsNotCounted(t *testing.T) {
	declaring := func(names ...string) func(*desired.Unit) {
		return func(u *desired.Unit) { *u = scene.Following("a", append(names, "kept")...) }
	}
	hashed, summed := []string{"x-2456789bcd", "x-bcdfghkmt2", "Secret/y-2456789bcd"}, []string{"x-0123abc", "y-0123abc", "z-0123abc"}
	series := []string{"x-0000001", "x-0000002", "x-0000003", "x-0000004"}
	check(t, map[string]removal{
		"kustomize's":       {dropped: hashed, unit: declaring("x-tttttttttt"), want: prune.Delete},
		"a chart's":         {dropped: summed, unit: declaring("z-abcdef0"), want: prune.Delete},
		"no successor":      {dropped: hashed, unit: declaring("z-tttttttttt"), want: prune.Hold},
		"of another kind":   {dropped: hashed, unit: declaring("Secret/x-tttttttttt"), want: prune.Hold},
		"one of a series":   {dropped: series, unit: declaring("x-0000005"), want: prune.Hold},
		"several remain":    {dropped: hashed, unit: declaring("x-tttttttttt", "x-mmmmmmmmmm"), want: prune.Hold},
		"nor is a date":     {dropped: []string{"x-20300101", "y-20300101", "z-20300101"}, unit: declaring("x-20290101"), want: prune.Hold},
		"a word is no hash": {dropped: []string{"x-production", "y-production", "z-production"}, unit: declaring("x-processing"), want: prune.Hold},
	})
}
