package agent

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/feeds"
	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/internal/files"
	"github.com/holdfast-gitops/holdfast/sources"
)

// secretDir stands where a Secret's name would, for Options.SecretDir.
const secretDir = "/"

// resolve fills in the agent's own feed.
func (a *agent) resolve(feed units.Feed) units.Feed {
	if !feed.IsOwn() {
		return feed
	}
	o := a.options
	feed = units.Feed{URL: o.Repo, Ref: o.Ref, Secret: o.Secret, Provider: o.Provider, Trust: o.verification().Trust()}
	if o.SecretDir != "" {
		feed.Secret = secretDir
	}
	return feed
}

// newSource lets only the agent's own repository use the user's own keys.
func (s *session) newSource(key feeds.Key, cacheDir string) *sources.Source {
	feed := s.resolve(key.Feed)
	options := sources.Options{URL: feed.URL, Ref: cmp.Or(key.Pin, feed.Ref), Layer: feed.Layer, Registry: sources.Registry(feed.Registry), Ambient: key.IsOwn(), CacheDir: cacheDir}
	s.equip(&options, config.Access{Secret: feed.Secret, Login: feed.Login, Reader: feed.Reader, Provider: feed.Provider, Trust: feed.Trust})
	return sources.New(options)
}

func (s *session) equip(options *sources.Options, access config.Access) {
	options.Provider = access.Provider
	if access.Login != (config.Login{}) {
		options.Credentials = func(ctx context.Context) (sources.Credentials, error) {
			return s.otherTools.Credentials(ctx, config.User(access.Reader), access.Login)
		}
	}
	if access.Secret != "" {
		options.Credentials = func(ctx context.Context) (sources.Credentials, error) {
			return s.credentials(ctx, access.Secret, access.Reader)
		}
	}
	if v := access.Trust.Verify(); v != nil {
		options.Signers = func(ctx context.Context) (sources.Signers, error) { return s.signers(ctx, v, access.Reader) }
	}
}

const trustedRootKey = "trusted_root.json"

func (s *session) signers(ctx context.Context, v *config.Verify, reader string) (sources.Signers, error) {
	identities := make([]sources.Identity, len(v.Identities))
	for i, identity := range v.Identities {
		identities[i] = sources.Identity(identity)
	}
	what := "the signing keys"
	if len(identities) > 0 {
		what = "Sigstore's " + trustedRootKey
	}
	var signers sources.Signers
	data, err := s.trusted(ctx, v, reader)
	if err == nil {
		signers, err = sources.ParseKeylessSigners(data, identities)
	}
	return signers.InGit(v.InGit), s.aboutSecret(what, config.JoinSecrets(v.Secrets()...), err)
}

// trusted takes only the root from the Secret that has it, since keys beside that are not those of signers.
func (s *session) trusted(ctx context.Context, v *config.Verify, reader string) (data map[string][]byte, err error) {
	data = map[string][]byte{}
	if v.Secret != "" {
		data, err = s.secretAs(ctx, reader, v.Secret)
	}
	if err != nil || len(v.Identities) == 0 {
		return data, err
	}
	beside, err := s.secretAs(ctx, reader, v.RootSecret())
	if root, found := beside[trustedRootKey]; found {
		data[trustedRootKey] = root
	}
	return data, err
}

// cacheDir returns a folder that no other agent shares, nor this one with another repository.
func (a *agent) cacheDir(use string) string {
	o := a.options
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %#v", a.config.Host, o.Namespace, o.Name, a.resolve(units.Feed{})))
	return filepath.Join(o.CacheDir, fmt.Sprintf("%x", sum[:8]), use)
}

func (s *session) credentials(ctx context.Context, name, reader string) (credentials sources.Credentials, err error) {
	if name != secretDir {
		return parseSecret(ctx, s, "the credentials", name, reader, sources.ParseCredentials)
	}
	data, err := files.ReadDir(s.options.SecretDir)
	if err == nil {
		credentials, err = sources.ParseCredentials(data)
	}
	if err != nil {
		return credentials, fmt.Errorf("the credentials in %s: %s", s.options.SecretDir, err.Error())
	}
	return credentials, nil
}

func parseSecret[T any](ctx context.Context, s *session, what, name, reader string, parse func(map[string][]byte) (T, error)) (parsed T, err error) {
	data, err := s.secretAs(ctx, reader, name)
	if err == nil {
		parsed, err = parse(data)
	}
	return parsed, s.aboutSecret(what, name, err)
}

// aboutSecret names the Secret in an error, if there is one.
func (a *agent) aboutSecret(what, name string, err error) error {
	if err == nil {
		return nil
	}
	if !strings.Contains(name, "/") {
		name = a.options.Namespace + "/" + name
	}
	return fmt.Errorf("%s in Secret %s: %w", what, name, err)
}
