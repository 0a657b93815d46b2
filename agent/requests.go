package agent

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-gitops/holdfast/apply"
	"github.com/holdfast-gitops/holdfast/internal/above/record"
	"github.com/holdfast-gitops/holdfast/object"
)

// watchRecords follows the records, and returns once all have been read: a
// unit must not write before its suspension could be known.
func (a *agent) watchRecords(ctx context.Context) error {
	for _, kind := range []client.Object{&corev1.ConfigMap{}, &corev1.Secret{}} {
		if err := a.watch(ctx, kind); err != nil {
			return err
		}
	}
	a.update(func() {
		before := record.Read(a.book.Get(""))
		a.attempted, a.applied, a.healthy = before.AttemptedRevision, before.AppliedRevision, before.HealthyRevision
		a.commits = before.Commits
		_ = json.Unmarshal(before.Notifications, &a.notifications) // The next commit has them too.
		a.seen, a.taken, a.handled = before.SyncHandled, before.SyncHandled, before.SyncHandled
		for _, u := range a.applier.Units() {
			a.unit(u.Name())
		}
		a.opened = true
		a.obeyAgentRecord()
	})
	return nil
}

func (a *agent) watch(ctx context.Context, kind client.Object) error {
	informer, err := a.cache.GetInformer(ctx, kind)
	if err != nil {
		return err
	}
	registration, err := informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc: func(obj any) { a.see(obj, false) },
		UpdateFunc: func(before, obj any) {
			if before != obj { // A resync brings no news.
				a.see(obj, false)
			}
		},
		DeleteFunc: func(obj any) { a.see(obj, true) },
	})
	if err != nil {
		return err
	}
	select {
	case <-registration.HasSyncedChecker().Done():
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (a *agent) see(obj any, deleted bool) {
	switch obj := obj.(type) {
	case toolscache.DeletedFinalStateUnknown:
		a.see(obj.Obj, deleted)
	case *corev1.Secret:
		a.seeData("Secret", obj.Name)
	case *corev1.ConfigMap:
		if name, isRecord := a.book.See(obj, deleted); isRecord {
			a.seeRecord(name)
		} else {
			a.seeData("ConfigMap", obj.Name)
		}
	}
}

func (a *agent) seeRecord(name string) {
	a.update(func() {
		requests := record.ReadRequests(a.book.Get(name))
		if b := a.boardOf(name); !a.opened || b == nil || b.requests == requests {
			return
		}
		if name == "" {
			a.obeyAgentRecord()
		} else {
			a.obey(a.units[name])
		}
	})
	// Someone may have changed or deleted the status.
	a.touch(name)
}

// obeyAgentRecord passes the requests on the agent's record to the units.
func (a *agent) obeyAgentRecord() {
	before := a.requests
	a.requests = record.ReadRequests(a.book.Get(""))
	if a.requests.SyncRequested != a.seen && a.requests.SyncRequested != "" {
		a.pollNow()
	}
	if token := a.requests.ApprovePrune; token != before.ApprovePrune && token != "" {
		a.distribute(token)
	}
	// A request to sync, the commonest, is the poll's to pass on.
	if before.SyncRequested = a.requests.SyncRequested; before == a.requests && a.polled {
		return
	}
	for _, u := range a.units {
		a.obey(u)
	}
}

// obey acts on the requests for a unit.
func (a *agent) obey(u *unit) {
	before := u.requests
	u.requests = record.ReadRequests(a.book.Get(u.name))
	if u.requests.SyncRequested != u.seen && u.requests.SyncRequested != "" {
		a.pollNow()
	}
	// Taking the annotation away withdraws a consent that has not been used.
	if token := u.requests.ApprovePrune; token != before.ApprovePrune {
		u.approval = token
		a.syncs.Add(u.name)
	}
	// Read afresh, since at the start units are set up before the agent's own requests.
	all := record.ReadRequests(a.book.Get(""))
	a.obeyPin(u, all.Pin)
	if u.closed && cmp.Or(u.requests.OverrideWindow, all.OverrideWindow) != "" {
		a.demand(u)
	}
	suspend := u.requests.Suspend || all.Suspend
	if u.objects.Suspend(suspend); suspend == u.suspended {
		return
	}
	if u.suspended = suspend; !suspend {
		u.began, u.resumed = time.Now(), time.Now()
		a.demand(u)
	}
	a.log.Info(map[bool]string{true: "suspended", false: "resumed"}[suspend], "unit", u.name)
	a.touch(u.name)
}

// takeRequests returns the new sync requests, by record, for a poll that is about to begin.
func (a *agent) takeRequests() map[string]string {
	a.mu.Lock()
	defer a.mu.Unlock()
	asked := map[string]string{}
	take := func(name string, b *board) {
		if value := b.requests.SyncRequested; value != b.seen && value != "" {
			asked[name], b.seen = value, value
		}
	}
	take("", &a.board)
	for name, u := range a.units {
		take(name, &u.board)
	}
	return asked
}

// heldToken stands for the held deletions of all units.
func (s *state) heldToken() string {
	var tokens []string
	for _, u := range s.sortedUnits() {
		if u.status.Token != "" {
			tokens = append(tokens, u.status.Token)
		}
	}
	if len(tokens) < 2 {
		return strings.Join(tokens, "")
	}
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(strings.Join(tokens, " "))))
}

// distribute passes a token on the agent's record to the units that it is for.
func (a *agent) distribute(token string) {
	all, known := token == a.heldToken(), false
	for _, u := range a.units {
		if u.status.Token == token || all && u.status.Token != "" {
			u.approval, known = u.status.Token, true
			a.syncs.Add(u.name)
		}
	}
	if !known {
		a.refuseApproval("", token)
		a.answered = token
	}
}

func (a *agent) concludeApproval(t *attempt) {
	u, token := t.unit, t.request.Approval
	if t.outcome.Approval == apply.ApprovalUnread {
		return
	}
	if t.outcome.Approval == apply.ApprovalStale {
		a.refuseApproval(u.name, token)
	}
	if u.approval == token {
		u.approval = ""
	}
	if u.requests.ApprovePrune == token {
		u.answered = token
	}
	for _, other := range a.units {
		if other.approval != "" && other.approval != other.requests.ApprovePrune {
			return
		}
	}
	a.answered = a.requests.ApprovePrune
}

func (a *agent) refuseApproval(name, token string) {
	a.announce(name, true, "ApprovalRefused", fmt.Sprintf("%s %.40q does not stand for the deletions now held, so nothing was deleted; see %s",
		object.AnnotationApprovePrune, token, object.AnnotationHeldPrune))
}
