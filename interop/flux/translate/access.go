package translate

import (
	"errors"
	"fmt"
	"slices"

	"github.com/holdfast-gitops/holdfast/agent/config"
)

// verifySpec has the fields of all kinds. Git has no provider, and a registry no mode.
type verifySpec struct {
	Mode                 string            `json:"mode"`
	SecretRef            reference         `json:"secretRef"`
	TrustedRootSecretRef reference         `json:"trustedRootSecretRef"`
	MatchOIDCIdentity    []config.Identity `json:"matchOIDCIdentity"`
}

var gitModes = map[string]string{"": "commit", "head": "commit", "HEAD": "commit", "Tag": "tag", "TagAndHEAD": "both"}

// inGit takes nil for a source that is not verified.
func (v *verifySpec) inGit(namespace string) (*config.Verify, error) {
	if v == nil {
		return nil, nil
	}
	verify := &config.Verify{Secret: config.Elsewhere(namespace, v.SecretRef.Name), InGit: gitModes[v.Mode]}
	if verify.Secret == "" || verify.InGit == "" {
		return verify, errors.New("spec.verify needs a secretRef, and HEAD, Tag or TagAndHEAD as its mode")
	}
	return verify, checkNames(v.SecretRef.Name)
}

// inRegistry is keyless without a Secret, as in Flux. It takes nil for what is not verified.
func (t *translation) inRegistry(v *verifySpec, namespace string) (*config.Verify, error) {
	if v == nil {
		return nil, nil
	}
	err := checkNames(v.SecretRef.Name, v.TrustedRootSecretRef.Name)
	if v.SecretRef.Name != "" {
		return &config.Verify{Secret: config.Elsewhere(namespace, v.SecretRef.Name)}, err
	}
	verify := &config.Verify{TrustedRoot: config.Elsewhere(namespace, v.TrustedRootSecretRef.Name)}
	for _, match := range v.MatchOIDCIdentity {
		// Flux finds a pattern anywhere in the value.
		identity := config.Identity{Issuer: ".*(?:" + match.Issuer + ").*", Subject: ".*(?:" + match.Subject + ").*"}
		if invalid := identity.Check(); invalid != nil {
			err = fmt.Errorf("spec.verify %w", invalid)
		}
		verify.Identities = append(verify.Identities, identity)
	}
	if len(verify.Identities) == 0 {
		verify.Identities = []config.Identity{{Issuer: ".*", Subject: ".*"}}
		t.unit.Notices = append(t.unit.Notices, "spec.verify has no matchOIDCIdentity, so as in Flux anyone at all may have signed")
	}
	return verify, err
}

// cloud returns the provider, if that is one.
func (s repositorySpec) cloud() string {
	if !slices.Contains(config.Providers, s.Provider) {
		return ""
	}
	return s.Provider
}
