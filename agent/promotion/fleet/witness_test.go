package fleet

import (
	"testing"
	"time"

	"github.com/holdfast-gitops/holdfast/agent/promotion/proof"
	"github.com/holdfast-gitops/holdfast/agent/status/record"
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
		c.report.HasTags = true
		w := (&Member{Report: c.report}).witness("eu", Subject{Name: "web", Origin: web("shop"), Known: map[string]bool{"Unit preview/web": true}})
		if w.Condition != c.want.Condition || w.Fault != c.want.Fault || w.WasRemoved != c.want.WasRemoved {
			t.Errorf("%s: it says %+v", name, w)
		}
	}
	if w := (&Member{Report: Report{Units: map[string]Unit{"web": {}}}}).witness("eu", Subject{Name: "web", Origin: web("shop")}); w.Fault != proof.NeedsUpgrade {
		t.Errorf("an older agent says %+v", w)
	}
}
