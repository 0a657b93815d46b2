package wire

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/bradleyfalzon/ghinstallation/v2"
	"github.com/golang-jwt/jwt/v4"
)

// githubApp gets the tokens of one installation.
type githubApp struct {
	self *ghinstallation.AppsTransport
	// id is the installation's. If it is zero, it is looked up by owner.
	id    int64
	owner string
	// installation keeps a token until it expires. It is nil before the first.
	installation *ghinstallation.Transport
}

func newGitHubApp(w *Web) (*githubApp, error) {
	c := w.credentials
	appID, appErr := strconv.ParseInt(cmp.Or(c.Get(keyApp), "0"), 10, 64)
	id, idErr := strconv.ParseInt(cmp.Or(c.Get(keyInstallation), "0"), 10, 64)
	key, keyErr := jwt.ParseRSAPrivateKeyFromPEM([]byte(c.Get(keyAppKey)))
	signer := appSigner{ghinstallation.NewRSASigner(jwt.SigningMethodRS256, key), cmp.Or(c.Get(keyAppClient), c.Get(keyApp))}
	self, err := ghinstallation.NewAppsTransportWithOptions(w, appID, ghinstallation.WithSigner(signer))
	if cmp.Or(appErr, idErr, keyErr, err) != nil {
		return nil, fmt.Errorf("%s and %s must be numbers, and %s a PEM key", keyApp, keyInstallation, keyAppKey)
	}
	if !strings.EqualFold(w.origin.Host, "github.com") {
		self.BaseURL = w.origin.Scheme + "://" + w.origin.Host + "/api/v3"
	}
	self.BaseURL = strings.TrimSuffix(cmp.Or(c.Get(keyAppURL), self.BaseURL), "/")
	return &githubApp{self: self, id: id, owner: c.Get(keyOwner)}, nil
}

// appSigner names the issuer itself, since the library knows only an App's number, and GitHub takes its client ID too.
type appSigner struct {
	ghinstallation.Signer
	issuer string
}

func (s appSigner) Sign(claims jwt.Claims) (string, error) {
	if registered, ok := claims.(*jwt.RegisteredClaims); ok {
		registered.Issuer = s.issuer
	}
	return s.Signer.Sign(claims)
}

// forget is for a token that may have been revoked, or an App that may have been installed anew.
func (a *githubApp) forget() { a.installation = nil }

func (a *githubApp) token(ctx context.Context) (string, error) {
	if a.installation == nil {
		id, err := a.installationID(ctx)
		if err != nil {
			return "", err
		}
		a.installation = ghinstallation.NewFromAppsTransport(a.self, id)
	}
	token, err := a.installation.Token(ctx)
	if refused, ok := errors.AsType[*ghinstallation.HTTPError](err); ok && refused.Response != nil {
		_ = refused.Response.Body.Close()
		a.forget()
		return "", refusalIn(refused.Response)
	}
	return token, err
}

func (a *githubApp) installationID(ctx context.Context) (int64, error) {
	if a.owner == "" {
		return a.id, nil
	}
	for _, kind := range []string{"orgs", "users"} {
		if id, err := a.lookUp(ctx, kind); !IsNotFound(err) {
			return id, err
		}
	}
	return 0, AccessError(fmt.Sprintf("it is installed for no organisation or user %.100q", a.owner))
}

func (a *githubApp) lookUp(ctx context.Context, kind string) (int64, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, a.self.BaseURL+"/"+kind+"/"+url.PathEscape(a.owner)+"/installation", nil)
	if err != nil {
		return 0, fmt.Errorf("%s is not a URL", keyAppURL)
	}
	reply, err := a.self.RoundTrip(request)
	if err != nil {
		return 0, err
	}
	defer func() { _ = reply.Body.Close() }()
	if reply.StatusCode != http.StatusOK {
		return 0, refusalIn(reply)
	}
	var installation struct{ ID int64 }
	err = json.NewDecoder(reply.Body).Decode(&installation)
	return installation.ID, err
}
