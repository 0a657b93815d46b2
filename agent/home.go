package agent

import (
	"cmp"
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/holdfast-gitops/holdfast/agent/lifecycle"
	"github.com/holdfast-gitops/holdfast/agent/namespacecache"
)

// A namespace that is being deleted refuses the store until it is gone.
const (
	minAuditRetry = 100 * time.Millisecond
	maxAuditRetry = 5 * time.Second
)

// audit is one of the store's Secrets, with no version if it is gone.
type audit struct{ secret, version string }

// seeHome follows a change in the agent's namespace.
func (t *term) seeHome(c namespacecache.Change) {
	name := c.Object.GetName()
	if c.Kind == namespacecache.StoreSecret {
		seen := audit{secret: name}
		if !c.Deleted {
			seen.version = c.Object.GetResourceVersion()
		}
		t.audits.Add(seen)
		return
	}
	var unit string
	var isRecord bool
	if configMap, ok := c.Object.(*corev1.ConfigMap); ok {
		unit, isRecord = t.book.See(configMap, c.Deleted)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case t.machine == nil: // It reads the records when it starts.
	case isRecord:
		t.stepLocked(lifecycle.RecordSeen{Unit: unit})
	default:
		t.seeDataLocked(string(c.Kind), name)
	}
}

// auditStores writes back what is deleted from the store, before a restart would lose it.
func (t *term) auditStores(ctx context.Context) {
	for seen, closed := t.audits.Get(); !closed && ctx.Err() == nil; seen, closed = t.audits.Get() {
		err := t.applier.AuditStore(ctx, seen.secret, seen.version)
		if apierrors.IsNotFound(err) {
			err = cmp.Or(t.ensureNamespace(ctx), t.applier.AuditStore(ctx, seen.secret, seen.version))
		}
		t.check(err)
		if err != nil && t.audits.NumRequeues(seen) == 0 && ctx.Err() == nil {
			t.log.Warn("cannot write the store back", "secret", seen.secret, "cause", err)
		}
		if err == nil {
			t.audits.Forget(seen)
		} else {
			t.audits.AddRateLimited(seen)
		}
		t.audits.Done(seen)
	}
}
