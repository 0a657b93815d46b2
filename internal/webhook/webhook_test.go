package webhook

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
)

func TestOnlyAProvenCallTriggers(t *testing.T) {
	// The example in GitHub's documentation on validating deliveries.
	const secret, body, sum = "It's a Secret to Everybody", "Hello, World!", "757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
	huge := strings.Repeat("x", maxBody+1)
	for _, c := range []struct {
		secret, header, value, body string
		want                        int
	}{
		{secret, "X-Hub-Signature-256", "sha256=" + sum, body, 202},
		{secret, "X-Hub-Signature", "sha256=" + sum, body, 202},
		{secret, "X-Gitea-Signature", sum, body, 202},
		{secret, "X-Gitlab-Token", secret, body, 202},
		{secret, "Authorization", "Basic " + base64.StdEncoding.EncodeToString([]byte("azure:"+secret)), body, 202},
		{secret, "Authorization", "Basic " + base64.StdEncoding.EncodeToString([]byte(secret+":")), body, 401},
		{secret, "Authorization", secret, body, 202},
		{secret, "X-Signature", Sign([]byte(secret), nil), "", 202},
		{secret, "X-Hub-Signature-256", "sha256=" + sum, body + "!", 401},
		{secret, "X-Gitlab-Token", secret[1:], body, 401},
		{secret, "X-Other", "", body, 401},
		{"", "X-Gitlab-Token", "", body, 503},
		{secret, "X-Gitlab-Token", secret, huge, 413},
	} {
		triggered, reply := false, httptest.NewRecorder()
		request := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", io.MultiReader(strings.NewReader(c.body)))
		request.Header.Set(c.header, c.value)
		Handler{
			Tokens:  func(context.Context) []Token { return []Token{{Secret: []byte(c.secret)}} },
			Trigger: func(string) { triggered = true },
		}.ServeHTTP(reply, request)
		if reply.Code != c.want || triggered != (c.want == 202) {
			t.Errorf("%s %q gives %d, triggered %v; want %d", c.header, c.value, reply.Code, triggered, c.want)
		}
	}
}

func TestAPathProvesOnlyATokenThatAllowsIt(t *testing.T) {
	// This is the SHA-256 of "token", "name" and "namespace".
	path := fmt.Sprintf("/hook/%x", sha256.Sum256([]byte("tokennamenamespace")))
	for _, c := range []struct {
		token Token
		path  string
		want  []string
	}{
		{Token{Secret: []byte("token"), PathSalt: "namenamespace", Owner: "shop"}, path, []string{"shop"}},
		{Token{Secret: []byte("token"), PathSalt: "othernamespace"}, path, nil},
		{Token{Secret: []byte("tokennamenamespace")}, path, nil},
		{Token{PathSalt: "tokennamenamespace"}, path, nil},
	} {
		var owners []string
		Handler{
			Tokens:  func(context.Context) []Token { return []Token{{Secret: []byte("other")}, c.token} },
			Trigger: func(owner string) { owners = append(owners, owner) },
		}.ServeHTTP(httptest.NewRecorder(), httptest.NewRequestWithContext(t.Context(), http.MethodPost, c.path, nil))
		if !slices.Equal(owners, c.want) {
			t.Errorf("%+v triggers %q, want %q", c.token, owners, c.want)
		}
	}
}
