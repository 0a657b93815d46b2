package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/address"
	"github.com/holdfast-gitops/holdfast/render"
)

// Access is how a unit reaches something that it fetches.
type Access struct {
	// Secret has the credentials. Reader is the account that reads it, and the keys of Trust.
	Secret, Reader string
	Login          Login
	Provider       string
	Trust          Trust
	Registry       Registry
	// IsAmbient allows the process's own ssh-agent, SSH files and Docker configuration.
	IsAmbient bool
	// IsArtifact is set for a chart whose range is resolved as an artifact's, and not as Helm would.
	IsArtifact bool
}

// AccessTo returns the means with which the unit fetches a remote. It takes the agent's own repository.
func (u Unit) AccessTo(remote render.Remote, agents Source) Access {
	own := u.loginSource(agents)
	a := u.credentialsFor(remote.URL, own)
	if h := u.Helm; h != nil && h.Chart != "" && remote.Kind == render.RemoteChart {
		a.Provider, a.Trust, a.IsArtifact = h.Provider, h.Verify.Trust(), u.Derived.ChartIsArtifact
		a.Registry = h.Registry
	}
	if a.Trust != "" {
		a.Reader = cmp.Or(a.Reader, u.Reader())
	}
	if u.sharesLogin(remote.URL, own) {
		a.Provider = cmp.Or(a.Provider, own.Provider)
	}
	if u.IsConfined() {
		a.Provider = ""
	}
	a.IsAmbient = u.Source == nil && (!u.IsLimited() || u.sharesLogin(remote.URL, own))
	// Only the login that was given for a registry without TLS goes there in the clear.
	if a.Registry.IsPlain {
		a.Secret, a.Reader, a.Login, a.Provider, a.IsAmbient = u.Helm.Secret, u.Reader(), Login{}, "", false
	}
	// All units share what they fetch with the agent's own Secrets.
	if a.Login == (Login{}) && !strings.Contains(a.Secret+JoinSecrets(a.Trust.Verify().Secrets()...), "/") {
		a.Reader = ""
	}
	return a
}

// loginSource returns the repository whose login the unit may use, if any.
func (u Unit) loginSource(agents Source) Source {
	switch {
	case u.Source != nil:
		return *u.Source
	case u.IsDeclared() && u.IsConfined():
		return Source{}
	default:
		return agents
	}
}

// sharesLogin reports whether the login of the unit's repository serves a URL. The platform's units have
// it for the whole host. A tenant does not, since one login usually opens every team's repository.
func (u Unit) sharesLogin(location string, own Source) bool {
	to, _ := address.Parse(location) // What is no URL matches nothing.
	origin, _ := address.Parse(own.URL)
	if u.IsLimited() {
		return to.Is(origin)
	}
	return to.SameOrigin(origin)
}

// credentialsFor says where those for a URL are, if there are any.
func (u Unit) credentialsFor(location string, own Source) Access {
	if h := u.Helm; h != nil && h.Secret != "" && (isWithin(location, h.Repo) || isWithin(location, h.Chart)) {
		return Access{Secret: h.Secret, Reader: u.Reader()}
	}
	var longest Remote
	for _, remote := range slices.Concat(u.AllowRemote, u.Derived.Logins) {
		if remote.Secret != "" && isWithin(location, remote.Prefix) && len(remote.Prefix) > len(longest.Prefix) {
			longest = remote
		}
	}
	switch project := u.Derived.Project; {
	case longest.Secret != "":
		return Access{Secret: longest.Secret, Reader: u.Reader()}
	case project != nil && project.permits(location):
		return Access{Login: project.LoginTo(location), Reader: u.Reader()}
	case project == nil && u.sharesLogin(location, own):
		return Access{Secret: own.Secret, Login: own.Login, Reader: own.Reader}
	default:
		return Access{Reader: u.Reader()}
	}
}

func isWithin(location, prefix string) bool {
	a, err := address.Parse(location)
	above, prefixErr := address.Parse(prefix)
	return err == nil && prefixErr == nil && a.Within(above)
}

// AllowsRemote reports whether a URL lies within the unit's allowRemote.
func (u Unit) AllowsRemote(location string) bool {
	return slices.ContainsFunc(u.AllowRemote, func(remote Remote) bool { return isWithin(location, remote.Prefix) })
}

// CheckSubmodule returns an error unless a limited unit may fetch a submodule from a URL.
func (u Unit) CheckSubmodule(location string, agents Source) error {
	to, err := address.Parse(location)
	if err != nil || to.IsLocal() || to.Scheme == address.OCI {
		return errors.New("its URL must be that of a git server")
	}
	project := u.Derived.Project
	isOfProject := project != nil && u.Derived.Render.AnyRemote && project.permits(location)
	if isOfProject || u.AllowsRemote(location) || u.sharesLogin(location, u.loginSource(agents)) {
		return nil
	}
	return fmt.Errorf("%s is not fetched for %s; to allow it, add it or a prefix of it to the unit's allowRemote in holdfast.yaml", address.Redact(location), u.Tenant())
}

// WithRightsOf returns a limited unit's settings of another commit, with the rights that it has today. Whoever
// may pin the unit could otherwise name a commit, merged or not, that gives it any Secret of the platform's.
func (u Unit) WithRightsOf(today Unit) (Unit, error) {
	u.ServiceAccount, u.AllowRemote, u.Derived.Logins = today.ServiceAccount, today.AllowRemote, today.Derived.Logins
	u.Derived.Reader, u.Derived.Project, u.Derived.Render.AnyRemote = today.Derived.Reader, today.Derived.Project, today.Derived.Render.AnyRemote
	inputs := u.DataSources()
	for _, name := range u.Secrets() {
		inputs = append(inputs, render.Data{Kind: render.KindSecret, Name: name})
	}
	for _, input := range inputs {
		isReadAsAccount := u.Reader() != "" && strings.Contains(input.Name, "/")
		if input.Name != "" && !isReadAsAccount && !today.Uses(input) {
			return u, fmt.Errorf("at that commit the unit has the %s %s, which is not given to it today", input.Kind, input.Name)
		}
	}
	chart, todays := cmp.Or(u.Helm, &Helm{}), cmp.Or(today.Helm, &Helm{})
	isOtherChart := chart.Chart != "" && (chart.Chart != todays.Chart || chart.Repo != todays.Repo)
	switch {
	case isOtherChart && (chart.Secret != "" || !today.IsDeclared()):
		return u, errors.New("at that commit the unit has another chart, which is not given to it today")
	case cmp.Or(u.Decryption, &Decryption{}).KMS && !cmp.Or(today.Decryption, &Decryption{}).KMS:
		return u, errors.New("at that commit the unit has decryption.kms, which is not given to it today")
	default:
		return u, nil
	}
}
