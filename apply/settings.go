package apply

import (
	"encoding/json"
	"reflect"
	"slices"

	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/apply/health"
	"github.com/holdfast-gitops/holdfast/apply/ignore"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/apply/limits"
	"github.com/holdfast-gitops/holdfast/apply/write"
	"github.com/holdfast-gitops/holdfast/internal/isolate"
	"github.com/holdfast-gitops/holdfast/interop"
)

// Settings steer a unit. They are saved in its store, so that they hold after a
// restart without git.
type Settings struct {
	// Source names the repository that the unit comes from.
	Source string `json:"source,omitempty"`
	// User is impersonated in every request for the unit's objects.
	User string `json:"user,omitempty"`
	// CreateNamespace is a namespace to create when an object needs it. It is not managed.
	CreateNamespace string `json:"createNamespace,omitempty"`
	// KeepRemoved releases the objects that leave git instead of deleting them.
	KeepRemoved bool `json:"keepRemoved,omitempty"`
	// ConfirmRemovals holds each deletion for consent.
	ConfirmRemovals bool `json:"confirmRemovals,omitempty"`
	// ChangeUndoesDrift has each new render undo the drift that was only reported.
	ChangeUndoesDrift bool `json:"changeUndoesDrift,omitempty"`
	// DependsOn must be ready before a render begins, and Awaits before it counts as healthy.
	DependsOn []health.Dependency `json:"dependsOn,omitempty"`
	Awaits    []health.Dependency `json:"awaits,omitempty"`
	Manner    Manner              `json:"manner,omitzero"`
	// ContinueOnError applies the valid objects of a render that has invalid ones.
	ContinueOnError bool `json:"continueOnError,omitempty"`
	// ReportDrift reports drift without repairing it.
	ReportDrift   bool               `json:"reportDrift,omitempty"`
	IgnoreFields  []ignore.Fields    `json:"ignoreFields,omitempty"`
	HealthChecks  []health.Check     `json:"healthChecks,omitempty"`
	HealthScripts []health.Script    `json:"healthScripts,omitempty"`
	PruneLimit    desired.PruneLimit `json:"pruneLimit"`
	// Recreate replaces any object whose immutable field changes, if the guards allow.
	Recreate bool `json:"recreate,omitempty"`
	// Reads names the tools that keep their own objects, their marks, and whatever they still reconcile.
	Reads []string `json:"reads,omitempty"`
	// Limits and Ignore come from the declaration of another tool.
	Limits *limits.Limits `json:"limits,omitempty"`
	Ignore []ignore.Rule  `json:"ignore,omitempty"`
	// Caller is kept for the caller, who may need its own settings without git.
	Caller json.RawMessage `json:"caller,omitempty"`
}

// Manner has the ways in which another tool treats objects otherwise. The zero value is Holdfast's own.
type Manner struct {
	// KeepsAdditions leaves the fields that people add, and that git does not declare.
	KeepsAdditions bool `json:"keepsAdditions,omitempty"`
	// SharesObjects lets the unit declare what another such unit of its account does.
	SharesObjects bool `json:"sharesObjects,omitempty"`
	// LeavesDefinitions releases its CRDs in place of deleting them.
	LeavesDefinitions bool `json:"leavesDefinitions,omitempty"`
	// LabelsNamespace gives a namespace that it creates its name as the label "name", as Helm does.
	LabelsNamespace bool `json:"labelsNamespace,omitempty"`
	// RecreatesForNewChart is Recreate for a revision whose chart has another name than the last one's.
	RecreatesForNewChart bool `json:"recreatesForNewChart,omitempty"`
}

// Rules returns the settings that bear on ownership and deletion.
func (s Settings) Rules() desired.Rules {
	return desired.Rules{
		Source: s.Source, User: s.User, Limits: s.Limits, Reads: interop.ToolsetOf(s.Reads),
		KeepRemoved: s.KeepRemoved, ConfirmRemovals: s.ConfirmRemovals, PruneLimit: s.PruneLimit,
		SharesObjects: s.Manner.SharesObjects, LeavesDefinitions: s.Manner.LeavesDefinitions,
	}
}

// setup is Settings with what is derived from them.
type setup struct {
	Settings
	options write.Options
	checks  health.Checks
}

func (u *Unit) newSetup(s Settings) *setup {
	isTenant := s.User != "" || s.Limits != nil
	return &setup{Settings: s, checks: health.Prepare(s.HealthChecks, s.HealthScripts, &isolate.Breaker{IsOfTenant: isTenant}), options: write.Options{
		Label: u.name, CreateNamespace: s.CreateNamespace, LabelsNamespace: s.Manner.LabelsNamespace, ReportDrift: s.ReportDrift, Recreate: s.Recreate, KeepsAdditions: s.Manner.KeepsAdditions,
		IgnoreFields: s.IgnoreFields, Ignore: s.Ignore, Queries: &isolate.Breaker{IsOfTenant: isTenant}, Predecessors: interop.ToolsetOf(s.Reads).Tools(),
	}}
}

// Settings returns the unit's settings, which are the saved ones until Configure.
func (u *Unit) Settings() Settings { return u.setup.Load().Settings }

// Configure changes the unit's settings at once.
func (u *Unit) Configure(settings Settings) (err error) {
	before := u.Settings()
	if reflect.DeepEqual(before, settings) {
		return nil
	}
	u.setup.Store(u.newSetup(settings))
	u.inventory.UpdateMeta(func(m *inventory.Meta) { m.Settings, err = json.Marshal(settings) })
	ignoresSame := reflect.DeepEqual(before.IgnoreFields, settings.IgnoreFields) && reflect.DeepEqual(before.Ignore, settings.Ignore)
	checksSame := slices.Equal(before.HealthChecks, settings.HealthChecks) && slices.Equal(before.HealthScripts, settings.HealthScripts)
	isJudgedAlike := before.ReportDrift == settings.ReportDrift && before.Manner == settings.Manner && checksSame
	if !isJudgedAlike || !ignoresSame || !reflect.DeepEqual(before.Limits, settings.Limits) {
		u.compareAll()
	}
	return err
}
