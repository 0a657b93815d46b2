package apply

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/holdfast-gitops/holdfast/apply/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/below/cluster"
	"github.com/holdfast-gitops/holdfast/internal/below/kinds"
	"github.com/holdfast-gitops/holdfast/internal/below/manifest"
	"github.com/holdfast-gitops/holdfast/internal/below/policy"
	"github.com/holdfast-gitops/holdfast/internal/below/redact"
	"github.com/holdfast-gitops/holdfast/internal/decide/ledger"
	"github.com/holdfast-gitops/holdfast/internal/decide/plan"
	"github.com/holdfast-gitops/holdfast/object"
)

// maxRaces is how often an operation starts over because the object changed under it.
const maxRaces = 10

// neverSeen is a resource version that no object has. An apply that carries it
// creates an object, and conflicts with one that exists.
const neverSeen = "1"

// operation is one decision about one object, and the requests that carry it
// out. Every write is conditional on the state that the decision was made from.
type operation struct {
	unit     *Unit
	client   *cluster.Client
	entry    ledger.Entry
	version  *ledger.Version
	resource object.Resource
	manifest *unstructured.Unstructured
	wishes   policy.Policy
	secrets  redact.Values
	began    time.Time
	// order is that of the sync. An operation without one cannot delete.
	order plan.Order

	// live is nil if the object does not exist.
	live   *unstructured.Unstructured
	owners fields.Owners
	// unsure is set once a write may have landed without a reply.
	unsure bool
	// races counts the attempts lost, and yields is set if the body holds live values.
	races  int
	yields bool
}

// operate begins an operation that applies a version.
func (u *Unit) operate(ctx context.Context, e ledger.Entry, version *ledger.Version, since time.Time) (*operation, error) {
	resource, err := u.applier.kinds.Find(ctx, e.ID.GroupKind().WithVersion(version.APIVersion), since)
	if err != nil {
		return nil, cluster.Explain(err)
	}
	return u.operateOn(resource, e, version), nil
}

func (u *Unit) operateOn(resource object.Resource, e ledger.Entry, version *ledger.Version) *operation {
	o := &operation{unit: u, client: u.setup.Load().client, entry: e, version: version, resource: resource, secrets: redact.Values{}, began: time.Now()}
	o.manifest, o.wishes, _ = manifest.Normalize(e.ID, version.Manifest) // Planning has refused a faulty one.
	o.secrets.AddSecret(o.manifest.Object)
	o.manifest.SetName(e.ID.Name) // A hook's may be generated.
	if resource.HasStatus {
		delete(o.manifest.Object, "status")
	}
	settings := u.Settings()
	o.wishes.ReportDrift = o.wishes.ReportDrift || settings.ReportDrift
	for _, rule := range settings.IgnoreFields {
		if rule.selects(e.ID) {
			o.wishes.Ignore = append(o.wishes.Ignore, rule.Paths...)
		}
	}
	return o
}

// explain is the one way out for an operation's errors. The server and its
// webhooks quote what they were sent, and what was there before.
func (o *operation) explain(err error) error {
	if cluster.IsUnserved(err) {
		err = fmt.Errorf("%w the kind %s any more", cluster.ErrUnserved, o.resource.GroupKind())
	}
	if err == nil {
		return nil
	}
	return redact.Error(cluster.Explain(err), o.mask)
}

// mask also hides what was decrypted into an object of any kind. Only a render knows
// which values those are, so of a manifest from the store all values count.
func (o *operation) mask(text string) string {
	hidden, plain := redact.Values{}, redact.Values{}
	target := o.unit.desire().Target.Render
	for _, version := range []*ledger.Version{o.version, o.entry.Applied} {
		switch {
		case version == nil:
		case target.CanMask(version.Manifest):
			plain.AddContent(manifest.Parse(version.Manifest).Object)
		case version.Sensitive:
			hidden.AddContent(manifest.Parse(version.Manifest).Object)
		}
	}
	for value := range plain {
		delete(hidden, value)
	}
	maps.Copy(hidden, o.secrets)
	if target != nil && target.Mask != nil {
		text = target.Mask(text)
	}
	return hidden.Text(text)
}

func (o *operation) api() dynamic.ResourceInterface { return o.client.For(o.resource, o.entry.ID) }

// retrying reads the live object and calls decide, again if it lost a race.
func (o *operation) retrying(ctx context.Context, decide func(context.Context) error) (err error) {
	for o.races = 0; o.races < maxRaces; o.races++ {
		if err = o.read(ctx); err == nil {
			err = decide(ctx)
		}
		if !cluster.IsRace(err) {
			return err
		}
	}
	return errors.New("it keeps changing faster than it can be written")
}

func (o *operation) read(ctx context.Context) error {
	live, err := o.client.Get(ctx, o.resource, o.entry.ID)
	if cluster.IsUnserved(err) {
		// The next attempt must not find the kind in a stale catalog.
		_, _ = o.unit.applier.kinds.Since(ctx, time.Now().Add(-time.Second))
	}
	if err != nil {
		return err
	}
	return o.setLive(live)
}

func (o *operation) setLive(live *unstructured.Unstructured) (err error) {
	if o.live = live; live == nil {
		return nil
	}
	o.secrets.AddSecret(live.Object)
	o.owners, err = o.unit.applier.managers.Owners(live)
	return err
}

// update changes the object's entry, if it still has one.
func (o *operation) update(change func(*ledger.Entry)) {
	o.unit.store.Update(o.entry.ID, func(e *ledger.Entry) {
		if e.Newest() != nil {
			change(e)
			o.entry = *e
		}
	})
}

// isOurs reports whether the live object is the one in the store, or came from
// a write of ours whose reply was lost. A label proves nothing: operators copy
// labels to their children.
func (o *operation) isOurs() bool {
	return o.live.GetUID() == o.entry.UID || o.landed(o.entry.Attempts...) || o.entry.Pending != nil && o.landed(o.entry.Pending.Digest)
}

// landed reports whether this agent last applied one of the digests.
func (o *operation) landed(digests ...string) bool {
	return o.live != nil && slices.Contains(digests, o.live.GetAnnotations()[object.AnnotationDigest]) &&
		o.unit.applier.managers.Applied(o.live)
}

type mode bool

const (
	forReal mode = false
	dryRun  mode = true
)

// send applies the manifest: to the live object as it was read, or as a new one.
func (o *operation) send(ctx context.Context, how mode) (*unstructured.Unstructured, error) {
	body := o.manifest.DeepCopy()
	options := metav1.PatchOptions{FieldManager: o.unit.applier.managers.Ours, FieldValidation: metav1.FieldValidationStrict}
	if o.live == nil {
		body.SetResourceVersion(neverSeen)
		// A workload whose scale git leaves open comes back as large as it was.
		if spec, ok := body.Object["spec"].(map[string]any); ok && spec["replicas"] == nil && o.resource.HasScale && o.entry.Replicas != nil {
			spec["replicas"] = *o.entry.Replicas
		}
	} else {
		if err := o.yield(ctx, body); err != nil {
			return nil, err
		}
		body.SetUID(o.live.GetUID())
		// A rival that writes without pause would otherwise win every race, and go unnamed.
		if o.races < maxRaces/2 || o.yields {
			body.SetResourceVersion(o.live.GetResourceVersion())
		}
		options.Force = new(true)
	}
	o.unit.mark(body, o.version)
	encoded, err := body.MarshalJSON()
	if err != nil {
		return nil, err
	}
	if how == dryRun {
		options.DryRun = []string{metav1.DryRunAll}
	} else if o.unit.desire().Suspended {
		return nil, errHalted
	}
	reply, err := o.api().Patch(ctx, o.entry.ID.Name, types.ApplyPatchType, encoded, options)
	o.unsure = o.unsure || how == forReal && err != nil && !cluster.IsRefusal(err)
	return reply, err
}

// checkAsNew returns what the server would say to the manifest if the live
// object were not there. It validates before it finds the name taken.
func (o *operation) checkAsNew(ctx context.Context) error {
	body := o.manifest.DeepCopy()
	o.unit.mark(body, o.version)
	if o.live != nil && o.entry.ID.GroupKind() == kinds.Service {
		dropAllocations(body, o.live)
	}
	_, err := o.api().Create(ctx, body, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}, FieldValidation: metav1.FieldValidationStrict})
	if apierrors.IsAlreadyExists(err) && !cluster.IsAdmission(err) {
		return nil
	}
	return err
}
