package simulation

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/lifecycle"
	"github.com/holdfast-gitops/holdfast/agent/promotion"
	"github.com/holdfast-gitops/holdfast/agent/promotion/proof"
	"github.com/holdfast-gitops/holdfast/agent/rollout"
	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/sources"
)

// The two clusters of a pipeline have the unit shop, from a base and an overlay each, and the unit team, from another repository.

const staging, production = "staging", "prod"

// facets are what a render is made of, by name. A value that begins with bad makes it unhealthy.
type facets map[string]string

// The base has two files, and a setting that both clusters include. Each overlay has a file, an image, a chart and a setting.
var (
	sharedFacets = []string{"base", "extra", "flag"}
	ownFacets    = []string{"overlay", "image", "chart", "size"}
)

// isBad also holds for one pair of files, each of which works with any other.
func (f facets) isBad() bool {
	return f["base"] == "odd" && f["extra"] == "odd" || slices.ContainsFunc(slices.Collect(maps.Values(f)), func(value string) bool { return strings.HasPrefix(value, "bad") })
}

func (f facets) String() string {
	var words []string
	for _, name := range slices.Sorted(maps.Keys(f)) {
		words = append(words, name+"="+f[name])
	}
	return strings.Join(words, " ")
}

func parseFacets(text string) facets {
	f := facets{}
	for word := range strings.FieldsSeq(text) {
		name, value, _ := strings.Cut(word, "=")
		f[name] = value
	}
	return f
}

// repository has its commits oldest first. In the agent's, an overlay's facets are called CLUSTER/FACET, and name is the shop's.
type repository struct {
	prefix  string
	commits []facets
}

func (r *repository) revision(i int) string { return fmt.Sprintf("%s%06d%033d", r.prefix, i, 0) }
func (r *repository) head() string          { return r.revision(len(r.commits) - 1) }

func (r *repository) indexOf(revision string) (i int) {
	_, _ = fmt.Sscanf(revision[1:7], "%d", &i) // The repository has made it.
	return i
}

func (r *repository) at(revision string) facets { return r.commits[r.indexOf(revision)] }

func (r *repository) history(head string) (revisions []string) {
	for i := r.indexOf(head); i >= 0; i-- {
		revisions = append(revisions, r.revision(i))
	}
	return revisions
}

// stageScript is one cluster's view of the pipeline.
type stageScript struct{ *process }

func (s stageScript) settingsAt(revision string) []config.Unit {
	c := s.pipeline.home.at(revision)
	shop := config.Unit{Name: c["name"], Path: "shop/" + s.name, Vars: map[string]string{"size": c[s.name+"/size"]}}
	if c["flag"] != "none" {
		shop.Vars["flag"] = c["flag"]
	}
	all := []config.Unit{shop, {Name: "team", Path: ".", Source: &config.Source{URL: teamURL, Ref: s.pipeline.refs[s.name]}}}
	for i := range all {
		u := &all[i]
		u.Namespace, u.Prune, u.Timeout, u.Rollback = "n", config.PruneAll, config.Duration(time.Minute), s.name == staging && s.pipeline.rollsBack
		if s.name == production {
			u.After = afterStaging
		}
	}
	return all
}

// facetsOf returns those that files give a unit at a revision of its source.
func (s stageScript) facetsOf(settings config.Unit, revision string) facets {
	if settings.Source != nil {
		return maps.Clone(s.pipeline.team.at(revision))
	}
	c := s.pipeline.home.at(revision)
	return facets{"base": c["base"], "extra": c["extra"], "overlay": c[s.name+"/overlay"], "image": c[s.name+"/image"], "chart": c[s.name+"/chart"]}
}

func (s stageScript) contentsOf(f facets) render.Contents {
	contents := render.Contents{}
	for name, value := range f {
		if slices.Contains(ownFacets, name) {
			name = s.name + "/" + name
		}
		contents[render.Input{Name: name}] = value
	}
	return contents
}

func (s stageScript) contents(u *rollout.Unit) render.Contents {
	return s.contentsOf(s.facetsOf(u.Spec.Unit, u.Source.Latest.Revision))
}

func (s stageScript) holds(inputs units.Inputs, settings config.Unit, revision string) bool {
	return inputs.Settings == settings.Digest() && inputs.Render.Digest == inputsDigest(s.facetsOf(settings, revision), settings)
}

func (s stageScript) poll() {
	round, home := s.engine.NextRound(), s.pipeline.home
	s.mustAwait("", "poll")
	polled := lifecycle.Polled{Round: round, Head: home.head(), IsSettled: func(string) bool { return false }}
	if polled.Head != round.Last.Revision {
		read := &units.Commit{Snapshot: sources.Snapshot{Revision: polled.Head}, Digests: map[string]string{}, Changed: map[string]bool{}}
		read.PruneLimit, read.Fleet, read.Cluster.Name, read.Units = config.PruneLimit{Count: 100}, fleetSettings, s.name, s.settingsAt(polled.Head)
		for _, u := range read.Units {
			read.Digests[u.Name] = u.Digest()
			read.Changed[u.Name] = u.Source == nil && !s.holds(s.engine.Known()[u.Name].Inputs, u, polled.Head)
		}
		read.Reconfigured, polled.Commit = !maps.Equal(read.Digests, round.Last.Digests), read
	}
	s.step(polled)
	s.readHistory(units.Feed{}, home, polled.Head)
}

func (s stageScript) readHistory(feed units.Feed, r *repository, head string) {
	if s.engine.NeedsHistory(feed, head) {
		s.mustAwait("", "history of "+feed.URL)
		s.step(lifecycle.HistoryRead{Feed: feed, Head: head, History: r.history(head)})
	}
}

func (s stageScript) pollFeed(feed units.Feed) {
	all := s.engine.Subscriptions(feed)
	s.mustAwait("", "poll of "+feed.URL)
	head := s.pipeline.team.head()
	for i, one := range all {
		all[i].Changed = !s.holds(one.Inputs, one.Spec.Unit, head)
	}
	s.step(lifecycle.FeedPolled{Feed: feed, Subscriptions: all, Snapshot: sources.Snapshot{Revision: head}})
	s.readHistory(feed, s.pipeline.team, head)
}

// inputsDigest covers the variables too, as that of a real render does.
func inputsDigest(files facets, settings config.Unit) string { return fmt.Sprint(files, settings.Vars) }

func (s stageScript) render(task lifecycle.Render) lifecycle.Rendered {
	rendered := lifecycle.Rendered{Task: task, Settings: task.Spec.Unit, Revision: task.Snapshot.Revision}
	if at := task.Proof.Revisions; at != nil || task.Pin != "" {
		home := task.Pin
		if at != nil {
			home, rendered.Revision = at[proof.Home], at[promotion.KeyOf(task.Spec.Feed())]
		}
		i := slices.IndexFunc(s.settingsAt(home), func(u config.Unit) bool { return u.Name == task.Unit })
		if i < 0 {
			return lifecycle.Rendered{Task: task, Err: errors.New("this cluster has no such unit there")}
		}
		rendered.Settings = s.settingsAt(home)[i]
	}
	if rendered.IsAsApplied = s.holds(task.Applied, rendered.Settings, rendered.Revision); rendered.IsAsApplied {
		return rendered
	}
	f := s.facetsOf(rendered.Settings, rendered.Revision)
	rendered.Contents, rendered.Result.Inputs.Digest = s.contentsOf(f), inputsDigest(f, rendered.Settings)
	maps.Copy(f, rendered.Settings.Vars)
	name, image := "team", ""
	if rendered.Settings.Source == nil {
		name, image = "shop", fmt.Sprintf(`"image":"%s.example.com/shop:%s"`, s.name, f["image"])
		chart := render.Remote{Kind: string(sources.Chart), URL: "https://" + s.name + ".example.com", Chart: "db", Ref: f["chart"]}
		rendered.Result.Inputs.Facts = []render.Fact{{Remote: chart, Version: f["chart"], Value: f["chart"]}}
	}
	widget := func(name string) object.ID { return object.ID{Group: "example.com", Kind: "Widget", Name: name} }
	rendered.Result.Manifests = []object.Manifest{manifestOf(widget(name), image, f.String()), manifestOf(widget(name+"-pod"), "", mark(f.isBad(), unhealthy))}
	return rendered
}
