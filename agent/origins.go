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
	"github.com/holdfast-gitops/holdfast/agent/lifecycle"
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
func (t *term) newSource(key feeds.Key, cacheDir string) *sources.Source {
	feed := t.resolve(key.Feed)
	options := sources.Options{URL: feed.URL, Ref: cmp.Or(key.Pin, feed.Ref), Layer: feed.Layer, Ambient: key.IsOwn(), CacheDir: cacheDir}
	t.equip(&options, config.Access{Secret: feed.Secret, Reader: feed.Reader, Provider: feed.Provider, Trust: feed.Trust})
	return sources.New(options)
}

func (t *term) equip(options *sources.Options, access config.Access) {
	options.Provider = access.Provider
	if access.Secret != "" {
		options.Credentials = func(ctx context.Context) (sources.Credentials, error) {
			return t.credentials(ctx, access.Secret, access.Reader)
		}
	}
	if v := access.Trust.Verify(); v != nil {
		options.Signers = func(ctx context.Context) (sources.Signers, error) { return t.signers(ctx, v, access.Reader) }
	}
}

const trustedRootKey = "trusted_root.json"

func (t *term) signers(ctx context.Context, v *config.Verify, reader string) (sources.Signers, error) {
	identities := make([]sources.Identity, len(v.Identities))
	for i, identity := range v.Identities {
		identities[i] = sources.Identity(identity)
	}
	what := "the signing keys"
	if len(identities) > 0 {
		what = "Sigstore's " + trustedRootKey
	}
	var signers sources.Signers
	data, err := t.trusted(ctx, v, reader)
	if err == nil {
		signers, err = sources.ParseKeylessSigners(data, identities)
	}
	return signers.InGit(v.InGit), t.aboutSecret(what, config.JoinSecrets(v.Secrets()...), err)
}

// trusted takes only the root from the Secret that has it, since keys beside that are not those of signers.
func (t *term) trusted(ctx context.Context, v *config.Verify, reader string) (data map[string][]byte, err error) {
	data = map[string][]byte{}
	if v.Secret != "" {
		data, err = t.secretAs(ctx, reader, v.Secret)
	}
	if err != nil || len(v.Identities) == 0 {
		return data, err
	}
	beside, err := t.secretAs(ctx, reader, v.RootSecret())
	if root, found := beside[trustedRootKey]; found {
		data[trustedRootKey] = root
	}
	return data, err
}

// cacheDir returns a folder that no other agent shares, nor this one with another repository.
func (a *agent) cacheDir(use string) string {
	o := a.options
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", a.config.Host, o.Namespace, o.Name, a.resolve(units.Feed{})))
	return filepath.Join(o.CacheDir, fmt.Sprintf("%x", sum[:8]), use)
}

func (t *term) credentials(ctx context.Context, name, reader string) (credentials sources.Credentials, err error) {
	if repository, ok := config.ParseRepository(name); ok {
		return t.repositoryCredentials(ctx, repository, reader)
	}
	if name != secretDir {
		return parseSecret(ctx, t, "the credentials", name, reader, sources.ParseCredentials)
	}
	data, err := files.ReadDir(t.options.SecretDir)
	if err == nil {
		credentials, err = sources.ParseCredentials(data)
	}
	if err != nil {
		return credentials, fmt.Errorf("the credentials in %s: %s", t.options.SecretDir, err.Error())
	}
	return credentials, nil
}

func (t *term) repositoryCredentials(ctx context.Context, repository config.Repository, reader string) (credentials sources.Credentials, err error) {
	data, err := t.elsewhere.Repository(ctx, config.User(reader), repository)
	if len(data) > 0 {
		credentials, err = sources.ParseCredentials(data)
	}
	if err != nil {
		return credentials, fmt.Errorf("Argo CD's credentials in the namespace %s: %w", repository.Namespace, err) //nolint:staticcheck // It is a name.
	}
	return credentials, nil
}

func parseSecret[T any](ctx context.Context, t *term, what, name, reader string, parse func(map[string][]byte) (T, error)) (parsed T, err error) {
	data, err := t.secretAs(ctx, reader, name)
	if err == nil {
		parsed, err = parse(data)
	}
	return parsed, t.aboutSecret(what, name, err)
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

// credentialNames returns the Secrets that the agent cannot work without. The caller holds the lock.
func (t *term) credentialNames() []string {
	names := append(t.options.secrets(), t.machine.Fleet.Settings.Secret, t.machine.Fleet.Settings.VerifySecret)
	for _, u := range t.machine.Units() {
		if u.Listing != lifecycle.Removed {
			names = append(names, u.Spec.Secrets()...)
			names = append(names, u.InForce().Secrets()...)
		}
	}
	return names
}
