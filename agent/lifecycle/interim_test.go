package lifecycle

import (
	"testing"

	"github.com/holdfast-gitops/holdfast/agent/promotion/proof"
	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/render"
)

func TestAReportTakesNoUnitBack(t *testing.T) {
	chart := render.Remote{Kind: "chart", URL: "oci://example.com/web", Ref: "1.x"}
	s := newStage()
	s.Fleet.lines[proof.Home] = proof.NewLine([]string{"later", "applied", "earlier"})
	s.app.book.UpdateMeta(func(m *inventory.Meta) {
		m.Place = proof.Place{proof.Home: "applied"}
		m.Inputs = units.Inputs{Render: render.Inputs{Facts: []render.Fact{{Remote: chart, Version: "1.1.0", Value: "1.1.0"}}}}.Encode()
	})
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
		proved := proof.Proof{Place: proof.Place{proof.Home: c.commit}, Versions: proof.Versions{KeyOfRemote(chart): {Name: c.version, Digest: c.version}}}
		if have := s.isForwards(s.app, proved); have != c.want {
			t.Errorf("it goes to %s with %s: %t", c.commit, c.version, have)
		}
	}
}

func TestAChartKeepsItsVersionInMidRenderWhileUpstreamIsOutOfRange(t *testing.T) {
	chart := render.Remote{Kind: "chart", URL: "oci://example.com/web", Ref: "1.x"}
	at := func(version string) units.Inputs {
		return units.Inputs{Render: render.Inputs{Facts: []render.Fact{{Remote: chart, Version: version, Value: version}}}}
	}
	s := newStage()
	s.notePlace(s.app, &Job{Inputs: at("1.2.0"), place: proof.Place{proof.Home: "proved"}})
	beginApp(s)
	s.app.Change.Inputs = at("1.3.0")
	if have := s.app.withinRanges(versionsOf(at("2.0.0")))[KeyOfRemote(chart)].Name; have != "1.2.0" {
		t.Errorf("it may have %q", have)
	}
}
