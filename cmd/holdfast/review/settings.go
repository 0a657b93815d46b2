package review

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/explore"
	"github.com/holdfast-gitops/holdfast/agent/rehearsal"
	"github.com/holdfast-gitops/holdfast/agent/units/declared"
	"github.com/holdfast-gitops/holdfast/cmd/holdfast/diff"
	"github.com/holdfast-gitops/holdfast/internal/address"
	"github.com/holdfast-gitops/holdfast/internal/redact"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/render/helm/engine"
)

// shownByObjects are the settings whose whole effect is in the render.
var shownByObjects = []string{"helm.values", "patches", "derived.render", "derived.healthScripts", "helm.version"}

// ownSettings are those of the cluster as a whole.
func (c Cluster) ownSettings() (all []diff.Highlight) {
	if c.Before.Units == nil || c.After.Units == nil {
		return nil
	}
	of := func(s Side) config.File {
		return config.File{Cluster: s.Config.Cluster, Fleet: s.Config.Fleet, Plans: s.Config.Plans, Prometheus: s.Config.Prometheus, PruneLimit: s.Config.PruneLimit, Notifications: s.Config.Notifications, Teams: s.Config.Teams}
	}
	for _, text := range differences(of(c.Before), of(c.After)) {
		all = append(all, diff.Highlight{Topic: diff.Setting, Unit: path.Join(c.Dir, "*"), Text: text})
	}
	return all
}

func settingsOf(p rehearsal.Pair) (all []diff.Highlight) {
	type settings struct {
		config.Unit
		Suspended    bool             `json:"suspended,omitempty"`
		NeedsConsent bool             `json:"removalNeedsConsent,omitempty"`
		Removal      declared.Removal `json:"removal,omitempty"`
	}
	of := func(u *explore.Unit) settings {
		return settings{u.Unit, u.Origin.Suspended, u.Origin.NeedsConsent, u.Origin.Removal}
	}
	var texts []string
	switch {
	case p.After == nil:
		texts = []string{"the unit is removed"}
	case p.Before == nil:
		texts = []string{"the unit is new, and acts as " + cmp.Or(p.After.ServiceAccount, "the agent")}
	case !reflect.DeepEqual(of(p.Before), of(p.After)):
		texts = differences(of(p.Before), of(p.After))
		if p.Before.Helm != nil && p.After.Helm != nil && p.Before.Helm.Version != p.After.Helm.Version && len(chartsOf(p)) == 0 {
			texts = append(texts, "helm.version: "+p.Before.Helm.Version+" → "+p.After.Helm.Version)
		}
	}
	secrets := redact.Values{}
	for _, secret := range slices.Concat(p.Last().Derived.Render.Secrets, cmp.Or(p.Before, p.After).Derived.Render.Secrets) {
		secrets.Add(secret)
	}
	for _, text := range texts {
		all = append(all, diff.Highlight{Topic: diff.Setting, Text: secrets.Text(text)})
	}
	return all
}

func differences[T any](before, after T) (texts []string) {
	was, is := flatten(before), flatten(after)
	for _, key := range sets.List(sets.KeySet(was).Union(sets.KeySet(is))) {
		if was[key] != is[key] {
			texts = append(texts, fmt.Sprintf("%s: %s → %s", strings.TrimPrefix(key, "derived."), cmp.Or(was[key], "(not set)"), cmp.Or(is[key], "(not set)")))
		}
	}
	return texts
}

// flatten returns each value as text, by its path.
func flatten(settings any) map[string]string {
	var root any
	encoded, _ := json.Marshal(settings) // Settings always encode.
	_ = json.Unmarshal(encoded, &root)
	flat := map[string]string{}
	var walk func(at string, value any)
	walk = func(at string, value any) {
		if slices.Contains(shownByObjects, at) {
			return
		}
		switch value := value.(type) {
		case map[string]any:
			for key, below := range value {
				walk(strings.TrimPrefix(at+"."+key, "."), below)
			}
		case []any:
			for i, item := range value {
				walk(fmt.Sprintf("%s[%d]", at, i), item)
			}
		default:
			if flat[at] = fmt.Sprint(value); strings.Contains(flat[at], "://") {
				flat[at] = address.Redact(flat[at])
			}
		}
	}
	walk("", root)
	return flat
}

func chartsOf(p rehearsal.Pair) (all []diff.Highlight) {
	was, is := chartVersions(p.Before), chartVersions(p.After)
	for _, name := range slices.Sorted(maps.Keys(is)) {
		if was[name] != is[name] && p.Last().Skipped == "" {
			all = append(all, diff.Highlight{Topic: diff.Chart, Text: fmt.Sprintf("%s: %s → %s", name, cmp.Or(was[name], "(new)"), is[name])})
		}
	}
	for i := 0; p.After != nil && i < len(p.After.UnreadValues); i++ {
		value := p.After.UnreadValues[i]
		if p.Before == nil || !slices.ContainsFunc(p.Before.UnreadValues, func(old engine.UnreadValue) bool { return slices.Equal(old.Keys, value.Keys) }) {
			all = append(all, diff.Highlight{Topic: diff.Chart, Text: p.After.Result.Secrets.MaskText(value.String())})
		}
	}
	return all
}

func chartVersions(u *explore.Unit) map[string]string {
	versions := map[string]string{}
	if u == nil {
		return versions
	}
	for _, fact := range u.Inputs.Facts {
		if fact.Remote.Kind == render.RemoteChart {
			versions[cmp.Or(fact.Remote.Chart, path.Base(address.Redact(fact.Remote.URL)))] = fact.Version
		}
	}
	if u.Release != nil && versions[u.Release.Chart] == "" {
		versions[u.Release.Chart] = u.Release.ChartVersion
	}
	return versions
}
