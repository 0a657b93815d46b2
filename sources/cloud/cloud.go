// Package cloud turns the pod's identity at a cloud into a login for that cloud's own hosts.
package cloud

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/address"
	"github.com/holdfast-gitops/holdfast/internal/prose"
)

// timeout bounds a search for an identity, which can be long where there is none.
const timeout = time.Minute

// Login is a name with a password, or else a bearer token.
type Login struct {
	Username, Password, Token string

	expires time.Time
}

// service is some hosts of one cloud. logIn takes a client that can reach them.
type service struct {
	provider, scheme string
	hosts            *regexp.Regexp
	logIn            func(ctx context.Context, host string, client *http.Client) (Login, error)
}

var services = []service{
	{"aws", address.OCI, ecrHost, logInToECR},
	{"aws", address.OCI, regexp.MustCompile(`^public\.ecr\.aws$`), needsNoLogin},
	{"gcp", address.OCI, regexp.MustCompile(`^(([a-z0-9-]+\.)?gcr\.io|[a-z0-9-]+-docker\.pkg\.dev)$`), logInToArtifactRegistry},
	{"azure", address.OCI, regexp.MustCompile(`^([a-z0-9-]+\.)+azurecr\.(io|cn|us)$`), logInToACR},
	{"azure", address.HTTPS, regexp.MustCompile(`^(dev\.azure\.com|[a-z0-9-]+\.visualstudio\.com)$`), logInToDevOps},
}

func needsNoLogin(context.Context, string, *http.Client) (Login, error) { return Login{}, nil }

func serviceAt(provider string, to address.Address) (found service, host string, err error) {
	host = strings.TrimSuffix(to.HostPort(), ":443")
	for _, s := range services {
		if s.provider == provider && s.scheme == to.Scheme && s.hosts.MatchString(host) {
			return s, host, nil
		}
	}
	return found, host, fmt.Errorf("the provider %s is not used for it, since a cloud's tokens go only to its own registries, and to Azure DevOps over https", provider)
}

// Check returns why a provider's tokens may not go to an address, if so.
func Check(provider string, to address.Address) error {
	_, _, err := serviceAt(provider, to)
	return err
}

// session is the login at one host.
type session struct {
	// busy holds a token while the login is used or renewed.
	busy    chan struct{}
	login   Login
	renewAt time.Time
}

// sessions is shared by all sources, as the pod's identity is. A thousand charts then cost one login.
var sessions sync.Map

// LogIn returns a login, which it renews once half of its life has passed.
func LogIn(ctx context.Context, provider string, to address.Address, client *http.Client) (Login, error) {
	at, host, err := serviceAt(provider, to)
	if err != nil {
		return Login{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	found, _ := sessions.LoadOrStore(host, &session{busy: make(chan struct{}, 1)})
	s := found.(*session)
	select {
	case s.busy <- struct{}{}:
		defer func() { <-s.busy }()
	case <-ctx.Done():
		return Login{}, ctx.Err()
	}
	if time.Now().Before(s.renewAt) {
		return s.login, nil
	}
	login, err := at.logIn(ctx, host, client)
	if err == nil {
		s.login, s.renewAt = login, time.Now().Add(time.Until(login.expires)/2)
	} else if time.Now().After(s.login.expires) {
		return Login{}, err
	}
	return s.login, nil
}

// refused stands for a token service's answer, which can quote the request and differs each time.
func refused(status int, code string) error {
	return fmt.Errorf("its token service answered %d %s", status, prose.Line(cmp.Or(code, http.StatusText(status)), 100))
}
