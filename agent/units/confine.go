package units

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/units/declared"
	"github.com/holdfast-gitops/holdfast/internal/address"
	"github.com/holdfast-gitops/holdfast/interop/translators"
)

// settleAccount lets another tool's object name an account that its parent's may impersonate, since nothing is gained by that.
func settleAccount(u *declared.Unit, r declared.Request) error {
	parent := r.Parent
	if !parent.IsConfined() || u.ServiceAccount == parent.ServiceAccount {
		return nil
	}
	refusal := fmt.Errorf("its account must be that of unit %s, which declares it: %s", parent.Name, parent.ServiceAccount)
	if translators.ToolOf(r.ID) == "" || !u.IsConfined() {
		return refusal
	}
	switch answer, err := r.Ask(declared.Question{Account: parent.ServiceAccount, Impersonated: u.ServiceAccount}); {
	case err != nil, answer.IsGranted:
		return err
	case answer.Failure != "":
		return fmt.Errorf("cannot tell whether the account %s may impersonate %s: %s", parent.ServiceAccount, u.ServiceAccount, answer.Failure)
	case u.Derived.HasDefaultAccount:
		// It has asked for nothing, and gets no more than its parent has.
		u.ServiceAccount, u.Derived.HasDefaultAccount = parent.ServiceAccount, false
		return nil
	default:
		return fmt.Errorf("%w, or one that this may impersonate", refusal)
	}
}

// confine holds a declared unit to the rights of a parent that has an account. What
// it names beyond the parent's own is read as that account, by default in the declaration's namespace.
func confine(u, parent config.Unit, namespace string) (config.Unit, error) {
	if !parent.IsConfined() {
		return u, nil
	}
	if namespace == config.Default().Namespace {
		namespace, _, _ = strings.Cut(parent.ServiceAccount, "/")
	}
	c := confinement{Unit: u, parent: parent, namespace: namespace}
	c.Derived.Reader = parent.ServiceAccount
	switch {
	case parent.Imposed().Approval == config.ApprovalRequired && !u.NeedsApproval():
		return u, fmt.Errorf("it needs approval, as unit %s does, which declares it", parent.Name)
	case len(parent.Imposed().Windows) > 0 && !slices.Equal(u.Windows, parent.Imposed().Windows):
		return u, fmt.Errorf("its windows must be those of unit %s, which declares it", parent.Name)
	case !u.KeepsGateOf(parent) && !parent.IsFanOut():
		return u, fmt.Errorf("its after must be that of unit %s, which declares it", parent.Name)
	case parent.Pins == config.PinsMerged && u.Pins != config.PinsMerged:
		return u, fmt.Errorf("its pins must be merged, as those of unit %s are, which declares it", parent.Name)
	}
	c.Derived.AnySource = parent.Derived.AnySource
	c.VarsFrom = slices.Clone(c.VarsFrom)
	for i := range c.VarsFrom {
		c.VarsFrom[i].Namespace = cmp.Or(c.VarsFrom[i].Namespace, namespace)
	}
	err := cmp.Or(c.confineSource(), c.confineChart(), c.confineRemotes(), c.confineKeys(), c.confineChecks())
	return c.Unit, err
}

// confinement is one in progress. It changes only copies of what the unit points at.
type confinement struct {
	config.Unit
	parent    config.Unit
	namespace string
}

func (c *confinement) own(secret string) string {
	if strings.Contains(secret, "/") {
		return secret
	}
	return config.Elsewhere(c.namespace, secret)
}

// ownKeys leaves the default trusted root the agent's, since that is public.
func (c *confinement) ownKeys(v *config.Verify) *config.Verify {
	if v == nil {
		return nil
	}
	own := *v
	own.Secret, own.TrustedRoot = c.own(v.Secret), c.own(v.TrustedRoot)
	return &own
}

func (c *confinement) checkAllowed(location string) error {
	wanted, err := address.Parse(location)
	if err != nil || wanted.IsLocal() {
		return cmp.Or(err, errors.New("a unit with an account cannot declare one that reads the agent's disk"))
	}
	if c.parent.AllowsRemote(location) || c.parent.Derived.AnySource {
		return nil
	}
	return fmt.Errorf("%s is not fetched; to allow it, add it or a prefix of it to the allowRemote of unit %s, which declares it", address.Redact(location), c.parent.Name)
}

func (c *confinement) confineSource() error {
	theirs := c.parent.Source
	switch c.Source {
	case theirs:
		return nil
	case nil:
		return fmt.Errorf("it names the agent's own repository, which unit %s may not read", c.parent.Name)
	}
	source := *c.Source
	c.Source = &source
	isSame := theirs != nil && source.URL == theirs.URL && source.Ref == theirs.Ref && source.Layer == theirs.Layer && source.Registry.TagFilter == theirs.Registry.TagFilter
	asksForMore := isSame && source.Verification() != nil && source.Verification().Trust() != theirs.Verification().Trust()
	if isSame && !asksForMore {
		c.Source = theirs
		return nil
	}
	source.Secret, source.VerifySecret = c.own(source.Secret), c.own(source.VerifySecret)
	source.Verify = c.ownKeys(source.Verify)
	if source.Secret != "" || source.Login != (config.Login{}) || source.Verification() != nil {
		source.Reader = c.parent.ServiceAccount
	}
	// Otherwise one signed commit would open the way for any number that are not.
	if theirs != nil && theirs.Verification() != nil && source.Verification() == nil {
		return fmt.Errorf("its source needs a verifySecret or verify, as that of unit %s has", c.parent.Name)
	}
	return c.checkAllowed(source.URL)
}

func (c *confinement) confineChart() error {
	if c.Helm == nil {
		return nil
	}
	h := *c.Helm
	c.Helm, h.Secret, h.ValuesFrom = &h, c.own(h.Secret), slices.Clone(h.ValuesFrom)
	h.Verify = c.ownKeys(h.Verify)
	for i := range h.ValuesFrom {
		h.ValuesFrom[i].Namespace = cmp.Or(h.ValuesFrom[i].Namespace, c.namespace)
	}
	switch {
	case h.Chart == "":
		return nil
	case h.Repo == "":
		return c.checkAllowed(h.Chart)
	default:
		return c.checkAllowed(strings.TrimSuffix(h.Repo, "/") + "/" + h.Chart)
	}
}

func (c *confinement) confineRemotes() error {
	for _, include := range c.Derived.Render.View.Includes {
		if err := c.checkAllowed(include.URL); err != nil {
			return err
		}
	}
	c.AllowRemote = slices.Clone(c.AllowRemote)
	for i, remote := range c.AllowRemote {
		if slices.Contains(c.parent.AllowRemote, remote) {
			continue
		}
		if err := c.checkAllowed(remote.Prefix); err != nil {
			return fmt.Errorf("allowRemote: %w", err)
		}
		c.AllowRemote[i].Secret = c.own(remote.Secret)
	}
	return nil
}

func (c *confinement) confineKeys() error {
	theirs := c.parent.Decryption
	if c.Decryption == nil || c.Decryption == theirs {
		return nil
	}
	keys := *c.Decryption
	c.Decryption, keys.Namespace = &keys, cmp.Or(keys.Namespace, c.namespace)
	if keys.KMS && (theirs == nil || !theirs.KMS) {
		return fmt.Errorf("decryption.kms is the agent's cloud identity, which unit %s does not have", c.parent.Name)
	}
	return nil
}

// confineChecks keeps a tenant from writing queries, since its record shows what they give.
func (c *confinement) confineChecks() error {
	for _, check := range c.Checks {
		isGiven := slices.ContainsFunc(c.parent.Checks, func(given config.Check) bool { return given.Query == check.Query })
		if !isGiven {
			return fmt.Errorf("checks: the query of %s must be one that unit %s has, which declares it", check.Name, c.parent.Name)
		}
	}
	return nil
}
