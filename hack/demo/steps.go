package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/internal/testing/sandbox"
)

const (
	pollInterval = 250 * time.Millisecond
	stepTimeout  = 3 * time.Minute
	// failurePatience lets the agent retry what may pass, such as a kind that is not yet served.
	failurePatience = 5 * time.Second
)

func (d *demo) showExamples(ctx context.Context) (err error) {
	dir := filepath.Join(d.dir, "repo")
	if err := os.CopyFS(dir, os.DirFS("hack/demo/platform")); err != nil {
		return err
	}
	if d.repo, err = sandbox.NewRepo(ctx, dir); err != nil {
		return err
	}
	if _, err := d.repo.Commit(ctx, nil); err != nil {
		return err
	}
	if err := d.firstSync(ctx, "--repo", dir, "--path", examplePath, "--interval", pollInterval.String()); err != nil {
		return err
	}
	for _, step := range []func(context.Context) error{d.commit, d.prune, d.handEdit} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	fmt.Printf("\nThe times of the commit and the prune include the wait for a poll, every %s.\n", pollInterval)
	return d.showPromotion(ctx)
}

// measure times one step, until look finds its result in the cluster.
func (d *demo) measure(ctx context.Context, title string, look func(context.Context) (seen string, err error)) error {
	began := time.Now()
	seen, err := d.await(ctx, look)
	if err != nil {
		return fmt.Errorf("%s: %w", title, err)
	}
	fmt.Printf("%-18s %6d ms   %s\n", title, time.Since(began).Milliseconds(), seen)
	return nil
}

func (d *demo) await(ctx context.Context, look func(context.Context) (string, error)) (seen string, err error) {
	err = wait.PollUntilContextTimeout(ctx, 5*time.Millisecond, stepTimeout, true, func(ctx context.Context) (bool, error) {
		select {
		case <-d.agent.Done():
			return false, fmt.Errorf("the agent ended: %s", strings.TrimSpace(d.agent.Output()))
		default:
		}
		var err error
		seen, err = look(ctx)
		return seen != "", err
	})
	return seen, err
}

func seenIf(condition bool, format string, args ...any) string {
	if condition {
		return fmt.Sprintf(format, args...)
	}
	return ""
}

func (d *demo) record(ctx context.Context) (record.Record, error) {
	configMap, err := d.cluster.Client.CoreV1().ConfigMaps("holdfast-system").Get(ctx, "holdfast", metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return record.Record{}, nil
	}
	return record.Read(configMap), err
}

func (d *demo) firstSync(ctx context.Context, flags ...string) (err error) {
	// The agent gets the user's proxy and CA settings, and nothing that could name another cluster.
	var env []string
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(strings.ToUpper(variable), "="); strings.HasSuffix(name, "_PROXY") || strings.HasPrefix(name, "SSL_CERT_") {
			env = append(env, variable)
		}
	}
	d.agent, err = sandbox.Start(filepath.Join(d.dir, "agent.log"), "bin/holdfast", env, append([]string{
		"run", "--kubeconfig", d.cluster.Kubeconfig, "--namespace", "holdfast-system", "--cache-dir", filepath.Join(d.dir, "cache"), "--listen", "127.0.0.1:0",
	}, flags...)...)
	if err != nil {
		return err
	}
	lastWell := time.Now()
	return d.measure(ctx, "First sync", func(ctx context.Context) (string, error) {
		r, err := d.record(ctx)
		if r.State != record.Failed {
			lastWell = time.Now()
		} else if time.Since(lastWell) > failurePatience {
			return "", errors.New(r.Message)
		}
		objects := 0
		for _, n := range r.Kinds {
			objects += n
		}
		if r.State == record.Waiting && d.repo.Dir == "" {
			// Without a node, what waits for a pod waits for ever.
			return "Waiting: " + r.Message, err
		}
		return seenIf(r.State == record.Synced, "Synced: %d objects at commit %.7s", objects, r.AppliedRevision), err
	})
}

func (d *demo) commit(ctx context.Context) error {
	const file, image = "apps/web/base/deployment.yaml", "nginx:1.29"
	manifest, err := os.ReadFile(filepath.Join(d.repo.Dir, file))
	if err != nil {
		return err
	}
	if _, err := d.repo.Commit(ctx, map[string]string{file: strings.Replace(string(manifest), "nginx:1.28", image, 1)}); err != nil {
		return err
	}
	return d.measure(ctx, "Commit applied", func(ctx context.Context) (string, error) {
		web, err := d.cluster.Client.AppsV1().Deployments("shop").Get(ctx, "web", metav1.GetOptions{})
		return seenIf(err == nil && web.Spec.Template.Spec.Containers[0].Image == image, "Deployment web has the image %s", image), err
	})
}

func (d *demo) prune(ctx context.Context) error {
	get := func() error {
		_, err := d.cluster.Client.CoreV1().ConfigMaps("shop").Get(ctx, "banner", metav1.GetOptions{})
		return err
	}
	if err := get(); err != nil {
		return err
	}
	if _, err := d.repo.Commit(ctx, map[string]string{"apps/banner/staging/banner.yaml": ""}); err != nil {
		return err
	}
	return d.measure(ctx, "Removal pruned", func(context.Context) (string, error) {
		return seenIf(apierrors.IsNotFound(get()), "ConfigMap banner left git, and is gone"), nil
	})
}

func (d *demo) handEdit(ctx context.Context) error {
	deployments := d.cluster.Client.AppsV1().Deployments("shop")
	if _, err := deployments.Patch(ctx, "web", types.MergePatchType, []byte(`{"spec": {"replicas": 7}}`), metav1.PatchOptions{FieldManager: "kubectl-edit"}); err != nil {
		return err
	}
	err := d.measure(ctx, "Hand edit undone", func(ctx context.Context) (string, error) {
		web, err := deployments.Get(ctx, "web", metav1.GetOptions{})
		if err != nil {
			return "", err
		}
		return seenIf(*web.Spec.Replicas != 7, "Deployment web was scaled to 7, and has %d replicas again", *web.Spec.Replicas), nil
	})
	if err != nil {
		return err
	}
	drift, err := d.await(ctx, func(ctx context.Context) (string, error) {
		r, err := d.record(ctx)
		return r.Drift, err
	})
	fmt.Printf("%31s%s\n", "", drift)
	return err
}
