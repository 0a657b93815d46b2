package write

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-gitops/holdfast/apply/fields"
	"github.com/holdfast-gitops/holdfast/internal/kube"
)

type mode bool

const (
	forReal mode = false
	dryRun  mode = true
)

func (m mode) option() []string {
	if m == dryRun {
		return []string{metav1.DryRunAll}
	}
	return nil
}

// send applies the manifest: to the live object as it was read, or as a new one.
func (o *operation) send(ctx context.Context, how mode) (*unstructured.Unstructured, error) {
	if o.live == nil {
		return o.sendNew(ctx, how)
	}
	body, err := o.body(ctx)
	if err != nil {
		return nil, err
	}
	body.SetUID(o.live.GetUID())
	// A rival that writes without pause would otherwise win every race, and go unnamed.
	if o.races < maxRaces/2 || o.yields {
		body.SetResourceVersion(o.live.GetResourceVersion())
	}
	return o.apply(ctx, body, how)
}

// body returns the manifest as it is applied to the live object.
func (o *operation) body(ctx context.Context) (*unstructured.Unstructured, error) {
	body := o.manifest.DeepCopy()
	if err := o.yield(ctx, body); err != nil {
		return nil, err
	}
	for _, r := range o.resets {
		fields.Put(body.Object, r.path, r.value)
	}
	o.mark(body)
	return body, nil
}

// apply takes fields from other managers only in an object that was read.
func (o *operation) apply(ctx context.Context, body *unstructured.Unstructured, how mode) (*unstructured.Unstructured, error) {
	encoded, err := body.MarshalJSON()
	if err != nil {
		return nil, err
	}
	options := metav1.PatchOptions{FieldManager: o.client.Managers.Ours, FieldValidation: metav1.FieldValidationStrict, DryRun: how.option()}
	if o.live != nil {
		options.Force = new(true)
	}
	return o.request(how, func() (*unstructured.Unstructured, error) {
		return o.api().Patch(ctx, o.entry.ID.Name, types.ApplyPatchType, encoded, options)
	})
}

// request makes a write, unless its owner is suspended, and notes if it may have landed unseen.
func (o *operation) request(how mode, write func() (*unstructured.Unstructured, error)) (*unstructured.Unstructured, error) {
	if how == forReal && o.asked.Owner.IsSuspended() {
		return nil, ErrHalted
	}
	reply, err := write()
	if how == forReal && err != nil && !kube.IsRefusal(err) {
		o.unsure = true
	}
	return reply, err
}
