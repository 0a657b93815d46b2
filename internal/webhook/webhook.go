// Package webhook receives the calls that git hosts make after a push. It reads
// nothing in them but their proof of the shared secret.
package webhook

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"net/http"
	"strings"
)

// maxBody is GitHub's own limit.
const maxBody = 25 << 20

// SignatureHeader carries the generic form, as Sign writes it.
const SignatureHeader = "X-Signature"

// signatureHeaders carry an HMAC of the body: GitHub's, Gitea's, Forgejo's,
// Bitbucket's and the generic one.
var signatureHeaders = []string{"X-Hub-Signature-256", "X-Gitea-Signature", "X-Forgejo-Signature", "X-Hub-Signature", SignatureHeader}

// Sign returns the generic signature of a body.
func Sign(secret, body []byte) string {
	mac := hmac.New(sha256.New, secret)
	mac.Write(body)
	return "sha256=" + hex.EncodeToString(mac.Sum(nil))
}

// Handler calls Trigger for each POST that proves the secret.
type Handler struct {
	// Secret is called for each request, so that it can rotate.
	Secret  func(context.Context) ([]byte, error)
	Trigger func(*http.Request) error
}

func (h Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	code := h.answer(w, r)
	http.Error(w, http.StatusText(code), code)
}

func (h Handler) answer(w http.ResponseWriter, r *http.Request) int {
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		return http.StatusMethodNotAllowed
	}
	secret, err := h.Secret(r.Context())
	if err != nil || len(secret) == 0 {
		return http.StatusServiceUnavailable
	}
	if r.ContentLength > maxBody {
		return http.StatusRequestEntityTooLarge
	}
	mac := hmac.New(sha256.New, secret)
	_, err = io.Copy(mac, http.MaxBytesReader(w, r.Body, maxBody))
	switch _, tooLarge := errors.AsType[*http.MaxBytesError](err); {
	case tooLarge:
		return http.StatusRequestEntityTooLarge
	case err != nil:
		return http.StatusBadRequest
	case !isProven(r.Header, secret, mac.Sum(nil)):
		return http.StatusUnauthorized
	case h.Trigger(r) != nil:
		return http.StatusBadGateway
	default:
		return http.StatusAccepted
	}
}

func isProven(header http.Header, secret, sum []byte) bool {
	// GitLab sends the secret itself. Hashing both hides its length too.
	given, wanted := sha256.Sum256([]byte(header.Get("X-Gitlab-Token"))), sha256.Sum256(secret)
	proven := hmac.Equal(given[:], wanted[:])
	for _, name := range signatureHeaders {
		signature, err := hex.DecodeString(strings.TrimPrefix(header.Get(name), "sha256="))
		proven = err == nil && hmac.Equal(signature, sum) || proven
	}
	return proven
}
