package promotion

import (
	"testing"

	"github.com/holdfast-gitops/holdfast/agent/promotion/proof"
	"github.com/holdfast-gitops/holdfast/agent/rollout"
	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/render"
)

var chart = render.Remote{Kind: "chart", URL: "oci://example.com/web", Ref: "1.x"}

func inputsAt(version string) units.Inputs {
	return units.Inputs{Render: render.Inputs{Facts: []render.Fact{{Remote: chart, Version: version, Value: version}}}}
}

func unitWith(meta inventory.Meta) *rollout.Unit {
	inv := inventory.New("app")
	inv.Load(meta, nil)
	return &rollout.Unit{Node: units.Node{Name: "app"}, Inventory: &inv.View, Candidates: rollout.Candidates{Newest: &rollout.Candidate{}}}
}

func TestAReportTakesNoUnitBack(t *testing.T) {
	p := New(&rollout.State{}, "system", nil)
	p.histories[proof.Home] = proof.NewHistory([]string{"later", "applied", "earlier"})
	u := unitWith(inventory.Meta{Began: 1, Revision: "applied", Revisions: proof.Revisions{proof.Home: "applied"}, Inputs: inputsAt("1.1.0").Encode()})
	p.Add(u)
	for _, c := range []struct {
		commit, version string
		want            bool
	}{
		{"later", "1.1.0", true},
		{"applied", "1.2.0", true},
		{"applied", "1.1.0", false},
		{"earlier", "1.1.0", false},
		{"earlier", "1.2.0", false},
		{"later", "1.0.0", false},
		{"unmerged", "1.2.0", false},
	} {
		proved := proof.Proof{Revisions: proof.Revisions{proof.Home: c.commit}, Versions: proof.Versions{KeyOfRemote(chart): {Name: c.version, Digest: c.version}}}
		if have := p.isForwards(u, proved); have != c.want {
			t.Errorf("it goes to %s with %s: %t", c.commit, c.version, have)
		}
	}
}

func TestAChartKeepsItsVersionInMidRenderWhileUpstreamIsOutOfRange(t *testing.T) {
	u := unitWith(inventory.Meta{Began: 1, Revisions: proof.Revisions{proof.Home: "proved"}, Versions: VersionsOf(inputsAt("1.2.0"))})
	u.Newest.Inputs = inputsAt("1.3.0")
	if have := withinRanges(u, VersionsOf(inputsAt("2.0.0")))[KeyOfRemote(chart)].Name; have != "1.2.0" {
		t.Errorf("it may have %q", have)
	}
}
