package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/holdfast-gitops/holdfast/hack/internal/rig"
	"github.com/holdfast-gitops/holdfast/internal/testing/sandbox"
	"github.com/holdfast-gitops/holdfast/object"
)

// uids returns those of the managed objects, by kind and name.
func (s *soak) uids(ctx context.Context) (map[string]types.UID, error) {
	catalog, err := s.Control.Kinds.Since(ctx, time.Time{})
	uids := map[string]types.UID{}
	for _, kind := range []string{"serviceaccount", "service", "deployment", "ingress", "configmap"} {
		if err != nil {
			return nil, err
		}
		resource, _ := catalog.Named(kind) // It is built in.
		items, listErr := s.Client.ListFor(ctx, resource, rig.Namespace, metav1.ListOptions{LabelSelector: object.LabelAgent})
		for _, item := range items {
			uids[kind+"/"+item.GetName()] = item.GetUID()
		}
		err = listErr
	}
	return uids, err
}

func (s *soak) checkCluster(ctx context.Context) error {
	if err := s.agent.AwaitApplied(ctx, s.revision); err != nil {
		return err
	}
	// A repair that was taken for a fight comes late, but sooner than most sweeps.
	var differs error
	if wait.PollUntilContextTimeout(ctx, 2*time.Second, 90*time.Second, true, func(ctx context.Context) (bool, error) {
		differs = s.compare(ctx)
		return differs == nil, nil
	}) != nil {
		return differs
	}
	after, err := s.uids(ctx)
	for name, uid := range s.firstUIDs {
		if after[name] != uid {
			err = errors.Join(err, fmt.Errorf("%s has a new UID", name))
		}
	}
	return err
}

// compare leaves the judging to kubectl.
func (s *soak) compare(ctx context.Context) error {
	self, _ := os.Executable()
	rendered, renderErr := exec.CommandContext(ctx, filepath.Join(filepath.Dir(self), "holdfast"), "render", s.Repo.Dir).Output()
	kubectl, toolErr := sandbox.Tool("kubectl")
	live, listErr := s.uids(ctx)
	if err := errors.Join(renderErr, toolErr, listErr); err != nil {
		return err
	}
	run := func(args ...string) ([]byte, error) {
		cmd := exec.CommandContext(ctx, kubectl, append(args, "--kubeconfig", s.Kubeconfig, "--cache-dir", s.File("kubectl"))...)
		cmd.Stdin = bytes.NewReader(rendered)
		return cmd.CombinedOutput()
	}
	if output, err := run("diff", "--server-side", "--force-conflicts", "--field-manager=soak", "--filename=-"); err != nil {
		return fmt.Errorf("the cluster differs from git: %w\n%s", err, output)
	}
	// That does not show what was added, or what should have gone.
	output, err := run("get", "services", "--namespace", rig.Namespace, "--output=wide")
	if declared := bytes.Count(rendered, []byte("\nkind: ")); declared != len(live) || bytes.Contains(output, []byte("by=hand")) {
		return fmt.Errorf("git declares %d objects and the cluster has %d, with these Services:\n%s", declared, len(live), output)
	}
	return err
}

// sample is what must not grow.
type sample map[string]float64

// slack is how much each may grow all the same. The cache rises by 8 MiB before it
// is replaced, and histories take a while to fill.
var slack = sample{"anonymous memory, MiB": 5, "largest worker, MiB": 5, "goroutines": 10, "open files": 5, "cache, MiB": 4, "largest record, KiB": 4, "store, KiB": 20}

func (s *soak) sample(ctx context.Context) error {
	metrics, err := s.agent.Metrics(ctx)
	if err != nil {
		return fmt.Errorf("the agent does not answer: %w\n%s", err, s.agent.Output()[max(len(s.agent.Output())-2000, 0):])
	}
	// Workers come and go with the load, so their sum says nothing of a leak.
	own, worker := rig.AnonymousOf(s.agent.ID())
	one := sample{
		"anonymous memory, MiB": own, "largest worker, MiB": worker, "goroutines": metrics["go_goroutines"], "open files": metrics["process_open_fds"],
		"cache, MiB": float64(rig.SizeOf(s.File("cache"))) / (1 << 20),
	}
	records, recordsErr := s.Client.CoreV1().ConfigMaps(rig.System).List(ctx, metav1.ListOptions{})
	stores, storesErr := s.Client.CoreV1().Secrets(rig.System).List(ctx, metav1.ListOptions{})
	for _, record := range records.Items {
		one["largest record, KiB"] = max(one["largest record, KiB"], float64(record.Size())/1024)
	}
	one["store, KiB"], s.samples = float64(stores.Size())/1024, append(s.samples, one)
	return errors.Join(recordsErr, storesErr)
}

// checkFlat compares the second quarter of the last process's life with its fourth.
func (s *soak) checkFlat() (err error) {
	n := len(s.samples) / 4
	if n == 0 {
		return errors.New("the run was too short to tell whether anything grows")
	}
	fmt.Println("| Median | Early | Late |\n|---|---|---|")
	for _, name := range slices.Sorted(maps.Keys(slack)) {
		median := func(samples []sample) float64 {
			return slices.SortedFunc(slices.Values(samples), func(a, b sample) int { return cmp.Compare(a[name], b[name]) })[len(samples)/2][name]
		}
		early, late := median(s.samples[n:2*n]), median(s.samples[3*n:])
		if fmt.Printf("| %s | %.1f | %.1f |\n", name, early, late); late > early+slack[name] {
			err = errors.Join(err, fmt.Errorf("%s has grown", strings.Split(name, ",")[0]))
		}
	}
	return err
}
