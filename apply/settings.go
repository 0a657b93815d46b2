package apply

import (
	"encoding/json"
	"path"
	"reflect"

	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/apply/health"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/internal/foreign"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/object/policy"
)

// Settings steer a unit. They are saved in its store, so that they hold after a
// restart without git.
type Settings struct {
	// Source names the repository that the unit comes from. Units with the same
	// Source and User are siblings, between which objects can move.
	Source string `json:"source,omitempty"`
	// User is impersonated in every request for the unit's objects.
	User string `json:"user,omitempty"`
	// CreateNamespace is a namespace to create when an object needs it. It is not managed.
	CreateNamespace string `json:"createNamespace,omitempty"`
	// KeepRemoved releases the objects that leave git instead of deleting them.
	KeepRemoved bool `json:"keepRemoved,omitempty"`
	// ContinueOnError applies the valid objects of a render that has invalid ones.
	ContinueOnError bool `json:"continueOnError,omitempty"`
	// ReportDrift reports drift without repairing it.
	ReportDrift  bool           `json:"reportDrift,omitempty"`
	IgnoreFields []IgnoreFields `json:"ignoreFields,omitempty"`
	HealthChecks []HealthCheck  `json:"healthChecks,omitempty"`
	PruneLimit   PruneLimit     `json:"pruneLimit"`
	// Recreate replaces any object whose immutable field changes, if the guards allow.
	Recreate bool `json:"recreate,omitempty"`
	// Reads names the tools that keep their own objects, their marks, and whatever they still reconcile.
	Reads []string `json:"reads,omitempty"`
	// Limits and Ignore are for the agent, and are no part of the stable API.
	Limits *foreign.Limits  `json:"limits,omitempty"`
	Ignore []foreign.Ignore `json:"ignore,omitempty"`
	// Caller is kept for the caller, who may need its own settings without git.
	Caller json.RawMessage `json:"caller,omitempty"`
}

// IgnoreFields leaves fields to others, once they have been set at creation.
type IgnoreFields struct {
	// Kind and Name select objects. Empty selects all, and Name may be a glob.
	Kind string `json:"kind,omitempty"`
	Name string `json:"name,omitempty"`
	// Paths are JSON pointers.
	Paths []string `json:"paths"`
}

func (f IgnoreFields) selects(id object.ID) bool {
	named, _ := path.Match(f.Name, id.Name)
	return (f.Kind == "" || f.Kind == id.Kind) && (f.Name == "" || named)
}

// HealthCheck judges a kind, at any version, by CEL expressions. The group may have
// "*" in it, and the kind may be "*".
type HealthCheck struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Current    string `json:"current"`
	InProgress string `json:"inProgress,omitempty"`
	Failed     string `json:"failed,omitempty"`
	// Paused is true while the object waits for a person, and Message says why it is not healthy.
	Paused  string `json:"paused,omitempty"`
	Message string `json:"message,omitempty"`
}

// PruneLimit holds a commit that deletes both more than Count objects and more
// than Percent of all. The zero value holds every deletion.
type PruneLimit struct {
	Count   int `json:"count"`
	Percent int `json:"percent"`
}

func (s Settings) rules() desired.Rules {
	return desired.Rules{Source: s.Source, User: s.User, KeepRemoved: s.KeepRemoved, PruneLimit: desired.PruneLimit(s.PruneLimit), Reads: policy.ToolsetOf(s.Reads)}
}

func (s Settings) tools() []policy.Tool { return policy.ToolsetOf(s.Reads).Tools() }

// setup is Settings with what is derived from them.
type setup struct {
	Settings
	client *kube.Client
	checks health.Checks
}

func (a *Applier) newSetup(settings Settings) (*setup, error) {
	var checks []health.Check
	for _, c := range settings.HealthChecks {
		checks = append(checks, health.Check(c))
	}
	compiled, err := health.Compile(checks)
	if err != nil {
		return nil, err
	}
	s := &setup{Settings: settings, checks: compiled}
	s.client, err = a.clients.get(settings.User, func() (*kube.Client, error) {
		config := *a.config
		if settings.User != "" {
			config.Impersonate.UserName = settings.User
		}
		return kube.NewClient(&config)
	})
	return s, err
}

// Settings returns the unit's settings, which are the saved ones until Configure.
func (u *Unit) Settings() Settings { return u.setup.Load().Settings }

// Configure changes the unit's settings at once. With an error they stay as they were.
func (u *Unit) Configure(settings Settings) error {
	before := u.Settings()
	if reflect.DeepEqual(before, settings) {
		return nil
	}
	next, err := u.applier.newSetup(settings)
	if err != nil {
		return err
	}
	u.setup.Store(next)
	u.amend(func(d *desired.Unit) { d.Rules = settings.rules() })
	u.store.UpdateMeta(func(m *inventory.Meta) { m.Settings, err = json.Marshal(settings) })
	ignoresSame := reflect.DeepEqual(before.IgnoreFields, settings.IgnoreFields) && reflect.DeepEqual(before.Ignore, settings.Ignore)
	if before.ReportDrift != settings.ReportDrift || !ignoresSame || !reflect.DeepEqual(before.HealthChecks, settings.HealthChecks) {
		u.compareAll()
	}
	return err
}
