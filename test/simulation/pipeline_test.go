package simulation

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/holdfast-gitops/holdfast/agent/lifecycle"
	"github.com/holdfast-gitops/holdfast/agent/promotion"
	"github.com/holdfast-gitops/holdfast/agent/promotion/fleet"
	"github.com/holdfast-gitops/holdfast/agent/status/notify"
	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/apply"
	"github.com/holdfast-gitops/holdfast/apply/plan"
	"github.com/holdfast-gitops/holdfast/apply/write"
	"github.com/holdfast-gitops/holdfast/object"
)

// pipeline is two clusters with an engine each, and all that lies between them.
type pipeline struct {
	staging, prod *world
	home, team    *repository
	refs          map[string]string
	rollsBack     bool
	// reports are the last that each cluster has pushed.
	reports       map[string]fleet.Report
	isStagingDown bool
	// lived is what staging's objects have really been, which the checks go by.
	lived []spell
	// had has each facet that production has had, as NAME=VALUE.
	had map[string]bool
	// fresh counts the values that have been made up.
	fresh int
}

// spell is a time in which staging's objects did not change.
type spell struct {
	length  time.Duration
	objects map[string]facets
	// working has the objects that were healthy.
	working map[string]bool
}

func TestTwoClusters(t *testing.T) { search(t, playPipeline) }

func playPipeline(seed uint64, story *strings.Builder) (fault string) {
	first := facets{"name": "shop", "base": "0", "extra": "0", "flag": "none"}
	p := &pipeline{
		staging: newWorld(seed, story), prod: newWorld(seed+1<<40, story), home: &repository{"a", []facets{first}}, team: &repository{"b", []facets{{"app": "0"}}},
		refs: map[string]string{staging: []string{"main", "HEAD"}[seed%2], production: "main"}, rollsBack: seed%3 > 0, reports: map[string]fleet.Report{}, had: map[string]bool{},
	}
	for name, w := range map[string]*world{staging: p.staging, production: p.prod} {
		w.name, w.pipeline = name, p
		for _, facet := range ownFacets {
			first[name+"/"+facet] = "0"
		}
	}
	p.each((*world).start)
	defer p.each(func(w *world) { w.agent.stop() })
	p.pass(time.Hour)
	for i := 0; i < 8 && p.prod.fault == ""; i++ {
		p.disturb()
		p.each(func(w *world) { w.run(pick(w.random, 0, 10, 40, untilQuiet)) })
		if p.prod.random.IntN(3) > 0 {
			p.pass(pick(p.prod.random, 2*time.Minute, 25*time.Minute, 40*time.Minute, time.Hour))
		}
	}
	p.checkAllThatSoaksArrives()
	return cmp.Or(p.staging.fault, p.prod.fault)
}

func (p *pipeline) each(do func(*world)) {
	do(p.staging)
	do(p.prod)
}

// settle has both clusters do all that they can without time passing.
func (p *pipeline) settle() {
	p.each(func(w *world) {
		w.agent.mustListen = true
		w.run(untilQuiet)
		w.agent.step(lifecycle.Sighted{IsInSight: true})
		w.run(untilQuiet)
		if w.agent.engine.Promoter.Memory != promotion.MemoryRead {
			return
		}
		report := w.agent.report().Fleet()
		report.Time = w.now
		encoded, _ := json.Marshal(report) // Parse fails if this does.
		var err error
		if p.reports[w.name], err = fleet.Parse(w.name, encoded); err != nil {
			w.fail("its report %v", err)
		}
		w.agent.step(lifecycle.Pushed{})
		w.run(untilQuiet)
	})
}

func (p *pipeline) pass(d time.Duration) {
	p.settle()
	now := spell{length: d, objects: map[string]facets{}, working: map[string]bool{}}
	for _, name := range []string{"shop", "team"} {
		now.objects[name], now.working[name] = parseFacets(p.staging.cluster[name].value), p.staging.cluster[name+"-pod"].value != unhealthy
	}
	p.lived = append(p.lived, now)
	p.prod.trace("%s pass", d)
	until := p.prod.now.Add(d)
	p.each(func(w *world) {
		w.wait(until)
		w.agent.step(lifecycle.Sighted{IsInSight: true})
	})
	p.settle()
}

// commit takes pairs of facet and value. A cluster may not poll before the next commit.
func (p *pipeline) commit(r *repository, pairs ...string) {
	next := maps.Clone(r.commits[len(r.commits)-1])
	for pair := range slices.Chunk(pairs, 2) {
		next[pair[0]] = pair[1]
	}
	r.commits = append(r.commits, next)
	p.prod.trace("commit %.7s: %s", r.head(), next)
	p.each(func(w *world) {
		if w.random.IntN(4) > 0 {
			p.poll(w)
		}
	})
}

func (p *pipeline) poll(w *world) {
	w.agent.queue("", 0)
	for name := range w.agent.feeds {
		w.agent.queue(name, 0)
	}
}

func (p *pipeline) newValue() string {
	p.fresh++
	return fmt.Sprint(p.fresh)
}

func (p *pipeline) disturb() {
	random, head := p.prod.random, p.home.at(p.home.head())
	value, own := pick(random, "", "", "bad")+p.newValue(), pick(random, ownFacets...)
	switch pick(random, "shared", "shared", "pair", "both", "staging", "staging", "follow", "hotfix", "team", "revert", "rename", "restart", "outage", "rebuild") {
	case "shared":
		p.commit(p.home, pick(random, sharedFacets...), value)
	case "pair":
		p.commit(p.home, pick(random, []string{"base", "odd"}, []string{"extra", "odd"}, []string{"flag", "none"}, []string{"base", "0"}, []string{"extra", "0"})...)
	case "both":
		tag := pick(random, "image", "chart")
		p.commit(p.home, staging+"/"+tag, value, production+"/"+tag, value)
	case "staging":
		p.commit(p.home, staging+"/"+own, value)
	case "follow":
		tag := pick(random, "image", "chart")
		p.commit(p.home, production+"/"+tag, pick(random, pick(random, p.home.commits...)[staging+"/"+tag], value))
	case "hotfix":
		p.checkHotfix(pick(random, "overlay", "size"))
	case "team":
		p.commit(p.team, "app", pick(random, value, value, "0"))
	case "revert":
		p.home.commits = append(p.home.commits, p.home.commits[max(len(p.home.commits)-2, 0)])
		p.commit(p.home)
	case "rename":
		p.commit(p.home, "name", map[string]string{"shop": "store", "store": "shop"}[head["name"]])
	case "restart":
		w := pick(random, p.staging, p.prod)
		w.trace("%s restarts", w.name)
		w.agent.stop()
		w.start()
	case "outage":
		p.isStagingDown = !p.isStagingDown
	case "rebuild":
		p.checkRebuild()
	}
	synctest.Wait()
}

func (s stageScript) listen() {
	p := s.pipeline
	if s.engine.Promoter.Memory != promotion.MemoryRead {
		s.step(lifecycle.Recalled{Last: promotion.Recollection{Member: fleet.Member{Report: p.reports[s.name]}}})
	}
	member := fleet.Member{Report: p.reports[staging], Fault: mark(p.isStagingDown, "its report is stale")}
	s.step(lifecycle.Heard{Settings: fleetSettings, Reading: fleet.Reading{Globs: afterStaging.Clusters, Members: map[string]fleet.Member{staging: member}}})
}

// hasSoaked reports whether one of staging's objects has worked for an hour on end with some facets.
func (p *pipeline) hasSoaked(name string, wanted facets, names ...string) bool {
	var length time.Duration
	for _, s := range p.lived {
		if length += s.length; !s.working[name] || slices.ContainsFunc(names, func(facet string) bool { return s.objects[name][facet] != wanted[facet] }) {
			length = 0
		}
		if length >= time.Hour {
			return true
		}
	}
	return false
}

// checkPromotion holds that production gets nothing that staging has too, unless that has soaked there.
func (s stageScript) checkPromotion(order plan.Order) {
	if s.name != production || order.Render == nil || order.Render.Past {
		return
	}
	for name, text := range objectsOf(order.Render) {
		if strings.HasSuffix(name, "-pod") {
			continue
		}
		wanted := parseFacets(text)
		for _, together := range [][]string{sharedFacets, {"image"}, {"chart"}, {"app"}} {
			key := name
			for _, facet := range together {
				key += " " + wanted[facet]
			}
			if !s.pipeline.had[key+together[0]] && !s.pipeline.hasSoaked(name, wanted, together...) {
				s.fail("production's %s goes to %s, of which %v has not soaked in staging", name, wanted, together)
			}
			s.pipeline.had[key+together[0]] = true
		}
	}
}

func (s stageScript) checkDeletion(unit, name string) {
	s.fail("unit %s of %s deletes %s, which every commit has", unit, s.name, name)
}

// The other histories check these.
func (stageScript) noteLastHealthy()                        {}
func (stageScript) checkWrite(*apply.Unit, write.Request)   {}
func (stageScript) checkWait(record.Summary, record.Record) {}
func (stageScript) checkNews(notify.Change)                 {}
func (stageScript) checkStatus(string, record.Record)       {}

func (p *pipeline) catchUp() {
	p.each(p.poll)
	p.settle()
}

// lag returns how production's objects differ from git's newest, or "".
func (p *pipeline) lag() string {
	s := stageScript{p.prod.agent}
	for _, settings := range s.settingsAt(p.home.head()) {
		name, revision := "shop", p.home.head()
		if settings.Source != nil {
			name, revision = "team", p.team.head()
		}
		want := s.facetsOf(settings, revision)
		maps.Copy(want, settings.Vars)
		if u, have := s.engine.Unit(settings.Name), p.prod.cluster[name]; have.value != want.String() || have.unit != settings.Name {
			return fmt.Sprintf("production's %s is %s, and git has %s; it waits for %q", have.unit, have.value, want, s.engine.Promoter.Awaited(u))
		}
	}
	return ""
}

// checkHotfix holds that a change which only production reads passes at once, however staging's overlay stands.
func (p *pipeline) checkHotfix(facet string) {
	p.catchUp()
	head := p.home.at(p.home.head())
	isFree := p.lag() == "" && !p.isStagingDown && len(p.staging.agent.engine.Units()) == 2
	// One line might have given each cluster its own value for a setting, so staging's must have soaked.
	if facet == "size" {
		isFree = isFree && !slices.ContainsFunc(p.home.commits, func(c facets) bool { return c[staging+"/size"] != "0" || c["name"] != head["name"] })
	}
	p.commit(p.home, production+"/"+facet, p.newValue())
	if p.catchUp(); isFree && p.lag() != "" {
		p.prod.fail("a hotfix does not pass: %s", p.lag())
	}
}

// checkRebuild holds that an empty cluster comes back as it was, without staging.
func (p *pipeline) checkRebuild() {
	p.catchUp()
	w, name := p.prod, p.home.at(p.home.head())["name"]
	if len(w.agent.engine.Units()) != 2 || w.cluster["shop"].unit != name {
		return // A cluster lists its units as git's newest does, and so cannot go back across a rename.
	}
	hold := pick(w.random, [2]string{}, [2]string{object.AnnotationSuspend, "true"}, [2]string{object.AnnotationFreezeUntil, "forever"}, [2]string{object.AnnotationPin, lastHealthy})
	if hold[0] != "" {
		w.ask(name, hold[0], hold[1])
		p.commit(p.home, production+"/overlay", p.newValue())
		p.catchUp()
	}
	w.trace("production is lost")
	before, wasDown := maps.Clone(w.cluster), p.isStagingDown
	w.agent.stop()
	clear(w.cluster)
	clear(w.stores)
	clear(w.records)
	clear(w.details)
	w.lives, p.isStagingDown = w.lives+1, true
	w.start()
	p.settle()
	for _, name := range slices.Sorted(maps.Keys(before)) {
		if have := w.cluster[name].value; have != before[name].value {
			w.fail("%s comes back as %q, and was %q", name, have, before[name].value)
		}
	}
	if w.fault != "" {
		return
	}
	requests := &w.agent.engine.Unit(name).Requests
	if requests.Holds().IsEmpty() != (hold[0] == "") {
		w.fail("unit %s comes back with %+v, and had %v", name, requests.Holds(), hold)
	}
	if hold[0] != "" {
		// The agent writes what is owed to the record, and then a person takes it back.
		w.ask(name, hold[0], hold[1])
		w.agent.writeRecord(name)
		w.ask(name, hold[0], "")
	}
	p.isStagingDown = wasDown
}

// checkAllThatSoaksArrives mends git, and then keeps staging's overlay changing more often than the soak.
func (p *pipeline) checkAllThatSoaksArrives() {
	p.isStagingDown = false
	var pairs []string
	for _, facet := range []string{"base", "extra", "flag", staging + "/overlay", staging + "/size"} {
		pairs = append(pairs, facet, p.newValue())
	}
	// A value that has failed in staging waits for a person, even as production's own.
	size := p.home.at(p.home.head())[production+"/size"]
	if slices.ContainsFunc(p.lived, func(s spell) bool { return !s.working["shop"] && s.objects["shop"]["size"] == size }) {
		pairs = append(pairs, production+"/size", p.newValue())
	}
	tag := p.newValue()
	p.commit(p.home, append(pairs, staging+"/image", tag, production+"/image", tag, staging+"/chart", tag, production+"/chart", tag)...)
	p.commit(p.team, "app", tag)
	for i := range 4 {
		p.catchUp()
		p.pass(31 * time.Minute)
		// Production's image has soaked before staging gets another.
		p.commit(p.home, staging+"/"+[]string{"overlay", "image"}[min(i, 1)], p.newValue())
	}
	if p.catchUp(); p.lag() != "" {
		p.prod.fail("%s", p.lag())
	}
}
