// Package config reads holdfast.yaml.
package config

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/files"
	"github.com/holdfast-gitops/holdfast/internal/schedule"
	"github.com/holdfast-gitops/holdfast/object"
)

const (
	// FileName is the file that Load looks for.
	FileName = "holdfast.yaml"
	// RootUnit is the name of the unit in that file's own folder.
	RootUnit = "root"

	apiVersion = "holdfast.dev/v1"
	kind       = "Config"
)

// File is the shape of holdfast.yaml. A field's doc tag describes it in the
// JSON Schema, and its enum tag lists the values that it may have.
type File struct {
	APIVersion    string         `json:"apiVersion" enum:"holdfast.dev/v1" doc:"The version of this file's format."`
	Kind          string         `json:"kind" enum:"Config" doc:"What this file is."`
	Include       []string       `json:"include,omitempty" doc:"Files or globs to read first. Units of the same name merge, and this file wins."`
	Cluster       Cluster        `json:"cluster,omitzero" doc:"Who this cluster is, in reports and notifications, and for the destinations and generators of other tools."`
	Fleet         Fleet          `json:"fleet,omitzero" doc:"Where clusters report to each other."`
	Plans         Plans          `json:"plans,omitzero" doc:"The branches for which this cluster says what a merge would do. It needs fleet."`
	Prometheus    Prometheus     `json:"prometheus,omitzero" doc:"Where checks ask."`
	PruneLimit    PruneLimit     `json:"pruneLimit,omitzero" doc:"Holds a commit that deletes more than both of these."`
	Defaults      Unit           `json:"defaults,omitzero" doc:"Settings for every unit."`
	Units         []Unit         `json:"units,omitempty" doc:"Sets of objects that are rendered, applied and reported together."`
	Teams         []Team         `json:"teams,omitempty" doc:"Sets of units, for each of which the agent keeps a Role."`
	Notifications []Notification `json:"notifications,omitempty" doc:"Where changes of state are reported."`
}

// PruneLimit holds a commit that deletes more than both of its fields allow.
type PruneLimit struct {
	Count   int `json:"count,omitempty" doc:"A number of objects."`
	Percent int `json:"percent,omitempty" doc:"A share of a unit's objects, or of all."`
}

// Unit is one unit's settings. In a Config they are complete: paths are
// relative to the repository's root, and defaults are filled in.
type Unit struct {
	Name            string            `json:"name,omitempty" doc:"A DNS label. The default is the last element of the path."`
	Path            string            `json:"path,omitempty" doc:"A folder, or a glob for one unit per folder, relative to this file."`
	Optional        bool              `json:"optional,omitempty" doc:"Whether that glob may match nothing."`
	Read            []string          `json:"read,omitempty" enum:"flux,argocd" doc:"The tools whose objects declare further units, and are not applied."`
	Namespace       string            `json:"namespace,omitempty" doc:"The namespace of objects that name none."`
	TargetNamespace string            `json:"targetNamespace,omitempty" doc:"The namespace of all objects, as a kustomization sets it."`
	Components      []string          `json:"components,omitempty" doc:"Folders with kustomize components for the unit's objects, relative to this file."`
	Labels          map[string]string `json:"labels,omitempty" doc:"Labels for every object. No selector or pod template gets them."`
	Annotations     map[string]string `json:"annotations,omitempty" doc:"Annotations for every object."`
	CreateNamespace bool              `json:"createNamespace,omitempty" doc:"Whether that namespace is created if missing. It is never deleted."`
	DependsOn       []string          `json:"dependsOn,omitempty" objects:"true" doc:"Names or globs of units whose changes must be applied and healthy first, and objects that must be ready."`
	Timeout         Duration          `json:"timeout,omitempty" doc:"How long the unit may take to become healthy."`
	Wait            *bool             `json:"wait,omitempty" doc:"Whether dependants and post-sync hooks wait for health, and not just for the apply. The default is true."`
	Rollback        bool              `json:"rollback,omitempty" doc:"Whether to go back to the last healthy render after the timeout."`
	Retries         Retries           `json:"retries,omitempty" doc:"How often a failed hook or rollout is tried again before rollback acts. With -1 there is no end."`
	HealthChecks    []HealthCheck     `json:"healthChecks,omitempty" doc:"How to judge the health of a kind."`
	Windows         []Window          `json:"windows,omitempty" doc:"When changes are allowed or denied."`
	Approval        string            `json:"approval,omitempty" enum:"none,required" doc:"Whether each change waits for holdfast promote."`
	After           *After            `json:"after,omitempty" doc:"The clusters that must have proved a change first."`
	Checks          []Check           `json:"checks,omitempty" doc:"Queries that must hold after a rollout, before the render counts as healthy."`
	Pins            string            `json:"pins,omitempty" enum:"any,merged" doc:"Whether a pin may name any commit, or only one of the tracked ref."`
	Source          *Source           `json:"source,omitempty" doc:"The unit's own repository."`
	ServiceAccount  string            `json:"serviceAccount,omitempty" doc:"The namespace/name that the unit's requests impersonate."`
	Exclude         []string          `json:"exclude,omitempty" doc:"Gitignore patterns for files that a plain folder leaves out."`
	Helm            *Helm             `json:"helm,omitempty" doc:"The unit's chart, and how it is rendered."`
	Plugin          *Plugin           `json:"plugin,omitempty" doc:"The sidecar that renders the unit's folder."`
	Patches         []Patch           `json:"patches,omitempty" doc:"Patches for the unit's objects, as in a kustomization."`
	Vars            map[string]string `json:"vars,omitzero" doc:"Values for ${name} in manifests. They win over varsFrom."`
	VarsFrom        []VarsFrom        `json:"varsFrom,omitempty" doc:"ConfigMaps and Secrets with variables. Later ones win."`
	StrictVars      bool              `json:"strictVars,omitempty" doc:"Whether a ${name} without a value or a default is an error."`
	VarSyntax       string            `json:"varSyntax,omitempty" enum:"holdfast,flux" doc:"Whose rules variables are substituted by."`
	Decryption      *Decryption       `json:"decryption,omitempty" doc:"The keys for files that sops encrypted."`
	AllowRemote     []Remote          `json:"allowRemote,omitempty" doc:"URL prefixes that kustomizations and the dependencies of charts may fetch from."`
	Prune           Pruning           `json:"prune,omitempty" doc:"Whether objects that leave git are deleted. With confirm each deletion waits for holdfast approve."`
	OnError         string            `json:"onError,omitempty" enum:"stop,continue" doc:"Whether an invalid object stops the whole commit."`
	Drift           string            `json:"drift,omitempty" enum:"repair,report,on-change" doc:"What to do about a change made by hand. With on-change it is reported, and undone by the unit's next change."`
	IgnoreFields    []IgnoreFields    `json:"ignoreFields,omitempty" doc:"Fields that are set at creation and then left to others."`

	// DependsOnObjects are those items of dependsOn that are objects.
	DependsOnObjects []Dependency `json:"dependsOnObjects,omitempty" hidden:"true"`

	Derived Derived `json:"derived,omitzero" hidden:"true"`
}

// IgnoreFields leaves some fields of some objects to others.
type IgnoreFields struct {
	Kind  string   `json:"kind,omitempty" doc:"The objects' kind. The default is every kind."`
	Name  string   `json:"name,omitempty" doc:"The objects' name, or a glob. The default is every name."`
	Paths []string `json:"paths" doc:"JSON pointers, in which * stands for any key or item."`
}

// HealthCheck judges a kind by CEL expressions.
type HealthCheck struct {
	APIVersion string `json:"apiVersion" doc:"The kind's API group and a version. The group may have * in it."`
	Kind       string `json:"kind" doc:"The kind, or * for all."`
	Current    string `json:"current" doc:"True when an object is healthy."`
	InProgress string `json:"inProgress,omitempty" doc:"True while it is progressing. Evaluated before failed."`
	Failed     string `json:"failed,omitempty" doc:"True when it is degraded. Evaluated before current."`
	Paused     string `json:"paused,omitempty" doc:"True while it waits for a person, so that no timeout runs. Evaluated first."`
	Message    string `json:"message,omitempty" doc:"Text that says why it is not healthy."`
}

// Window is a recurring span of time.
type Window struct {
	Kind     string `json:"kind" enum:"allow,deny" doc:"Whether changes are allowed only inside it, or denied inside it."`
	Schedule string `json:"schedule" doc:"When it starts, in cron's five fields."`
	Duration string `json:"duration" doc:"How long it lasts, such as 90m or 63h."`
	TimeZone string `json:"timeZone,omitempty" doc:"The zone of the schedule. The default is UTC."`
}

// Source is a repository other than the agent's.
type Source struct {
	URL          string   `json:"url" doc:"The repository."`
	Ref          string   `json:"ref,omitempty" doc:"A branch, tag, full ref, commit or semver:RANGE. The default is its HEAD."`
	Secret       string   `json:"secret,omitempty" doc:"The Secret in the agent's namespace with its credentials."`
	VerifySecret string   `json:"verifySecret,omitempty" doc:"The Secret with the keys that must have signed its revisions."`
	Verify       *Verify  `json:"verify,omitempty" doc:"Who must have signed its revisions, in place of verifySecret."`
	Provider     string   `json:"provider,omitempty" enum:"aws,azure,gcp" doc:"The cloud whose identity of the agent's pod reads it."`
	Interval     Duration `json:"interval,omitempty" doc:"The time between polls. The default is the agent's."`
	Trusted      bool     `json:"trusted,omitempty" doc:"Whether it may be applied with the agent's own rights."`

	// Layer is the one to read of an artifact, and Reader the account that reads Secrets outside the agent's namespace.
	Layer  string `json:"layer,omitempty" hidden:"true"`
	Reader string `json:"reader,omitempty" hidden:"true"`
	// Login stands in place of Secret.
	Login    Login    `json:"login,omitzero" hidden:"true"`
	Registry Registry `json:"registry,omitzero" hidden:"true"`
}

// Duration is a time.Duration that is written as text.
type Duration time.Duration

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(time.Duration(d).String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler. Its error completes "must be".
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	if *d = Duration(parsed); err != nil || parsed <= 0 {
		return errors.New("a positive time such as 30s or 5m")
	}
	return nil
}

// Waits reports whether what follows the unit waits for its health.
func (u Unit) Waits() bool { return u.Wait == nil || *u.Wait }

// ApprovalRequired is the value of Approval with which each change waits for a person.
const ApprovalRequired = "required"

// NeedsApproval reports whether the unit has it.
func (u Unit) NeedsApproval() bool { return u.Approval == ApprovalRequired }

// Schedule returns the unit's windows. With an error it also returns which one is invalid.
func (u Unit) Schedule() (windows []schedule.Window, invalid int, err error) {
	for i, w := range u.Windows {
		window, err := schedule.NewWindow(w.Kind, w.Schedule, w.Duration, w.TimeZone)
		if err != nil {
			return nil, i, err
		}
		windows = append(windows, window)
	}
	return windows, 0, nil
}

// Digest changes whenever a setting does.
func (u Unit) Digest() string {
	encoded, _ := json.Marshal(u) // The type always encodes.
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:16])
}

// Config is all that a repository asks of an agent.
type Config struct {
	// File is the holdfast.yaml that was read, or empty if there is none.
	File string
	// HasUnits is false if no file lists units, so that the folder is the unit root.
	HasUnits      bool
	Cluster       Cluster
	Fleet         Fleet
	Plans         Plans
	Prometheus    Prometheus
	PruneLimit    PruneLimit
	Units         []Unit
	Teams         []Team
	Notifications []Notification
	// Included are the other files that were read. It is set even with an error.
	Included []string
	// Blocked has the units that must not change, because a window of theirs is invalid.
	Blocked map[string]error
	// GatesAt has the place of each unit's after.
	GatesAt map[string]object.Position
	// Withheld has an entry for each unit that some defaults do not reach.
	Withheld map[string]Withheld

	read *files.Reader
}

// IsUnchangedBy reports whether it would be the same after a change of only these
// names. Nil stands for any.
func (c Config) IsUnchangedBy(changes map[string]bool) bool {
	return changes != nil && c.read != nil && !c.read.IsTouchedBy(changes)
}

// Default returns the settings that a unit has unless it says otherwise.
func Default() Unit {
	return Unit{Namespace: "default", Timeout: Duration(5 * time.Minute), Prune: PruneAll, OnError: "stop", Drift: DriftRepair}
}

var defaultPruneLimit = PruneLimit{Count: 10, Percent: 30}

// Cluster says who a cluster is.
type Cluster struct {
	Name        string            `json:"name,omitempty" doc:"Its name, as destinations and generators have it."`
	Server      string            `json:"server,omitempty" doc:"The URL by which a hub's Applications name it. The default is the in-cluster one."`
	Labels      map[string]string `json:"labels,omitempty" doc:"Its labels, as a generator sees them."`
	Annotations map[string]string `json:"annotations,omitempty" doc:"Its annotations, likewise."`
}

// AgentNamespace is where an agent runs unless it is given another.
const AgentNamespace = "holdfast-system"
