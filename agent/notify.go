package agent

import (
	"context"
	"encoding/json"

	"github.com/holdfast-gitops/holdfast/agent/internal/notify"
	"github.com/holdfast-gitops/holdfast/internal/above/config"
	"github.com/holdfast-gitops/holdfast/internal/above/record"
)

func (a *agent) newNotifier() *notify.Notifier {
	return notify.New(notify.Options{
		Agent: a.options.Name, Repo: a.options.Repo,
		Secret: func(ctx context.Context, name string) (map[string][]byte, error) {
			return parseSecret(ctx, a, "the address", name, func(data map[string][]byte) (map[string][]byte, error) { return data, nil })
		},
		Done: func(to config.Notification, err error) {
			if a.metrics.notifications.WithLabelValues(to.Type, result(err == nil)).Inc(); err != nil {
				a.announce("", true, "NotificationFailed", "a "+to.Type+" notification is dropped: "+err.Error())
			}
		},
	})
}

// notify follows a write of a record, so that a restart repeats nothing.
func (a *agent) notify(name string, before, after record.Record) {
	a.mu.Lock()
	targets, change := a.notifications, notify.Change{Unit: name, Before: before.Summary, After: after.Summary}
	if u := a.units[name]; u != nil {
		change.OtherSource = u.spec.Source != nil
	} else {
		change.SourceFailed, change.SourceHadFailed = after.SourceFailed, before.SourceFailed
	}
	a.mu.Unlock()
	a.notifier.Send(targets, change)
}

// The agent's record keeps the targets, for a restart during an outage of git.
func encodeTargets(targets []config.Notification) json.RawMessage {
	if len(targets) == 0 {
		return nil
	}
	encoded, _ := json.Marshal(targets) // The type always encodes.
	return encoded
}
