package write

import (
	"context"
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/object"
)

// Validate returns what the server would say to the write. It changes nothing.
func (c *Client) Validate(ctx context.Context, r Request) error {
	o, err := c.begin(ctx, r)
	if err != nil {
		return err
	}
	return o.explain(o.retrying(ctx, o.preflight))
}

// Comparison is how a live object stands to a manifest.
type Comparison struct{ Exists, Differs bool }

// Compare takes no notice of the agent's marks. It changes nothing.
func (c *Client) Compare(ctx context.Context, r Request) (Comparison, error) {
	o, err := c.begin(ctx, r)
	if errors.Is(err, kube.ErrUnserved) {
		return Comparison{Differs: true}, nil // Its kind is still to come.
	} else if err != nil {
		return Comparison{}, err
	}
	err = o.explain(o.read(ctx))
	if o.live == nil {
		return Comparison{Differs: !o.isJobSpentUnderHelm()}, err
	}
	return Comparison{Exists: true, Differs: o.differsBeyondMarks(ctx)}, err
}

func (o *operation) preflight(ctx context.Context) error {
	if write := o.nextWrite(); write == LeaveAlone || write == AwaitPauseEnd {
		return nil
	}
	reply, err := o.send(ctx, dryRun)
	if o.live == nil && kube.IsGone(err) && o.resource.Namespaced && o.entry.ID.GroupKind() != kinds.Pod {
		// Its namespace is still to come, and validation is the same in any.
		o.entry.ID.Namespace = o.client.Namespace
		o.manifest.SetNamespace(o.entry.ID.Namespace)
		return o.checkAsNew(ctx)
	}
	if o.live == nil {
		return err
	}
	// The fault may lie in the live object, which the real write can mend or replace.
	wanted := o.takeover(ctx)
	if isInvalidMerge(err) || err == nil && o.wouldProbe(wanted, reply) {
		var c course
		c, err = o.probeWithDryRuns(ctx, wanted)
		if len(kube.Causes(c.brokeOff)) > 0 && c.result == nil {
			err = c.brokeOff
		}
	}
	if len(kube.ImmutableFields(err)) == 0 {
		return err
	}
	if !o.mayRecreate() {
		return o.immutable(err, recreateAdvice)
	}
	if own := o.checkAsNew(ctx); kube.IsInvalid(own) {
		return own
	}
	return nil
}

func (o *operation) differsBeyondMarks(ctx context.Context) bool {
	foresee := func(ctx context.Context) (*unstructured.Unstructured, []string, error) {
		reply, err := o.send(ctx, dryRun)
		return reply, nil, err
	}
	if o.asked.ComparesRemovals {
		if o.nextWrite() == LeaveAlone {
			return false
		}
		foresee = o.foresee
	}
	reply, removed, err := foresee(ctx)
	isOfBooks := func(field string) bool {
		return strings.Contains(field, object.Prefix) || strings.HasSuffix(field, corev1.LastAppliedConfigAnnotation)
	}
	return err != nil || slices.ContainsFunc(append(removed, o.diff(o.live, reply)...), func(field string) bool { return !isOfBooks(field) })
}
