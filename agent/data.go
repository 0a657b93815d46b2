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
	"github.com/holdfast-gitops/holdfast/agent/rollout"
	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/render"
)

// A ConfigMap or Secret is named "name" in the agent's namespace, and else "namespace/name".

var errNoSecret = errors.New("the Secret is not found")

// dataAs reads one outside the agent's namespace with an account's rights.
func (s *session) dataAs(ctx context.Context, account, kind, name string) (data map[string][]byte, found bool, err error) {
	if !strings.Contains(name, "/") {
		return s.Data(ctx, kind, name)
	}
	return s.inputCache.Read(ctx, config.User(account), kind, name)
}

// secretAs returns the keys of all the Secrets that a setting names.
func (s *session) secretAs(ctx context.Context, account, names string) (map[string][]byte, error) {
	all := map[string][]byte{}
	for _, name := range config.SplitSecrets(names) {
		data, found, err := s.dataAs(ctx, account, "Secret", name)
		if !found {
			return nil, cmp.Or(err, errNoSecret)
		}
		maps.Copy(all, data)
	}
	return all, nil
}

// optionalSecret returns nil for a setting that names none.
func (s *session) optionalSecret(ctx context.Context, what, name string) (map[string][]byte, error) {
	if name == "" {
		return nil, nil
	}
	data, err := s.secretAs(ctx, "", name)
	return data, s.aboutSecret(what, name, err)
}

// seeData follows a change to a ConfigMap or Secret.
func (s *session) seeData(input render.Data) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.seeDataLocked(input.Kind, input.Name)
}

// usesData reports whether any unit's settings name one.
func (s *session) usesData(input render.Data) bool {
	return look(s, func(m *lifecycle.Machine) bool {
		return slices.ContainsFunc(m.Units(), func(u *rollout.Unit) bool { return u.Spec.Uses(input) })
	})
}

func (s *session) seeDataLocked(kind, name string) {
	s.reviewThose(func(f render.Fact) bool { return f.Kind == kind && f.Name == name }, 0)
	if settings := s.engine.Promoter.Settings; kind == "Secret" && (name == settings.Secret || name == settings.VerifySecret) {
		signal(s.readings)
	}
	s.feeds.PollNow(func(feed units.Feed) bool {
		feed = s.resolve(feed)
		return kind == "Secret" && slices.Contains(feed.Secrets(), name)
	})
}
