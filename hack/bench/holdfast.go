package main

import (
	"context"
	"net/http"
	"sync"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/hack/internal/rig"
	"github.com/holdfast-gitops/holdfast/internal/testing/sandbox"
	"github.com/holdfast-gitops/holdfast/internal/webhook"
)

type holdfast struct {
	*trial
	agent     *rig.Agent
	webhook   string
	started   chan struct{}
	profiling sync.Once
}

func newHoldfast(t *trial) subject { return &holdfast{trial: t, started: make(chan struct{})} }

const webhookToken = "bench"

func (h *holdfast) prepare(ctx context.Context) error {
	addresses, err := sandbox.FreeAddresses(ctx, 1)
	if err != nil {
		return err
	}
	h.webhook = addresses[0]
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "webhook"}, StringData: map[string]string{"token": webhookToken}}
	_, err = h.Client.CoreV1().Secrets(rig.System).Create(ctx, secret, metav1.CreateOptions{})
	return err
}

func (h *holdfast) start(ctx context.Context) (err error) {
	h.agent, err = h.StartAgent(ctx, append(h.flags, "--webhook-secret=webhook", "--webhook-listen="+h.webhook)...)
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
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+h.webhook, nil)
	if err != nil {
		return err
	}
	request.Header.Set(webhook.SignatureHeader, webhook.Sign([]byte(webhookToken), nil))
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	return reply.Body.Close()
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
