package agent

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/holdfast-gitops/holdfast/internal/above/config"
	"github.com/holdfast-gitops/holdfast/internal/below/files"
	"github.com/holdfast-gitops/holdfast/sources"
)

// secretDir stands where a Secret's name would, for Options.SecretDir.
const secretDir = "/"

// feedKey is a repository with all that decides what a poll of it returns.
type feedKey struct {
	url, ref, secret, verifySecret string
	// own is set for the agent's repository, which may use the user's own keys.
	own bool
}

func keyOf(s *config.Source) feedKey {
	return feedKey{url: s.URL, ref: s.Ref, secret: s.Secret, verifySecret: s.VerifySecret}
}

func (a *agent) ownFeed() feedKey {
	o := a.options
	key := feedKey{url: o.Repo, ref: o.Ref, secret: o.Secret, verifySecret: o.VerifySecret, own: true}
	if o.SecretDir != "" {
		key.secret = secretDir
	}
	return key
}

func (k feedKey) uses(secret string) bool { return secret == k.secret || secret == k.verifySecret }

// newSource returns a source whose cache no other agent or use shares.
func (a *agent) newSource(key feedKey, use string) *sources.Source {
	options := sources.Options{URL: key.url, Ref: key.ref, Ambient: key.own, CacheDir: a.cacheDir(key, use)}
	if key.secret != "" {
		options.Credentials = func(ctx context.Context) (sources.Credentials, error) { return a.credentials(ctx, key.secret) }
	}
	if key.verifySecret != "" {
		options.Signers = func(ctx context.Context) (sources.Signers, error) {
			return parseSecret(ctx, a, "the signing keys", key.verifySecret, sources.ParseSigners)
		}
	}
	return sources.New(options)
}

func (a *agent) cacheDir(key feedKey, use string) string {
	o := a.options
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", []string{a.config.Host, o.Namespace, o.Name, key.url, key.ref, key.secret, key.verifySecret, use}))
	return filepath.Join(o.CacheDir, fmt.Sprintf("%x", sum[:8]))
}

func (a *agent) credentials(ctx context.Context, name string) (credentials sources.Credentials, err error) {
	if name != secretDir {
		return parseSecret(ctx, a, "the credentials", name, sources.ParseCredentials)
	}
	data, err := files.ReadDir(a.options.SecretDir)
	if err == nil {
		credentials, err = sources.ParseCredentials(data)
	}
	if err != nil {
		return credentials, fmt.Errorf("the credentials in %s: %s", a.options.SecretDir, err.Error())
	}
	return credentials, nil
}

func parseSecret[T any](ctx context.Context, a *agent, what, name string, parse func(map[string][]byte) (T, error)) (parsed T, err error) {
	data, found, err := a.Data(ctx, "Secret", name)
	if found {
		parsed, err = parse(data)
	} else if err == nil {
		err = errors.New("the Secret is not found")
	}
	if err != nil {
		return parsed, fmt.Errorf("%s in Secret %s/%s: %w", what, a.options.Namespace, name, err)
	}
	return parsed, nil
}

// credentialNames returns the Secrets that the agent cannot work without.
func (a *agent) credentialNames() []string {
	names := []string{a.options.Secret, a.options.VerifySecret, a.options.WebhookSecret}
	for _, u := range a.units {
		if !u.removed {
			names = append(names, u.spec.Secrets()...)
		}
	}
	return names
}
