package guard_test

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/holdfast-gitops/holdfast/internal/below/policy"
	"github.com/holdfast-gitops/holdfast/internal/decide/desired"
	"github.com/holdfast-gitops/holdfast/internal/decide/guard"
	"github.com/holdfast-gitops/holdfast/internal/decide/ledger"
	"github.com/holdfast-gitops/holdfast/internal/decide/plan"
	"github.com/holdfast-gitops/holdfast/internal/testonly/scene"
)

// removal is a scene in which unit a has dropped some objects, and keeps another.
type removal struct {
	// dropped defaults to "x". The first is the one that is judged.
	dropped []string
	// unit changes a, and entry the object's.
	unit    func(*desired.Unit)
	entry   func(*ledger.Entry)
	failing bool
	others  []desired.Unit
	// later replaces units after the removals have been settled.
	later   []desired.Unit
	live    guard.Live
	wish    policy.Prune
	answers map[guard.Question]guard.Answer

	want guard.Action
	says string
}

func (r removal) judge() guard.Verdict {
	if r.dropped == nil {
		r.dropped = []string{"x"}
	}
	books, a := scene.Applied(map[string][]string{"a": append(r.dropped, "kept")}), scene.Following("a", "kept")
	book, id := books.Book("a"), scene.Render(r.dropped[0]).Manifests[0].ID
	for _, m := range scene.Render(r.dropped...).Manifests {
		book.UpdateRemoval(m.ID, func(r *ledger.Removal) { r.Since = "new" })
	}
	if r.unit != nil {
		r.unit(&a)
	}
	if r.entry != nil {
		book.Update(id, r.entry)
	}
	state := new(desired.State).With(append(r.others, a)...)
	pass := guard.Pass{Order: plan.Order{Unit: "a", Turn: state.Unit("a").Turn, Render: a.Target.Render}, Ending: plan.Complete}
	if r.failing {
		pass.Ending = plan.Failing
	}
	guard.See(state, books, "a").Settle(pass)
	e, _ := book.Get(id)
	facts := guard.Facts{Answers: map[guard.Question]guard.Answer{}}
	for {
		verdict := guard.See(state.With(r.later...), books, "a").Judge(pass, e, facts)
		if verdict.Action != guard.Ask {
			return verdict
		}
		facts.Live, facts.Wish, facts.Answers[verdict.Question] = cmp.Or(r.live, guard.Ours), r.wish, r.answers[verdict.Question]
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

func approved(e *ledger.Entry) { e.Removal = &ledger.Removal{Approved: true, Final: true} }

func TestMovesAreToldFromRemovals(t *testing.T) {
	rendering, broken := units(scene.Known("b", desired.Rendering)), units(scene.Known("b", desired.Broken))
	goesBack := func(u *desired.Unit) { *u = scene.Pinned(scene.Following("a", "kept", "x"), "kept") }
	check(t, map[string]removal{
		"nobody wants it":              {others: units(scene.Following("b", "y")), want: guard.Delete},
		"a sibling declares it":        {others: units(scene.Following("b", "x")), want: guard.Wait, says: "unit b"},
		"consent is none to a move":    {others: units(scene.Following("b", "x")), entry: approved, want: guard.Wait},
		"a sibling is pinned at it":    {others: units(scene.Pinned(scene.Following("b"), "x")), want: guard.Wait},
		"a pinned sibling will get it": {others: units(scene.Pinned(scene.Following("b", "x"))), want: guard.Wait},
		"a tenant declares it":         {others: units(scene.Tenant(scene.Following("b", "x"))), want: guard.Delete},
		"a tenant is being rendered":   {others: units(scene.Tenant(rendering[0])), want: guard.Delete},
		"a sibling is being rendered":  {others: rendering, want: guard.AwaitRenders},
		"a sibling is broken":          {others: broken, want: guard.Hold, says: "may have moved to unit b"},
		"it breaks during the pass":    {others: rendering, later: broken, want: guard.Hold},
		"it renders during the pass":   {others: rendering, later: units(scene.Following("b")), want: guard.AwaitRenders},
		"a commit during the pass":     {later: rendering, want: guard.AwaitRenders},
		"a revert during the pass":     {later: units(scene.Following("a", "kept", "x")), want: guard.Stop},
		"a sibling has seen more":      {unit: func(u *desired.Unit) { u.Seen = "other" }, others: units(scene.Following("b")), want: guard.AwaitRenders},
		"a sibling may be promoted":    {unit: func(u *desired.Unit) { u.Way.UnrenderedSibling = "b" }, want: guard.Hold, says: "yet to prove"},
		"an object fails":              {failing: true, want: guard.Hold, says: "not every object"},
		"a pin undoes its creation":    {unit: goesBack, want: guard.Delete},
		"a pin undoes its adoption":    {unit: goesBack, entry: func(e *ledger.Entry) { e.Adopted = true }, want: guard.Release},
		"a pin undoes its reprieve":    {unit: goesBack, entry: func(e *ledger.Entry) { e.Reprieved = true }, want: guard.Hold, says: "never approved"},
		"a pin undoes its move":        {unit: goesBack, entry: func(e *ledger.Entry) { e.Handovers = 1 }, want: guard.Wait},
	})
}

func TestAnObjectMayHaveMovedIntoAChildThatIsNotInForce(t *testing.T) {
	gated := func(u *desired.Unit) { u.Newest, u.Kin.Withholds = desired.Of(scene.Render("kept")), true }
	broken := func(u *desired.Unit) { u.Newest = desired.Intent{Knowledge: desired.Broken} }
	pinned := func(u *desired.Unit) { *u = scene.Pinned(*u, "kept"); broken(u) }
	undone := func(e *ledger.Entry) { e.Removal = &ledger.Removal{Undoes: true} }
	check(t, map[string]removal{
		"a gate holds the declaration": {unit: gated, want: guard.Wait, says: "may have moved"},
		"the newest commit is broken":  {unit: broken, want: guard.Wait, says: "may have moved"},
		"a pin undoes its creation":    {unit: pinned, entry: undone, want: guard.Delete},
		"a pin meets it on its way":    {unit: pinned, want: guard.Wait, says: "may have moved"},
		"or goes to where it left":     {unit: pinned, entry: func(e *ledger.Entry) { e.Removal = &ledger.Removal{Undoes: true, WasMoving: true} }, want: guard.Wait},
		"a sibling is broken too":      {unit: pinned, entry: undone, others: units(scene.Known("b", desired.Broken)), want: guard.Hold, says: "unit b"},
	})
}

func TestTheRemovalOfADeclaredUnitMayBeAMove(t *testing.T) {
	withKin := func(kin desired.Kin) func(*desired.Unit) {
		kin.Parent = "top"
		return func(u *desired.Unit) { u.Source, u.Removed, u.Kin = "own", true, kin }
	}
	// Nothing has been applied in top, and a is no sibling of the others.
	top, broken, withholding := scene.Following("top"), scene.Known("b", desired.Broken), scene.Following("b")
	top.Kin.MayBeEmpty, withholding.Kin.Withholds = true, true
	dropped := withKin(desired.Kin{})
	check(t, map[string]removal{
		"nothing else can declare it":    {unit: dropped, others: units(top), want: guard.Delete},
		"its parent renders nothing":     {unit: dropped, others: units(scene.Following("top")), want: guard.Hold, says: "renders nothing"},
		"another parent is broken":       {unit: dropped, others: units(top, broken), want: guard.Hold, says: "may be declared by unit b"},
		"another parent is held back":    {unit: dropped, others: units(top, withholding), want: guard.Hold, says: "may be declared by unit b"},
		"a tenant is broken":             {unit: dropped, others: units(top, scene.Tenant(broken)), want: guard.Delete},
		"it asks for consent":            {unit: withKin(desired.Kin{NeedsConsent: true}), others: units(top), want: guard.Hold, says: "confirmation"},
		"its parent has yet to apply":    {unit: withKin(desired.Kin{Dropper: "top"}), others: units(top), want: guard.Hold, says: "has not applied"},
		"a unit that it declares leaves": {unit: withKin(desired.Kin{Leaving: "c"}), others: units(top), want: guard.Wait, says: "until unit c is removed"},
	})
}

func TestProtectionsAndHolds(t *testing.T) {
	found := func(q guard.Question) map[guard.Question]guard.Answer {
		return map[guard.Question]guard.Answer{q: {Found: "that"}}
	}
	namespace, claim := []string{"Namespace/n"}, []string{"PersistentVolumeClaim/data"}
	check(t, map[string]removal{
		"gone":                  {live: guard.Gone, want: guard.Forget},
		"a stranger":            {live: guard.Stranger, want: guard.Release},
		"paused":                {live: guard.Paused, want: guard.Keep},
		"never in git":          {dropped: []string{"x prune=never"}, wish: policy.PruneAllow, want: guard.Release},
		"never when live":       {wish: policy.PruneNever, entry: approved, want: guard.Release},
		"the unit keeps all":    {unit: func(u *desired.Unit) { u.KeepRemoved = true }, want: guard.Release},
		"a system namespace":    {dropped: []string{"Namespace/kube-public"}, want: guard.Release},
		"in another group":      {answers: found(guard.Alias), want: guard.Release},
		"part of the agent":     {answers: found(guard.AgentPart), entry: approved, want: guard.Release},
		"a claim":               {dropped: claim, want: guard.Hold, says: "data"},
		"an approved claim":     {dropped: claim, entry: approved, want: guard.Delete},
		"an allowed claim":      {dropped: claim, wish: policy.PruneAllow, want: guard.Delete},
		"both holds are shown":  {dropped: claim, failing: true, want: guard.Hold, says: "data; not every object"},
		"an owner":              {answers: found(guard.Dependant), want: guard.Hold, says: "it owns that"},
		"a full namespace":      {dropped: namespace, answers: found(guard.Contents), want: guard.Hold, says: "it holds that"},
		"a shelter":             {dropped: namespace, answers: found(guard.Sheltered), entry: approved, want: guard.Hold, says: "no consent"},
		"too many":              {dropped: []string{"x", "y", "z"}, want: guard.Hold, says: "3 of 4 objects"},
		"moves are not counted": {dropped: []string{"x", "y", "z"}, others: units(scene.Following("b", "y")), want: guard.Delete},
		"out of turn":           {answers: found(guard.GoesFirst), want: guard.Wait},
	})
}

func TestWhatIsUnknownHolds(t *testing.T) {
	for _, question := range []guard.Question{guard.Alias, guard.AgentPart, guard.Dependant, guard.Contents, guard.Sheltered, guard.GoesFirst} {
		r := removal{dropped: []string{"Namespace/n"}, answers: map[guard.Question]guard.Answer{question: {Err: errors.New("no reply")}}, want: guard.Hold, says: "no reply"}
		if question == guard.Sheltered {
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
		"kustomize's":       {dropped: hashed, unit: declaring("x-tttttttttt"), want: guard.Delete},
		"a chart's":         {dropped: summed, unit: declaring("z-abcdef0"), want: guard.Delete},
		"no successor":      {dropped: hashed, unit: declaring("z-tttttttttt"), want: guard.Hold},
		"of another kind":   {dropped: hashed, unit: declaring("Secret/x-tttttttttt"), want: guard.Hold},
		"one of a series":   {dropped: series, unit: declaring("x-0000005"), want: guard.Hold},
		"several remain":    {dropped: hashed, unit: declaring("x-tttttttttt", "x-mmmmmmmmmm"), want: guard.Hold},
		"nor is a date":     {dropped: []string{"x-20300101", "y-20300101", "z-20300101"}, unit: declaring("x-20290101"), want: guard.Hold},
		"a word is no hash": {dropped: []string{"x-production", "y-production", "z-production"}, unit: declaring("x-processing"), want: guard.Hold},
	})
}
