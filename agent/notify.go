package agent

import (
	"context"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/status/notify"
	"github.com/holdfast-gitops/holdfast/agent/status/record"
)

func (t *term) newNotifier() *notify.Notifier {
	return notify.New(notify.Options{
		Agent: t.options.Name, Repo: t.options.Repo,
		Secret: func(ctx context.Context, name string) (map[string][]byte, error) {
			data, err := t.secretAs(ctx, "", name)
			return data, t.aboutSecret("the address", name, err)
		},
		Done: func(to config.Notification, err error) {
			if t.metrics.notifications.WithLabelValues(to.Type, result(err == nil)).Inc(); err != nil {
				t.emit(record.Event{Warning: true, Reason: "NotificationFailed", Message: "a " + to.Type + " notification is dropped: " + err.Error()})
			}
		},
	})
}

// notify follows a write of a record, so that a restart repeats nothing.
func (t *term) notify(name string, before, after record.Record) {
	t.mu.Lock()
	targets, change := t.machine.Branch.Notifications, notify.Change{Cluster: t.machine.Branch.Cluster, Unit: name, Before: before.Summary, After: after.Summary}
	if u := t.machine.Unit(name); u != nil {
		change.OtherSource = u.Spec.Source != nil
	} else {
		change.SourceFailed, change.SourceHadFailed = after.SourceFailed, before.SourceFailed
	}
	t.mu.Unlock()
	t.notifier.Send(targets, change)
}
