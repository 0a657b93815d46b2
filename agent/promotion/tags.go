package promotion

import (
	"cmp"
	"encoding/json"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/agent/promotion/proof"
	"github.com/holdfast-gitops/holdfast/agent/rollout"
	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/object"
)

// imageField finds that of a container, and those that operators' kinds have.
var imageField = regexp.MustCompile(`"image(?:Name)?":\s*"([^"\\\s]+)"`)

// image is a reference without its registry and folders, which differ between mirrors.
type image struct {
	name, tag, digest string
	isSecret          bool
}

// imagesIn takes the function that hides the secret values of a sensitive manifest, or nil if those are not known.
func imagesIn(m object.Manifest, mask func(string) string) (all []image) {
	if kinds.IsConfig(m.ID) || m.ID.GroupKind() == kinds.CRD {
		return nil
	}
	for _, match := range imageField.FindAllSubmatch(m.JSON, -1) {
		written := path.Base(string(match[1]))
		i := image{isSecret: m.Sensitive && (mask == nil || mask(string(match[1])) != string(match[1]))}
		written, i.digest, _ = strings.Cut(written, "@")
		i.name, i.tag, _ = strings.Cut(written, ":")
		all = append(all, i)
	}
	return all
}

// tags returns first that which says most. A digest is proved only by itself, and proves its tag too.
func (i image) tags() (all []proof.Tag) {
	add := func(version string) {
		name := "image " + i.name + version
		if i.isSecret {
			name = ""
		}
		all = append(all, proof.NewTag(i.name, version, name))
	}
	if i.digest != "" {
		add("@" + i.digest)
	}
	if i.tag != "" || i.digest == "" {
		add(":" + cmp.Or(i.tag, "latest"))
	}
	return all
}

func imagesOf(render *desired.Render) (all []image) {
	for _, m := range render.Manifests {
		all = append(all, imagesIn(m, render.Mask)...)
	}
	return all
}

// chartTags returns those of all the charts that a render has fetched, and of those whose version git names outright.
func chartTags(inputs json.RawMessage) (all, fixed []proof.Tag) {
	for _, fact := range units.DecodeInputs(inputs).Render.Facts {
		if fact.Version == "" {
			continue
		}
		chart := cmp.Or(fact.Remote.Chart, path.Base(fact.Remote.URL))
		tag := proof.NewTag("chart "+chart, fact.Version, "chart "+chart+" "+fact.Version)
		if all = append(all, tag); isFixed(fact) {
			fixed = append(fixed, tag)
		}
	}
	return all, fixed
}

func distinct(tags []proof.Tag) []proof.Tag {
	slices.SortFunc(tags, func(a, b proof.Tag) int { return cmp.Or(strings.Compare(a.Name, b.Name), strings.Compare(a.ID, b.ID)) })
	return slices.CompactFunc(tags, func(a, b proof.Tag) bool { return a.ID == b.ID })
}

// runningTags returns those of the render that has begun. They cannot be told of one that is neither at hand nor whole.
func (p *Promoter) runningTags(u *rollout.Unit) (tags []proof.Tag, isKnown bool) {
	var images []image
	switch meta, syncing := u.Meta(), p.of(u).syncing; {
	case syncing != nil && meta.HasBegun(syncing):
		images = imagesOf(syncing)
		tags, _ = chartTags(syncing.Inputs)
	case meta.Whole:
		tags, _ = chartTags(meta.Inputs)
		u.Inventory.Each(func(e *inventory.Entry) {
			if e.Applied != nil && !e.IsLeaving() {
				images = append(images, imagesIn(object.Manifest{ID: e.ID, JSON: e.Applied.Manifest, Sensitive: e.Applied.Sensitive}, nil)...)
			}
		})
	default:
		return nil, false
	}
	for _, i := range images {
		tags = append(tags, i.tags()...)
	}
	return distinct(tags), true
}

// noteTags is NoteRun for a unit's tags. It follows that, whose health it takes.
func (p *Promoter) noteTags(u *rollout.Unit, health proof.Health, at proof.Moment) {
	meta := u.Meta()
	kept := meta.Tags
	if kept.Render != meta.Render {
		tags, isKnown := p.runningTags(u)
		if !isKnown {
			return
		}
		kept = kept.Begun(meta.Render, tags, p.hasGoneBack(u), at)
		if present, isRunning := meta.Runs.Present(); meta.Tags.Render == "" && isRunning {
			kept = kept.SoakedAs(present.Run)
		}
	}
	// A rollout of something else says nothing against the tags that it leaves alone.
	if health == proof.Interrupted && !meta.IsProven() && !p.isTampered(u) {
		health = proof.Unseen
	}
	kept = kept.Observed(health, at)
	p.state.Amend(u, func(meta *inventory.Meta) { meta.Tags = kept })
}

// Tags returns those of a unit as a report has them.
func (p *Promoter) Tags(u *rollout.Unit) proof.TagRuns {
	meta := u.Meta()
	if meta.Tags.Render != meta.Render {
		return proof.TagRuns{IsPartial: true}
	}
	return meta.Tags.Reported(p.moment(u))
}

// newTags returns those that a candidate would bring to a unit. A chart with a range is left to the proof of its version.
func (p *Promoter) newTags(u *rollout.Unit, c *rollout.Candidate) []proof.Tag {
	own := p.of(u)
	if own.tags[c.Render] == nil {
		_, tags := chartTags(c.Render.Inputs)
		for _, i := range imagesOf(c.Render) {
			tags = append(tags, i.tags()[0])
		}
		own.keepTags(u, c.Render, distinct(tags))
	}
	return slices.DeleteFunc(slices.Clone(own.tags[c.Render]), u.Meta().Tags.Has)
}

// keepTags forgets those of renders that are no longer candidates.
func (s *standing) keepTags(u *rollout.Unit, render *desired.Render, tags []proof.Tag) {
	kept := map[*desired.Render][]proof.Tag{}
	for _, c := range u.All() {
		kept[c.Render] = s.tags[c.Render]
	}
	kept[render], s.tags = append([]proof.Tag{}, tags...), kept
}
