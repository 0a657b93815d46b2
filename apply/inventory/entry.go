package inventory

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-gitops/holdfast/agent/promotion/proof"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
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
	// Past is set if that render was gone back to, and so has run no hook.
	Past bool `json:"past,omitempty"`
	// Recalled is set if it came from the book, which may lack what has moved away since its commit.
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
	// Rerun is the newest request to run the hooks again that a render has begun for.
	Rerun string `json:"rerun,omitempty"`

	// Release is the latest revision of the unit's chart that began to be applied, and ChartHooks
	// the progress of its hooks. Those follow the revision, and not the render.
	Release    *release.Release `json:"release,omitempty"`
	ChartHooks *Hooks           `json:"chartHooks,omitempty"`
	// Clearing is set while a hook runs before the chart's objects, which it may delete or scale down.
	Clearing bool `json:"clearing,omitempty"`
	// Shared are the objects of the chart's crds folders that other units have.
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
	// Place and Versions are those of the last render that passed the gates, and Runs
	// are the unit's latest. All are kept only in a cluster that has a fleet.
	Place    proof.Place    `json:"place,omitempty"`
	Versions proof.Versions `json:"versions,omitempty"`
	Runs     proof.Runs     `json:"runs,omitempty"`
}

// Admitted is a render that a unit may return to while its gates are closed.
type Admitted struct {
	Revision string          `json:"revision"`
	Inputs   json.RawMessage `json:"inputs,omitempty"`
}

// Requests are the holds on a unit's own record, and on the agent's.
type Requests struct {
	Unit  Holds `json:"unit,omitzero"`
	Agent Holds `json:"agent,omitzero"`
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
	Inputs json.RawMessage `json:"inputs"`
	Reason string          `json:"reason"`
}

// Hooks is the progress of the hooks of one render.
type Hooks struct {
	Render string `json:"render"`
	// Run tells the hook objects of this run from those of any other.
	Run      string          `json:"run"`
	Occasion policy.Occasion `json:"occasion"`
	// Succeeded and Failed hold the hooks that have ended, with why they failed.
	Succeeded []string          `json:"succeeded,omitempty"`
	Failed    map[string]string `json:"failed,omitempty"`
}

// DeleteHook is the manifest of a hook that runs when its unit is removed.
type DeleteHook struct {
	ID      object.ID `json:"id"`
	Version *Version  `json:"version"`
}

// Entry is all that is known of one object. What it points at is never changed
// in place, so copies are safe to read without a lock.
type Entry struct {
	ID  object.ID `json:"id"`
	UID types.UID `json:"uid,omitempty"`
	// Applied is what the object is held to. Pending is written before the
	// request that applies it. At least one of them is set.
	Applied *Version `json:"applied,omitempty"`
	Pending *Version `json:"pending,omitempty"`
	// Healthy is the object's version in the last healthy render. An entry with
	// nothing else is kept for a rollback, and is hidden from all other use.
	Healthy *Version `json:"healthy,omitempty"`
	// AppliedIsHealthy stands in for an equal Healthy, in the saved form only.
	AppliedIsHealthy bool `json:"appliedIsHealthy,omitempty"`
	// Handovers counts moves between units. Of two entries the higher wins.
	Handovers int `json:"handovers,omitempty"`
	// Arriving is set from a handover until the object has been written with its new unit's marks.
	Arriving bool `json:"arriving,omitempty"`
	// Attempts are the digests of other writes that may have landed unseen.
	Attempts []string `json:"attempts,omitempty"`

	// Fingerprint is the object's when it last matched Applied.
	Fingerprint string `json:"fingerprint,omitempty"`
	// Content is its content hash then, kept only if the fingerprint is blind.
	Content string `json:"content,omitempty"`
	// Baseline holds the fields that people had set before adoption.
	Baseline json.RawMessage `json:"baseline,omitempty"`
	// Guests holds the keys that controllers have added to atomic maps, by the map's path.
	// The server forgets who added them at the next write.
	Guests json.RawMessage `json:"guests,omitempty"`
	// Replicas is the last accepted scale, to undo a scale that git cannot.
	Replicas *int64 `json:"replicas,omitempty"`
	// Credentials are the generated keys of a Secret that have been rotated in the cluster, in base64.
	Credentials map[string]string `json:"credentials,omitempty"`
	// Pause outlives an object that is deleted during it.
	Pause policy.Pause `json:"pause,omitempty"`
	// PausedTemplate is a digest of the pod template as last seen during it.
	PausedTemplate string `json:"pausedTemplate,omitempty"`
	// Used lists the ConfigMaps and Secrets of earlier pod templates.
	Used []object.ID `json:"used,omitempty"`

	// Preexisting marks an object that the agent only adds to, and never deletes.
	Preexisting bool `json:"preexisting,omitempty"`
	// Adopted marks an object that was there before a commit declared it. Going
	// back to an earlier render releases it.
	Adopted bool `json:"adopted,omitempty"`
	// Provisional marks a UID that repair adopted. It is no proof of ownership
	// until git is seen to still declare the object.
	Provisional bool `json:"provisional,omitempty"`
	// Reprieved is set from the end of a held deletion, by declaring the object again, until
	// a render has been healthy. The last healthy one may be that which dropped it.
	Reprieved bool `json:"reprieved,omitempty"`
	// Failure is set for a Job that has failed, and that its TTL removes.
	Failure *Failure `json:"failure,omitempty"`
	// Removal is set once git no longer declares the object.
	Removal *Removal `json:"removal,omitempty"`
}

// Failure is how the Job with this UID has ended.
type Failure struct {
	UID types.UID `json:"uid"`
	Why string    `json:"why"`
}

// HasFailed reports whether that is the entry's own Job, and no earlier one.
func (e Entry) HasFailed() bool { return e.Failure != nil && e.Failure.UID == e.UID }

// Newest returns the version that git declared last.
func (e Entry) Newest() *Version { return cmp.Or(e.Pending, e.Applied) }

// Kind returns the object's kind at its newest version.
func (e Entry) Kind() schema.GroupVersionKind {
	return e.ID.GroupKind().WithVersion(e.Newest().APIVersion)
}

// Version is one manifest of an object.
type Version struct {
	// APIVersion is the version alone, without the group.
	APIVersion string          `json:"apiVersion"`
	Manifest   json.RawMessage `json:"manifest"`
	Digest     string          `json:"digest"`
	Revision   string          `json:"revision"`
	Source     string          `json:"source"`

	Wave      int         `json:"wave,omitempty"`
	DependsOn []object.ID `json:"dependsOn,omitempty"`
	// Hook is set for an object that runs, and is never repaired.
	Hook bool `json:"hook,omitempty"`
	// Afresh is set for a hook whose object is deleted before each run, whatever its kind.
	Afresh bool `json:"afresh,omitempty"`
	// Sensitive is set if the manifest holds a secret value, whatever its kind.
	Sensitive bool `json:"sensitive,omitempty"`
}

// Removal tracks an object from leaving git until it is gone.
type Removal struct {
	// Since is the commit that dropped it.
	Since string `json:"since"`
	// Bulk says why it is one of too many. It stays when later commits bring the
	// count down.
	Bulk string `json:"bulk,omitempty"`
	// IsShared is set for an object of a chart's crds folder.
	IsShared bool `json:"shared,omitempty"`
	// Undoes is set if it began with a rollback or a pin, and not with a commit.
	Undoes bool `json:"undoes,omitempty"`
	// WasMoving is set once another unit has wanted it. It may then go with that unit, and not by itself.
	WasMoving bool `json:"wasMoving,omitempty"`
	// Final is set before any deletion, so that repair does not undo it.
	Final bool `json:"final,omitempty"`
	// Hold says why the deletion waits for consent.
	Hold     string `json:"hold,omitempty"`
	Approved bool   `json:"approved,omitempty"`
	// Unlisted is set if that hold said that its contents cannot be listed, so
	// that whoever approves has been told.
	Unlisted bool `json:"unlisted,omitempty"`
}

// IsBlank reports whether the entry has no version at all.
func (e Entry) IsBlank() bool { return e.Newest() == nil && e.Healthy == nil }

// IsLeaving reports whether the unit has dropped the object.
func (e Entry) IsLeaving() bool { return e.Removal != nil }

// WasMoving reports whether the unit has dropped the object, and another has wanted it since.
func (e Entry) WasMoving() bool { return e.IsLeaving() && e.Removal.WasMoving }

// Stay ends the object's removal.
func (e *Entry) Stay() { e.Removal, e.Reprieved = nil, e.Reprieved || e.IsHeld() }

// IsHeld reports whether the object's deletion waits for consent.
func (e Entry) IsHeld() bool { return e.Removal != nil && e.Removal.Hold != "" }

// Knows reports whether a live object's digest can have come from a write that the entry accounts for.
func (e Entry) Knows(digest string) bool {
	isOf := func(v *Version) bool { return v != nil && v.Digest == digest }
	return isOf(e.Applied) || isOf(e.Pending) || slices.Contains(e.Attempts, digest)
}

// Wishes returns what the newest manifest asks for.
func (e Entry) Wishes() policy.Policy { return e.Newest().Wishes() }

// Wishes returns what the manifest asks for.
func (v *Version) Wishes() policy.Policy {
	wishes, _ := policy.Of(manifest.Parse(v.Manifest)) // Planning has refused a faulty one.
	return wishes
}

// HoldsCredential reports whether the object is a Secret with a value that a chart made up.
func (e Entry) HoldsCredential() bool {
	if e.ID.GroupKind() != kinds.Secret {
		return false
	}
	secret, _, _ := manifest.Normalize(e.ID, e.Newest().Manifest) // Planning has refused a faulty one.
	return len(manifest.Credentials(secret)) > 0
}

// TouchOf says whether a change of an entry drops a version with secret values.
func TouchOf(before, after Entry) Touch {
	if len(before.Credentials) > 0 && !maps.Equal(before.Credentials, after.Credentials) {
		return SecretDropped
	}
	kept := []*Version{after.Applied, after.Pending, after.Healthy}
	for _, v := range []*Version{before.Applied, before.Pending, before.Healthy} {
		isSecret := v != nil && (v.Sensitive || before.ID.GroupKind() == kinds.Secret)
		if isSecret && !slices.Contains(kept, v) {
			return SecretDropped
		}
	}
	return Changed
}
