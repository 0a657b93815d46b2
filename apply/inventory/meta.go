package inventory

import (
	"bytes"
	"encoding/json"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-gitops/holdfast/agent/promotion/proof"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/object/policy"
	"github.com/holdfast-gitops/holdfast/render/helm/release"
)

// Meta is the state of a unit as a whole.
type Meta struct {
	// Revision is the commit of the last render that was applied whole.
	Revision string `json:"revision,omitempty"`
	// Size is that render's number of objects, and SizeBefore that of the one before.
	Size       int `json:"size,omitempty"`
	SizeBefore int `json:"sizeBefore,omitempty"`
	// Render is the digest of the last render that began to be applied, at Began,
	// in Unix milliseconds. Whole is set once all of it is.
	Render string `json:"render,omitempty"`
	Began  int64  `json:"began,omitempty"`
	Whole  bool   `json:"whole,omitempty"`
	// LeftOut counts that render's objects that other units have.
	// They do not keep it from being whole.
	LeftOut int `json:"leftOut,omitempty"`
	// Inputs is that render's read set, if it is whole and still what git has.
	Inputs json.RawMessage `json:"inputs,omitempty"`
	// Outside is what the last render whose removals are noted had found outside git.
	Outside desired.Outside `json:"outside,omitempty"`
	// Missed are the declarations that went when an input did.
	Missed []Missed `json:"missed,omitempty"`
	// Replaced names the release that the unit had, from when it begins another until the removals are noted.
	Replaced string `json:"replaced,omitempty"`
	// Past is set if that render was gone back to, and so has run no hook.
	Past bool `json:"past,omitempty"`
	// Recalled is set if it came from the inventory, which may lack what has moved away since its commit.
	Recalled bool `json:"recalled,omitempty"`
	// Settings lets repair go on without git.
	Settings json.RawMessage `json:"settings,omitempty"`

	// HealthyRevision and HealthyRender identify the last healthy render.
	HealthyRevision string `json:"healthyRevision,omitempty"`
	// SameAs is the last healthy revision, if the latest render came back to that one's objects.
	SameAs        string `json:"sameAs,omitempty"`
	HealthyRender string `json:"healthyRender,omitempty"`
	// Rejected is the render that was rolled back.
	Rejected *Rejected `json:"rejected,omitempty"`
	Hooks    *Hooks    `json:"hooks,omitempty"`
	// Retried counts the retries of a render.
	Retried Retried `json:"retried,omitzero"`
	// Awaited is the last render with which the objects that the unit awaits have been healthy.
	Awaited string `json:"awaited,omitempty"`
	// Installed is what the agent has learnt of other tools' settings. It is kept with the listed units that read such a tool.
	Installed json.RawMessage `json:"installed,omitempty"`
	// Rerun is the newest request to run the hooks again that a render has begun for.
	Rerun string `json:"rerun,omitempty"`

	// Release is the latest revision of the unit's chart that began to be applied, and ChartHooks
	// the progress of its hooks. Those follow the revision, and not the render.
	Release    *release.Release `json:"release,omitempty"`
	ChartHooks *Hooks           `json:"chartHooks,omitempty"`
	// Recorded are the latest renders that Helm has a record of, oldest first.
	Recorded []Recorded `json:"recorded,omitempty"`
	// Clearing is set while a hook runs before the chart's objects, which it may delete or scale down.
	Clearing bool `json:"clearing,omitempty"`
	// Shared are the objects that the unit declares, and leaves to other units that have them too.
	Shared []object.ID `json:"shared,omitempty"`

	// DeleteHooks are kept for when git has dropped the unit, and DeleteRun is their progress.
	DeleteHooks []DeleteHook `json:"deleteHooks,omitempty"`
	// HealthyDeleteHooks are those of the last healthy render.
	HealthyDeleteHooks []DeleteHook `json:"healthyDeleteHooks,omitempty"`
	DeleteRun          *Hooks       `json:"deleteRun,omitempty"`

	// Declarations are those of the latest render that got as far as them, and HealthyDeclarations of the last healthy one.
	Declarations        []desired.Declaration `json:"declarations,omitempty"`
	HealthyDeclarations []desired.Declaration `json:"healthyDeclarations,omitempty"`

	// Outdated is set once the cluster has shown that this is an older copy of
	// the store. Nothing is repaired from it until a render is applied whole.
	Outdated bool `json:"outdated,omitempty"`
	// Requests are a copy of those on the records, in case a record is deleted.
	Requests Requests `json:"requests,omitzero"`

	// Admitted is the last render that passed the gates, once a pin has taken the unit from it.
	Admitted *Admitted `json:"admitted,omitempty"`
	// Revisions and Versions are those of the last render that passed the gates, and the rest is what
	// reports tell of the unit. All are kept only in a cluster that has a fleet.
	Revisions proof.Revisions `json:"place,omitempty"`
	Versions  proof.Versions  `json:"versions,omitempty"`
	Timeline  proof.Timeline  `json:"timeline,omitzero"`
	Offers    proof.Offers    `json:"offers,omitempty"`
	// Running are the words for the present run's images and charts.
	Running []string `json:"running,omitempty"`
	// Runs is what 89b2d90 kept in place of a Timeline. Package upgrade converts it.
	Runs json.RawMessage `json:"runs,omitempty"`
}

// Recorded is a render with its number in Helm's history.
type Recorded struct {
	Render  string `json:"render"`
	Version int    `json:"version"`
}

// Retried is how often a render has been tried again.
type Retried struct {
	Render string `json:"render"`
	Count  int    `json:"count"`
}

// Retries returns how often the latest render has been tried again.
func (m Meta) Retries() int {
	if m.Retried.Render != m.Render {
		return 0
	}
	return m.Retried.Count
}

// IsAwaiting reports whether the latest render is applied, and the objects that its unit awaits, if any, have not been healthy with it.
func (m Meta) IsAwaiting() bool { return m.Whole && !m.IsProven() && m.Awaited != m.Render }

// Admitted is a render that a unit may return to while its gates are closed.
type Admitted struct {
	Revision string          `json:"revision"`
	Inputs   json.RawMessage `json:"inputs,omitempty"`
}

// Requests are the holds on a unit's own record, and on the agent's.
type Requests struct {
	Unit  Holds `json:"unit,omitzero"`
	Agent Holds `json:"agent,omitzero"`
	// UnitRestored and AgentRestored name the records of a lost cluster whose holds these have taken over.
	UnitRestored  types.UID `json:"unitRestored,omitempty"`
	AgentRestored types.UID `json:"agentRestored,omitempty"`
}

// Holds are the requests on one record that keep units from following git.
type Holds struct {
	// Record is the UID of the record that they were put on.
	Record        types.UID `json:"record,omitempty"`
	Suspend       bool      `json:"suspend,omitempty"`
	SuspendReason string    `json:"suspendReason,omitempty"`
	Pin           string    `json:"pin,omitempty"`
	FreezeUntil   string    `json:"freezeUntil,omitempty"`
	FreezeReason  string    `json:"freezeReason,omitempty"`
}

// IsEmpty reports whether nothing is held.
func (h Holds) IsEmpty() bool { return !h.Suspend && h.Pin == "" && h.FreezeUntil == "" }

// Rejected is a render that is not tried again until its inputs change.
type Rejected struct {
	Inputs json.RawMessage `json:"inputs,omitempty"`
	Reason string          `json:"reason"`
	// Render is its fingerprint, which outlasts a rename of the unit.
	Render string `json:"render,omitempty"`
}

// Is reports whether a render is the rejected one.
func (r *Rejected) Is(render *desired.Render) bool {
	return r != nil && bytes.Equal(r.Inputs, render.Inputs)
}

// Hooks is the progress of the hooks of one render.
type Hooks struct {
	Render string `json:"render"`
	// Run tells the hook objects of this run from those of any other.
	Run   string           `json:"run"`
	Event policy.HookEvent `json:"occasion"`
	// Succeeded and Failed hold the hooks that have ended, with why they failed.
	Succeeded []string          `json:"succeeded,omitempty"`
	Failed    map[string]string `json:"failed,omitempty"`
}

// DeleteHook is the manifest of a hook that runs when its unit is removed.
type DeleteHook struct {
	ID      object.ID `json:"id"`
	Version *Version  `json:"version"`
}

// BeganAt returns when the latest render began to be applied, or zero.
func (m Meta) BeganAt() time.Time {
	if m.Began == 0 {
		return time.Time{}
	}
	return time.UnixMilli(m.Began)
}

// HasBegun reports whether a render has the same objects as the latest one.
func (m Meta) HasBegun(render *desired.Render) bool { return m.Render == render.Fingerprint() }

// IsGitsWord reports whether the latest render was applied whole as git's newest.
func (m Meta) IsGitsWord() bool { return m.Inputs != nil && !m.Past }

// IsProven reports whether the latest render is whole, and has been healthy.
func (m Meta) IsProven() bool { return m.Whole && m.Render == m.HealthyRender }

// CanReturn reports whether there is a last healthy render, and the latest is another.
func (m Meta) CanReturn() bool { return m.HealthyRender != "" && m.Render != m.HealthyRender }

// HasFailedHook reports whether a hook of the latest render has failed.
func (m Meta) HasFailedHook() bool {
	return m.Hooks.hasFailedFor(m.Render) || !m.Whole && m.ChartHooks.hasFailedFor(m.Release.Key())
}

func (h *Hooks) hasFailedFor(render string) bool {
	return h != nil && h.Render == render && len(h.Failed) > 0
}

// HasBegunInstall reports whether all that exists of the release is from an install by this unit: one
// that has not finished, or one that it has uninstalled.
func (m Meta) HasBegunInstall(r *release.Release) bool {
	if m.Release == nil {
		return m.Revision == "" && m.Hooks != nil && m.Hooks.Event == policy.Install
	}
	isTakeover := m.ChartHooks != nil && m.ChartHooks.Event != policy.Install
	return m.Release.Is(r.Name, r.Namespace) && !isTakeover
}

// LeavesToHooks reports whether a hook is at work that may be meant to delete the object or scale it down.
func (m Meta) LeavesToHooks(e Entry) bool {
	return m.DeleteRun != nil || m.Clearing && m.Release.Declares(e.Newest().Source)
}

// MarkOutdated notes that the cluster is ahead of the inventory.
func (m *Meta) MarkOutdated() { m.Outdated, m.Inputs = true, nil }

// Missed is a declaration that a render has dropped while an input was absent.
type Missed struct {
	ID     object.ID `json:"id"`
	Absent string    `json:"absent"`
}
