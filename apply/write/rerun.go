package write

import (
	"context"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/object/policy"
)

// isReplacedEachRun reports whether the version is a hook's that is not applied in place.
// An ordinary object of its name is never deleted for it, unless that could not run otherwise.
func (o *operation) isReplacedEachRun() bool {
	followsOrdinary := o.entry.Applied != nil && !o.entry.Applied.Hook
	switch {
	case !o.version.Hook:
		return false
	case followsOrdinary:
		return kinds.Ends(o.entry.ID)
	default:
		return kinds.Runs(o.entry.ID) || o.version.Afresh
	}
}

// rerun replaces the object of a hook's earlier run, whichever tool made it. One that
// the guards keep is applied in place, if that is as good.
func (o *operation) rerun(ctx context.Context) (Result, error) {
	if o.live.GetDeletionTimestamp() != nil {
		return o.postpone(0, ""), nil
	}
	refusal := o.checkRerun(ctx)
	switch {
	case refusal == nil:
		return o.replace(ctx, metav1.DeletePropagationBackground)
	case kinds.Runs(o.entry.ID):
		return Result{}, refusal
	default:
		return o.syncPresent(ctx)
	}
}

func (o *operation) checkRerun(ctx context.Context) error {
	live, _ := policy.Of(o.live) // What does not parse is no hook, and so is not replaced.
	isOursToReplace := o.isOurs() && (kinds.Runs(o.entry.ID) || o.entry.Applied != nil && o.entry.Applied.Hook)
	if !live.IsHook && !isOursToReplace {
		return errors.New("an object of that name exists, and is no hook")
	}
	if err := o.checkDisposable(ctx); err != nil {
		return fmt.Errorf("its last run cannot be deleted, because %w", err)
	}
	return nil
}
