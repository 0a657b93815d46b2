package inventory

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/object/policy"
)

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
	// Retained has the recipes of generated keys that the manifest no longer has. Their values are among the Credentials.
	Retained map[string]string `json:"retained,omitempty"`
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
	// Running is the UID of a Job with a TTL, from its creation until it has been seen to succeed.
	Running types.UID `json:"running,omitempty"`
	// RenewedBy is the key of a chart's revision that is to create such a Job again.
	RenewedBy string `json:"renewedBy,omitempty"`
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

// LacksEnding reports whether the entry's own Job has not been seen to succeed.
func (e Entry) LacksEnding() bool { return e.Running != "" && e.Running == e.UID }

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
	// Absent names an input from outside git that the render which dropped it had lost.
	Absent string `json:"absent,omitempty"`
	// Replaced names the release that it belonged to, if the unit has gone on to another.
	Replaced string `json:"replaced,omitempty"`
	// Suspects are the units that were unknown while it may have moved to them.
	Suspects []string `json:"suspects,omitempty"`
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

// Options returns what the newest manifest asks for.
func (e Entry) Options() policy.Policy { return e.Newest().Options() }

// Options returns what the manifest asks for.
func (v *Version) Options() policy.Policy {
	options, _ := policy.Of(manifest.Parse(v.Manifest)) // Planning has refused a faulty one.
	return options
}

// HoldsCredential reports whether the object is a Secret with a value that a chart made up.
func (e Entry) HoldsCredential() bool {
	if e.ID.GroupKind() != kinds.Secret {
		return false
	}
	secret, _, _ := manifest.Normalize(e.ID, e.Newest().Manifest) // Planning has refused a faulty one.
	return len(manifest.Credentials(secret))+len(e.Retained) > 0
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

// Accept makes a version the one that the object is held to, now that it has been written.
func (e *Entry) Accept(version *Version) {
	e.Applied = version
	if e.Pending != nil && e.Pending.Digest == version.Digest {
		e.Pending, e.Arriving = nil, false
	}
	if e.Pending == nil {
		e.Attempts = nil
	}
}
