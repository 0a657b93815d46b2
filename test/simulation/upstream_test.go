package simulation

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/lifecycle"
	"github.com/holdfast-gitops/holdfast/agent/promotion/fleet"
	"github.com/holdfast-gitops/holdfast/agent/promotion/proof"
	"github.com/holdfast-gitops/holdfast/agent/rollout"
	"github.com/holdfast-gitops/holdfast/apply/plan"
	"github.com/holdfast-gitops/holdfast/render"
)

var (
	fleetSettings = config.Fleet{URL: "/reports"}
	afterStaging  = &config.After{Clusters: []string{"staging"}, Soak: config.Span(time.Hour)}
)

// upstream stands in for the cluster that goes first, in the histories that have one.
type upstream struct {
	// seen is the number of commits that it has followed.
	seen   int
	isDown bool
	// soaked has the runs that have soaked, and everSoaked also those that were withdrawn since.
	soaked, everSoaked map[stay]bool
	// passed has the commit of each unit's last sync that went past the gates.
	passed map[string]int
}

// stay is a run: a unit, and the first of the commits in a row that give it the same objects.
type stay struct {
	unit  string
	first int
}

func newUpstream() *upstream {
	return &upstream{soaked: map[stay]bool{}, everSoaked: map[stay]bool{}, passed: map[string]int{}}
}

func (w *world) objectsAt(unit string, i int) map[string]string {
	if f := w.log[i].folderOf(unit); f.unit == unit {
		return f.objects
	}
	return nil
}

func (w *world) stayAt(unit string, i int) stay {
	for i > 0 && maps.Equal(w.objectsAt(unit, i-1), w.objectsAt(unit, i)) {
		i--
	}
	return stay{unit, i}
}

func (w *world) everyUnit() (units []string) {
	for _, c := range w.log {
		for _, f := range c.folders {
			units = append(units, f.unit)
		}
	}
	slices.Sort(units)
	return slices.Compact(units)
}

// soak proves some units' renders, or their absence, at one commit.
func (w *world) soak(i int, units ...string) {
	up := w.upstream
	up.seen = max(up.seen, i+1)
	for _, unit := range units {
		w.trace("staging proves %s at %07d", unit, i)
		up.soaked[w.stayAt(unit, i)], up.everSoaked[w.stayAt(unit, i)] = true, true
	}
}

func (w *world) disturbUpstream() {
	up, i := w.upstream, max(len(w.log)-1-w.random.IntN(3), 0)
	switch pick(w.random, "all", "one", "one", "follow", "withdraw", "outage") {
	case "all":
		w.soak(i, w.everyUnit()...)
	case "one":
		w.soak(i, pick(w.random, w.everyUnit()...))
	case "follow":
		up.seen = len(w.log)
	case "withdraw":
		unit := pick(w.random, w.everyUnit()...)
		w.trace("staging withdraws %s at %07d", unit, i)
		delete(up.soaked, w.stayAt(unit, i))
	case "outage":
		up.isDown = !up.isDown
		w.trace("the reports are down: %t", up.isDown)
	}
	w.agent.mustListen = true
}

func (p *process) listen() {
	reading := fleet.Reading{Globs: afterStaging.Clusters, Members: map[string]fleet.Member{"staging": {Report: p.upstreamReport()}}}
	if p.upstream.isDown {
		reading = fleet.Reading{Failure: "it is down"}
	}
	p.step(lifecycle.Heard{Settings: fleetSettings, Reading: reading})
}

func (w *world) upstreamReport() fleet.Report {
	newest := w.upstream.seen - 1
	report := fleet.Report{Version: fleet.Version, Time: w.now, Seen: w.history(newest), Units: map[string]fleet.Unit{}, Removed: map[string]time.Time{}}
	for _, unit := range w.everyUnit() {
		switch {
		case w.objectsAt(unit, newest) != nil:
			report.Units[unit] = fleet.Unit{Testimony: fleet.Testimony{Timeline: w.timelineOf(unit, newest), IsWell: true}}
		case !w.upstream.soaked[w.stayAt(unit, newest)]:
			report.Removed[unit] = w.now
		}
	}
	return report
}

func (w *world) timelineOf(unit string, newest int) (t proof.Timeline) {
	for last := range newest + 1 {
		s := w.stayAt(unit, last)
		if w.objectsAt(unit, last) == nil || last < newest && w.stayAt(unit, last+1) == s {
			continue
		}
		span := proof.Span{Start: t.Clock + 1, End: t.Clock + proof.Ticks(time.Second)}
		if w.upstream.soaked[s] {
			span.End += proof.Ticks(time.Hour)
		}
		if t.Clock = span.End; last == newest {
			span.End = 0
		}
		t.Runs = append(t.Runs, proof.Run{Span: span, From: proof.Revisions{proof.Home: w.log[s.first].revision}, To: proof.Revisions{proof.Home: w.log[last].revision}})
		t.Stays = append(t.Stays, proof.Stay{Span: span, Parts: []proof.Part{proof.NewPart(proof.File, "objects\x00", fmt.Sprint(w.objectsAt(unit, last)))}})
	}
	return t
}

func (f folder) contents() render.Contents {
	return render.Contents{{Name: "objects"}: fmt.Sprint(f.objects)}
}

func (p *process) contents(u *rollout.Unit) render.Contents {
	return p.commits[u.Source.Latest.Revision].folderOf(u.Name).contents()
}

// history returns the commits up to one, newest first.
func (w *world) history(newest int) (revisions []string) {
	for _, c := range slices.Backward(w.log[:newest+1]) {
		revisions = append(revisions, c.revision)
	}
	return revisions
}

func (w *world) indexOf(revision string) int { return slices.Index(w.log, w.commits[revision]) }

// renderProved stands in for the render of an earlier commit, with its settings.
func (p *process) renderProved(task lifecycle.Render) lifecycle.Rendered {
	f := p.commits[task.Proof.Revisions[proof.Home]].folderOf(task.Unit)
	rendered := lifecycle.Rendered{Task: task, Settings: task.Spec.Unit}
	rendered.Settings.Rollback = f.rollback
	switch {
	case p.gitDown:
		rendered.Err = errGitDown
	case f.unit != task.Unit:
		rendered.Err = errors.New("that commit has no such unit")
	case task.Applied.Settings == rendered.Settings.Digest() && task.Applied.Render.Digest == f.digest():
		rendered.IsAsApplied = true
	default:
		rendered.Result, rendered.Err = f.render()
		rendered.Contents = f.contents()
	}
	return rendered
}

// checkPromotion holds that a unit goes only to objects that staging has had for its soak, and never back to an earlier commit.
func (p *process) checkPromotion(order plan.Order) {
	up, unit := p.upstream, order.Unit
	if up == nil || order.Render == nil {
		return
	}
	if order.Render.Past {
		delete(up.passed, unit) // A person or a rollback has taken it elsewhere.
		return
	}
	objects := objectsOf(order.Render)
	isProved := false
	for s := range up.everSoaked {
		isProved = isProved || s.unit == unit && maps.Equal(p.objectsAt(unit, s.first), objects)
	}
	at, inv := p.indexOf(order.Render.Revision), p.engine.Applier.InventoryOf(unit)
	if order.Render == p.engine.Unit(unit).Newest.Render {
		// Git's newest keeps the revision at which it came, though a commit that was never followed may have differed since.
		for i := at; i < len(p.log) && at < up.passed[unit]; i++ {
			if p.log[i].folderOf(unit).digest() == p.log[at].folderOf(unit).digest() {
				at = i
			}
		}
	}
	switch {
	case len(objects) == 0 && (isProved || p.objectsAt(unit, up.seen-1) != nil || inv.Len() == 0):
		// Staging has lost the unit, or has it again.
	case inv.Meta().HasBegun(order.Render):
	case !isProved:
		p.fail("unit %s goes to %v, which staging has never proved", unit, objects)
	case at < up.passed[unit]:
		p.fail("unit %s goes back from %07d to %07d", unit, up.passed[unit], at)
	}
	up.passed[unit] = max(at, up.passed[unit])
}

// forgetRemoved allows for a crash between a unit's removal and the record that says so.
func (w *world) forgetRemoved() {
	if w.upstream != nil {
		maps.DeleteFunc(w.upstream.passed, func(unit string, _ int) bool { return w.stores[unit].meta.Began == 0 })
	}
}
