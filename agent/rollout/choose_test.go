package rollout

import (
	"io"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/internal/testing/scene"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/render"
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

// stage has a unit "app" with a new render, which depends on a unit "db" that is ready.
type stage struct {
	*State
	inventories *inventory.Index
	app, db     *Unit
}

// upstream stands for the clusters that go first.
type upstream struct{ holds bool }

func (up upstream) Holds(u *Unit, c *Candidate) bool { return up.holds && c == u.Newest }
func (upstream) IsFarEnough(_, _ *Unit) bool         { return false }
func (upstream) Way(*Unit) desired.Way               { return desired.Way{} }

func newStage() stage {
	s := stage{
		State:       &State{Now: noon, Gates: Gates, Promotion: upstream{}, Branch: Branch{Phase: Following}},
		inventories: scene.Applied(map[string][]string{"app": {"old"}, "db": {"db"}}),
		app:         &Unit{Node: units.Node{Name: "app"}, Attempted: "abcdef12", Candidates: Candidates{Newest: Rendered(scene.Render("new"))}},
		db:          &Unit{Node: units.Node{Name: "db"}, Candidates: Candidates{Newest: &Candidate{Phase: Stored}}},
	}
	s.app.Spec.DependsOn = []string{"db"}
	for _, u := range []*Unit{s.app, s.db} {
		inv := s.inventories.Of(u.Name)
		inv.Begin(scene.Render("old"), noon)
		inv.UpdateMeta(func(m *inventory.Meta) { m.Whole, m.Size = true, 1 })
		inv.NoteHealthy(&desired.Unit{})
		u.Listing, u.Inventory = Listed, &inv.View
		s.Add(u)
	}
	return s
}

func closeWindow(s stage) {
	s.app.Spec.Windows = []config.Window{{Kind: "deny", Schedule: "0 11 * * *", Duration: "2h"}}
}
func beginApp(s stage)     { s.inventories.Of("app").Begin(s.app.Newest.Render, noon) }
func changeDB(s stage)     { s.db.Newest = &Candidate{Phase: Rendering} }
func needApproval(s stage) { s.app.Spec.Approval = config.ApprovalRequired }
func promote(s stage)      { s.app.Requests.InForce.Promote = s.TokenFor(s.app, s.app.Newest) }
func holdNewest(s stage)   { s.Promotion = upstream{holds: true} }
func prove(s stage)        { s.app.Proved = Rendered(scene.Render("proved")) }

func reject(s stage) {
	s.inventories.Of("app").UpdateMeta(func(m *inventory.Meta) { m.Rejected = &inventory.Rejected{Inputs: s.app.Newest.Render.Inputs} })
	s.app.LastHealthy = Rendered(s.app.Inventory.LastHealthy())
}

func pinApp(s stage) {
	s.app.Pin, s.app.Pinned = record.PinLastHealthy, Rendered(s.app.Inventory.LastHealthy())
}

func (s stage) describe() string {
	c := s.Choose(s.app)
	target := map[desired.Knowledge]string{desired.Rendering: "unknown", desired.Broken: "broken", desired.AsApplied: "as applied", desired.Rendered: "last healthy"}[c.Target.Knowledge]
	for name, candidate := range map[string]*Candidate{"newest": s.app.Newest, "begun": s.app.InProgress, "proved": s.app.Proved} {
		if candidate.IsReady() && candidate.Render == c.Target.Render {
			target = name
		}
	}
	for _, part := range []struct {
		holds bool
		text  string
	}{
		{c.Render != nil, "apply"},
		{c.Current, "prune"},
		{c.Wait.Reason != "", strings.TrimSpace(string(c.Wait.Reason) + " " + c.Wait.Unit)},
		{!c.Wait.Opens.IsZero(), c.Wait.Opens.Format(time.Kitchen)},
		{c.Err != nil, string(c.Fault)},
	} {
		if part.holds {
			target += ", " + part.text
		}
	}
	return target
}

func dropApp(s stage) { s.app.Listing, s.app.Spec.Origin.Parent = Removed, "db" }

// assumeProject makes app a new Application in a project that nothing has declared so far.
func assumeProject(s stage) {
	s.app.Declaration.Assumes = object.ID{Kind: "AppProject", Name: "default"}
	s.inventories.Of("app").UpdateMeta(func(m *inventory.Meta) { m.Began = 0 })
}

func TestGates(t *testing.T) {
	type steps = []func(stage)
	const admitted, goesBack = "newest, apply, prune", "last healthy, apply, prune"
	for name, c := range map[string]struct {
		steps steps
		want  string
	}{
		"nothing in the way": {nil, admitted},
		"git is down":        {steps{func(s stage) { s.Branch.Fault = record.ReasonSourceFailed }}, "newest, apply"},
		"being rendered":     {steps{func(s stage) { s.app.Newest = &Candidate{Phase: Rendering} }}, "unknown"},
		"broken":             {steps{func(s stage) { s.app.Newest = &Candidate{Phase: Broken, Err: io.EOF} }}, "broken, RenderFailed"},
		"invalid settings":   {steps{func(s stage) { s.app.Blocked = io.EOF }}, "as applied, ConfigInvalid"},

		"a closed window":         {steps{closeWindow}, "as applied, Window, 1:00PM"},
		"an override":             {steps{closeWindow, func(s stage) { s.Requests.InForce.OverrideWindow = "abcdef1" }}, admitted},
		"another's override":      {steps{closeWindow, func(s stage) { s.Requests.InForce.OverrideWindow = "1234567" }}, "as applied, Window, 1:00PM"},
		"it closes during a sync": {steps{beginApp, closeWindow}, admitted},
		"it holds the next commit": {steps{closeWindow, func(s stage) {
			s.app.InProgress = Rendered(scene.Render("half"))
			s.inventories.Of("app").Begin(s.app.InProgress.Render, noon)
		}}, "begun, apply, Window, 1:00PM"},

		"an approval is needed":              {steps{needApproval}, "as applied, Approval"},
		"it has been given":                  {steps{needApproval, promote}, admitted},
		"it was for other objects":           {steps{needApproval, promote, func(s stage) { s.app.Newest.Render = scene.Render("newer") }}, "as applied, Approval"},
		"a freeze":                           {steps{func(s stage) { s.app.Requests.InForce.FreezeUntil = "2030-01-01T14:00:00Z" }}, "as applied, Frozen, 2:00PM"},
		"other clusters go first":            {steps{holdNewest}, "as applied, Promotion"},
		"they have proved an earlier commit": {steps{holdNewest, prove}, "proved, apply, prune"},
		"which meets a window too":           {steps{holdNewest, prove, closeWindow}, "as applied, Window, 1:00PM"},

		"a dependency changes":       {steps{changeDB}, "newest, Dependency db"},
		"it changes during a sync":   {steps{beginApp, changeDB}, admitted},
		"it is pinned":               {steps{changeDB, func(s stage) { s.db.Pin = record.PinLastHealthy }}, admitted},
		"it has not been healthy":    {steps{func(s stage) { s.inventories.Of("db").Begin(scene.Render("other"), noon) }}, "newest, Dependency db"},
		"it may bring a Secret":      {steps{changeDB, func(s stage) { s.app.Newest = &Candidate{Phase: Unavailable, Err: render.ErrAbsent} }}, "broken, Dependency db"},
		"a dependant is removed too": {steps{func(s stage) { s.app.Listing, s.db.Listing, s.db.Spec.DependsOn = Removed, Removed, []string{"app"} }}, "newest, Dependant db"},

		"its parent has yet to apply it": {steps{func(s stage) { s.app.Declaration.Needs = []units.Need{{Unit: "db"}} }}, "newest, Parent db"},
		"its project may be coming":      {steps{assumeProject, func(s stage) { s.db.Standing = units.Rendering }}, "newest, Siblings db"},
		"no render may have that":        {steps{assumeProject, func(s stage) { s.db.Standing = units.Complete }}, admitted},
		"its parent has dropped it":      {steps{dropApp}, admitted},
		"and is still applying":          {steps{dropApp, func(s stage) { s.inventories.Of("db").Begin(scene.Render("other"), noon) }}, "newest, Parent db"},
		"its own child goes first":       {steps{dropApp, func(s stage) { s.app.Children = []string{"child"} }}, "newest, Dependant child"},

		"rolled back":               {steps{beginApp, reject}, goesBack},
		"a newer commit":            {steps{reject, func(s stage) { s.app.Newest.Render.Inputs = []byte("1") }}, admitted},
		"it waits for the way back": {steps{reject, func(s stage) { s.app.Newest.Render.Inputs, s.app.IsReturning = []byte("1"), true }}, goesBack},
		"a pin passes every gate":   {steps{closeWindow, changeDB, pinApp}, goesBack},
		"so does the branch's":      {steps{closeWindow, changeDB, func(s stage) { s.app.Newest.Past, s.app.Newest.Render.Past = true, true }}, admitted},
		"a pin names nothing":       {steps{func(s stage) { s.app.Pinned = &Candidate{Phase: Refused, Err: io.EOF} }}, "as applied, PinFailed"},
	} {
		s := newStage()
		for _, step := range c.steps {
			step(s)
		}
		if have := s.describe(); have != c.want {
			t.Errorf("%s: have %q, want %q", name, have, c.want)
		}
	}
}
