package write

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/object"
)

// Live is an object as it was just read. A write through it fails if the object has changed since.
type Live struct{ o *operation }

// Inspect reads an object and calls decide, and does both again if decide has lost a race.
func (c *Client) Inspect(ctx context.Context, resource object.Resource, r Request, decide func(context.Context, Live) error) error {
	o := c.beginOn(resource, r)
	return o.explain(o.retrying(ctx, func(ctx context.Context) error { return decide(ctx, Live{o}) }))
}

// Object is nil if there is none.
func (l Live) Object() *unstructured.Unstructured { return l.o.live }

// Entry returns what the inventory has of the object.
func (l Live) Entry() inventory.Entry { return l.o.entry }

// Version returns the manifest that the object was read for.
func (l Live) Version() *inventory.Version { return l.o.version }

// IsOurs reports whether the inventory has proof for this very object.
func (l Live) IsOurs() bool { return l.o.isOurs() }

// NotePause reports whether the object is paused, and for how much longer if that ends by itself.
func (l Live) NotePause() (isPaused bool, left time.Duration) { return l.o.notePause() }

// NoteSeen passes the object on to the observed state.
func (l Live) NoteSeen() { l.o.content() }

// Explain returns an error without the object's secret values.
func (l Live) Explain(err error) error { return l.o.explain(err) }

// Finalizers says what the object's deletion waits for.
func (l Live) Finalizers() string { return finalizersOf(l.o.live) }

// Release stops managing the object. With withOwner, what it asks for the removal of its owner counts too.
func (l Live) Release(ctx context.Context, withOwner bool) error {
	return l.o.release(ctx, l.o.isOurs(), withOwner)
}

// Delete deletes exactly the object that was read. It does not wait for finalizers or dependants.
func (l Live) Delete(ctx context.Context) error {
	return l.o.delete(ctx, metav1.DeletePropagationBackground)
}

// Remains reads the object again, and reports whether the same one is still there.
func (l Live) Remains(ctx context.Context) (bool, error) {
	uid := l.o.live.GetUID()
	err := l.o.read(ctx)
	return err == nil && l.o.live != nil && l.o.live.GetUID() == uid, err
}
