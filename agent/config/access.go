package config

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/holdfast-gitops/holdfast/apply/ignore"
)

// DefaultTrustedRoot is the Secret in the agent's namespace that identities use unless they name another.
const DefaultTrustedRoot = "sigstore-trusted-root"

// Verify says who must have signed a source or a chart. Any one of them is enough.
type Verify struct {
	Secret      string     `json:"secret,omitempty" doc:"The Secret with cosign's keys named *.pub, PGP keys named *.asc or *.gpg, or SSH keys named *.sshpub."`
	Identities  []Identity `json:"identities,omitempty" doc:"Who may sign keyless."`
	TrustedRoot string     `json:"trustedRoot,omitempty" doc:"The Secret whose key trusted_root.json vouches for those identities. The default is sigstore-trusted-root."`

	// InGit is commit, tag or both, in place of whichever the ref points at.
	InGit string `json:"inGit,omitempty" hidden:"true"`
}

// Identity is the holder of a certificate from Sigstore.
type Identity struct {
	Issuer  string `json:"issuer" doc:"The OIDC issuer, or a regular expression for all of it."`
	Subject string `json:"subject" doc:"The certificate's subject, or a regular expression for all of it."`
}

// Secrets returns those with its keys and its trusted root. It may be nil.
func (v *Verify) Secrets() []string {
	if v == nil {
		return nil
	}
	names := SplitSecrets(v.Secret)
	if len(v.Identities) > 0 {
		names = append(names, v.RootSecret())
	}
	return names
}

// RootSecret returns the Secret that vouches for its identities.
func (v *Verify) RootSecret() string { return cmp.Or(v.TrustedRoot, DefaultTrustedRoot) }

// Trust is a Verify in a form that can be compared. It is empty if no signature is needed.
type Trust string

// Trust returns that form. It may be nil.
func (v *Verify) Trust() Trust {
	if v == nil {
		return ""
	}
	encoded, _ := json.Marshal(v) // The type always encodes.
	return Trust(encoded)
}

// Verify is the inverse of Verify.Trust.
func (t Trust) Verify() (v *Verify) {
	_ = json.Unmarshal([]byte(t), &v) // What is empty stays nil.
	return v
}

// Verification returns who must have signed the source, or nil.
func (s Source) Verification() *Verify {
	if s.VerifySecret != "" {
		return &Verify{Secret: s.VerifySecret}
	}
	return s.Verify
}

func (v *Verify) check() error {
	switch {
	case v == nil:
		return nil
	case v.Secret == "" && len(v.Identities) == 0:
		return errors.New("needs a secret or identities")
	case v.TrustedRoot != "" && len(v.Identities) == 0:
		return errors.New("has a trustedRoot, and no identities")
	case cmp.Or(checkSecretName(v.Secret), checkSecretName(v.TrustedRoot)) != nil:
		return errors.New("must have the name of a Secret as its secret and its trustedRoot")
	}
	for _, identity := range v.Identities {
		if err := identity.Check(); err != nil {
			return err
		}
	}
	return nil
}

// Check returns the end of a sentence about the setting that has the identity.
func (i Identity) Check() error {
	if i.Issuer == "" || i.Subject == "" {
		return errors.New("has an identity without an issuer or a subject; write .* for any")
	}
	for _, text := range []string{i.Issuer, i.Subject} {
		if err := ignore.CheckRegexp(text); err != nil {
			return fmt.Errorf("has an identity that is no regular expression: %w", err)
		}
	}
	return nil
}

// Registry says how an OCI registry is read. Only another tool's object sets it.
type Registry struct {
	// IsPlain has it reached without TLS.
	IsPlain bool `json:"plainHTTP,omitempty"`
	// TagFilter is a regular expression. A range counts only the tags in which it is found.
	TagFilter string `json:"tagFilter,omitempty"`
}

// Providers are the clouds whose identity a source can use.
var Providers = []string{"aws", "azure", "gcp"}

// CheckProvider keeps the agent's cloud identity from a unit with an account, which could read all that the agent may.
func (u Unit) CheckProvider() error {
	provider := cmp.Or(cmp.Or(u.Source, &Source{}).Provider, cmp.Or(u.Helm, &Helm{}).Provider)
	if provider != "" && u.IsConfined() {
		return fmt.Errorf("the provider %s is the agent's cloud identity, which is not lent to a unit with a serviceAccount; give it a Secret", provider)
	}
	return nil
}
