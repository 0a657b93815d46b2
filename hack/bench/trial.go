package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-gitops/holdfast/hack/internal/rig"
	"github.com/holdfast-gitops/holdfast/internal/testing/sandbox"
)

// subject is something that applies a repository.
type subject interface {
	// prepare does what is not timed, and sync returns once all is applied.
	prepare(context.Context) error
	sync(context.Context) error
	// trigger tells it of a commit that changes one Deployment, to this manifest.
	trigger(ctx context.Context, deployment string) error
	// processes are those that stay.
	processes() []int
	stop()
}

// repairer is a subject that undoes drift at once.
type repairer interface {
	// drifted is called when the watch has shown an edit of this Deployment.
	drifted(ctx context.Context, deployment string) error
}

// restarter is a subject that stays, and so can start again.
type restarter interface {
	restart(context.Context) error
}

// trial is one subject on one workload.
type trial struct {
	*rig.Rig
	subject
	name string
	note func(row, format string, args ...any)

	// firstSyncs has the times of this trial's and of earlier ones.
	firstSyncs *[]time.Duration

	sandbox.Workload
	// flags are the agent's, for the repository's layout.
	flags    []string
	revision string
	// manifests are the rendered objects, and paths the folders of the units.
	manifests, paths []string
}

func (t *trial) save(name string, content []byte) {
	if *profiles != "" {
		_ = os.WriteFile(filepath.Join(*profiles, t.name+"-"+name), content, 0o600) // A profile is a by-product.
	}
}

func (t *trial) countUntilQuiet(ctx context.Context, step string, from int) []sandbox.Request {
	requests := t.UntilQuiet(ctx, from)
	var lines []byte
	for _, request := range requests {
		lines = fmt.Appendln(lines, request)
	}
	t.save(step+".txt", lines)
	return requests
}

// awaitControllers waits until no Deployment has news for its controller, which shares the machine.
func (t *trial) awaitControllers(ctx context.Context) error {
	if !*controllers {
		return nil
	}
	return rig.Await(ctx, "the controllers", time.Second, func(ctx context.Context) (bool, error) {
		list, err := t.Client.AppsV1().Deployments(rig.Namespace).List(ctx, metav1.ListOptions{ResourceVersion: "0"})
		return err == nil && !slices.ContainsFunc(list.Items, func(d appsv1.Deployment) bool { return d.Status.ObservedGeneration < d.Generation }), err
	})
}

// errTimed ends a trial that was only for the time of its first sync.
var errTimed = errors.New("another first sync is due")

// firstSync returns what ends the watch on memory.
func (t *trial) firstSync(ctx context.Context) (finish func(), err error) {
	if err := t.prepare(ctx); err != nil {
		return nil, err
	}
	from, began, synced := len(t.Requests()), time.Now(), make(chan error)
	go func() { synced <- t.sync(ctx) }()
	peak := rig.WatchMemory(t.processes()...)
	err = <-synced
	*t.firstSyncs = append(*t.firstSyncs, time.Since(began))
	if err != nil || len(*t.firstSyncs) < *runs {
		peak()
		return nil, cmp.Or(err, errTimed)
	}
	t.note("First sync", "%.1f s", slices.Sorted(slices.Values(*t.firstSyncs))[len(*t.firstSyncs)/2].Seconds())
	err = t.awaitControllers(ctx)
	t.note("… requests per object", "%.1f", float64(len(t.countUntilQuiet(ctx, "first", from)))/float64(len(t.manifests)))
	if cpu := rig.UsageOf(t.processes()...).CPU; cpu > 0 {
		t.note("CPU of the first sync", "%.1f s", cpu.Seconds())
	}
	return func() {
		if used := peak(); used.Memory > 0 {
			t.note("Peak memory", "%.0f MiB", used.Memory)
			t.note("… anonymous", "%.0f MiB", used.Anonymous)
		}
	}, err
}

// timeUntil returns how long it takes from the start of act until an app has each image in turn.
// between runs after the first.
func (t *trial) timeUntil(ctx context.Context, app int, act, between func() error, images ...string) (time.Duration, error) {
	stream, err := t.Watch(ctx, appsv1.SchemeGroupVersion.WithResource("deployments"), rig.Namespace, metav1.ListOptions{FieldSelector: "metadata.name=" + t.Name(app)})
	if err != nil {
		return 0, err
	}
	defer stream.Stop()
	<-stream.ResultChan()
	began, acted := time.Now(), make(chan error, 1)
	go func() { acted <- act() }()
	for event := range stream.ResultChan() {
		if imageOf(event.Object) != images[0] {
			continue
		}
		if images = images[1:]; len(images) == 0 {
			return time.Since(began), <-acted
		} else if err := between(); err != nil {
			return 0, err
		}
	}
	return 0, fmt.Errorf("%s never got the image %s: %w", t.Name(app), images[0], cmp.Or(<-acted, ctx.Err(), errors.New("the watch ended")))
}

// imageOf returns "" for what is no Deployment.
func imageOf(obj runtime.Object) string {
	var d appsv1.Deployment
	if u, ok := obj.(*unstructured.Unstructured); !ok || runtime.DefaultUnstructuredConverter.FromUnstructured(u.Object, &d) != nil {
		return ""
	}
	return d.Spec.Template.Spec.Containers[0].Image
}

func (t *trial) commit(ctx context.Context, app int) (took time.Duration, err error) {
	if t.revision, err = t.Repo.Commit(ctx, t.App(app, 2)); err != nil {
		return 0, err
	}
	return t.timeUntil(ctx, app, func() error { return t.trigger(ctx, deploymentIn(t.Plain(app, 2))) }, nil, t.Image(2))
}

func (t *trial) drift(ctx context.Context, app int) (time.Duration, error) {
	edit := func() error {
		patch := fmt.Appendf(nil, `{"spec": {"template": {"spec": {"containers": [{"name": "main", "image": %q}]}}}}`, t.Image(0))
		_, err := t.Client.AppsV1().Deployments(rig.Namespace).Patch(ctx, t.Name(app), types.StrategicMergePatchType, patch, metav1.PatchOptions{FieldManager: "kubectl-set"})
		return err
	}
	return t.timeUntil(ctx, app, edit, func() error { return t.subject.(repairer).drifted(ctx, deploymentIn(t.Plain(app, 1))) }, t.Image(0), t.Image(1))
}

// repeat notes the medians of a step that is made on one app after another.
func (t *trial) repeat(ctx context.Context, row, step string, firstApp int, measure func(context.Context, int) (time.Duration, error)) error {
	var times []time.Duration
	var counts []int
	for began := time.Now(); len(times) < 3 || len(times) < 5 && time.Since(began) < 30*time.Second; {
		from := len(t.Requests())
		took, err := measure(ctx, firstApp+len(times))
		if err != nil {
			return err
		}
		times, counts = append(times, took), append(counts, len(t.countUntilQuiet(ctx, step, from)))
	}
	slices.Sort(times)
	slices.Sort(counts)
	t.note(row, "%d ms", times[len(times)/2].Milliseconds())
	t.note("… requests for a "+step, "%d", counts[len(counts)/2])
	return nil
}

func (t *trial) measureRestart(ctx context.Context) error {
	r, ok := t.subject.(restarter)
	if !ok {
		return nil
	}
	t.stop()
	from := len(t.Requests())
	if err := r.restart(ctx); err != nil {
		return err
	}
	requests := t.countUntilQuiet(ctx, "restart", from)
	t.note("Restart: requests (writes)", "%d (%d)", len(requests), len(slices.DeleteFunc(slices.Clone(requests), func(r sandbox.Request) bool { return !r.IsWrite() })))
	if h, ok := r.(*holdfast); ok {
		metrics, err := h.agent.Metrics(ctx)
		t.note("… renders", "%.0f", metrics["holdfast_render_duration_seconds_count"])
		return err
	}
	return nil
}
