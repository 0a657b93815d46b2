package fleet

import (
	"strings"
	"testing"
	"time"

	"github.com/holdfast-gitops/holdfast/agent/promotion/proof"
	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/object"
)

func TestADeclaredUnitIsKnownByItsDeclaration(t *testing.T) {
	web := func(namespace string) Origin {
		return Origin{DeclaredBy: "Unit " + namespace + "/web", WrittenName: "web"}
	}
	of := func(namespace string) Unit { return Unit{State: record.State(namespace), Origin: web(namespace)} }
	for name, c := range map[string]struct {
		report Report
		want   proof.Witness
	}{
		"under another name":        {Report{Units: map[string]Unit{"web": of("a"), "shop-web": of("shop")}}, proof.Witness{Condition: "shop"}},
		"in another namespace":      {Report{Units: map[string]Unit{"web": of("a")}}, proof.Witness{Condition: "a"}},
		"one that this cluster has": {Report{Units: map[string]Unit{"web": of("preview")}}, proof.Witness{}},
		"one of two":                {Report{Units: map[string]Unit{"web": of("a"), "b-web": of("b")}}, proof.Witness{Fault: "it has several units of that name, and none of this declaration"}},
		"removed":                   {Report{Removed: map[string]time.Time{"Unit shop/web": {}}}, proof.Witness{WasRemoved: true}},
	} {
		c.report.Version = Version
		w := (&Member{Report: c.report}).witness("eu", Subject{Name: "web", Origin: web("shop"), Known: map[string]bool{"Unit preview/web": true}})
		if w.Condition != c.want.Condition || w.Fault != c.want.Fault || w.WasRemoved != c.want.WasRemoved {
			t.Errorf("%s: it says %+v", name, w)
		}
	}
	if w := (&Member{Report: Report{Units: map[string]Unit{"web": {}}}}).witness("eu", Subject{Name: "web", Origin: web("shop")}); w.Fault != proof.NeedsUpgrade {
		t.Errorf("an older agent says %+v", w)
	}
}

func TestAGeneratedNameHasItsOwnClusterInIt(t *testing.T) {
	app := func(name string) Origin { return Origin{DeclaredBy: "Application argocd/" + name, WrittenName: name} }
	reading := Reading{Members: map[string]Member{"staging": {Report: Report{Version: Version, Units: map[string]Unit{"staging-products": {Origin: app("staging-products")}}}}}}
	for name, want := range map[string]bool{"prod-products": true, "products": false, "preprod-products": false} {
		if w, _ := reading.Witnesses([]string{"staging"}, "prod", Subject{Name: name, Origin: app(name)}); w[0].HasUnit != want {
			t.Errorf("%s is found: %t", name, w[0].HasUnit)
		}
	}
}

func TestAWaitGoesByWhatLaterCommitsHaveDone(t *testing.T) {
	const before, goal, later, last = "aaaaaaa", "bbbbbbb", "ccccccc", "ddddddd"
	offer := func(commit, objects string, progress proof.Progress) proof.Offer {
		return proof.Offer{Commit: commit, Objects: objects, Progress: progress}
	}
	first := offer(before, "0", proof.WasHealthy)
	for name, c := range map[string]struct {
		offers      proof.Offers
		want, exact string
	}{
		"untouched":           {proof.Offers{first}, "", ""},
		"built on":            {proof.Offers{first, offer(goal, "1", proof.WasHealthy), offer(later, "2", proof.WasHealthy)}, "", ""},
		"passed over":         {proof.Offers{first, offer(goal, "1", proof.Unapplied), offer(later, "2", proof.WasHealthy)}, "", "before it was done with"},
		"reverted":            {proof.Offers{first, offer(goal, "1", proof.Unapplied), offer(later, "0", proof.WasHealthy)}, "which ccccccc reverts", "before it was done with"},
		"another is reverted": {proof.Offers{first, offer(later, "1", proof.Unapplied), offer(last, "0", proof.WasHealthy)}, "", ""},
	} {
		commits := []string{last, later, goal, before}
		u := Unit{State: record.Synced, Health: object.Healthy, Reached: last, Offers: c.offers}
		reading := Reading{Members: map[string]Member{"prod": {Report: Report{Seen: commits, Commits: commits, Units: map[string]Unit{"app": u}}}}}
		for isExact, want := range map[bool]string{false: c.want, true: c.exact} {
			have := (&Goal{Revision: goal, Healthy: true, Exact: isExact}).Judge(reading)[0]
			if !strings.Contains(have.Awaited, want) || have.IsFailure != (want != "") || want == "" && have.Awaited != "" {
				t.Errorf("%s, exact %t: %+v", name, isExact, have)
			}
		}
	}
}
