// Package upgrade brings what earlier releases have stored into today's form, so that no other
// package knows of any other. It writes no managed object and runs no hook.
package upgrade

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/inputs"
	"github.com/holdfast-gitops/holdfast/agent/promotion/proof"
	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/apply"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/render"
)

// Stores migrates the stores as they were loaded. Each is written back with its unit's next save.
// The namespace is the agent's own.
func Stores(stores []apply.Saved, namespace string) {
	isManaged := func(id object.ID) bool {
		return slices.ContainsFunc(stores, func(saved apply.Saved) bool {
			_, has := saved.Inventory.Get(id)
			return has
		})
	}
	for _, saved := range stores {
		saved.Inventory.UpdateMeta(separateLogin)
		saved.Inventory.UpdateMeta(beginTimeline)
		if meta := saved.Inventory.Meta(); meta.Outside == nil && bytes.Contains(meta.Inputs, []byte(`"facts"`)) {
			outside := outsideOf(units.DecodeInputs(meta.Inputs).Render, namespace, isManaged)
			saved.Inventory.UpdateMeta(func(m *inventory.Meta) { m.Outside = outside })
		}
	}
}

// outsideOf tells from a render's facts which of its inputs were there, since 89b2d90 did not note that.
func outsideOf(read render.Inputs, namespace string, isManaged func(object.ID) bool) (outside desired.Outside) {
	for _, fact := range read.Facts {
		input := render.Data{Kind: fact.Kind, Name: fact.Name}
		if isData := fact.Kind == render.KindSecret || fact.Kind == render.KindConfigMap; !isData || fact.Value == "" || isManaged(inputs.IDOf(input, namespace)) {
			continue
		}
		if outside == nil {
			outside = desired.Outside{}
		}
		outside[inputs.NameOf(input)] = []string{desired.Itself}
	}
	return outside
}

// separateLogin turns a source's Secret of the form NAMESPACE/TOOL:PROJECT:URL, which 89b2d90 stored,
// into a Login. What was applied, rejected or admitted under the old settings counts for the new.
func separateLogin(meta *inventory.Meta) {
	var settings apply.Settings
	var stored units.Stored
	if json.Unmarshal(meta.Settings, &settings) != nil || json.Unmarshal(settings.Caller, &stored) != nil {
		return
	}
	for _, unit := range []*config.Unit{&stored.Unit, stored.Earlier} {
		if unit == nil || unit.Source == nil || !strings.Contains(unit.Source.Secret, ":") {
			continue
		}
		before := unit.Digest()
		namespace, rest, _ := strings.Cut(unit.Source.Secret, "/")
		_, rest, _ = strings.Cut(rest, ":")
		project, url, _ := strings.Cut(rest, ":")
		unit.Source.Secret, unit.Source.Login = "", config.Login{Namespace: namespace, Project: project, URL: url}
		replaceDigest(meta, before, unit.Digest())
		settings.Caller, _ = json.Marshal(stored) // Both types always encode.
		meta.Settings, _ = json.Marshal(settings)
	}
}

func replaceDigest(meta *inventory.Meta, before, after string) {
	replaced := func(inputs json.RawMessage) json.RawMessage {
		return bytes.ReplaceAll(inputs, []byte(before), []byte(after))
	}
	meta.Inputs = replaced(meta.Inputs)
	if r := meta.Rejected; r != nil {
		meta.Rejected = &inventory.Rejected{Inputs: replaced(r.Inputs), Reason: r.Reason, Render: r.Render}
	}
	if a := meta.Admitted; a != nil {
		meta.Admitted = &inventory.Admitted{Revision: a.Revision, Inputs: replaced(a.Inputs)}
	}
}

// beginTimeline gives a unit the soak of its present run. Which parts that has is learnt when git is read.
func beginTimeline(meta *inventory.Meta) {
	var runs []struct {
		Render, Objects, End string
		From                 proof.Revisions
		Versions             proof.Versions
		Since                time.Time
		Soaked               time.Duration
	}
	err := json.Unmarshal(meta.Runs, &runs)
	if meta.Runs = nil; err != nil || len(runs) == 0 || runs[len(runs)-1].End != "" {
		return
	}
	run := runs[len(runs)-1]
	// Soaked is in seconds, and a break lies between it and Since.
	clock := proof.Ticks(run.Soaked*time.Second) + 1
	meta.Timeline = proof.Timeline{
		Runs:  []proof.Run{{From: run.From, Versions: run.Versions, Identity: proof.Identity{Render: run.Render, Objects: run.Objects}}},
		Voids: []proof.Void{{Span: proof.Span{Start: clock, End: clock}}}, Clock: clock, Since: run.Since,
	}
}
