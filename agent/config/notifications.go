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
	Type   string   `json:"type" enum:"webhook,slack,teams,discord,alertmanager,github,gitlab,gitea" doc:"The kind of receiver. The last three take commit statuses."`
	Secret string   `json:"secret" doc:"The Secret in the agent's namespace with its url and token."`
	States []string `json:"states,omitempty" doc:"The states and healths to report. The default is trouble, and its end."`
	Units  []string `json:"units,omitempty" doc:"Names or globs of the units to report on."`

	Declared DeclaredTarget `json:"-" hidden:"true"`
}

// DeclaredTarget has what only another tool's object says of a Notification. Its Secret is then in another namespace, or there is none.
type DeclaredTarget struct {
	// Reader is the account that reads the Secret. Empty is the agent's.
	Reader string
	// Values stand for keys that the Secret lacks. With RefersToKeys only they count, and $NAME in them is a key of the Secret.
	Values       map[string]string
	RefersToKeys bool
	// AddressIsRepository is set if the key address names the repository for a commit status, and not its host's API.
	AddressIsRepository bool
	// IsUnsigned lets a webhook do without a token.
	IsUnsigned bool
	// Include and Exclude are regular expressions for the message, unless they are empty.
	Include, Exclude string
	// Labels are added to what is sent.
	Labels map[string]string
}

var notifiable = []string{"Syncing", "Synced", "Waiting", "Held", "RolledBack", "Suspended", "Failed", "Removed", "Healthy", "Progressing", "Degraded"}

func (n Notification) check() error {
	if n.Type == "" || !isName(n.Secret) {
		return errors.New("it needs a type, and secret must be the name of a Secret")
	}
	if n.Type == "alertmanager" && len(n.States) > 0 {
		return errors.New("an alertmanager hears of trouble and of its end, so it takes no states")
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

// HeaderKey begins those of the Values that are a header of the request.
const HeaderKey = "header "
