// Package webhook receives the calls that git hosts make after a push. It reads
// nothing in them but their proof of the shared secret.
package webhook

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"net/http"
	"path"
	"slices"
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

// Token is a secret that a call may prove.
type Token struct {
	Secret []byte
	// PathSalt, if set, lets a call prove it by a path that ends in the SHA-256 of the secret and this, for senders that cannot sign.
	PathSalt string
	// Owner is passed to Trigger.
	Owner string
}

// Handler calls Trigger for each token that a POST proves.
type Handler struct {
	// Tokens is called for each request, so that they can rotate.
	Tokens  func(context.Context) []Token
	Trigger func(owner string)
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
	tokens := slices.DeleteFunc(slices.Clone(h.Tokens(r.Context())), func(t Token) bool { return len(t.Secret) == 0 })
	if len(tokens) == 0 {
		return http.StatusServiceUnavailable
	}
	if r.ContentLength > maxBody {
		return http.StatusRequestEntityTooLarge
	}
	sums, err := sumsOf(http.MaxBytesReader(w, r.Body, maxBody), tokens)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return http.StatusRequestEntityTooLarge
	}
	if err != nil {
		return http.StatusBadRequest
	}
	code := http.StatusUnauthorized
	for i, token := range tokens {
		if token.isProvenBy(r, sums[i]) {
			h.Trigger(token.Owner)
			code = http.StatusAccepted
		}
	}
	return code
}

// sumsOf returns a body's HMAC under each token, and keeps none of the body.
func sumsOf(body io.Reader, tokens []Token) (sums []hash.Hash, err error) {
	var writers []io.Writer
	for _, token := range tokens {
		mac := hmac.New(sha256.New, token.Secret)
		sums, writers = append(sums, mac), append(writers, mac)
	}
	_, err = io.Copy(io.MultiWriter(writers...), body)
	return sums, err
}

func (t Token) isProvenBy(r *http.Request, sum hash.Hash) (isProven bool) {
	// GitLab and Harbor send the secret itself, and Azure DevOps sends it as a password.
	_, password, _ := r.BasicAuth()
	for _, given := range []string{r.Header.Get("X-Gitlab-Token"), strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), password} {
		isProven = isSame([]byte(given), t.Secret) || isProven
	}
	for _, name := range signatureHeaders {
		signature, err := hex.DecodeString(strings.TrimPrefix(r.Header.Get(name), "sha256="))
		isProven = err == nil && hmac.Equal(signature, sum.Sum(nil)) || isProven
	}
	inPath := fmt.Appendf(nil, "%x", sha256.Sum256(slices.Concat(t.Secret, []byte(t.PathSalt))))
	return t.PathSalt != "" && isSame([]byte(path.Base(r.URL.Path)), inPath) || isProven
}

// isSame takes as long for any two texts. Hashing both hides their lengths too.
func isSame(a, b []byte) bool {
	given, wanted := sha256.Sum256(a), sha256.Sum256(b)
	return hmac.Equal(given[:], wanted[:])
}
