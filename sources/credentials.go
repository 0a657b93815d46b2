package sources

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/below/address"
	"github.com/holdfast-gitops/holdfast/internal/below/prose"
)

// The keys of a Secret. Flux uses the same.
const (
	keyUsername     = "username"
	keyPassword     = "password"
	keyToken        = "bearerToken"
	keyIdentity     = "identity"
	keyKnownHosts   = "known_hosts"
	keyCA           = "ca.crt"
	keyOlderCA      = "caFile"
	keyCert         = "tls.crt"
	keyCertKey      = "tls.key"
	keyDocker       = ".dockerconfigjson"
	keyApp          = "githubAppID"
	keyInstallation = "githubAppInstallationID"
	keyAppKey       = "githubAppPrivateKey"
	keyAppURL       = "githubAppBaseURL"
)

var credentialKeys = []string{
	keyUsername, keyPassword, keyToken, keyIdentity, keyKnownHosts, keyCA, keyOlderCA, keyCert, keyCertKey, keyDocker,
	keyApp, keyInstallation, keyAppKey, keyAppURL,
}

// Credentials give access to one host. They cannot be printed.
type Credentials struct {
	// values is a pointer, which fmt does not follow inside other values.
	values *map[string]string
}

// ParseCredentials reads the data of a Secret with Flux's key names.
func ParseCredentials(data map[string][]byte) (Credentials, error) {
	values := map[string]string{}
	for _, key := range credentialKeys {
		// A Secret made from a file often ends in a newline, and may come from Windows.
		if text := strings.TrimRight(strings.ReplaceAll(string(prose.Decode(data[key])), "\r\n", "\n"), "\n"); text != "" {
			values[key] = text
		}
	}
	c := Credentials{&values}
	if err := c.check(); err != nil {
		return Credentials{}, err
	}
	if len(values) == 0 {
		return Credentials{}, fmt.Errorf("it has none of the keys %s", prose.List(credentialKeys, len(credentialKeys)))
	}
	return c, nil
}

func (c Credentials) check() error {
	for _, group := range [][]string{{keyCert, keyCertKey}, {keyApp, keyInstallation, keyAppKey}} {
		if missing := slices.DeleteFunc(slices.Clone(group), c.has); len(missing) > 0 && len(missing) < len(group) {
			return fmt.Errorf("it lacks the key %s", missing[0])
		}
	}
	// With an identity, the password is its passphrase.
	if c.has(keyUsername) != c.has(keyPassword) && !c.has(keyIdentity) && !c.has(keyToken) {
		return errors.New("it needs both username and password")
	}
	if c.has(keyDocker) && !json.Valid([]byte(c.get(keyDocker))) {
		return fmt.Errorf("%s is not JSON", keyDocker)
	}
	if c.has(keyIdentity) {
		if _, err := c.signer(); err != nil {
			return err
		}
	}
	_, err := c.tls()
	return err
}

func credentialsIn(a address.Address) Credentials {
	values := map[string]string{}
	if a.User != nil && a.Scheme != address.SSH {
		values[keyUsername] = a.User.Username()
		values[keyPassword], _ = a.User.Password()
	}
	return Credentials{&values}
}

func (c Credentials) all() map[string]string {
	if c.values == nil {
		return nil
	}
	return *c.values
}

func (c Credentials) get(key string) string        { return c.all()[key] }
func (c Credentials) has(key string) bool          { return c.get(key) != "" }
func (c Credentials) equal(other Credentials) bool { return maps.Equal(c.all(), other.all()) }

// over returns c, with the other's values for the keys that it lacks.
func (c Credentials) over(other Credentials) Credentials {
	values := map[string]string{}
	maps.Copy(values, other.all())
	maps.Copy(values, c.all())
	return Credentials{&values}
}

// trust returns only what identifies servers, which may be used with any host.
func (c Credentials) trust() Credentials {
	return Credentials{&map[string]string{keyCA: c.get(keyCA), keyOlderCA: c.get(keyOlderCA), keyKnownHosts: c.get(keyKnownHosts)}}
}

func (c Credentials) tls() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if authorities := strings.TrimSpace(c.get(keyCA) + "\n" + c.get(keyOlderCA)); authorities != "" {
		if config.RootCAs, _ = x509.SystemCertPool(); config.RootCAs == nil {
			config.RootCAs = x509.NewCertPool()
		}
		if !config.RootCAs.AppendCertsFromPEM([]byte(authorities)) {
			return nil, fmt.Errorf("%s holds no PEM certificate", keyCA)
		}
	}
	if c.has(keyCert) {
		pair, err := tls.X509KeyPair([]byte(c.get(keyCert)), []byte(c.get(keyCertKey)))
		if err != nil {
			return nil, fmt.Errorf("%s and %s are not a PEM certificate and its key", keyCert, keyCertKey)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// Format prints a placeholder for every verb.
func (Credentials) Format(f fmt.State, _ rune) { _, _ = f.Write([]byte("[credentials]")) }
