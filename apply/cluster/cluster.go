// Package cluster has the two writers that reach a real cluster: Writer, which changes it,
// and DryRun, which only finds out what would change.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/holdfast-gitops/holdfast/apply"
	"github.com/holdfast-gitops/holdfast/apply/facts"
	"github.com/holdfast-gitops/holdfast/apply/fields"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/apply/inventory/store"
	"github.com/holdfast-gitops/holdfast/apply/prune"
	"github.com/holdfast-gitops/holdfast/apply/write"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/internal/memo"
	"github.com/holdfast-gitops/holdfast/object"
)

// Options say who writes.
type Options struct {
	// Name and Namespace say who the agent is and where its stores live.
	Name, Namespace string
	Managers        fields.Managers
}

// Writer is safe for concurrent use.
type Writer struct {
	options Options
	config  *rest.Config
	// agent has the agent's own rights, and clients has one for each user that a unit acts as.
	agent   *kube.Client
	clients memo.Map[string, *write.Client]
	kinds   *kube.Kinds
	schemas *kube.Schemas
}

// Open reads discovery and all of the agent's stores.
func Open(ctx context.Context, config *rest.Config, options Options) (*Writer, []apply.Saved, error) {
	client, err := kube.NewClient(config)
	if err != nil {
		return nil, nil, err
	}
	w := &Writer{options: options, config: config, agent: client, kinds: kube.NewKinds(client), schemas: kube.NewSchemas(client)}
	if _, err := w.kinds.Since(ctx, time.Now()); err != nil {
		return nil, nil, kube.Explain(err)
	}
	stores, err := store.Load(ctx, client.CoreV1().Secrets(options.Namespace), options.Name)
	if err != nil {
		return nil, nil, fmt.Errorf("cannot load the store: %w", kube.Explain(err))
	}
	var saved []apply.Saved
	for _, s := range stores {
		saved = append(saved, apply.Saved{Inventory: s.Inventory, Store: s, Damage: s.Damage, Refused: s.Refused})
	}
	return w, saved, nil
}

// clientOf returns a client that has a unit's rights.
func (w *Writer) clientOf(u *apply.Unit) (*write.Client, error) {
	user := u.Settings().User
	return w.clients.Get(user, func() (*write.Client, error) {
		config := *w.config
		if user != "" {
			config.Impersonate.UserName = user
		}
		client, err := kube.NewClient(&config)
		return &write.Client{Client: client, Kinds: w.kinds, Schemas: w.schemas, Managers: w.options.Managers, Agent: w.options.Name, Namespace: w.options.Namespace}, err
	})
}

// NewStore implements apply.Writer.
func (w *Writer) NewStore(inv *inventory.Inventory) apply.Store {
	return store.New(w.agent.CoreV1().Secrets(w.options.Namespace), w.options.Name, inv)
}

// Find implements apply.Writer.
func (w *Writer) Find(ctx context.Context, kind schema.GroupVersionKind, since time.Time) (object.Resource, error) {
	if since.IsZero() {
		return w.kinds.Cached().Find(kind)
	}
	resource, err := w.kinds.Find(ctx, kind, since)
	return resource, kube.Explain(err)
}

// Discover implements apply.Writer.
func (w *Writer) Discover(ctx context.Context, since time.Time) error {
	_, err := w.kinds.Since(ctx, since)
	return kube.Explain(err)
}

// Resource returns how the cluster serves a kind, at another version if need
// be. It reads discovery again if it was last read before since.
func (w *Writer) Resource(ctx context.Context, kind schema.GroupVersionKind, since time.Time) (object.Resource, error) {
	catalog, err := w.kinds.Since(ctx, since)
	if err != nil {
		return object.Resource{}, err
	}
	return catalog.Closest(kind)
}

// Validate implements apply.Writer.
func (w *Writer) Validate(ctx context.Context, u *apply.Unit, r write.Request) error {
	client, err := w.clientOf(u)
	if err != nil {
		return err
	}
	return client.Validate(ctx, r)
}

// MayWrite implements apply.Writer.
func (w *Writer) MayWrite(ctx context.Context, u *apply.Unit, kind schema.GroupVersionKind, id object.ID) (bool, error) {
	client, clientErr := w.clientOf(u)
	resource, err := w.kinds.Cached().Closest(kind)
	if err := cmp.Or(clientErr, err); err != nil {
		return false, err
	}
	asked := &authorizationv1.ResourceAttributes{Verb: "patch", Group: id.Group, Resource: resource.Resource, Namespace: id.Namespace, Name: id.Name}
	// The server takes a Namespace to be in itself.
	if id.GroupKind() == kinds.Namespace {
		asked.Namespace = id.Name
	}
	review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: asked}}
	review, err = client.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	return err == nil && review.Status.Allowed, kube.Explain(err)
}

// Compare implements apply.Writer.
func (w *Writer) Compare(ctx context.Context, u *apply.Unit, r write.Request) (write.Comparison, error) {
	client, err := w.clientOf(u)
	if err != nil {
		return write.Comparison{}, err
	}
	return client.Compare(ctx, r)
}

// Write implements apply.Writer.
func (w *Writer) Write(ctx context.Context, u *apply.Unit, r write.Request) (write.Result, error) {
	client, err := w.clientOf(u)
	if err != nil {
		return write.Result{}, err
	}
	r.CheckDisposable = checkDisposable(w.factsAs(client), u)
	return client.Write(ctx, r)
}

// Repair implements apply.Writer.
func (w *Writer) Repair(ctx context.Context, u *apply.Unit, r write.Request) (write.Repaired, error) {
	client, err := w.clientOf(u)
	if err != nil {
		return write.Repaired{}, err
	}
	return client.Repair(ctx, r)
}

func (w *Writer) factsAs(client *write.Client) facts.Cluster {
	return facts.Cluster{Agent: w.agent, Account: client.Client, Kinds: w.kinds}
}

// checkDisposable puts an object that is to be created again before the guards.
func checkDisposable(cluster facts.Cluster, u *apply.Unit) func(context.Context, write.Live) error {
	return func(ctx context.Context, live write.Live) error {
		verdict := facts.NewReader(cluster, u).About(live).Decide(ctx, func(known prune.Facts) prune.Verdict {
			return prune.Disposable(live.Entry(), known)
		})
		if verdict.Action != prune.Delete {
			return errors.New(verdict.Why)
		}
		return nil
	}
}
