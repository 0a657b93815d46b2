package config

import (
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/holdfast-gitops/holdfast/internal/prose"
)

// Notification is somewhere to report changes of state.
type Notification struct {
	Type   string   `json:"type" enum:"webhook,slack,teams,github,gitlab,gitea" doc:"The kind of receiver. The last three take commit statuses."`
	Secret string   `json:"secret" doc:"The Secret in the agent's namespace with its url and token."`
	States []string `json:"states,omitempty" doc:"The states and healths to report. The default is trouble, and its end."`
	Units  []string `json:"units,omitempty" doc:"Names or globs of the units to report on."`
}

var notifiable = []string{"Syncing", "Synced", "Waiting", "Held", "RolledBack", "Suspended", "Failed", "Removed", "Healthy", "Progressing", "Degraded"}

func (n Notification) check() error {
	if n.Type == "" || !isName(n.Secret) {
		return errors.New("it needs a type, and secret must be the name of a Secret")
	}
	for _, state := range n.States {
		if !slices.Contains(notifiable, state) {
			return fmt.Errorf("%q is no state or health%s", state, prose.Hint(state, notifiable))
		}
	}
	for _, glob := range n.Units {
		if _, err := path.Match(glob, ""); err != nil {
			return fmt.Errorf("units: %q: %w", glob, err)
		}
	}
	return nil
}

// readNotifications adds a file's to those of the files that it includes.
func (l *loader) readNotifications(top layer) error {
	var more []Notification
	if top["notifications"].value == nil {
		return nil
	}
	if err := decode(top["notifications"].value, &more); err != nil {
		return err
	}
	l.notifications = append(l.notifications, more...)
	return checkItems(top, "notifications", more)
}
