package agent

import (
	"context"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/internal/kube"
)

// heart renews the Lease of an agent without an election, which is how viewers know that
// it runs. The Lease gets no holder, so an agent that elects can take it at once.
type heart struct {
	*agent
	// lease is as it was last written, or nil if it has to be read.
	lease     *coordinationv1.Lease
	hasWarned bool
}

// startHeartbeat returns after the first beat, so that no record is written before it.
func (a *agent) startHeartbeat(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	h := &heart{agent: a}
	h.beat(ctx)
	var running sync.WaitGroup
	running.Go(func() {
		for {
			select {
			case <-time.After(record.Heartbeat):
				h.beat(ctx)
			case <-ctx.Done():
				return
			}
		}
	})
	return func() {
		cancel()
		running.Wait()
	}
}

func (h *heart) beat(ctx context.Context) {
	// An agent that is stuck keeps its records no better than one that is dead.
	if h.vitals.check() != nil {
		return
	}
	err := h.renew(ctx)
	if err == nil {
		h.hasBeaten.Store(true)
		return
	}
	h.lease = nil
	if apierrors.IsForbidden(err) && !h.hasWarned {
		h.log.Warn("cannot keep a heartbeat, so viewers cannot tell whether the agent runs", "cause", kube.Explain(err))
		h.hasWarned = true
	}
}

func (h *heart) renew(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, 2*record.Heartbeat)
	defer cancel()
	leases := h.client.CoordinationV1().Leases(h.options.Namespace)
	if h.lease == nil {
		h.lease, err = leases.Get(ctx, h.options.Name, metav1.GetOptions{})
	}
	now := new(metav1.NowMicro())
	switch {
	case apierrors.IsNotFound(err):
		first := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: h.options.Name}, Spec: coordinationv1.LeaseSpec{RenewTime: now}}
		h.lease, err = leases.Create(ctx, first, metav1.CreateOptions{})
	case err == nil:
		h.lease.Spec.RenewTime = now
		h.lease, err = leases.Update(ctx, h.lease, metav1.UpdateOptions{})
	}
	return err
}
