package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/cmd/holdfast/control"
	"github.com/holdfast-gitops/holdfast/hack/internal/rig"
	"github.com/holdfast-gitops/holdfast/internal/testing/sandbox"
)

const separator = "\n---\n"

func deploymentIn(app string) string { return strings.Split(app, separator)[2] }

func (t *trial) commitApps(ctx context.Context, w sandbox.Workload) (err error) {
	t.Workload = w
	for i := range w.Apps {
		t.manifests = append(t.manifests, strings.Split(w.Plain(i, 1), separator)...)
		t.manifests = append(t.manifests, w.Fill(i)...)
		t.paths = append(t.paths, fmt.Sprint("apps/app-", i))
	}
	switch {
	case w.Releases == sandbox.Declared:
		t.paths, t.flags = []string{"cluster"}, []string{"--path=cluster", "--read=flux"}
	case w.Releases == sandbox.NoReleases && !w.Fleet && w.Filler == 0:
		t.paths, t.flags = []string{"apps"}, []string{"--path=apps"}
	}
	if t.revision, err = t.Repo.Commit(ctx, w.Files(1)); err == nil {
		_, err = t.Repo.Git(ctx, "repack", "-adq") // As on any host.
	}
	return err
}

func appsScenario(w sandbox.Workload) func(context.Context, *trial) error {
	return func(ctx context.Context, t *trial) error {
		if err := t.commitApps(ctx, w); err != nil {
			return err
		}
		finish, err := t.firstSync(ctx)
		if err != nil {
			return err
		}
		err = t.repeat(ctx, "One-object commit", "commit", 0, t.commit)
		if _, isFloor := t.subject.(*floor); isFloor && err == nil && w.Releases == sandbox.Declared {
			err = t.timeKustomize(ctx)
		}
		if _, repairs := t.subject.(repairer); repairs && err == nil {
			err = t.repeat(ctx, "Drift undone", "repair", 10, t.drift)
		}
		if finish(); err != nil {
			return err
		}
		return t.measureRestart(ctx)
	}
}

func atDistance(roundTrip time.Duration, measure func(context.Context, *trial) error) func(context.Context, *trial) error {
	return func(ctx context.Context, t *trial) error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		if err := t.Distance(ctx, roundTrip); err != nil {
			return err
		}
		return measure(ctx, t)
	}
}

// timeKustomize notes what any tool must spend on a commit to one of many HelmReleases.
func (t *trial) timeKustomize(ctx context.Context) error {
	kustomize, err := sandbox.Tool("kustomize")
	began := time.Now()
	if err == nil {
		err = exec.CommandContext(ctx, kustomize, "build", filepath.Join(t.Repo.Dir, "cluster")).Run()
	}
	t.note("kustomize build of the HelmReleases", "%d ms", time.Since(began).Milliseconds())
	return err
}

func kubePrometheus(ctx context.Context, t *trial) error {
	t.paths, t.flags = []string{"manifests"}, []string{"--path=manifests"}
	return t.syncCopy(ctx, filepath.Join(*corpus, "kube-prometheus/manifests"), "manifests", nil)
}

// largeChart leaves out the hooks, which would wait for a node.
func largeChart(ctx context.Context, t *trial) error {
	t.paths = []string{"large"}
	config := "apiVersion: holdfast.dev/v1\nkind: Config\nunits: [{path: large, namespace: " + rig.Namespace + ", helm: {hooks: false}}]\n"
	return t.syncCopy(ctx, *chart, "large", map[string]string{"holdfast.yaml": config})
}

const libraryValues = `{serviceAccount: {main: {}}, controllers: {main: {replicas: 0, containers: {main: {image: {repository: example.com/web, tag: v1}}}}},
    service: {main: {controller: main, ports: {http: {port: 80}}}}, ingress: {main: {hosts: [{host: example.com, paths: [{path: /, service: {identifier: main}}]}]}}}`

// libraryReleases is how home clusters run most of their apps.
func libraryReleases(n int) func(context.Context, *trial) error {
	return func(ctx context.Context, t *trial) error {
		t.Workload = sandbox.Workload{Apps: n, Namespace: rig.Namespace, Releases: sandbox.Declared}
		t.paths, t.flags = []string{"cluster"}, []string{"--path=cluster", "--read=flux"}
		files := t.Files(1)
		maps.DeleteFunc(files, func(name, _ string) bool { return strings.HasPrefix(name, "chart/") })
		for name, content := range files {
			files[name] = strings.Replace(content, fmt.Sprintf("{image: %q}", t.Image(1)), libraryValues, 1)
		}
		return t.syncCopy(ctx, *library, "chart", files)
	}
}

// syncCopy measures a first sync and a restart of a repository with a copy of a folder.
func (t *trial) syncCopy(ctx context.Context, dir, as string, beside map[string]string) (err error) {
	if err := os.CopyFS(filepath.Join(t.Repo.Dir, as), os.DirFS(dir)); err != nil {
		return err
	}
	if t.revision, err = t.Repo.Commit(ctx, beside); err != nil {
		return err
	}
	rendered, err := t.command(ctx, "render").Output()
	if err != nil {
		return err
	}
	t.manifests = strings.Split(string(rendered), separator)
	finish, err := t.firstSync(ctx)
	if err != nil {
		return err
	}
	t.note("… objects", "%d", len(t.manifests))
	finish()
	return t.measureRestart(ctx)
}

// busyCluster measures what objects of others cost, and a repair during a large sync.
func busyCluster(w sandbox.Workload) func(context.Context, *trial) error {
	return func(ctx context.Context, t *trial) (err error) {
		if err := errors.Join(t.commitApps(ctx, w), t.prepare(ctx), t.sync(ctx), t.awaitControllers(ctx)); err != nil {
			return err
		}
		from := len(t.UntilQuiet(ctx, 0))
		before := rig.UsageOf(t.processes()...)
		var group errgroup.Group
		group.SetLimit(16)
		for i := range 50_000 {
			group.Go(func() error {
				_, err := t.Client.CoreV1().ServiceAccounts(rig.Namespace).Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("other-", i)}}, metav1.CreateOptions{})
				return err
			})
		}
		if err := group.Wait(); err != nil {
			return err
		}
		after := rig.UsageOf(t.processes()...)
		t.note("While others create 50,000 objects of a watched kind: requests", "%d", len(t.Requests())-from)
		t.note("… CPU", "%.2f s", (after.CPU - before.CPU).Seconds())
		t.note("… memory, before and after", "%.0f and %.0f MiB", before.Memory, after.Memory)

		changes := w.Files(2)
		maps.Copy(changes, w.App(0, 1))
		if t.revision, err = t.Repo.Commit(ctx, changes); err != nil {
			return err
		}
		began := time.Now()
		if _, err := t.timeUntil(ctx, 1, func() error { return t.trigger(ctx, "") }, nil, t.Image(2)); err != nil {
			return err
		}
		took, err := t.drift(ctx, 0)
		t.note("Drift undone during a sync of 499 Deployments", "%d ms", took.Milliseconds())
		t.note("… that was after", "%.1f s", time.Since(began).Seconds())
		err = errors.Join(err, t.subject.(*holdfast).agent.AwaitApplied(ctx, t.revision))
		t.note("… and the sync ended after", "%.1f s", time.Since(began).Seconds())
		return err
	}
}

// largeRepository has 10,000 commits, and 200 MB that no unit reads.
func largeRepository(w sandbox.Workload) func(context.Context, *trial) error {
	return func(ctx context.Context, t *trial) error {
		if err := errors.Join(t.importHistory(ctx), t.commitApps(ctx, w), t.prepare(ctx)); err != nil {
			return err
		}
		synced := make(chan error)
		go func() { synced <- t.sync(ctx) }()
		peak := rig.WatchMemory(t.processes()...)
		err := <-synced
		t.note("First fetch", "%d MB", t.Fetched.Swap(0)/1e6)
		t.note("… peak memory", "%.0f MiB", peak().Memory)
		agent := t.subject.(*holdfast).agent
		err = errors.Join(err, t.trigger(ctx, ""))
		t.UntilQuiet(ctx, 0)
		t.note("An idle poll's list of refs", "%d bytes", t.Fetched.Swap(0))
		_, commitErr := t.commit(ctx, 0)
		t.note("List and pack of a one-file commit", "%d bytes", t.Fetched.Swap(0))
		first := rig.SizeOf(t.File("cache"))
		largest := first
		// A webhook would wait a second between polls.
		poll := func() error {
			_, err := t.Control.RequestSync(ctx, "", control.WithRetries)
			return err
		}
		for i := 0; i < 1000 && errors.Join(err, commitErr) == nil; i++ {
			if t.revision, err = t.Repo.Commit(ctx, w.App(i%w.Apps, 3+i)); err == nil {
				_, err = t.timeUntil(ctx, i%w.Apps, poll, nil, t.Image(3+i))
			}
			largest = max(largest, rig.SizeOf(t.File("cache")))
		}
		t.note("Cache, at first and at most over 1,000 commits", "%d and %d MB", first/1e6, largest/1e6)
		t.note("… memory after them", "%.0f MiB", rig.UsageOf(agent.ID()).Memory)
		return errors.Join(err, commitErr)
	}
}

func (t *trial) importHistory(ctx context.Context) error {
	var stream bytes.Buffer
	for i := range 10_000 {
		name, content := "notes.txt", fmt.Append(nil, i)
		if i < 2000 {
			name, content = fmt.Sprintf("media/%d/%d.bin", i/50, i), make([]byte, 100_000)
			_, _ = rand.Read(content) // It never fails.
		}
		fmt.Fprintf(&stream, "commit refs/heads/main\ncommitter bench <bench@localhost> %d +0000\ndata 0\nM 100644 inline %s\ndata %d\n%s\n", 1e9+i, name, len(content), content)
	}
	importer := exec.CommandContext(ctx, "git", "-c", "core.compression=0", "fast-import", "--quiet")
	importer.Dir, importer.Stdin = t.Repo.Dir, &stream
	if output, err := importer.CombinedOutput(); err != nil {
		return fmt.Errorf("git fast-import: %w: %s", err, output)
	}
	_, err := t.Repo.Git(ctx, "reset", "--quiet", "--hard")
	return err
}
