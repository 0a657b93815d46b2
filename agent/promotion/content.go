package promotion

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"path"
	"regexp"
	"strings"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/promotion/proof"
	"github.com/holdfast-gitops/holdfast/agent/rollout"
	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/internal/address"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/render"
)

// ofDigest follows the words for a chart's version, in those for its very content.
const ofDigest = " (digest "

// maxWords bounds what a message calls a part.
const maxWords = 150

// Describe gives a candidate its Content, from its files and the settings that it was rendered with.
func (p *Promoter) Describe(u *rollout.Unit, c *rollout.Candidate, files render.Contents, settings config.Unit) {
	if files == nil {
		return
	}
	if c.Render == nil {
		c.Content = appliedImages(u)
	} else {
		c.Content = proof.Content{}
		for _, m := range c.Render.Manifests {
			addImages(c.Content, m, c.Render.Mask)
		}
	}
	for file, value := range files {
		c.Content[proof.NewPart(proof.File, file.Name+"\x00"+file.Filter, value)] = prose.Line(file.String(), maxWords)
	}
	for _, fact := range c.Inputs.Render.Facts {
		if addRemote(c.Content, fact); p.isManagedData(fact) {
			c.Content[proof.NewPart(proof.Setting, fact.Kind+" "+fact.Name, fact.Value).Secret()] = fact.Kind + " " + fact.Name
		}
	}
	var tree any
	encoded, _ := json.Marshal(settings.WithoutGates()) // The type always encodes.
	_ = json.Unmarshal(encoded, &tree)
	addSettings(c.Content, "", tree, len(settings.Derived.Render.Secrets) > 0)
}

func addSettings(content proof.Content, name string, value any, areSecret bool) {
	if fields, isMap := value.(map[string]any); isMap {
		for field, inner := range fields {
			addSettings(content, name+"."+field, inner, areSecret)
		}
		return
	}
	text, _ := json.Marshal(value) // It was decoded from JSON.
	part := proof.NewPart(proof.Setting, name, string(text))
	// A URL may have a password before its @.
	if areSecret || strings.Contains(string(text), "@") {
		part = part.Secret()
	}
	content[part] = prose.Line("setting "+strings.TrimPrefix(name, "."), maxWords)
}

// addRemote lets a chart's version count by any URL, and its very content only by the same.
func addRemote(content proof.Content, fact render.Fact) {
	remote := fact.Remote
	if remote.URL == "" {
		return
	}
	words := address.Redact(remote.URL) + " at " + prose.Revision(fact.Value)
	if fact.Version != "" {
		chart := "chart " + cmp.Or(remote.Chart, path.Base(remote.URL))
		words = chart + " " + fact.Version
		content[proof.NewPart(proof.Tag, chart, fact.Version)] = prose.Line(words, maxWords)
		words += ofDigest + prose.Revision(fact.Value) + ")"
	}
	content[proof.NewPart(proof.Tag, proof.SourceKey(remote.URL, remote.Chart, ""), fact.Value)] = prose.Line(words, maxWords)
}

// imageField finds that of a container, and those that operators' kinds have.
var imageField = regexp.MustCompile(`"image(?:Name)?":\s*"([^"\\\s]+)"`)

// addImages leaves out each image's registry and folders, which differ between mirrors.
// mask hides the secret values of a sensitive manifest, and is nil if those are not known. An image from a Secret counts as a secret setting.
func addImages(content proof.Content, m object.Manifest, mask func(string) string) {
	if kinds.IsConfig(m.ID) || m.ID.GroupKind() == kinds.CRD {
		return
	}
	for _, match := range imageField.FindAllSubmatch(m.JSON, -1) {
		written, digest, hasDigest := strings.Cut(path.Base(string(match[1])), "@")
		name, tag, hasTag := strings.Cut(written, ":")
		add := func(version string) {
			switch {
			case !m.Sensitive || mask != nil && mask(name+version) == name+version:
				content[proof.NewPart(proof.Tag, name, version)] = prose.Line("image "+name+version, maxWords)
			case mask != nil:
				content[proof.NewPart(proof.Setting, "image "+mask(name), name+version).Secret()] = "an image"
			}
		}
		if hasDigest {
			add("@" + digest)
		}
		if hasTag || !hasDigest {
			add(":" + cmp.Or(tag, "latest"))
		}
	}
}

// appliedImages returns those in a unit's inventory.
func appliedImages(u *rollout.Unit) proof.Content {
	content := proof.Content{}
	u.Inventory.Each(func(e *inventory.Entry) {
		if e.Applied != nil && !e.IsLeaving() {
			addImages(content, object.Manifest{ID: e.ID, JSON: e.Applied.Manifest, Sensitive: e.Applied.Sensitive}, nil)
		}
	})
	return content
}

// appliedTags is all that is known of a render that only the inventory has.
func appliedTags(u *rollout.Unit) proof.Content {
	content := appliedImages(u)
	for _, fact := range units.DecodeInputs(u.Meta().Inputs).Render.Facts {
		addRemote(content, fact)
	}
	return content
}

func digestOf(inputs units.Inputs) string { return fmt.Sprintf("%.8x", sha256.Sum256(inputs.Encode())) }

// LacksContent reports whether a unit has git's newest from its store, and does not know the parts of that.
// So it is after an upgrade, and in a cluster that has just got a fleet.
func (p *Promoter) LacksContent(u *rollout.Unit) bool {
	c := u.Newest
	if !p.IsOn() || !c.IsDone() || c.Content != nil || !u.HasSnapshot() {
		return false
	}
	present := u.Meta().Timeline.Present()
	return present.Render != u.Meta().Render || present.Inputs != digestOf(c.Inputs)
}
