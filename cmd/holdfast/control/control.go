// Package control reads an agent's records and puts requests on them, with the
// user's own rights. It needs no access to Secrets.
package control

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/interop/takeover"
	"github.com/holdfast-gitops/holdfast/object"
)

// FieldManager writes requests. It is not one whose edits count as drift.
const FieldManager = "holdfast-cli"

// ErrNoAgent is wrapped by the error for a namespace without the agent's record.
var ErrNoAgent = errors.New("there is no agent")

// readTimeout ends a read of a server that hangs, so that this shows soon.
const readTimeout = 20 * time.Second

var errNoAnswer = errors.New("the API server does not answer")

// Client speaks to one agent.
type Client struct {
	*kube.Client
	Kinds            *kube.Kinds
	Config           *rest.Config
	Namespace, Agent string
	// Flags are those that a command needs to reach the same cluster, ready for a shell.
	Flags string
	// watcher has no timeout.
	watcher  kubernetes.Interface
	clock    *serverClock
	username atomic.Pointer[string]
}

// New makes no request.
func New(config *rest.Config, namespace, agent string) (*Client, error) {
	clock := &serverClock{}
	clocked := rest.CopyConfig(config)
	clocked.Wrap(clock.reading)
	client, err := kube.NewClient(clocked)
	if err != nil {
		return nil, err
	}
	patient := kube.Tune(config)
	patient.Timeout = 0
	watcher, err := kubernetes.NewForConfig(patient)
	return &Client{Client: client, Kinds: kube.NewKinds(client), Config: config, Namespace: namespace, Agent: agent, watcher: watcher, clock: clock}, err
}

// records holds statuses by unit, with the agent's under "".
type records map[string]Status

func (r records) see(agent string, c *corev1.ConfigMap, deleted bool) {
	unit, ok := record.UnitOf(agent, c.Name)
	if delete(r, unit); ok && !deleted {
		r[unit] = Status{Name: unit, Record: record.Read(c), Requests: record.ReadRequests(c)}
	}
}

func (c *Client) view(r records, scope Scope, heartbeat Heartbeat) View {
	v := View{Namespace: c.Namespace, Agent: r[""], Units: []Status{}, Scope: scope, Heartbeat: heartbeat, flags: c.Flags}
	_, v.hasAgentRecord = r[""]
	v.Agent.Name = c.Agent
	for _, name := range slices.Sorted(maps.Keys(r)) {
		if name != "" {
			v.Units = append(v.Units, r[name])
		}
	}
	return v.judged()
}

func (c *Client) selector() metav1.ListOptions {
	return metav1.ListOptions{LabelSelector: object.LabelRecord + "=" + c.Agent}
}

func (c *Client) list(ctx context.Context) (r records, version string, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, readTimeout, errNoAnswer)
	defer cancel()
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

// Load reads all records that the user may. Named are units that the user has asked about.
func (c *Client) Load(ctx context.Context, named ...string) (View, error) {
	scope := AllRecords
	r, _, err := c.list(ctx)
	if apierrors.IsForbidden(err) {
		scope = OwnRecords
		r, err = c.readOwn(ctx, c.ownRecords(ctx, named), err)
	}
	if err != nil {
		return c.view(nil, scope, Heartbeat{}), err
	}
	if len(r) == 0 {
		return c.view(nil, scope, Heartbeat{}), c.noAgent(ctx)
	}
	heartbeat, err := c.readHeartbeat(ctx)
	if err != nil {
		heartbeat = Unfelt(err)
	}
	return c.view(r, scope, heartbeat), nil
}

func (c *Client) noAgent(ctx context.Context) error {
	advice := "give --namespace and --name, or run holdfast install"
	if all, err := c.CoreV1().ConfigMaps("").List(ctx, metav1.ListOptions{LabelSelector: object.LabelRecord, Limit: 1}); err == nil && len(all.Items) > 0 {
		advice = fmt.Sprintf("there is one at --namespace %s --name %s", all.Items[0].Namespace, all.Items[0].Labels[object.LabelRecord])
	}
	return fmt.Errorf("%w named %s in the namespace %s; %s", ErrNoAgent, c.Agent, c.Namespace, advice)
}

func (c *Client) explain(err error, verbs string) error {
	if refusal := policyRefusal(err); refusal != "" {
		return errors.New(refusal)
	}
	if apierrors.IsForbidden(err) {
		return fmt.Errorf("you need the right to %s ConfigMaps in the namespace %s: %w", verbs, c.Namespace, err)
	}
	if apierrors.IsUnauthorized(err) {
		return fmt.Errorf("the cluster refuses your credentials, so log in again: %w", err)
	}
	return kube.Explain(err)
}

// OtherTools returns those that the agent takes over from, with the user's rights. Watched are the agent's namespaces, if it is confined.
func (c *Client) OtherTools(watched []string) *takeover.Tools {
	return takeover.New(c.Client, takeover.Options{Name: c.Agent, Namespace: c.Namespace, Watched: watched, ClientOf: func(user string) (*kube.Client, error) {
		config := rest.CopyConfig(c.Config)
		config.Impersonate = rest.ImpersonationConfig{UserName: user}
		return kube.NewClient(config)
	}})
}
