// Package control reads an agent's records and puts requests on them, with the
// user's own rights. It needs no access to Secrets.
package control

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/holdfast-gitops/holdfast/internal/above/record"
	"github.com/holdfast-gitops/holdfast/internal/below/cluster"
	"github.com/holdfast-gitops/holdfast/internal/below/family"
	"github.com/holdfast-gitops/holdfast/internal/below/prose"
	"github.com/holdfast-gitops/holdfast/object"
)

// FieldManager writes requests. It is not one whose edits count as drift.
const FieldManager = "holdfast-cli"

// ErrNoAgent is wrapped by the error for a namespace without the agent's record.
var ErrNoAgent = errors.New("there is no agent")

// Client speaks to one agent.
type Client struct {
	*cluster.Client
	Kinds            *cluster.Kinds
	Config           *rest.Config
	Namespace, Agent string
	// watcher has no timeout.
	watcher kubernetes.Interface
}

// New makes no request.
func New(config *rest.Config, namespace, agent string) (*Client, error) {
	client, err := cluster.NewClient(config)
	if err != nil {
		return nil, err
	}
	patient := cluster.Tune(config)
	patient.Timeout = 0
	watcher, err := kubernetes.NewForConfig(patient)
	return &Client{Client: client, Kinds: cluster.NewKinds(client), Config: config, Namespace: namespace, Agent: agent, watcher: watcher}, err
}

// Status is one record.
type Status struct {
	// Name is the unit's, or the agent's.
	Name string `json:"name"`
	record.Record
	Requests record.Requests `json:"requests,omitzero"`
}

// View is an agent with its units, by name.
type View struct {
	Namespace string   `json:"namespace"`
	Agent     Status   `json:"agent"`
	Units     []Status `json:"units"`
}

// Unit returns the unit with a name or a declaration's KIND/NAMESPACE/NAME, or the agent for an empty name.
func (v View) Unit(name string) (Status, error) {
	if name == "" {
		return v.Agent, nil
	}
	var names []string
	for _, u := range v.Units {
		if names = append(names, u.Name); u.Name == name || u.Settings.DeclaredBy.Is(name) {
			return u, nil
		}
	}
	if nearest, edits := prose.Nearest(name, names); nearest != "" && edits <= max(2, len(name)/3) {
		return Status{}, fmt.Errorf("there is no unit %q; did you mean %s?", name, nearest)
	}
	return Status{}, fmt.Errorf("there is no unit %q; holdfast status lists them", name)
}

// children returns the names of the units that one declares.
func (v View) children(parent string) (names []string) {
	for _, u := range v.Units {
		if u.Settings.Parent == parent {
			names = append(names, u.Name)
		}
	}
	return names
}

// ByFamily yields each unit below its parent, with its depth.
func (v View) ByFamily() iter.Seq2[int, Status] {
	return family.Walk(v.Units, func(u Status) (name, parent string) { return u.Name, u.Settings.Parent })
}

// records holds statuses by unit, with the agent's under "".
type records map[string]Status

func (r records) see(agent string, c *corev1.ConfigMap, deleted bool) {
	unit, ok := record.UnitOf(agent, c.Name)
	if delete(r, unit); ok && !deleted {
		r[unit] = Status{Name: unit, Record: record.Read(c), Requests: record.ReadRequests(c)}
	}
}

func (c *Client) view(r records) View {
	v := View{Namespace: c.Namespace, Agent: r[""], Units: []Status{}}
	v.Agent.Name = c.Agent
	for _, name := range slices.Sorted(maps.Keys(r)) {
		if name != "" {
			v.Units = append(v.Units, r[name])
		}
	}
	return v
}

func (c *Client) selector() metav1.ListOptions {
	return metav1.ListOptions{LabelSelector: object.LabelRecord + "=" + c.Agent}
}

func (c *Client) list(ctx context.Context) (r records, version string, err error) {
	list, err := c.CoreV1().ConfigMaps(c.Namespace).List(ctx, c.selector())
	if err != nil {
		return nil, "", c.explain(err, "list and watch")
	}
	r = records{}
	for i := range list.Items {
		r.see(c.Agent, &list.Items[i], false)
	}
	return r, list.ResourceVersion, nil
}

// Load reads all records.
func (c *Client) Load(ctx context.Context) (View, error) {
	r, _, err := c.list(ctx)
	if err == nil && len(r) == 0 {
		err = c.noAgent(ctx)
	}
	return c.view(r), err
}

func (c *Client) noAgent(ctx context.Context) error {
	advice := "give --namespace and --name, or run holdfast install"
	if all, err := c.CoreV1().ConfigMaps("").List(ctx, metav1.ListOptions{LabelSelector: object.LabelRecord, Limit: 1}); err == nil && len(all.Items) > 0 {
		advice = fmt.Sprintf("there is one at --namespace %s --name %s", all.Items[0].Namespace, all.Items[0].Labels[object.LabelRecord])
	}
	return fmt.Errorf("%w named %s in the namespace %s; %s", ErrNoAgent, c.Agent, c.Namespace, advice)
}

func (c *Client) explain(err error, verbs string) error {
	if apierrors.IsForbidden(err) {
		return fmt.Errorf("you need the right to %s ConfigMaps in the namespace %s: %w", verbs, c.Namespace, err)
	}
	return cluster.Explain(err)
}

// Annotations is a merge patch for them. An empty value removes its key.
type Annotations map[string]string

// Patch returns the patch's body.
func (a Annotations) Patch() []byte {
	changes := map[string]*string{}
	for key, value := range a {
		if changes[key] = nil; value != "" {
			changes[key] = &value
		}
	}
	patch, _ := json.Marshal(map[string]map[string]map[string]*string{"metadata": {"annotations": changes}}) // The type always encodes.
	return patch
}

// Ask puts requests on a unit's record, or on the agent's for an empty name.
func (c *Client) Ask(ctx context.Context, unit string, requests Annotations) error {
	_, err := c.CoreV1().ConfigMaps(c.Namespace).Patch(ctx, record.Name(c.Agent, unit), types.MergePatchType, requests.Patch(), metav1.PatchOptions{FieldManager: FieldManager})
	return c.explain(err, "patch")
}

// RequestSync returns the value that the record's sync-handled will get. Later values sort later.
func (c *Client) RequestSync(ctx context.Context, unit string) (string, error) {
	value := time.Now().UTC().Format("2006-01-02T15:04:05.000000000Z")
	return value, c.Ask(ctx, unit, Annotations{object.AnnotationSyncRequested: value})
}

// Stale returns a warning if the agent's Lease shows that nothing keeps the records current.
func (c *Client) Stale(ctx context.Context) string {
	lease, err := c.CoordinationV1().Leases(c.Namespace).Get(ctx, c.Agent, metav1.GetOptions{})
	if err != nil || lease.Spec.RenewTime == nil || time.Since(lease.Spec.RenewTime.Time) < time.Minute {
		return ""
	}
	return fmt.Sprintf("the agent has not renewed its Lease since %s, so this may be out of date; look at its pods", lease.Spec.RenewTime.UTC().Format(time.RFC3339))
}
