package write

import (
	"context"
	"math"
	"strconv"
	"strings"

	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/holdfast-gitops/holdfast/apply/fields"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
)

// neverSeen is a resource version that no object has. An apply that carries it
// conflicts with an object that exists, and most servers let it create one.
var neverSeen = strconv.FormatInt(math.MaxInt64, 10)

func (o *operation) create(ctx context.Context) error {
	o.live = nil
	if err := o.decideScale(ctx); err != nil {
		return err
	}
	reply, err := o.send(ctx, forReal)
	// A controller's key that is in the way of a valid manifest goes, as it does in an update.
	if kube.IsInvalid(err) && o.entry.Guests != nil {
		o.entry.Guests = nil
		reply, err = o.send(ctx, forReal)
	}
	if namespace := o.entry.ID.Namespace; kube.IsGone(err) && namespace != "" && namespace == o.asked.Options.CreateNamespace {
		fresh := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}
		if o.asked.Options.LabelsNamespace {
			fresh.Labels = map[string]string{"name": namespace}
		}
		_, err = o.client.CoreV1().Namespaces().Create(ctx, fresh, metav1.CreateOptions{})
		if err == nil || apierrors.IsAlreadyExists(err) {
			reply, err = o.send(ctx, forReal)
		}
	}
	if err != nil {
		return err
	}
	o.update(func(e *inventory.Entry) { e.Preexisting, e.Adopted, e.Provisional = false, false, false })
	return o.accept(reply, false)
}

// newBody returns the manifest as an object is created from it.
func (o *operation) newBody() *unstructured.Unstructured {
	body := o.manifest.DeepCopy()
	// A workload whose scale git leaves open, or others set, comes back as large as it was.
	spec, _ := body.Object["spec"].(map[string]any)
	hasEarlierScale := spec != nil && o.resource.HasScale && o.entry.Replicas != nil
	isOthersToSet := spec["replicas"] == nil || o.keepsScale
	if hasEarlierScale && isOthersToSet {
		spec["replicas"] = *o.entry.Replicas
	}
	// A Service that is recreated would otherwise select more pods, until its controller has put its key back.
	if o.live == nil && o.entry.Applied != o.version {
		var guests fields.Guests
		_ = kjson.Unmarshal(o.entry.Guests, &guests) // Most entries have none.
		guests.Fill(body.Object)
	}
	o.mark(body)
	return body
}

// sendNew creates the object, and loses a race to any that exists. One apply does that
// where the server allows it. Any other server gets a plain create, and then the apply.
func (o *operation) sendNew(ctx context.Context, how mode) (*unstructured.Unstructured, error) {
	body := o.newBody()
	body.SetResourceVersion(neverSeen)
	reply, err := o.apply(ctx, body, how)
	if !kube.MayRefuseApplyAsCreate(err) {
		return reply, err
	}
	created, err := o.post(ctx, o.newBody(), how)
	if isTaken(err) {
		return nil, apierrors.NewConflict(o.resource.GroupResource(), o.entry.ID.Name, err)
	}
	if err != nil || how == dryRun {
		return created, err
	}
	// The object is the agent's own now, whatever becomes of the apply.
	o.unsure = true
	o.update(func(e *inventory.Entry) {
		e.UID, e.Preexisting, e.Adopted, e.Provisional = created.GetUID(), false, false, false
	})
	if err := o.setLive(created); err != nil {
		return nil, err
	}
	return o.claimAndSend(ctx, claim{fields: o.owners.Inherited(), retire: true})
}

func (o *operation) post(ctx context.Context, body *unstructured.Unstructured, how mode) (*unstructured.Unstructured, error) {
	options := metav1.CreateOptions{FieldManager: o.client.Managers.Ours, FieldValidation: metav1.FieldValidationStrict, DryRun: how.option()}
	return o.request(how, func() (*unstructured.Unstructured, error) { return o.api().Create(ctx, body, options) })
}

func isTaken(err error) bool { return apierrors.IsAlreadyExists(err) && !kube.IsAdmission(err) }

// bodyAsNew returns the manifest as it would be created if the live object were not there.
func (o *operation) bodyAsNew() *unstructured.Unstructured {
	body := o.newBody()
	if o.live != nil && o.entry.ID.GroupKind() == kinds.Service {
		dropAllocations(body, o.live)
	}
	return body
}

// checkAsNew returns what the server would say to the manifest if the live
// object were not there. It validates before it finds the name taken.
func (o *operation) checkAsNew(ctx context.Context) error {
	_, err := o.post(ctx, o.bodyAsNew(), dryRun)
	if isTaken(err) {
		return nil
	}
	return err
}

// maxStandInName keeps a stand-in's name within what every kind allows.
const maxStandInName = 40

// asNew returns the object that the server would create from the manifest. A dry run
// tells that only for a name that is free, which then stands in for the real one.
func (o *operation) asNew(ctx context.Context) (map[string]any, error) {
	name := o.entry.ID.Name
	standIn := strings.TrimRight(name[:min(len(name), maxStandInName)], ".") + "-dry-run"
	body := o.bodyAsNew()
	body.SetName(standIn)
	created, err := o.post(ctx, body, dryRun)
	if err != nil {
		return nil, err
	}
	encoded, err := created.MarshalJSON()
	return manifest.Parse([]byte(strings.ReplaceAll(string(encoded), standIn, name))).Object, err
}
