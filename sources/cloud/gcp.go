package cloud

import (
	"context"
	"errors"
	"net/http"

	"cloud.google.com/go/auth"
	"cloud.google.com/go/auth/credentials"
)

func logInToArtifactRegistry(ctx context.Context, _ string, _ *http.Client) (Login, error) {
	identity, err := credentials.DetectDefault(&credentials.DetectOptions{Scopes: []string{"https://www.googleapis.com/auth/cloud-platform"}})
	if err != nil {
		return Login{}, err
	}
	token, err := identity.Token(ctx)
	if fault, ok := errors.AsType[*auth.Error](err); ok && fault.Response != nil {
		return Login{}, refused(fault.Response.StatusCode, "")
	}
	if err != nil {
		return Login{}, err
	}
	return Login{Username: "oauth2accesstoken", Password: token.Value, expires: token.Expiry}, nil
}
