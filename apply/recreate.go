package apply

import (
	"context"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/internal/cluster"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/object"
)

// immutable is a refusal to change a field. It replaces the server's text,
// which dumps the whole value.
type immutable struct {
	refusal error
	advice  string
}

func immutableError(refusal error) error {
	return &immutable{refusal, fmt.Sprintf(`annotate the manifest with %s: "true" to delete the object and create it again`, object.AnnotationRecreate)}
}

func (e *immutable) Error() string {
	return prose.List(cluster.ImmutableFields(e.refusal), 5) + " is immutable; " + e.advice
}

func (e *immutable) Unwrap() error { return e.refusal }

// recreate replaces an object whose immutable field has changed, if its
// manifest asks for that and nothing can be lost by it.
func (o *operation) recreate(ctx context.Context, refusal error) (written, error) {
	if !o.wishes.Recreate {
		return written{}, immutableError(refusal)
	}
	err := errors.New("this agent did not create it; delete it by hand")
	if o.isOurs() && !o.entry.Provisional {
		err = o.checkDisposable(ctx)
	}
	if err != nil {
		return written{}, &immutable{refusal, "it was not recreated, because " + err.Error()}
	}
	result, err := o.replace(ctx)
	if err == nil && !result.changed {
		err = fmt.Errorf("it is being recreated, and waits for %s", finalizersOf(o.live))
	}
	return result, err
}

// replace deletes the live object and creates the version, now or once it is gone.
func (o *operation) replace(ctx context.Context) (written, error) {
	if err := o.delete(ctx); err != nil {
		return written{unsure: !cluster.IsRefusal(err)}, err
	}
	if err := o.read(ctx); err != nil {
		return written{unsure: true}, err
	}
	if o.live != nil {
		return o.postpone(0, ""), nil
	}
	return written{changed: true}, o.create(ctx)
}

// checkDisposable says why the live object must not be replaced, if so.
func (o *operation) checkDisposable(ctx context.Context) error {
	if agent, ok := o.unit.applier.managers.OtherAgent(o.live); ok {
		return fmt.Errorf("it is managed by the Holdfast agent %s", agent)
	}
	guards := &guards{operation: o, survey: newSurvey(o.unit)}
	if why, err := guards.protection(ctx); why != "" || err != nil {
		return errors.Join(err, errorOrNil(why))
	}
	if why := guards.hold(ctx); why != "" {
		return errors.New(why)
	}
	if err := o.checkAsNew(ctx); err != nil {
		return fmt.Errorf("its replacement would be refused: %w", err)
	}
	return nil
}

func errorOrNil(text string) error {
	if text == "" {
		return nil
	}
	return errors.New(text)
}

// delete deletes exactly the object that was read. It does not wait for
// finalizers or dependants.
func (o *operation) delete(ctx context.Context) error {
	if o.unit.suspended.Load() {
		return errSuspended
	}
	err := o.api().Delete(ctx, o.entry.ID.Name, metav1.DeleteOptions{
		Preconditions:     &metav1.Preconditions{UID: new(o.live.GetUID()), ResourceVersion: new(o.live.GetResourceVersion())},
		PropagationPolicy: new(metav1.DeletePropagationBackground),
	})
	if cluster.IsGone(err) {
		return nil
	}
	return err
}
