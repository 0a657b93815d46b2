package cloud

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
)

const (
	// devOpsScope has the fixed ID of Azure DevOps.
	devOpsScope = "499b84ac-1321-427f-aa17-267ca6975798/.default"
	// acrScope gives a token that is good for registries alone.
	acrScope = "https://containerregistry.azure.net/.default"
	// acrUser tells ACR that the password is a refresh token, which lasts for acrLife.
	acrUser = "00000000-0000-0000-0000-000000000000"
	acrLife = 3 * time.Hour
)

// azureIdentity is kept, since it remembers which of its ways has worked.
var azureIdentity = sync.OnceValues(func() (*azidentity.DefaultAzureCredential, error) { return azidentity.NewDefaultAzureCredential(nil) })

func entraToken(ctx context.Context, scope string) (azcore.AccessToken, error) {
	identity, err := azureIdentity()
	if err != nil {
		return azcore.AccessToken{}, err
	}
	token, err := identity.GetToken(ctx, policy.TokenRequestOptions{Scopes: []string{scope}})
	if fault, ok := errors.AsType[*azidentity.AuthenticationFailedError](err); ok && fault.RawResponse != nil {
		return token, refused(fault.RawResponse.StatusCode, "")
	}
	return token, err
}

func logInToDevOps(ctx context.Context, _ string, _ *http.Client) (Login, error) {
	token, err := entraToken(ctx, devOpsScope)
	return Login{Token: token.Token, expires: token.ExpiresOn}, err
}

// logInToACR trades a token of Entra for one of the registry's own.
func logInToACR(ctx context.Context, host string, client *http.Client) (Login, error) {
	token, err := entraToken(ctx, acrScope)
	if err != nil {
		return Login{}, err
	}
	form := url.Values{"grant_type": {"access_token"}, "service": {host}, "access_token": {token.Token}}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "https://"+host+"/oauth2/exchange", strings.NewReader(form.Encode()))
	if err != nil {
		return Login{}, err
	}
	// Without this, a redirect cannot take the token elsewhere.
	request.GetBody = nil
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	reply, err := client.Do(request)
	if err != nil {
		return Login{}, err
	}
	defer func() { _ = reply.Body.Close() }()
	if reply.StatusCode != http.StatusOK {
		return Login{}, refused(reply.StatusCode, "")
	}
	var granted struct {
		Token string `json:"refresh_token"`
	}
	if json.NewDecoder(reply.Body).Decode(&granted) != nil || granted.Token == "" {
		return Login{}, errors.New("the registry gave no token")
	}
	return Login{Username: acrUser, Password: granted.Token, expires: time.Now().Add(min(acrLife, time.Until(token.ExpiresOn)))}, nil
}
