package cli

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/holdfast-gitops/holdfast/agent/units/declared"

	"github.com/spf13/pflag"

	"github.com/holdfast-gitops/holdfast/cmd/holdfast/install"
	"github.com/holdfast-gitops/holdfast/internal/address"
	"github.com/holdfast-gitops/holdfast/internal/files"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/sources"
)

// keyFiles are the flags from which install makes Secrets. They name files,
// since an argument shows in the process list.
type keyFiles struct {
	username, dir, webhookToken string
	// credentials has a file for some of the Secret's keys.
	credentials       map[string]*string
	signers, sopsKeys []string
}

func (k *keyFiles) addFlags(f *pflag.FlagSet) {
	f.StringVar(&k.username, "git-username", "", "the user name for the repository")
	k.credentials = map[string]*string{
		"password":    f.String("password-file", "", "a file with its password or access token"),
		"bearerToken": f.String("bearer-token-file", "", "a file with a bearer token"),
		"identity":    f.String("identity-file", "", "an SSH private key"),
		"known_hosts": f.String("known-hosts-file", "", "the SSH server's host keys"),
		"ca.crt":      f.String("ca-file", "", "the certificate of the server's authority"),
	}
	f.StringVar(&k.dir, "secret-dir", "", "a folder with any keys of the credentials, as files")
	f.StringArrayVar(&k.signers, "verify-key-file", nil, "a PGP, SSH or cosign public key that may sign revisions")
	f.StringArrayVar(&k.sopsKeys, "sops-key-file", nil, "an age or PGP private key, for the Secret NAME-sops")
	f.StringVar(&k.webhookToken, "webhook-token-file", "", "a file with the secret of push webhooks")
}

// secrets reads the files, and has the settings refer to their Secrets. Stored are the credentials of an earlier install.
func (k keyFiles) secrets(s *install.Settings, given *pflag.FlagSet, stored map[string][]byte) (map[string]map[string][]byte, error) {
	git, gitErr := k.gitSecret(s, stored)
	signers, signersErr := readKeys(k.signers, ".sshpub")
	sopsKeys, sopsErr := readKeys(k.sopsKeys, ".agekey")
	hook := map[string][]byte{}
	if err := cmp.Or(gitErr, signersErr, sopsErr, readInto(hook, "token", k.webhookToken)); err != nil {
		return nil, err
	}
	use := func(flag, name string) error {
		if given.Changed(flag) && s.Flags[flag] != name {
			return fmt.Errorf("--%s names a Secret of yours, so nothing may be given that install would put into its own, %s", flag, name)
		}
		s.Flags[flag] = name
		return nil
	}
	if len(git) > 0 {
		if _, err := sources.ParseCredentials(git); err != nil {
			return nil, fmt.Errorf("the credentials: %w", err)
		}
		if err := use("secret", s.Name+"-git"); err != nil {
			return nil, err
		}
	}
	if len(signers) > 0 {
		if _, err := sources.ParseSigners(signers); err != nil {
			return nil, fmt.Errorf("--verify-key-file: %w", err)
		}
		if err := use("verify-secret", s.Name+"-signers"); err != nil {
			return nil, err
		}
	}
	all := map[string]map[string][]byte{s.Name + "-git": git, s.Name + "-signers": signers, s.Name + declared.KeysSuffix: sopsKeys, s.Name + "-webhook": hook}
	maps.DeleteFunc(all, func(_ string, data map[string][]byte) bool { return len(data) == 0 })
	return all, nil
}

// tokenPassword goes with a token that is written as a URL's user.
const tokenPassword = "x-oauth-basic"

// gitSecret returns nothing if no credentials are given, and else those over the stored ones.
func (k keyFiles) gitSecret(s *install.Settings, stored map[string][]byte) (data map[string][]byte, err error) {
	data = map[string][]byte{}
	if k.dir != "" {
		data, err = files.ReadDir(k.dir)
	}
	for key, file := range k.credentials {
		err = cmp.Or(err, readInto(data, key, *file))
	}
	if err := cmp.Or(err, takeFromURL(s, data, stored)); err != nil {
		return nil, err
	}
	if k.username != "" {
		data["username"] = []byte(k.username)
	}
	if len(data) == 0 {
		return nil, nil
	}
	data = over(data, stored)
	if data["identity"] != nil && data["known_hosts"] == nil {
		return nil, errors.New("--identity-file needs --known-hosts-file; ssh-keyscan makes one")
	}
	return data, nil
}

// takeFromURL moves credentials out of --repo, where they would show in the Deployment.
func takeFromURL(s *install.Settings, data, stored map[string][]byte) error {
	repo, _ := address.Parse(s.Flags["repo"])
	if repo.Query != "" {
		return errors.New("--repo has a query, which would show in the Deployment; give credentials as files")
	}
	if repo.User == nil || repo.Scheme == address.SSH {
		return nil
	}
	s.Flags["repo"] = repo.URL().String()
	user := []byte(repo.User.Username())
	password, _ := repo.User.Password()
	// Azure DevOps and Bitbucket put a mere name there. It is a token only if nothing else could log in.
	hasOwnSecret := s.Flags["secret"] != "" && s.Flags["secret"] != s.Name+"-git"
	hasStoredLogin := loginOf(stored) != nil && string(stored["password"]) != tokenPassword
	switch {
	case password != "":
		data["username"] = user
		if data["password"] == nil {
			data["password"] = []byte(password)
		}
	case data["password"] != nil && data["username"] == nil:
		data["username"] = user
	case loginOf(data) == nil && !hasOwnSecret && !hasStoredLogin && s.Flags["provider"] == "":
		data["username"], data["password"] = user, []byte(tokenPassword)
	}
	return nil
}

// logins are the ways to say who the agent is. The first key of each tells that it is in use.
var logins = [][]string{
	{"identity", "password"},
	{"githubAppID", "githubAppInstallationID", "githubAppInstallationOwner", "githubAppPrivateKey", "githubAppBaseURL"},
	{"bearerToken"},
	{".dockerconfigjson"},
	{"password", "username"},
}

func loginOf(data map[string][]byte) []string {
	for _, keys := range logins {
		if data[keys[0]] != nil {
			return keys
		}
	}
	return nil
}

// over keeps the stored keys that are not given anew, but for those of a login that is replaced.
func over(given, stored map[string][]byte) map[string][]byte {
	all := map[string][]byte{}
	maps.Copy(all, stored)
	if login := loginOf(given); login != nil {
		for _, key := range slices.Concat(logins...) {
			delete(all, key)
		}
		hasNewPassword := login[0] == "password" && stored["username"] != nil && string(stored["password"]) != tokenPassword
		if hasNewPassword {
			all["username"] = stored["username"]
		}
	}
	maps.Copy(all, given)
	return all
}

func readInto(data map[string][]byte, key, file string) (err error) {
	if file != "" {
		data[key], err = os.ReadFile(file)
	}
	return err
}

// readKeys names PGP keys *.asc, cosign's *.pub, and others by the suffix.
func readKeys(names []string, suffix string) (map[string][]byte, error) {
	data := map[string][]byte{}
	for i, name := range names {
		content, err := os.ReadFile(name)
		if err != nil {
			return nil, err
		}
		ending := suffix
		if text := prose.Decode(content); bytes.Contains(text, []byte("-----BEGIN PGP")) {
			ending = ".asc"
		} else if bytes.Contains(text, []byte("-----BEGIN PUBLIC KEY")) {
			ending = ".pub"
		}
		data[fmt.Sprintf("key-%d%s", i+1, ending)] = content
	}
	return data, nil
}
