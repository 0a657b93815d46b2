package login

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"
)

// A browser keeps 4 KiB in one cookie, and a person may be in hundreds of groups.
const (
	chunkSize = 3800
	maxChunks = 4
)

// jar seals values into cookies that only the page's replicas can read or make.
type jar struct {
	aead     cipher.AEAD
	isSecure bool
}

func newJar(secret []byte, public *url.URL) (jar, error) {
	key, err := hkdf.Key(sha256.New, secret, nil, "holdfast cookies of "+public.String(), 32)
	if err != nil {
		return jar{}, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return jar{}, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	return jar{aead: aead, isSecure: public.Scheme == "https"}, err
}

// nameOf has the prefix with which a browser lets no other host set the cookie.
func (j jar) nameOf(name string, chunk int) string {
	if name = fmt.Sprintf("holdfast-%s-%d", name, chunk); j.isSecure {
		return "__Host-" + name
	}
	return name
}

type sealed[T any] struct {
	Value   T         `json:"value"`
	Expires time.Time `json:"expires"`
}

func put[T any](j jar, w http.ResponseWriter, name string, value T, expires time.Time) error {
	plain, err := json.Marshal(sealed[T]{value, expires})
	if err != nil {
		return err
	}
	text := base64.RawURLEncoding.EncodeToString(j.aead.Seal(nil, nil, plain, []byte(name)))
	if len(text) > chunkSize*maxChunks {
		return errors.New("you are in more groups than a session can hold; have the provider send fewer")
	}
	j.write(w, name, text, expires)
	return nil
}

func (j jar) write(w http.ResponseWriter, name, text string, expires time.Time) {
	for i := range maxChunks {
		//nolint:gosec // It lacks Secure only on loopback.
		cookie := &http.Cookie{Name: j.nameOf(name, i), Value: text[:min(len(text), chunkSize)], Path: "/", Expires: expires, Secure: j.isSecure, HttpOnly: true, SameSite: http.SameSiteLaxMode}
		if text = text[len(cookie.Value):]; cookie.Value == "" {
			cookie.MaxAge = -1
		}
		http.SetCookie(w, cookie)
	}
}

func (j jar) remove(w http.ResponseWriter, name string) { j.write(w, name, "", time.Time{}) }

// get fails for a cookie that is missing, altered, made under another name, or past its time.
func get[T any](j jar, r *http.Request, name string) (found sealed[T], ok bool) {
	var text string
	for i := range maxChunks {
		if cookie, err := r.Cookie(j.nameOf(name, i)); err == nil {
			text += cookie.Value
		}
	}
	raw, err := base64.RawURLEncoding.Strict().DecodeString(text)
	if err != nil {
		return found, false
	}
	plain, err := j.aead.Open(nil, nil, raw, []byte(name))
	return found, err == nil && json.Unmarshal(plain, &found) == nil && time.Now().Before(found.Expires)
}
