// Package drift watches the objects that an agent manages, and queues the key
// of each one that may have been changed out-of-band. It never writes: its
// Target settles the suspicion and repairs.
package drift

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"

	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/lanes"
	"github.com/holdfast-gitops/holdfast/object"
)

// repairsAtOnce is the width of each lane. Slow repairs move to their own.
const repairsAtOnce = 16

// Target holds the desired state.
type Target interface {
	// UnitOf names the unit of an object. Units take turns, so that one with slow repairs delays no other.
	UnitOf(object.ID) string
	// Kinds returns the kinds to watch.
	Kinds() []schema.GroupVersionKind
	// Resource says how a kind is served, by discovery no older than since.
	Resource(ctx context.Context, kind schema.GroupVersionKind, since time.Time) (object.Resource, error)
	// Objects returns the objects of a kind that should exist.
	Objects(schema.GroupVersionKind) []object.ID
	// Observe reports whether an observation puts its object under suspicion.
	Observe(object.Observation) bool
	// Doubt puts an object under suspicion.
	Doubt(object.ID)
	// Repair settles a suspicion. It returns the drift that it found, if any,
	// and when to call again, if ever.
	Repair(context.Context, object.ID) (*object.Drift, time.Duration, error)
}

// Options says what to watch and whom to tell. No function may be nil, or block.
type Options struct {
	// Agent is the value of the label that managed objects carry.
	Agent string
	// Namespaces, if set, are watched one by one instead of the whole cluster.
	Namespaces []string
	// Found is called for each drift.
	Found func(object.Drift)
	// Failed is called for each repair that failed, which will be tried again.
	Failed func(object.ID, error)
	// Changed is called when Listed, Problems or Fights may differ.
	Changed func()
}

// Detector runs the watches and the queue. It is safe for concurrent use.
type Detector struct {
	target   Target
	options  Options
	dynamic  dynamic.Interface
	metadata metadata.Interface
	queue    workqueue.TypedDelayingInterface[object.ID]
	pacer    pacer
	refresh  chan struct{}

	mu      sync.Mutex
	watches map[scope]*watcher
}

// scope is a kind in one namespace, or in all.
type scope struct {
	kind      schema.GroupVersionKind
	namespace string
}

func (d *Detector) scopes() (scopes []scope) {
	for _, kind := range d.target.Kinds() {
		for _, namespace := range d.options.Namespaces {
			scopes = append(scopes, scope{kind, namespace})
		}
		if len(d.options.Namespaces) == 0 {
			scopes = append(scopes, scope{kind: kind})
		}
	}
	return scopes
}

// New returns a Detector. Watch and Repair run it.
func New(config *rest.Config, target Target, options Options) (*Detector, error) {
	config = kube.Tune(config)
	full, fullErr := dynamic.NewForConfig(config)
	partial, partialErr := metadata.NewForConfig(config)
	if err := errors.Join(fullErr, partialErr); err != nil {
		return nil, err
	}
	return &Detector{
		target: target, options: options, dynamic: full, metadata: partial,
		queue:   workqueue.NewTypedDelayingQueue[object.ID](),
		refresh: make(chan struct{}, 1),
		watches: map[scope]*watcher{},
	}, nil
}

// Watch keeps one watch for each of the target's kinds until ctx ends.
func (d *Detector) Watch(ctx context.Context) {
	defer d.queue.ShutDown()
	var running sync.WaitGroup
	defer running.Wait()
	for {
		d.adjust(ctx, &running)
		select {
		case <-d.refresh:
		case <-ctx.Done():
			return
		}
	}
}

func (d *Detector) adjust(ctx context.Context, running *sync.WaitGroup) {
	defer d.options.Changed()
	scopes := d.scopes()
	d.mu.Lock()
	defer d.mu.Unlock()
	for s, w := range d.watches {
		if !slices.Contains(scopes, s) {
			w.stop()
			delete(d.watches, s)
		}
	}
	for _, s := range scopes {
		if d.watches[s] == nil {
			ctx, stop := context.WithCancel(ctx)
			w := &watcher{detector: d, scope: s, stop: stop}
			d.watches[s] = w
			running.Go(func() { w.run(ctx) })
		}
	}
}

// Refresh has the watches follow a change of the target's kinds.
func (d *Detector) Refresh() {
	select {
	case d.refresh <- struct{}{}:
	default:
	}
}

// Listed reports whether the watch of every kind has listed its objects or failed.
func (d *Detector) Listed() bool {
	scopes := d.scopes()
	d.mu.Lock()
	defer d.mu.Unlock()
	return !slices.ContainsFunc(scopes, func(s scope) bool { return d.watches[s] == nil || !d.watches[s].tried })
}

// Problems says, for each kind that cannot be watched, why not.
func (d *Detector) Problems() map[schema.GroupKind]string {
	d.mu.Lock()
	defer d.mu.Unlock()
	problems := map[schema.GroupKind]string{}
	for w := range maps.Values(d.watches) {
		if w.problem != "" {
			problem := fmt.Sprintf("drift of %s objects goes unseen, because they cannot be watched: %s", w.kind.Kind, w.problem)
			problems[w.kind.GroupKind()] = max(problems[w.kind.GroupKind()], problem)
		}
	}
	return problems
}

// Fights returns the latest drift of each object whose repairs are slowed.
func (d *Detector) Fights() []object.Drift { return d.pacer.fights() }

// Enqueue asks for an object's repair.
func (d *Detector) Enqueue(id object.ID) { d.queue.Add(id) }

// Forget ends any fight over an object, whose manifest has changed or gone.
func (d *Detector) Forget(id object.ID) {
	if d.pacer.forget(id) {
		d.queue.Add(id)
		d.options.Changed()
	}
}

// Repair works on the queue until Watch returns.
func (d *Detector) Repair(ctx context.Context) {
	road, shares := lanes.New(repairsAtOnce), map[string]*lanes.Share{}
	var running sync.WaitGroup
	defer running.Wait()
	for {
		id, closed := d.queue.Get()
		if closed || ctx.Err() != nil {
			return
		}
		unit := d.target.UnitOf(id)
		if shares[unit] == nil {
			shares[unit] = road.Share()
		}
		running.Add(1)
		shares[unit].Go(func() {
			defer running.Done()
			defer d.queue.Done(id)
			d.repair(ctx, id)
		})
	}
}

// Drain works on the queue until it is empty. It is for use instead of Repair.
func (d *Detector) Drain(ctx context.Context) {
	for open := true; open && d.queue.Len() > 0; {
		open = d.next(ctx)
	}
}

func (d *Detector) next(ctx context.Context) bool {
	id, closed := d.queue.Get()
	if closed {
		return false
	}
	defer d.queue.Done(id)
	d.repair(ctx, id)
	return ctx.Err() == nil
}

// Sweep compares every object with its manifest, as the net under the watches.
// It goes one object at a time, beside the queue, so that it delays no repair.
func (d *Detector) Sweep(ctx context.Context) {
	for _, kind := range d.target.Kinds() {
		for _, id := range d.target.Objects(kind) {
			if ctx.Err() != nil {
				return
			}
			d.target.Doubt(id)
			d.repair(ctx, id)
		}
	}
}

func (d *Detector) repair(ctx context.Context, id object.ID) {
	// Watch events bypass a queue's own backoff, so the wait is checked here.
	if wait := d.pacer.wait(id, time.Now()); wait > 0 {
		d.queue.AddAfter(id, wait)
		return
	}
	found, again, err := d.target.Repair(ctx, id)
	if ctx.Err() != nil {
		return
	}
	if err != nil {
		d.queue.AddAfter(id, d.pacer.failed(id, time.Now()))
		d.options.Failed(id, err)
		return
	}
	next, fightEnded := d.pacer.succeeded(id, found, time.Now())
	for _, delay := range []time.Duration{again, next} {
		if delay > 0 {
			d.queue.AddAfter(id, delay)
		}
	}
	if fightEnded {
		d.options.Changed()
	}
	if found != nil {
		d.found(*found)
	}
}

func (d *Detector) found(drift object.Drift) {
	d.options.Found(drift)
	if drift.Deleted && drift.Repaired && (drift.ID.Kind == "Namespace" || drift.ID.Kind == "CustomResourceDefinition") {
		// It may be what other repairs lacked.
		for _, id := range d.pacer.forgiveAll() {
			d.queue.Add(id)
		}
	}
}
