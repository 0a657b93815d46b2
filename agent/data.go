package agent

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/lifecycle"
	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/render"
)

// A ConfigMap or Secret is named "name" in the agent's namespace, and else "namespace/name".

var errNoSecret = errors.New("the Secret is not found")

// dataAs reads one outside the agent's namespace with an account's rights.
func (t *term) dataAs(ctx context.Context, account, kind, name string) (data map[string][]byte, found bool, err error) {
	if !strings.Contains(name, "/") {
		return t.Data(ctx, kind, name)
	}
	return t.elsewhere.Read(ctx, config.User(account), kind, name)
}

// secretAs returns the keys of all the Secrets that a setting names.
func (t *term) secretAs(ctx context.Context, account, names string) (map[string][]byte, error) {
	all := map[string][]byte{}
	for _, name := range config.SplitSecrets(names) {
		data, found, err := t.dataAs(ctx, account, "Secret", name)
		if !found {
			return nil, cmp.Or(err, errNoSecret)
		}
		maps.Copy(all, data)
	}
	return all, nil
}

// optionalSecret returns nil for a setting that names none.
func (t *term) optionalSecret(ctx context.Context, what, name string) (map[string][]byte, error) {
	if name == "" {
		return nil, nil
	}
	data, err := t.secretAs(ctx, "", name)
	return data, t.aboutSecret(what, name, err)
}

// seeData follows a change to one.
func (t *term) seeData(kind, name string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.seeDataLocked(kind, name)
}

func (t *term) seeDataLocked(kind, name string) {
	t.reviewThose(func(f render.Fact) bool { return f.Kind == kind && f.Name == name }, 0)
	if settings := t.machine.Fleet.Settings; kind == "Secret" && (name == settings.Secret || name == settings.VerifySecret) {
		signal(t.readings)
	}
	t.feeds.PollNow(func(feed units.Feed) bool {
		feed = t.resolve(feed)
		return kind == "Secret" && slices.Contains(feed.Secrets(), name)
	})
}

// usesData reports whether any unit's settings name one.
func (t *term) usesData(kind, name string) bool {
	return look(t, func(m *lifecycle.Machine) bool {
		return slices.ContainsFunc(m.Units(), func(u *lifecycle.Unit) bool {
			isCredential := kind == "Secret" && slices.Contains(u.Spec.Secrets(), name)
			return isCredential || slices.Contains(u.Spec.DataSources(), render.Data{Kind: kind, Name: name})
		})
	})
}
