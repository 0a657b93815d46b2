package notify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/bradleyfalzon/ghinstallation/v2"
	"sigs.k8s.io/yaml"

	"github.com/holdfast-gitops/holdfast/agent/config"
)

// keys say where a receiver is, and how to log in. They have the names that they have in a Secret.
type keys map[string]string

var keyReference = regexp.MustCompile(`\$[\w-]+`)

func (n *Notifier) keysOf(to config.Notification) (all keys, err error) {
	var secret map[string][]byte
	isNeeded := !to.Declared.RefersToKeys || slices.ContainsFunc(slices.Collect(maps.Values(to.Declared.Values)), keyReference.MatchString)
	if to.Secret != "" && isNeeded {
		if secret, err = n.options.Secret(n.ctx, to.Declared.Reader, to.Secret); err != nil {
			return nil, err
		}
	}
	all = keys{}
	maps.Copy(all, to.Declared.Values)
	if !to.Declared.RefersToKeys {
		for key, value := range secret {
			all[key] = strings.TrimSpace(string(value))
		}
		return all, nil
	}
	for key, value := range all {
		all[key] = keyReference.ReplaceAllStringFunc(value, func(reference string) string {
			if secret[reference[1:]] == nil {
				err = fmt.Errorf("the Secret %s has no key named %s", to.Secret, reference[1:])
			}
			return strings.TrimSpace(string(secret[reference[1:]]))
		})
	}
	return all, err
}

// url is the key of that name. Other tools' Secrets call it address.
func (k keys) url() string { return cmp.Or(k["url"], k["address"]) }

// header reads the key headers, which has any number as YAML, and the keys that are one each.
func (k keys) header() (http.Header, error) {
	var more map[string]string
	if yaml.Unmarshal([]byte(k["headers"]), &more) != nil {
		return nil, errors.New("its key headers is no mapping of texts")
	}
	header := http.Header{}
	for name, value := range more {
		header.Set(name, value)
	}
	for key, value := range k {
		if name, isHeader := strings.CutPrefix(key, config.HeaderKey); isHeader {
			header.Set(name, value)
		}
	}
	if k["username"] != "" && k["password"] != "" {
		(&http.Request{Header: header}).SetBasicAuth(k["username"], k["password"])
	}
	return header, nil
}

// nameOf leaves out the URL, which is the secret of a chat's webhook.
func nameOf(to config.Notification) string {
	if to.Secret == "" {
		return "the receiver"
	}
	return "the receiver in Secret " + to.Secret
}

const appKey = "githubAppPrivateKey"

// app is one installation of a GitHub App.
type app struct {
	id, installation int64
	key, api         string
}

func (n *Notifier) tokenOfApp(k keys, api string) (string, error) {
	id, idErr := strconv.ParseInt(k["githubAppID"], 10, 64)
	installation, installationErr := strconv.ParseInt(k["githubAppInstallationID"], 10, 64)
	transport, keyErr := n.apps.Get(app{id, installation, k[appKey], api}, func() (*ghinstallation.Transport, error) {
		transport, err := ghinstallation.New(http.DefaultTransport, id, installation, []byte(k[appKey]))
		if err == nil {
			transport.BaseURL, transport.Client = api, n.client
		}
		return transport, err
	})
	if cmp.Or(idErr, installationErr, keyErr) != nil {
		return "", fmt.Errorf("githubAppID and githubAppInstallationID must be numbers, and %s a PEM key", appKey)
	}
	ctx, cancel := context.WithTimeout(n.ctx, requestTimeout)
	defer cancel()
	token, err := transport.Token(ctx)
	if refused, ok := errors.AsType[*ghinstallation.HTTPError](err); ok && refused.Response != nil {
		_ = refused.Response.Body.Close()
		return "", passing{fmt.Errorf("GitHub gives its App no token: %s", refused.Response.Status)}
	}
	if err != nil {
		return "", passing{errors.New("cannot get a token for its GitHub App")}
	}
	return token, nil
}

// passing marks a failure to make a request that another try may mend.
type passing struct{ error }
