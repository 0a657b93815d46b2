package translate

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/units/declared"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/object"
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

// account is what is kept of a ServiceAccount that a source names.
type account struct {
	ImagePullSecrets []reference `json:"imagePullSecrets"`
}

// withPullSecrets adds the accounts with pull Secrets that stand beside the OCIRepositories which name them.
func withPullSecrets(all []desired.Declaration, objects []object.Manifest) []desired.Declaration {
	named := map[object.ID]bool{}
	for _, d := range all {
		if d.ID.Kind == ociRepository {
			spec, _ := declared.Spec[repositorySpec](d.JSON) // Whoever uses it says what is wrong.
			named[spec.account(d.ID.Namespace)] = true
		}
	}
	for _, m := range objects {
		var kept account
		if named[m.ID] && json.Unmarshal(m.JSON, &kept) == nil && len(kept.ImagePullSecrets) > 0 {
			encoded, _ := json.Marshal(kept) // The type always encodes.
			all = append(all, desired.Declaration{ID: m.ID, At: m.Position, JSON: encoded})
		}
	}
	return all
}

func (s repositorySpec) account(namespace string) object.ID {
	return object.ID{Kind: "ServiceAccount", Namespace: namespace, Name: s.ServiceAccountName}
}

// takePullSecret lets the first of its account's stand for the secretRef of an OCIRepository that has none.
func (t *translation) takePullSecret(id object.ID, spec *repositorySpec) {
	if id.Kind != ociRepository || spec.ServiceAccountName == "" || spec.SecretRef.Name != "" {
		return
	}
	var found account
	if d, _ := t.Find(spec.account(id.Namespace)); json.Unmarshal(d.JSON, &found) == nil && len(found.ImagePullSecrets) > 0 {
		spec.SecretRef = found.ImagePullSecrets[0]
		return
	}
	t.unit.Notices = append(t.unit.Notices, id.String()+": spec.serviceAccountName is not honoured: no account with pull Secrets is declared beside it, and its cloud identity is not used; give the source a secretRef")
}
