// Package record defines the ConfigMaps in which an agent reports its status
// and takes requests.
package record

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-gitops/holdfast/apply/health"

	corev1 "k8s.io/api/core/v1"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/promotion/proof"
	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/object"
)

// State says how far git has been applied.
type State string

// The states.
const (
	Synced     State = "Synced"
	Suspended  State = "Suspended"
	Waiting    State = "Waiting"
	Held       State = "Held"
	RolledBack State = "RolledBack"
	Failed     State = "Failed"
	Syncing    State = "Syncing"
	// Removed is only in the agent's history and in notifications, since such a unit has no record.
	Removed State = "Removed"
)

// Outranks reports whether s, rather than other, stands for an agent that has both.
func (s State) Outranks(other State) bool {
	order := []State{Synced, Suspended, Waiting, Held, RolledBack, Failed, Syncing}
	return slices.Index(order, s) > slices.Index(order, other)
}

// Caps that keep a record small whatever happens to its unit.
const (
	MaxLine               = 1000
	maxItems              = 50
	MaxHistory            = 20
	maxHeld, maxHeldBytes = 2000, 400_000
)

// Heartbeat is the longest that a running agent lets pass between two renewals of its Lease.
const Heartbeat = 5 * time.Second

// Name returns the name of a unit's record, or of the agent's for an empty unit.
func Name(agent, unit string) string {
	if unit == "" {
		return agent
	}
	return agent + "." + unit
}

// Command returns a command line about an agent.
func Command(namespace, agent, words string) string {
	if namespace != "holdfast-system" {
		words += " -n " + namespace
	}
	if agent != "holdfast" {
		words += " --name " + agent
	}
	return "holdfast " + strings.Join(strings.Fields(words), " ")
}

// UnitOf is the inverse of Name.
func UnitOf(agent, name string) (unit string, ok bool) {
	owner, unit, _ := strings.Cut(name, ".")
	return unit, owner == agent && !strings.Contains(unit, ".")
}

// Record is the status of an agent or a unit. Of manifests it holds only the diff that waits at a gate.
type Record struct {
	Summary
	Detail
}

// Summary is the part of a record that is kept in annotations.
type Summary struct {
	Outcome
	Health          object.HealthState `json:"health"`
	HealthyRevision string             `json:"healthyRevision,omitempty"`
	HealthySince    string             `json:"healthySince,omitempty"`
	Reason          Reason             `json:"reason,omitempty"`
	Message         string             `json:"message,omitempty"`
	Drift           string             `json:"latestDrift,omitempty"`
}

// Outcome is the part of a record that people and pipelines wait for.
type Outcome struct {
	State             State  `json:"state"`
	AttemptedRevision string `json:"attemptedRevision,omitempty"`
	AppliedRevision   string `json:"appliedRevision,omitempty"`
	HeldPrune         string `json:"heldPrune,omitempty"`
	SyncHandled       string `json:"syncHandled,omitempty"`
	PollHandled       string `json:"pollHandled,omitempty"`
}

// Detail is the part of a record that is kept in its data, one key a field.
type Detail struct {
	Problems []string       `json:"problems,omitempty"`
	Held     []string       `json:"held,omitempty"`
	Notes    []string       `json:"notes,omitempty"`
	Skipped  []string       `json:"skipped,omitempty"`
	Kinds    map[string]int `json:"kinds,omitempty"`
	// HeldCount is the number of held deletions, which may be more than are listed.
	HeldCount int `json:"heldCount,omitempty"`
	// Notices are a render's, and Fetched is what it took from outside its repository.
	Notices []string  `json:"notices,omitempty"`
	Fetched []Fetched `json:"fetched,omitempty"`
	// Release is that of the unit's chart, if it has one.
	Release Release `json:"release,omitzero"`
	// LastFetch is the time of the last good fetch, while later ones fail.
	LastFetch string `json:"lastFetch,omitempty"`
	// Commits are known to be contained in the attempted revision, which is the
	// first. One that was attempted contains all that follow it.
	Commits []string `json:"commits,omitempty"`
	// Reached are the latest commits that every unit has applied, oldest first.
	Reached []string `json:"reached,omitempty"`
	// Proved are those at which every unit was healthy too.
	Proved []string `json:"proved,omitempty"`
	// LastRemoval is the newest commit at which a unit went, and its history with it.
	LastRemoval string `json:"lastRemoval,omitempty"`
	// Unproven is set until the render that a unit has begun has been healthy, and Paused while its timeout waits for a person.
	Unproven bool `json:"unproven,omitempty"`
	Paused   bool `json:"paused,omitempty"`
	// Pending names the units whose records do not yet show the attempted revision as applied, though it changed them.
	Pending []string `json:"pending,omitempty"`
	// Reconfigured names the units of other sources whose settings a commit has changed, until they have been healthy with those.
	Reconfigured []string `json:"reconfigured,omitempty"`
	// SourceFailed is set while the agent's repository cannot be used.
	SourceFailed bool `json:"sourceFailed,omitempty"`
	// WaitsFor is the unit that the reason is about, if any.
	WaitsFor string `json:"waitsFor,omitempty"`
	// Gated is git's newest render, if a gate holds it. GatedEarlier is an earlier one
	// that other clusters have proved, if another gate holds that.
	Gated        Gated `json:"gated,omitzero"`
	GatedEarlier Gated `json:"gatedEarlier,omitzero"`
	// Fleet is set for an agent that reports.
	Fleet Fleet `json:"fleet,omitzero"`
	// Pin is the request that a unit follows.
	Pin string `json:"pin,omitempty"`
	// Generation is that of the unit's store, which shows an older copy of it for what it is.
	Generation int64 `json:"generation,omitempty"`
	// Settings are those that people ask about, and Notifications the agent's targets.
	Settings      Settings        `json:"settings,omitzero"`
	Notifications json.RawMessage `json:"notifications,omitempty"`
	// History and Drifts are oldest first. The agent's history has the latest removals of units.
	History []Sync         `json:"history,omitempty"`
	Drifts  []object.Drift `json:"drift,omitempty"`
	// Standing is the drift that has not been put right.
	Standing []object.Drift `json:"standingDrift,omitempty"`
	// Namespaces are those of the unit's objects, for a viewer who may not list across all.
	Namespaces []string `json:"objectNamespaces,omitempty"`
	// Acts are what people have asked of this record, oldest first. Noted are the requests that they account for.
	Acts  []Act    `json:"acts,omitempty"`
	Noted Requests `json:"noted,omitzero"`
	// HasHeartbeat is set once the agent has renewed its Lease.
	HasHeartbeat bool `json:"heartbeat,omitempty"`
}

// Fleet is what an agent's reports rest on, beyond its units.
type Fleet struct {
	// URL has no credentials.
	URL   string      `json:"url"`
	Watch proof.Watch `json:"watch,omitzero"`
	// Removed has the time at which each of the latest removed units went.
	Removed map[string]time.Time `json:"removed,omitempty"`
}

// Gated is a render that a person can let through.
type Gated struct {
	// Token stands for exactly that render.
	Token    string `json:"token"`
	Revision string `json:"revision,omitempty"`
	// Changes are the first of Count.
	Changes []string `json:"changes,omitempty"`
	Count   int      `json:"count"`
	// Subject and Author are the commit's.
	Subject string `json:"subject,omitempty"`
	Author  string `json:"author,omitempty"`
	// Diff is a unified one, of as many changes as fit. It has nothing of an object with secret values.
	Diff string `json:"diff,omitempty"`
	// IsStopped is set if the clusters that go first have found it bad.
	IsStopped bool `json:"stopped,omitempty"`
}

// OmitsHeld reports whether more deletions are held than listed.
func (d Detail) OmitsHeld() bool { return d.HeldCount > len(d.Held) }

// Settings says where objects come from and what gates them.
type Settings struct {
	// Source is a URL without credentials. A unit has one only if it is its own.
	Source    string   `json:"source,omitempty"`
	Ref       string   `json:"ref,omitempty"`
	Path      string   `json:"path,omitempty"`
	DependsOn []string `json:"dependsOn,omitempty"`
	// Secrets names those that the agent cannot do without.
	Secrets []string `json:"secrets,omitempty"`
	// Namespaces are those to which the agent is confined, or the unit's default one.
	Namespaces   []string             `json:"namespaces,omitempty"`
	Windows      []config.Window      `json:"windows,omitempty"`
	HealthChecks []config.HealthCheck `json:"healthChecks,omitempty"`
	// HealthScripts are only those for kinds that the unit has.
	HealthScripts []health.Script `json:"healthScripts,omitempty"`
	// Parent is the unit that declares this one, by the manifest DeclaredBy.
	Parent     string      `json:"parent,omitempty"`
	DeclaredBy Declaration `json:"declaredBy,omitzero"`
	// Version is the agent's.
	Version string `json:"version,omitempty"`
	// Read are the tools that the agent's --read names, and Refs the names for what it follows.
	Read []string `json:"read,omitempty"`
	Refs []string `json:"refs,omitempty"`
	// Cluster is the agent's --cluster, and ClusterName the name that it goes by, from there or from holdfast.yaml.
	Cluster     string `json:"cluster,omitempty"`
	ClusterName string `json:"clusterName,omitempty"`
	// InteractiveManagers are the agent's --interactive-managers, if that flag is given.
	InteractiveManagers *[]string `json:"interactiveManagers,omitempty"`
	// IsSuspended is set if the unit's declaration says so.
	IsSuspended bool `json:"suspended,omitempty"`
	// IsVerified is set if the agent takes only signed revisions.
	IsVerified bool `json:"verified,omitempty"`
}

// Declared says which manifest of which unit declares this one. It is empty for a listed unit.
func (s Settings) Declared() string {
	if s.Parent == "" {
		return ""
	}
	return s.DeclaredBy.String() + " in unit " + s.Parent
}

// Declaration names a manifest that declares a unit.
type Declaration struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace"`
	Name       string `json:"name"`
}

// String returns the form that commands take in place of a unit's name.
func (d Declaration) String() string { return d.Kind + "/" + d.Namespace + "/" + d.Name }

// Is reports whether text is that form of this declaration. The kind's case does not matter.
func (d Declaration) Is(text string) bool { return d.Kind != "" && strings.EqualFold(text, d.String()) }

// DeclarationOf returns the zero value for a listed unit.
func DeclarationOf(origin units.Origin) Declaration {
	return Declaration{APIVersion: origin.APIVersion, Kind: origin.ID.Kind, Namespace: origin.ID.Namespace, Name: origin.ID.Name}
}

// Fetched is a chart, a remote base or a URL, as it was resolved.
type Fetched struct {
	URL     string `json:"url"`
	Chart   string `json:"chart,omitempty"`
	Version string `json:"version,omitempty"`
	// Digest is a commit, or the hash of what was downloaded.
	Digest string `json:"digest"`
}

// Release names the latest revision of a chart.
type Release struct {
	Name     string `json:"name"`
	Revision int    `json:"revision"`
}

// Sync is one entry of a unit's history.
type Sync struct {
	Revision string `json:"revision"`
	Time     string `json:"time"`
	State    State  `json:"state"`
	Summary  string `json:"summary"`
	// Subject and Author are the commit's.
	Subject string `json:"subject,omitempty"`
	Author  string `json:"author,omitempty"`
	// Healthy is set once what it applied has been healthy.
	Healthy bool `json:"healthy,omitempty"`
	// Generation is the store's then. It is the same for commits that changed no object.
	Generation int64 `json:"generation,omitempty"`
	// RemovedUnit is set in the agent's history.
	RemovedUnit string `json:"removedUnit,omitempty"`
	// SameAs is the last healthy commit, if this one came back to its very render.
	SameAs string `json:"sameAs,omitempty"`
}

func (s *Summary) fields() map[string]*string {
	return map[string]*string{
		object.AnnotationState:             (*string)(&s.State),
		object.AnnotationHealth:            (*string)(&s.Health),
		object.AnnotationAttemptedRevision: &s.AttemptedRevision,
		object.AnnotationAppliedRevision:   &s.AppliedRevision,
		object.AnnotationHealthyRevision:   &s.HealthyRevision,
		object.AnnotationHealthySince:      &s.HealthySince,
		object.AnnotationReason:            (*string)(&s.Reason),
		object.AnnotationMessage:           &s.Message,
		object.AnnotationHeldPrune:         &s.HeldPrune,
		object.AnnotationDrift:             &s.Drift,
		object.AnnotationSyncHandled:       &s.SyncHandled,
		annotationPollHandled:              &s.PollHandled,
	}
}

// ReadSummary returns the status in an object's annotations. The object may be nil.
func ReadSummary(c *corev1.ConfigMap) (s Summary) {
	for key, field := range s.fields() {
		if c != nil {
			*field = c.Annotations[key]
		}
	}
	return s
}

// Changes returns the merge patch that gives annotations this record's status.
func (r Record) Changes(annotations map[string]string) map[string]*string {
	wanted, _ := Record{Summary: r.Summary}.Encode()
	changes := map[string]*string{}
	for key := range r.fields() {
		if value, ok := wanted[key]; ok && value != annotations[key] {
			changes[key] = &value
		} else if !ok && annotations[key] != "" {
			changes[key] = nil
		}
	}
	return changes
}

// Read returns the record in a ConfigMap, which may be nil.
func Read(c *corev1.ConfigMap) Record {
	r := Record{Summary: ReadSummary(c)}
	if c == nil {
		return r
	}
	for key, value := range c.Data {
		// Detail is rebuilt as things happen, so what does not decode can be dropped.
		one, _ := json.Marshal(map[string]json.RawMessage{key: json.RawMessage(value)})
		_ = json.Unmarshal(one, &r.Detail)
	}
	return r
}

// Encode returns a record's annotations and data, within the caps.
func (r Record) Encode() (annotations, data map[string]string) {
	r.Message, r.Drift = prose.Line(r.Message, MaxLine), prose.Line(r.Drift, MaxLine)
	annotations, data = map[string]string{}, map[string]string{}
	for key, field := range r.fields() {
		if *field != "" {
			annotations[key] = *field
		}
	}
	for _, list := range []*[]string{&r.Problems, &r.Notes, &r.Skipped, &r.Notices} {
		*list = capped(*list, maxItems, MaxLine)
	}
	// Whoever approves deletions should see them all.
	r.Held = capped(r.Held, maxHeld, min(MaxLine, maxHeldBytes/(min(len(r.Held), maxHeld)+1)))
	r.Fetched = r.Fetched[:min(len(r.Fetched), maxItems)]
	r.Namespaces = r.Namespaces[:min(len(r.Namespaces), maxItems)]
	r.Standing = r.Standing[:min(len(r.Standing), MaxHistory)]
	var fields map[string]json.RawMessage
	encoded, _ := json.Marshal(r.Detail) // The type always encodes, as an object.
	_ = json.Unmarshal(encoded, &fields)
	for key, value := range fields {
		data[key] = string(value)
	}
	return annotations, data
}

// Equal reports whether two records would be written alike.
func (r Record) Equal(other Record) bool {
	annotations, data := r.Encode()
	otherAnnotations, otherData := other.Encode()
	return maps.Equal(annotations, otherAnnotations) && maps.Equal(data, otherData)
}

func capped(items []string, count, length int) []string {
	lines := slices.Clone(items[:min(len(items), count)])
	for i := range lines {
		lines[i] = prose.Line(lines[i], length)
	}
	if len(items) > count {
		lines[count-1] = "and " + prose.Count(len(items)-count+1, "other")
	}
	return lines
}

// Abridge joins the first of total sentences, and counts the rest.
func Abridge(first []string, total int) string {
	text := strings.Join(first, "; ")
	if total > len(first) {
		text += fmt.Sprintf("; and %d more in the record's data", total-len(first))
	}
	return text
}

// Append adds an entry to a history, and drops the oldest past the cap.
func Append[T Sync | Act | object.Drift | string](history []T, entry T) []T {
	return append(slices.Clone(history[max(len(history)-MaxHistory+1, 0):]), entry)
}
