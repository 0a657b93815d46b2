package main

import (
	"context"
	"sync"
	"syscall"
	"time"

	"github.com/holdfast-gitops/holdfast/hack/internal/rig"
	"github.com/holdfast-gitops/holdfast/internal/above/control"
)

type holdfast struct {
	*trial
	agent     *rig.Agent
	started   chan struct{}
	profiling sync.Once
}

func newHoldfast(t *trial) subject { return &holdfast{trial: t, started: make(chan struct{})} }

func (*holdfast) prepare(context.Context) error { return nil }

func (h *holdfast) start(ctx context.Context) (err error) {
	// Without a holdfast.yaml, the one unit is its folder.
	path := h.paths[0]
	if h.Fleet {
		path = "."
	}
	h.agent, err = h.StartAgent(ctx, "--path", path)
	return err
}

func (h *holdfast) sync(ctx context.Context) error {
	err := h.start(ctx)
	if close(h.started); err != nil {
		return err
	}
	go h.profile(ctx, "first.pprof", "profile?seconds=5", 500*time.Millisecond)
	defer h.profile(ctx, "heap.pprof", "heap", 0)
	return h.agent.AwaitApplied(ctx, h.revision)
}

func (h *holdfast) profile(ctx context.Context, file, page string, after time.Duration) {
	if *profiles != "" {
		time.Sleep(after)
		if content, err := h.agent.Get(ctx, "/debug/pprof/"+page); err == nil {
			h.save(file, content)
		}
	}
}

func (h *holdfast) trigger(ctx context.Context, _ string) error {
	h.profiling.Do(func() { go h.profile(ctx, "commits.pprof", "profile?seconds=10", 0) })
	_, err := h.Control.RequestSync(ctx, "", control.WithRetries)
	return err
}

func (*holdfast) drifted(context.Context, string) error { return nil }

func (h *holdfast) processes() []int {
	if <-h.started; h.agent == nil || h.agent.Process == nil {
		return nil
	}
	return []int{h.agent.ID()}
}

func (h *holdfast) restart(ctx context.Context) error {
	if err := h.start(ctx); err != nil {
		return err
	}
	return rig.Await(ctx, "a poll", 100*time.Millisecond, func(ctx context.Context) (bool, error) {
		metrics, _ := h.agent.Metrics(ctx) // It may not be listening yet.
		return metrics["holdfast_last_fetch_timestamp_seconds"] > 0, nil
	})
}

func (h *holdfast) stop() {
	if h.agent != nil && h.agent.Process != nil {
		h.agent.Signal(syscall.SIGTERM)
	}
}
