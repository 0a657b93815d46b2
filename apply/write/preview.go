package write

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/holdfast-gitops/holdfast/apply/fields"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/object"
)

// Verb says what happens to an object, in the words that people see.
type Verb string

// The verbs of a write. VerbPostpone is for an object that is paused, or otherwise left until later.
const (
	VerbCreate   Verb = "create"
	VerbUpdate   Verb = "update"
	VerbAdopt    Verb = "adopt"
	VerbRecreate Verb = "recreate"
	VerbPostpone Verb = "postpone"
)

// Effect is what a write would do. It has no Verb if that is nothing.
type Effect struct {
	ID   object.ID
	Verb Verb
	Why  string
	// Doubt is a failure of the dry run that another new object may mend.
	Doubt error
	// Before and After hold the values of Secrets.
	Before, After *unstructured.Unstructured
}

// Preview finds the Effect of a write with dry runs.
func (c *Client) Preview(ctx context.Context, r Request) (effect Effect, err error) {
	o, err := c.begin(ctx, r)
	if err != nil {
		return effect, err
	}
	err = o.explain(o.retrying(ctx, func(ctx context.Context) (err error) {
		effect, err = o.preview(ctx)
		return err
	}))
	return effect, err
}

func (o *operation) preview(ctx context.Context) (Effect, error) {
	effect := Effect{ID: o.entry.ID, Before: o.live, After: o.manifest.DeepCopy()}
	// An object that git has not changed is compared only as repair would.
	unchanged := o.entry.Applied == o.version
	write := o.nextWrite()
	isRepaired := !o.options.ReportDrift && (write == Create || write == Overwrite)
	switch {
	case write == LeaveAlone, unchanged && !isRepaired:
		return Effect{ID: effect.ID}, nil
	case write == AwaitPauseEnd:
		return Effect{ID: effect.ID, Verb: VerbPostpone, Why: "it is paused " + pauseOf(o.entry, o.live).String()}, nil
	case write == AwaitRestore:
		return Effect{ID: effect.ID, Verb: VerbPostpone, Why: lostClaimNote(effect.ID)}, nil
	case write == AwaitDeletion:
		return effect, o.errTerminating()
	case write == Create:
		effect.Verb = VerbCreate
		if err := o.preflight(ctx); kube.IsInvalid(err) || kube.IsAdmission(err) {
			return effect, err
		} else if err != nil {
			effect.Doubt, effect.Why = err, "its dry run fails, perhaps for want of another new object: "+o.explain(err).Error()
		}
		return effect, nil
	}
	if _, theirs := o.client.Managers.OtherAgent(o.live); theirs {
		return effect, o.adopt(ctx)
	}
	return o.previewOverwrite(ctx, effect)
}

func (o *operation) previewOverwrite(ctx context.Context, effect Effect) (Effect, error) {
	result, removed, err := o.foresee(ctx)
	if len(kube.ImmutableFields(err)) > 0 {
		if o.entry.Applied != nil {
			effect.Before, _, _ = manifest.Normalize(o.entry.ID, o.entry.Applied.Manifest)
		}
		effect.Verb, effect.Why = VerbRecreate, prose.List(o.immutableFields(err), 3)+" is immutable"
		return effect, o.checkRecreate(ctx, err)
	}
	if err != nil {
		return effect, err
	}
	effect.Verb, effect.After = VerbUpdate, result
	if len(removed) > 0 {
		effect.Why = "others' fields are removed: " + prose.List(removed, 5)
	}
	switch {
	case o.isStranger():
		effect.Verb = VerbAdopt
	case effect.Why == "" && len(o.diff(o.live, result)) == 0:
		effect.Verb = ""
	}
	return effect, nil
}

// foresee returns the object as overwrite would leave it, and names what others would lose.
func (o *operation) foresee(ctx context.Context) (result *unstructured.Unstructured, removed []string, err error) {
	wanted := o.takeover(ctx)
	result, err = o.send(ctx, dryRun)
	if err != nil && !isInvalidMerge(err) {
		return nil, nil, err
	}
	if err == nil && !o.takesAway(wanted) && !o.wouldProbe(wanted, result) {
		return result, nil, nil
	}
	c, probeErr := o.probeWithDryRuns(ctx, wanted)
	if probeErr != nil {
		return nil, nil, probeErr
	}
	if c.result == nil && err != nil {
		return nil, nil, err
	}
	if c.result == nil {
		// All that is known is what the claim lets go of. The server may put some of it back.
		return result, o.othersLoss(c.claim, o.manifest.Object), nil
	}
	return c.result, o.othersLoss(c.claim, c.result.Object), nil
}

// othersLoss names what a write removes that git never had, with the content before the metadata.
func (o *operation) othersLoss(wanted claim, after map[string]any) []string {
	applied, theirs := o.applied(), &fields.Set{}
	for path := range wanted.fields.All() {
		if !fields.IsInDropped(path, applied, o.manifest.Object) {
			theirs.Insert(path)
		}
	}
	var content, metadata []string
	for _, name := range o.owners.Lost(theirs, after) {
		switch {
		case strings.HasSuffix(name, corev1.LastAppliedConfigAnnotation):
		case strings.HasPrefix(name, "metadata."):
			metadata = append(metadata, name)
		default:
			content = append(content, name)
		}
	}
	return slices.Concat(content, metadata)
}

// takesAway reports whether a claim has a field that the manifest lacks. A dry run of the apply does not show it go.
func (o *operation) takesAway(wanted claim) bool {
	return len(o.owners.Lost(wanted.fields, o.manifest.Object)) > 0
}
