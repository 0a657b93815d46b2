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

// seeNamespace follows a change in the agent's namespace.
func (s *session) seeNamespace(c namespacecache.Change) {
	name := c.Object.GetName()
	if c.Kind == namespacecache.StoreSecret {
		seen := audit{secret: name}
		if !c.Deleted {
			seen.version = c.Object.GetResourceVersion()
		}
		s.audits.Add(seen)
		return
	}
	var unit string
	var isRecord bool
	if configMap, ok := c.Object.(*corev1.ConfigMap); ok {
		unit, isRecord = s.recordClient.See(configMap, c.Deleted)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.engine == nil: // It reads the records when it starts.
	case isRecord:
		s.stepLocked(lifecycle.RecordSeen{Unit: unit})
	default:
		s.seeDataLocked(string(c.Kind), name)
	}
}

// auditStores writes back what is deleted from the store, before a restart would lose it.
func (s *session) auditStores(ctx context.Context) {
	for seen, closed := s.audits.Get(); !closed && ctx.Err() == nil; seen, closed = s.audits.Get() {
		err := s.applier.AuditStore(ctx, seen.secret, seen.version)
		if apierrors.IsNotFound(err) {
			err = cmp.Or(s.ensureNamespace(ctx), s.applier.AuditStore(ctx, seen.secret, seen.version))
		}
		s.check(err)
		if err != nil && s.audits.NumRequeues(seen) == 0 && ctx.Err() == nil {
			s.log.Warn("cannot write the store back", "secret", seen.secret, "cause", err)
		}
		if err == nil {
			s.audits.Forget(seen)
		} else {
			s.audits.AddRateLimited(seen)
		}
		s.audits.Done(seen)
	}
}
