// Package review compares two renders of a cluster, and picks out what a reviewer must not miss.
package review

import (
	"cmp"
	"context"
	"path"
	"reflect"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/explore"
	"github.com/holdfast-gitops/holdfast/agent/rehearsal"
	"github.com/holdfast-gitops/holdfast/cmd/holdfast/diff"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/internal/kube/masked"
	"github.com/holdfast-gitops/holdfast/object"
)

// Side is one cluster at one commit. It is blank if there is no such cluster.
type Side struct {
	Config config.Config
	Units  []*explore.Unit
}

// Cluster is one whose configuration is in a folder.
type Cluster struct {
	// Dir stands before the names of its units.
	Dir           string
	Before, After Side
	// Base is what the user has called the earlier commit, and Units are the names and globs to show.
	Base  string
	Units []string
}

// AddTo puts the cluster's differences in a report.
func (c Cluster) AddTo(ctx context.Context, report *diff.Report) error {
	delta := rehearsal.Compare(c.Before.Units, c.After.Units)
	if err := rehearsal.Offline(ctx, delta, cmp.Or(c.After.Config.PruneLimit, c.Before.Config.PruneLimit)); err != nil {
		return err
	}
	if len(c.Units) == 0 {
		report.Highlights = append(report.Highlights, c.ownSettings()...)
	}
	for _, p := range delta.Units {
		if config.Selects(c.Units, p.Last().Name) {
			c.addUnit(p, delta.Unknown.Has(p.Last().Name), report)
		}
	}
	for _, change := range withRenames(delta.Changes) {
		if unit := change.Last().Unit.Name; config.Selects(c.Units, unit) {
			c.addChange(change, report)
		}
	}
	return nil
}

func (c Cluster) nameOf(u *explore.Unit) string { return path.Join(c.Dir, u.Name) }

func (c Cluster) addUnit(p rehearsal.Pair, isUnknown bool, report *diff.Report) {
	name := c.nameOf(p.Last())
	skipped := cmp.Or(p.Last().Skipped, cmp.Or(p.Before, p.After).Skipped)
	switch {
	case p.After != nil && p.After.Skipped == "" && rehearsal.Fault(p.After) != nil:
		report.Problems = append(report.Problems, "unit "+name+": "+rehearsal.Fault(p.After).Error())
		return
	case skipped != "":
		report.Skipped = append(report.Skipped, "unit "+name+": "+skipped)
	case isUnknown:
		return
	case p.Before != nil && rehearsal.Fault(p.Before) != nil:
		report.Skipped = append(report.Skipped, "unit "+name+": it does not render at "+c.Base+", so all its objects show as new, and none as deleted")
	}
	for _, h := range slices.Concat(settingsOf(p), chartsOf(p)) {
		h.Unit = name
		report.Highlights = append(report.Highlights, h)
	}
}

func (c Cluster) addChange(change *rehearsal.Change, report *diff.Report) {
	last := change.Last()
	mask := func(text string) string {
		return last.Unit.Result.Secrets.MaskText(cmp.Or(change.Before, last).Unit.Result.Secrets.MaskText(text))
	}
	isSecret := func(text string) bool {
		return last.Unit.Result.Secrets.Holds(text) || cmp.Or(change.Before, last).Unit.Result.Secrets.Holds(text)
	}
	before, after := parse(change.Before), parse(change.After)
	shown := diff.Change{Unit: c.nameOf(last.Unit), Action: string(change.Action), Object: last.ID, Why: mask(change.Why), Diff: masked.Diff(before, after, isSecret)}
	if shown.Diff == "" && change.Action == rehearsal.Update {
		return
	}
	for _, h := range highlightsOf(last.ID, before, after, isSecret) {
		h.Unit, h.Subject, h.Text = shown.Unit, mask(last.ID.String()), mask(h.Text)
		report.Highlights = append(report.Highlights, h)
	}
	if before != nil && after != nil && dropNoise(last.ID, before.Object, after.Object) {
		shown.Brief = new(masked.Diff(before, after, isSecret))
	}
	report.Changes = append(report.Changes, shown)
}

func parse(d *rehearsal.Declared) *unstructured.Unstructured {
	if d == nil {
		return nil
	}
	obj := &unstructured.Unstructured{}
	_ = obj.UnmarshalJSON(d.JSON) // A render made it.
	return obj
}

func dropNoise(id object.ID, before, after map[string]any) bool {
	hadProse := id.GroupKind() == kinds.CRD && dropDescriptions([]any{before["spec"], after["spec"]})
	return dropVersionLabels(before, after) || hadProse
}

var versionLabels = []string{"helm.sh/chart", "app.kubernetes.io/version", "chart"}

// dropVersionLabels takes those that differ out of the metadata of two objects and of their templates, and reports whether there were any.
func dropVersionLabels(before, after map[string]any) (dropped bool) {
	was, _, _ := unstructured.NestedFieldNoCopy(before, "metadata", "labels")
	is, _, _ := unstructured.NestedFieldNoCopy(after, "metadata", "labels")
	a, _ := was.(map[string]any)
	b, _ := is.(map[string]any)
	for _, key := range versionLabels {
		if a[key] != nil && b[key] != nil && !reflect.DeepEqual(a[key], b[key]) {
			delete(a, key)
			delete(b, key)
			dropped = true
		}
	}
	for _, key := range []string{"spec", "template", "jobTemplate"} {
		a, _ := before[key].(map[string]any)
		b, _ := after[key].(map[string]any)
		dropped = a != nil && b != nil && dropVersionLabels(a, b) || dropped
	}
	return dropped
}

// generatedName ends in the hash that kustomize gives to a ConfigMap or a Secret.
var generatedName = regexp.MustCompile(`^(.+)-[245-9bcdfghkmt]{10}$`)

// withRenames makes one change of a generated object that goes, and the one that takes its place.
func withRenames(changes []*rehearsal.Change) []*rehearsal.Change {
	type stem struct {
		unit string
		id   object.ID
	}
	stemOf := func(d *rehearsal.Declared) (stem, bool) {
		id, found := d.ID, generatedName.FindStringSubmatch(d.ID.Name)
		if found == nil || !kinds.IsConfig(id) {
			return stem{}, false
		}
		id.Name = found[1]
		return stem{d.Unit.Name, id}, true
	}
	added := map[stem]*rehearsal.Change{}
	for _, c := range changes {
		if key, isGenerated := stemOf(c.Last()); isGenerated && c.Action == rehearsal.Add {
			added[key] = c
		}
	}
	return slices.DeleteFunc(slices.Clone(changes), func(c *rehearsal.Change) bool {
		key, _ := stemOf(c.Last())
		successor := added[key]
		if successor == nil || successor.Before != nil || c.Action != rehearsal.Remove {
			return false
		}
		successor.Before, successor.Action, successor.Why = c.Before, rehearsal.Update, "it takes the place of "+c.Before.ID.Name
		return true
	})
}
