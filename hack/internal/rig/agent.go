package rig

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/internal/testing/sandbox"
)

// Agent is the holdfast binary that lies beside the running program.
type Agent struct {
	*sandbox.Process
	URL string
	rig *Rig
}

// StartAgent starts one that polls only when asked, unless flags say otherwise.
func (r *Rig) StartAgent(ctx context.Context, flags ...string) (*Agent, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	addresses, err := sandbox.FreeAddresses(ctx, 1)
	if err != nil {
		return nil, err
	}
	a := &Agent{URL: "http://" + addresses[0], rig: r}
	a.Process, err = sandbox.Start(r.File("agent.log"), filepath.Join(filepath.Dir(self), "holdfast"), nil, append([]string{
		"run", "--repo", r.URL, "--kubeconfig", r.SubjectKubeconfig, "--namespace", System, "--cache-dir", r.File("cache"), "--listen", addresses[0], "--interval", "1h", "--pprof",
	}, flags...)...)
	return a, err
}

// AwaitApplied returns once the agent's record has the revision as applied.
func (a *Agent) AwaitApplied(ctx context.Context, revision string) error {
	var last record.Summary
	err := Await(ctx, "the agent", 25*time.Millisecond, func(ctx context.Context) (bool, error) {
		select {
		case <-a.Done():
			return false, fmt.Errorf("it has ended: %s", a.Output()[max(len(a.Output())-2000, 0):])
		default:
		}
		found, _ := a.rig.Client.CoreV1().ConfigMaps(System).Get(ctx, "holdfast", metav1.GetOptions{}) // It may not be there yet.
		last = record.ReadSummary(found)
		return last.AppliedRevision == revision, nil
	})
	if err != nil {
		return fmt.Errorf("%w; it is %s: %s", err, last.State, last.Message)
	}
	return nil
}

// Get returns one of the agent's pages.
func (a *Agent) Get(ctx context.Context, path string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, a.URL+path, nil)
	if err != nil {
		return nil, err
	}
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = reply.Body.Close() }()
	return io.ReadAll(reply.Body)
}

// Metrics returns the sum of each metric's series.
func (a *Agent) Metrics(ctx context.Context) (map[string]float64, error) {
	page, err := a.Get(ctx, "/metrics")
	sums := map[string]float64{}
	for line := range strings.Lines(string(page)) {
		if value, err := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndex(line, " ")+1:]), 64); err == nil && line[0] != '#' {
			sums[line[:strings.IndexAny(line, "{ ")]] += value
		}
	}
	return sums, err
}
