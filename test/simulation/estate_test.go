package simulation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/lifecycle"
	"github.com/holdfast-gitops/holdfast/agent/status/notify"
	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/agent/units/declared"
	"github.com/holdfast-gitops/holdfast/apply"
	"github.com/holdfast-gitops/holdfast/apply/plan"
	"github.com/holdfast-gitops/holdfast/apply/write"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/sources"
)

// An estate has several repositories, refs and accounts, and no pins or gates. Each of its changes
// begins when the agent is at rest, so the files alone say which deletions the four rules forbid.

const (
	ownURL, teamURL = "https://example.com/platform", "https://example.com/team"
	// mistyped is a ref that does not exist.
	mistyped = "mian"
)

// The objects beside the movers. A job reads the login, and each unit's extra is there only with an input from outside git.
const login, reader, volume, extra = "login", "reader", "volume", "extra-"

var slots = []string{"a", "b", "c", "d"}

// holding is one unit with its folder.
type holding struct {
	name, account string
	// source is nil for the agent's repository, which may also be named as one.
	source   *config.Source
	objects  []string
	isBroken bool
}

func (h holding) repository() string {
	if h.source == nil || strings.Contains(h.source.URL, "platform") {
		return ownURL
	}
	return teamURL
}

func (h holding) isKnown() bool { return !h.isBroken && (h.source == nil || h.source.Ref != mistyped) }

func (h holding) wants(name string) bool {
	return slices.Contains(h.objects, name) && (h.account == "" || name != forbidden)
}

func (h holding) String() string {
	source := cmp.Or(h.source, &config.Source{})
	return fmt.Sprint(h.name, mark(h.source != nil, " "+path.Base(source.URL)+"@"+source.Ref), mark(h.account != "", " confined"), mark(h.isBroken, " broken"), " ", h.objects)
}

func (h holding) digest() string { return fmt.Sprint(h.objects, h.isBroken) }

func (h holding) settings() config.Unit {
	return config.Unit{Name: h.name, Path: h.name[:1], Namespace: "n", Prune: config.PruneAll, Source: h.source, ServiceAccount: h.account}
}

type estate struct {
	// now has the units by their slot, and at has what they were at each commit.
	now   map[string]holding
	at    map[string]map[string]holding
	heads map[string]string
	// hasInput is set while the input from outside git is there.
	hasInput bool
	// movedTo has the slot that one commit has put an object in, while it took that from another unit.
	movedTo map[string]string
	// givers has the repository and the account of every unit that there has been.
	givers     map[string]holding
	isApproved bool
}

func TestTheFourRulesOfDeletion(t *testing.T) { search(t, playEstate) }

func playEstate(seed uint64, story *strings.Builder) (fault string) {
	w := newWorld(seed, story)
	e := &estate{now: map[string]holding{}, at: map[string]map[string]holding{}, heads: map[string]string{}, hasInput: true, movedTo: map[string]string{}, givers: map[string]holding{}}
	w.estate = e
	for i, objects := range [][]string{{"x", login}, {"y", reader}, {volume}, nil} {
		slot := slots[i]
		e.now[slot] = w.drawUnit(holding{objects: append(objects, "own-"+slot, extra+slot)}, slot, "main")
	}
	w.commitTo(teamURL)
	w.commitTo(ownURL)
	w.start()
	defer func() { w.agent.stop() }()
	w.rest()
	for range 8 {
		w.changeEstate()
		if w.run(pick(w.random, 5, 20, 60)); w.random.IntN(4) == 0 {
			w.trace("restart")
			w.agent.stop()
			w.start()
		}
		w.rest()
	}
	w.mendEstate()
	return w.fault
}

// rest lets every feed have its next poll.
func (w *world) rest() {
	for range 2 {
		w.run(untilQuiet)
		w.wait(w.now.Add(time.Minute))
	}
	w.run(untilQuiet)
}

func (w *world) drawUnit(h holding, slot, ref string) holding {
	h.name, h.account = fmt.Sprint(slot, len(w.estate.givers)), pick(w.random, "", "", "n/team")
	h.source = pick(w.random, nil, nil, &config.Source{URL: teamURL, Ref: ref}, &config.Source{URL: teamURL + ".git", Ref: ref}, &config.Source{URL: ownURL + ".git", Ref: ref})
	w.estate.givers[h.name] = h
	return h
}

// commitTo has only one of the repository's feeds polled at once.
func (w *world) commitTo(repository string) {
	e := w.estate
	revision := fmt.Sprintf("%07d%033d", len(e.at), 0)
	e.at[revision], e.heads[repository] = maps.Clone(e.now), revision
	w.trace("commit %.7s to %s %v", revision, path.Base(repository), e.now)
	if w.agent == nil {
		return
	}
	var feeds []units.Feed
	if repository == ownURL {
		feeds = append(feeds, units.Feed{})
	}
	for _, slot := range slots {
		if h := e.now[slot]; h.source != nil && h.repository() == repository {
			feeds = append(feeds, units.Spec{Unit: h.settings()}.Feed())
		}
	}
	first := w.random.IntN(len(feeds) + 1)
	for i, feed := range feeds {
		w.agent.askForPoll(feed, 30*time.Second*time.Duration(min(max(i-first, first-i), 1)))
	}
}

// edit changes a unit's folder, and returns its repository.
func (e *estate) edit(slot string, change func(*holding)) string {
	h := e.now[slot]
	h.objects = slices.Clone(h.objects)
	change(&h)
	e.now[slot] = h
	return h.repository()
}

func (w *world) changeEstate() {
	e, slot, name := w.estate, pick(w.random, slots...), pick(w.random, "x", "y", forbidden, login, reader, volume)
	from := ""
	if i := slices.IndexFunc(slots, func(slot string) bool { return slices.Contains(e.now[slot].objects, name) }); i >= 0 {
		from = slots[i]
	}
	drop := func(h *holding) {
		h.objects = slices.DeleteFunc(h.objects, func(other string) bool { return other == name })
	}
	switch what := pick(w.random, "move", "move", "move", "drop", "break", "replace", "replace", "input"); {
	case what == "move" && from != slot:
		wasInPlay := w.isInPlay(name, from)
		delete(e.movedTo, name)
		to := e.edit(slot, func(h *holding) { h.objects, h.isBroken = append(h.objects, name), h.isBroken || w.random.IntN(3) == 0 })
		// Between repositories a move takes two commits, and the receiver's is the first.
		if from == "" || e.now[from].repository() != to {
			w.commitTo(to)
			w.rest()
		} else if wasInPlay && e.now[from].isKnown() && (e.now[slot].source == nil || e.now[slot].source.Ref != mistyped) {
			e.movedTo[name] = slot
		}
		if from != "" {
			w.commitTo(e.edit(from, drop))
		}
	case what == "drop" && from != "":
		delete(e.movedTo, name)
		isPlain := e.isAllWell() && e.hasInput && (name == "x" || name == "y")
		w.commitTo(e.edit(from, drop))
		if w.rest(); isPlain && w.cluster[name].uid != "" {
			w.fail("%s stays, though nothing speaks against its deletion", name)
		}
	case what == "break":
		w.commitTo(e.edit(slot, func(h *holding) { h.isBroken = !h.isBroken }))
	case what == "replace":
		for _, name := range e.now[slot].objects {
			if w.isInPlay(name, slot) {
				e.movedTo[name] = slot
			}
		}
		e.now[slot] = w.drawUnit(e.now[slot], slot, pick(w.random, "main", "HEAD", mistyped))
		w.commitTo(teamURL)
		w.commitTo(ownURL)
	case what == "input":
		w.setInput(!e.hasInput)
	}
}

// isInPlay reports whether a slot's unit has an object, or is known to be getting it.
func (w *world) isInPlay(name, slot string) bool {
	return w.cluster[name].unit == w.estate.now[slot].name || w.estate.movedTo[name] == slot
}

// isAllWell reports whether every unit is known, and can apply all that it has.
func (e *estate) isAllWell() bool {
	return !slices.ContainsFunc(slots, func(slot string) bool {
		h := e.now[slot]
		return !h.isKnown() || slices.Contains(h.objects, forbidden) && !h.wants(forbidden)
	})
}

func (w *world) setInput(isThere bool) {
	w.trace("the input is there: %t", isThere)
	w.estate.hasInput = isThere
	for _, u := range w.agent.engine.Units() {
		w.agent.step(lifecycle.Reviewed{Unit: u.Name, Digest: u.Newest.Inputs.Render.Digest, Outdated: true})
	}
}

// mendEstate takes away every obstacle, and then wants the cluster to be as git has it.
func (w *world) mendEstate() {
	e, want := w.estate, map[string]string{}
	for _, slot := range slots {
		e.edit(slot, func(h *holding) { *h = holding{name: slot + "-mended", objects: h.objects} })
		for _, name := range e.now[slot].objects {
			want[name], e.movedTo[name] = e.now[slot].name, slot
		}
	}
	w.setInput(true)
	w.rest()
	w.commitTo(ownURL)
	w.rest()
	e.isApproved = true
	for range 3 {
		w.ask("", object.AnnotationApprovePrune, record.ReadSummary(w.Get("")).HeldPrune)
		w.rest()
	}
	have := map[string]string{}
	for name, now := range w.cluster {
		have[name] = now.unit
	}
	if !maps.Equal(have, want) {
		w.fail("the cluster has %v, and git %v", have, want)
	}
}

// estateScript is the script of an estate.
type estateScript struct{ *process }

func (estateScript) noteLastHealthy()                        {}
func (estateScript) checkPromotion(plan.Order)               {}
func (estateScript) checkWrite(*apply.Unit, write.Request)   {}
func (estateScript) checkWait(record.Summary, record.Record) {}
func (estateScript) checkNews(notify.Change)                 {}
func (estateScript) checkStatus(string, record.Record)       {}

// checkDeletion has the four rules in the estate's own terms.
func (s estateScript) checkDeletion(unit, name string) {
	e, giver := s.estate, s.estate.givers[unit]
	if e.isApproved {
		return
	}
	for _, slot := range slots {
		switch h := e.now[slot]; {
		case h.name == unit && slices.Contains(h.objects, name):
			s.fail("rule 1: unit %s deletes %s, which its files have", unit, name)
		case !h.wants(name) || strings.HasPrefix(name, extra) && !e.hasInput:
		case h.isKnown(), e.movedTo[name] == slot, h.repository() == giver.repository() && h.account == giver.account:
			s.fail("rule 2: unit %s deletes %s, which unit %s is to take over", unit, name, h.name)
		}
		if h := e.now[slot]; name == login && h.isKnown() && h.wants(reader) {
			s.fail("rule 3: unit %s deletes the login, which unit %s reads", unit, h.name)
		}
	}
	if name == volume {
		s.fail("rule 4: unit %s deletes the volume", unit)
	}
}

func (s estateScript) poll() {
	round := s.engine.NextRound()
	s.mustAwait("", "poll")
	head := s.estate.heads[ownURL]
	polled := lifecycle.Polled{Round: round, Head: head, Home: declared.Home{URL: ownURL}, IsSettled: func(string) bool { return false }}
	if head != round.Last.Revision {
		known, c := s.engine.Known(), &units.Commit{Snapshot: sources.Snapshot{Revision: head}, Digests: map[string]string{}, Changed: map[string]bool{}}
		for _, slot := range slots {
			h := s.estate.at[head][slot]
			c.Units, c.Digests[h.name] = append(c.Units, h.settings()), h.settings().Digest()
			c.Changed[h.name] = h.source == nil && hasChanged(known[h.name].Inputs, h.settings(), h)
		}
		c.PruneLimit, c.Reconfigured, polled.Commit = config.PruneLimit{Count: 100}, !maps.Equal(c.Digests, round.Last.Digests), c
	}
	s.mustAwait("", "poll")
	s.step(polled)
}

func hasChanged(inputs units.Inputs, settings config.Unit, files holding) bool {
	return inputs.Settings != settings.Digest() || inputs.Render.Digest != files.digest()
}

func (s estateScript) pollFeed(feed units.Feed) {
	polled := lifecycle.FeedPolled{Feed: feed, Subscriptions: s.engine.Subscriptions(feed)}
	s.mustAwait(feed.URL, feed.Ref)
	head := s.estate.heads[holding{source: &config.Source{URL: feed.URL}}.repository()]
	if polled.Snapshot.Revision = head; feed.Ref == mistyped {
		polled.Snapshot, polled.Err = sources.Snapshot{}, errors.New("there is no such ref")
	}
	for i, unit := range polled.Subscriptions {
		polled.Subscriptions[i].Changed = hasChanged(unit.Inputs, unit.Spec.Unit, s.estate.at[head][unit.Spec.Path])
	}
	s.mustAwait(feed.URL, feed.Ref)
	s.step(polled)
}

// inputCluster answers only for the input.
type inputCluster struct {
	render.Cluster
	*estate
}

func (c inputCluster) Data(context.Context, string, string) (map[string][]byte, bool, error) {
	return nil, c.hasInput, nil
}

func (s estateScript) render(task lifecycle.Render) lifecycle.Rendered {
	h := s.estate.at[task.Snapshot.Revision][task.Spec.Path]
	return s.engine.Render(task, task.Spec.Unit, render.Environment{Cluster: inputCluster{estate: s.estate}}, func(env render.Environment) (result units.Rendered, err error) {
		if result.Inputs.Digest = h.digest(); h.isBroken {
			return result, errors.New("bad.yaml:1: it does not parse")
		}
		_, hasInput, err := env.Cluster.Data(s.ctx, render.KindSecret, "values")
		for _, name := range h.objects {
			if hasInput || !strings.HasPrefix(name, extra) {
				result.Manifests = append(result.Manifests, estateManifest(name))
			}
		}
		return result, err
	})
}

func estateManifest(name string) object.Manifest {
	id, more := object.ID{Kind: cmp.Or(map[string]string{login: "Secret", volume: "PersistentVolumeClaim", reader: "Pod"}[name], "ConfigMap"), Namespace: "n", Name: name}, ""
	if name == reader {
		more = `,"spec":{"volumes":[{"secret":{"secretName":"login"}}]}`
	}
	return object.Manifest{ID: id, JSON: fmt.Appendf(nil, `{"apiVersion":"v1","kind":%q,"metadata":{"name":%q}%s}`, id.Kind, name, more)}
}
