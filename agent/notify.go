package agent

import (
	"context"
	"slices"

	"github.com/holdfast-gitops/holdfast/agent/lifecycle"
	"github.com/holdfast-gitops/holdfast/agent/units"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/rollout"
	"github.com/holdfast-gitops/holdfast/agent/status/notify"
	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/object"
)

func (s *session) newNotifier() *notify.Notifier {
	return notify.New(notify.Options{
		Agent: s.options.Name, Repo: s.options.Repo,
		Secret: func(ctx context.Context, account, name string) (map[string][]byte, error) {
			data, err := s.secretAs(ctx, account, name)
			return data, s.aboutSecret("the address", name, err)
		},
		Done: func(to config.Notification, err error) {
			if s.metrics.notifications.WithLabelValues(to.Type, result(err == nil)).Inc(); err != nil {
				s.emit(record.Event{Warning: true, Reason: "NotificationFailed", Message: "a " + to.Type + " notification is dropped: " + err.Error()})
			}
		},
	})
}

// notify follows a write of a record, so that a restart repeats nothing.
func (s *session) notify(name string, before, after record.Record) {
	s.mu.Lock()
	targets, change := s.engine.Branch.Notifications, notify.Change{Cluster: s.engine.Branch.Cluster, Unit: name, Before: before.Summary, After: after.Summary}
	concerned := s.engine.Units()
	if u := s.engine.Unit(name); u != nil {
		concerned = []*rollout.Unit{u}
		reach := units.SourceIsRead
		if before.Reason == record.ReasonSourceFailed || after.Reason == record.ReasonSourceFailed {
			reach = units.SourceIsInDoubt
		}
		targets = slices.Concat(targets, s.engine.NotificationsOf(u, reach))
		change.Repo = after.Settings.Source
		for _, sync := range after.History {
			if sync.Revision == after.AttemptedRevision {
				change.Subject, change.Author = sync.Subject, sync.Author
			}
		}
	} else {
		if name == "" {
			targets = slices.Concat(targets, s.engine.NotificationsOfAgent())
		}
		change.SourceFailed, change.SourceHadFailed = after.SourceFailed, before.SourceFailed
	}
	change.IsPinnedOut = slices.ContainsFunc(concerned, func(u *rollout.Unit) bool {
		return u.Pinned != nil && u.Attempted == after.AttemptedRevision && u.Meta().Revision != u.Attempted
	})
	s.mu.Unlock()
	s.notifier.Send(targets, change)
}

// notifyOfRemoval must be used under the lock.
func (s *session) notifyOfRemoval(a lifecycle.AnnounceRemoval) {
	removal := a.Entry
	change := notify.Change{Cluster: s.engine.Branch.Cluster, Unit: removal.RemovedUnit, Repo: a.Repo, Subject: removal.Subject, Author: removal.Author}
	change.After.State, change.After.Health = record.Removed, object.HealthUnknown
	change.After.AttemptedRevision, change.After.Message = removal.Revision, removal.Summary
	s.notifier.Send(slices.Concat(s.engine.Branch.Notifications, a.Declared), change)
}
