package lifecycle

import (
	"io"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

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
	*Machine
	app, db *Unit
}

func newStage() stage {
	m := New(scene.Applied(map[string][]string{"app": {"old"}, "db": {"db"}}), nil)
	m.now, m.Branch.Phase = noon, Following
	s := stage{Machine: m}
	s.app = &Unit{Name: "app", Listing: Listed, Attempted: "abcdef12", Change: &Job{Phase: Ready, Render: scene.Render("new")}, book: m.books.Of("app")}
	s.db = &Unit{Name: "db", Listing: Listed, Change: &Job{Phase: Stored}, book: m.books.Of("db")}
	s.app.Spec.DependsOn, m.units = []string{"db"}, []*Unit{s.app, s.db}
	for _, u := range m.units {
		u.book.Begin(scene.Render("old"), noon)
		u.book.UpdateMeta(func(m *inventory.Meta) { m.Whole = true })
		u.book.NoteHealthy(&desired.Unit{})
	}
	return s
}

func closeWindow(s stage) {
	s.app.Spec.Windows = []config.Window{{Kind: "deny", Schedule: "0 11 * * *", Duration: "2h"}}
}
func beginApp(s stage) { s.app.book.Begin(s.app.Change.Render, noon) }
func changeDB(s stage) { s.db.Change = &Job{Phase: Rendering} }
func reject(s stage)   { s.app.book.Reject(s.app.Change.Render.Inputs, "unhealthy") }
func pinApp(s stage)   { s.app.Pin = Pin{Request: pinLastHealthy, Job: s.pinJob(s.app, pinLastHealthy)} }

func dropApp(s stage) { s.app.Listing, s.app.Spec.Origin.Parent = Removed, "db" }

// assumeProject makes app a new Application in a project that nothing has declared so far.
func assumeProject(s stage) {
	s.app.Family.assumes = object.ID{Kind: "AppProject", Name: "default"}
	s.app.book.UpdateMeta(func(m *inventory.Meta) { m.Began = 0 })
}

func (s stage) describe() string {
	s.keepWayBack(s.app)
	c := s.choose(s.app)
	target := map[desired.Knowledge]string{desired.Rendering: "unknown", desired.Broken: "broken", desired.AsApplied: "as applied"}[c.Target.Knowledge]
	switch c.Target.Render {
	case nil:
	case s.app.Change.Render:
		target = "newest"
	case s.app.begun:
		target = "begun"
	default:
		target = "last healthy"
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

func TestGates(t *testing.T) {
	type steps = []func(stage)
	const admitted, goesBack = "newest, apply, prune", "last healthy, apply, prune"
	for name, c := range map[string]struct {
		steps steps
		want  string
	}{
		"nothing in the way": {nil, admitted},
		"git is down":        {steps{func(s stage) { s.Branch.Fault = record.ReasonSourceFailed }}, "newest, apply"},
		"being rendered":     {steps{func(s stage) { s.app.Change = &Job{Phase: Rendering} }}, "unknown"},
		"broken":             {steps{func(s stage) { s.app.Change = &Job{Phase: Broken, Err: io.EOF} }}, "broken, RenderFailed"},
		"invalid settings":   {steps{func(s stage) { s.app.blocked = io.EOF }}, "as applied, ConfigInvalid"},

		"a closed window":          {steps{closeWindow}, "as applied, Window, 1:00PM"},
		"an override":              {steps{closeWindow, func(s stage) { s.Board.Requests.OverrideWindow = "abcdef1" }}, admitted},
		"another's override":       {steps{closeWindow, func(s stage) { s.Board.Requests.OverrideWindow = "1234567" }}, "as applied, Window, 1:00PM"},
		"it closes during a sync":  {steps{beginApp, closeWindow}, admitted},
		"it holds the next commit": {steps{closeWindow, func(s stage) { s.app.begun = scene.Render("half"); s.app.book.Begin(s.app.begun, noon) }}, "begun, apply, Window, 1:00PM"},

		"a dependency changes":       {steps{changeDB}, "newest, Dependency db"},
		"it changes during a sync":   {steps{beginApp, changeDB}, admitted},
		"it is pinned":               {steps{changeDB, func(s stage) { s.db.Pin.Request = pinLastHealthy }}, admitted},
		"it has not been healthy":    {steps{func(s stage) { s.db.book.Begin(scene.Render("other"), noon) }}, "newest, Dependency db"},
		"it may bring a Secret":      {steps{changeDB, func(s stage) { s.app.Change = &Job{Phase: Unavailable, Err: render.ErrAbsent} }}, "broken, Dependency db"},
		"a dependant is removed too": {steps{func(s stage) { s.app.Listing, s.db.Listing, s.db.Spec.DependsOn = Removed, Removed, []string{"app"} }}, "newest, Dependant db"},

		"its parent has yet to apply it": {steps{func(s stage) { s.app.Family.needs = []units.Need{{Unit: "db"}} }}, "newest, Parent db"},
		"its project may be coming":      {steps{assumeProject, func(s stage) { s.db.Family.standing = units.Rendering }}, "newest, Siblings db"},
		"no render may have that":        {steps{assumeProject, func(s stage) { s.db.Family.standing = units.Complete }}, admitted},
		"its parent has dropped it":      {steps{dropApp}, admitted},
		"and is still applying":          {steps{dropApp, func(s stage) { s.db.book.Begin(scene.Render("other"), noon) }}, "newest, Parent db"},
		"its own child goes first":       {steps{dropApp, func(s stage) { s.app.Family.Children = []string{"child"} }}, "newest, Dependant child"},

		"rolled back":               {steps{beginApp, reject}, goesBack},
		"a newer commit":            {steps{reject, func(s stage) { s.app.Change.Render.Inputs = []byte("1") }}, admitted},
		"it waits for the way back": {steps{reject, func(s stage) { s.app.Change.Render.Inputs, s.app.Rollback.Returning = []byte("1"), true }}, goesBack},
		"a pin passes every gate":   {steps{closeWindow, changeDB, pinApp}, goesBack},
		"so does the branch's":      {steps{closeWindow, changeDB, func(s stage) { s.app.Change.past, s.app.Change.Render.Past = true, true }}, admitted},
		"a pin names nothing":       {steps{func(s stage) { s.app.Pin = Pin{Request: "main", Job: s.pinJob(s.app, "main")} }}, "as applied, PinFailed"},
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

func TestHoldsOutliveTheirRecord(t *testing.T) {
	suspended := func(uid types.UID, value string) *corev1.ConfigMap {
		return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{UID: uid, Annotations: map[string]string{object.AnnotationSuspend: value}}}
	}
	for name, c := range map[string]struct {
		seen                []*corev1.ConfigMap
		isSuspended, isOwed bool
	}{
		"resumed":                         {[]*corev1.ConfigMap{suspended("1", "")}, false, false},
		"deleted":                         {[]*corev1.ConfigMap{nil}, true, true},
		"made again before that was seen": {[]*corev1.ConfigMap{suspended("2", "")}, true, true},
		"put back":                        {[]*corev1.ConfigMap{nil, suspended("2", ""), suspended("2", "true")}, true, false},
		"put back and resumed":            {[]*corev1.ConfigMap{nil, suspended("2", "true"), suspended("2", "")}, false, false},
	} {
		var b Board
		for _, seen := range append([]*corev1.ConfigMap{suspended("1", "true")}, c.seen...) {
			b.read(seen)
		}
		if b.Requests.Suspend != c.isSuspended || b.Owed.Suspend != c.isOwed {
			t.Errorf("%s: have %+v", name, b)
		}
	}
}
