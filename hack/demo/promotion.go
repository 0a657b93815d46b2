package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/internal/testing/sandbox"
)

const (
	clusterFile = `apiVersion: holdfast.dev/v1
kind: Config
cluster: {name: %s}
fleet: {url: %q}
units: [{path: ../offer, %s}]
`
	offer = "{apiVersion: v1, kind: ConfigMap, metadata: {name: offer}, data: {discount: %q}}"
	// worker is never ready, since the clusters have no node.
	worker = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: worker}, spec: {selector: {matchLabels: {app: worker}},
  template: {metadata: {labels: {app: worker}}, spec: {containers: [{name: main, image: "example.com/worker:1"}]}}}}`
)

// promotion is a second pair of agents, of which production's has a cluster of its own.
type promotion struct {
	*demo
	platform, reports sandbox.Repo
	production        *sandbox.Cluster
}

func (d *demo) showPromotion(ctx context.Context) (err error) {
	fmt.Println("\nStarting a second control plane for production, which has after: {clusters: [staging], soak: 5s} ...")
	p := &promotion{demo: d}
	if p.production, err = sandbox.StartCluster(ctx, filepath.Join(d.dir, "production")); err != nil {
		return err
	}
	defer p.production.Stop()
	if err := p.makeRepositories(ctx); err != nil {
		return err
	}
	for name, cluster := range map[string]*sandbox.Cluster{"staging": d.cluster, "production": p.production} {
		agent, err := sandbox.Start(filepath.Join(d.dir, name+".log"), "bin/holdfast", nil, "run", "--kubeconfig", cluster.Kubeconfig, "--namespace", "fleet-system", "--name", "fleet",
			"--repo", p.platform.Dir, "--path", name, "--interval", pollInterval.String(), "--cache-dir", filepath.Join(d.dir, "cache"), "--listen", "127.0.0.1:0")
		if err != nil {
			return err
		}
		defer agent.Kill()
	}
	if err := p.promoteGood(ctx); err != nil {
		return err
	}
	return p.stopBad(ctx)
}

func (p *promotion) makeRepositories(ctx context.Context) (err error) {
	if p.reports, err = sandbox.NewRepo(ctx, filepath.Join(p.dir, "reports")); err != nil {
		return err
	}
	if p.platform, err = sandbox.NewRepo(ctx, filepath.Join(p.dir, "platform")); err != nil {
		return err
	}
	_, err = p.platform.Commit(ctx, map[string]string{
		"staging/holdfast.yaml":    fmt.Sprintf(clusterFile, "staging", p.reports.Dir, "rollback: true, timeout: 3s"),
		"production/holdfast.yaml": fmt.Sprintf(clusterFile, "production", p.reports.Dir, "after: {clusters: [staging], soak: 5s}"),
		"offer/offer.yaml":         fmt.Sprintf(offer, "10%"),
	})
	return err
}

// discount returns production's, which is empty until it has one.
func (p *promotion) discount(ctx context.Context) string {
	found, err := p.production.Client.CoreV1().ConfigMaps("default").Get(ctx, "offer", metav1.GetOptions{})
	if err != nil {
		return ""
	}
	return found.Data["discount"]
}

func (p *promotion) promoteGood(ctx context.Context) error {
	return p.measure(ctx, "Commit promoted", func(ctx context.Context) (string, error) {
		return seenIf(p.discount(ctx) == "10%", "production has the discount of 10%%, once staging had reported its soak"), nil
	})
}

func (p *promotion) stopBad(ctx context.Context) error {
	if _, err := p.platform.Commit(ctx, map[string]string{"offer/offer.yaml": fmt.Sprintf(offer, "100%"), "offer/worker.yaml": worker}); err != nil {
		return err
	}
	err := p.measure(ctx, "Bad one stopped", func(ctx context.Context) (string, error) {
		found, err := p.production.Client.CoreV1().ConfigMaps("fleet-system").Get(ctx, "fleet.offer", metav1.GetOptions{})
		if discount := p.discount(ctx); err == nil && discount != "10%" {
			err = fmt.Errorf("production has the discount %q", discount)
		}
		message := record.ReadSummary(found).Message
		return seenIf(strings.Contains(message, "was rolled back there"), "production still has 10%%: %s", message), err
	})
	if err != nil {
		return err
	}
	fmt.Println("\n$ holdfast fleet")
	show := exec.CommandContext(ctx, "bin/holdfast", "fleet", "--url", p.reports.Dir)
	show.Stdout, show.Stderr = os.Stdout, os.Stderr
	return show.Run()
}
