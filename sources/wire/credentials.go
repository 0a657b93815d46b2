package wire

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/holdfast-gitops/holdfast/internal/address"
	"github.com/holdfast-gitops/holdfast/internal/prose"
)

// The keys of a Secret. Other tools use the same.
const (
	KeyUsername     = "username"
	KeyPassword     = "password"
	KeyToken        = "bearerToken"
	KeyIdentity     = "identity"
	KeyKnownHosts   = "known_hosts"
	keyCA           = "ca.crt"
	keyOlderCA      = "caFile"
	keyCert         = "tls.crt"
	keyCertKey      = "tls.key"
	KeyDocker       = ".dockerconfigjson"
	KeyPlainHTTP    = "plainHTTP"
	keyApp          = "githubAppID"
	keyAppClient    = "githubAppClientID"
	keyInstallation = "githubAppInstallationID"
	keyOwner        = "githubAppInstallationOwner"
	keyAppKey       = "githubAppPrivateKey"
	keyAppURL       = "githubAppBaseURL"
)

var credentialKeys = []string{
	KeyUsername, KeyPassword, KeyToken, KeyIdentity, KeyKnownHosts, keyCA, keyOlderCA, keyCert, keyCertKey, KeyDocker, KeyPlainHTTP,
	keyApp, keyAppClient, keyInstallation, keyOwner, keyAppKey, keyAppURL,
}

// Credentials give access to one host. They cannot be printed.
type Credentials struct {
	// values is a pointer, which fmt does not follow inside other values.
	values *map[string]string
}

// ParseCredentials reads the data of a Secret by the usual names of its keys.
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
	app, installation := keyApp, keyInstallation
	if c.Has(keyAppClient) {
		app = keyAppClient
	}
	if c.Has(keyOwner) {
		installation = keyOwner
	}
	if c.Has(keyOwner) && c.Has(keyInstallation) {
		return fmt.Errorf("it has both %s and %s, and needs one", keyInstallation, keyOwner)
	}
	for _, group := range [][]string{{keyCert, keyCertKey}, {app, installation, keyAppKey}} {
		if missing := slices.DeleteFunc(slices.Clone(group), c.Has); len(missing) > 0 && len(missing) < len(group) {
			return fmt.Errorf("it lacks the key %s", missing[0])
		}
	}
	// With an identity, the password is its passphrase.
	if c.Has(KeyUsername) != c.Has(KeyPassword) && !c.Has(KeyIdentity) && !c.Has(KeyToken) {
		return errors.New("it needs both username and password")
	}
	if c.Has(KeyDocker) && !json.Valid([]byte(c.Get(KeyDocker))) {
		return fmt.Errorf("%s is not JSON", KeyDocker)
	}
	if c.Has(KeyIdentity) {
		if _, err := c.SSHSigner(); err != nil {
			return err
		}
	}
	_, err := c.tls()
	return err
}

func credentialsIn(a address.Address) Credentials {
	values := map[string]string{}
	if a.User != nil && a.Scheme != address.SSH {
		values[KeyUsername] = a.User.Username()
		values[KeyPassword], _ = a.User.Password()
	}
	return Credentials{&values}
}

func (c Credentials) all() map[string]string {
	if c.values == nil {
		return nil
	}
	return *c.values
}

// Get returns a key's value, or "".
func (c Credentials) Get(key string) string { return c.all()[key] }

// Has reports whether a key has a value.
func (c Credentials) Has(key string) bool { return c.Get(key) != "" }

// nameSomeone reports whether they say who the client is.
func (c Credentials) nameSomeone() bool {
	return slices.ContainsFunc([]string{KeyPassword, KeyToken, KeyIdentity, KeyDocker, keyApp, keyAppClient}, c.Has)
}

func (c Credentials) equal(other Credentials) bool { return maps.Equal(c.all(), other.all()) }

// over returns c, with the other's values for the keys that it lacks.
func (c Credentials) over(other Credentials) Credentials {
	values := map[string]string{}
	maps.Copy(values, other.all())
	maps.Copy(values, c.all())
	return Credentials{&values}
}

// Trust returns only what identifies servers, which may be used with any host.
func (c Credentials) Trust() Credentials {
	return Credentials{&map[string]string{keyCA: c.Get(keyCA), keyOlderCA: c.Get(keyOlderCA), KeyKnownHosts: c.Get(KeyKnownHosts)}}
}

func (c Credentials) tls() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if authorities := strings.TrimSpace(c.Get(keyCA) + "\n" + c.Get(keyOlderCA)); authorities != "" {
		if config.RootCAs, _ = x509.SystemCertPool(); config.RootCAs == nil {
			config.RootCAs = x509.NewCertPool()
		}
		if !config.RootCAs.AppendCertsFromPEM([]byte(authorities)) {
			return nil, fmt.Errorf("%s holds no PEM certificate", keyCA)
		}
	}
	if c.Has(keyCert) {
		pair, err := tls.X509KeyPair([]byte(c.Get(keyCert)), []byte(c.Get(keyCertKey)))
		if err != nil {
			return nil, fmt.Errorf("%s and %s are not a PEM certificate and its key", keyCert, keyCertKey)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// Format prints a placeholder for every verb.
func (Credentials) Format(f fmt.State, _ rune) { _, _ = f.Write([]byte("[credentials]")) }

// SSHSigner returns the key of the identity.
func (c Credentials) SSHSigner() (ssh.Signer, error) {
	key := []byte(c.Get(KeyIdentity))
	signer, err := ssh.ParsePrivateKey(key)
	if _, locked := errors.AsType[*ssh.PassphraseMissingError](err); locked {
		if signer, err = ssh.ParsePrivateKeyWithPassphrase(key, []byte(c.Get(KeyPassword))); err != nil {
			return nil, fmt.Errorf("%s has a passphrase, and %s is not it", KeyIdentity, KeyPassword)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%s is not an SSH private key", KeyIdentity)
	}
	return signer, nil
}
