package cli

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"

	"github.com/spf13/pflag"

	"github.com/holdfast-gitops/holdfast/internal/above/install"
	"github.com/holdfast-gitops/holdfast/internal/below/address"
	"github.com/holdfast-gitops/holdfast/internal/below/files"
	"github.com/holdfast-gitops/holdfast/internal/below/prose"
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
	f.StringArrayVar(&k.signers, "verify-key-file", nil, "a PGP or SSH public key that may sign revisions")
	f.StringArrayVar(&k.sopsKeys, "sops-key-file", nil, "an age or PGP private key, for the Secret NAME-sops")
	f.StringVar(&k.webhookToken, "webhook-token-file", "", "a file with the secret of push webhooks")
}

// secrets reads the files, and has the settings refer to their Secrets.
func (k keyFiles) secrets(s *install.Settings) (map[string]map[string][]byte, error) {
	git, gitErr := k.gitSecret(s)
	signers, signersErr := readKeys(k.signers, ".sshpub")
	sopsKeys, sopsErr := readKeys(k.sopsKeys, ".agekey")
	hook := map[string][]byte{}
	err := cmp.Or(gitErr, signersErr, sopsErr, readInto(hook, "token", k.webhookToken))
	if err == nil && len(git) > 0 {
		s.Flags["secret"] = s.Name + "-git"
		if _, err = sources.ParseCredentials(git); err != nil {
			err = fmt.Errorf("the credentials: %w", err)
		}
	}
	if err == nil && len(signers) > 0 {
		s.Flags["verify-secret"] = s.Name + "-signers"
		if _, err = sources.ParseSigners(signers); err != nil {
			err = fmt.Errorf("--verify-key-file: %w", err)
		}
	}
	all := map[string]map[string][]byte{s.Name + "-git": git, s.Name + "-signers": signers, s.Name + "-sops": sopsKeys, s.Name + "-webhook": hook}
	maps.DeleteFunc(all, func(_ string, data map[string][]byte) bool { return len(data) == 0 })
	return all, err
}

func (k keyFiles) gitSecret(s *install.Settings) (data map[string][]byte, err error) {
	if data = map[string][]byte{}; k.dir != "" {
		data, err = files.ReadDir(k.dir)
	}
	// Credentials in the URL would show in the Deployment.
	if repo, _ := address.Parse(s.Flags["repo"]); repo.Query != "" {
		return nil, errors.New("--repo has a query, which would show in the Deployment; give credentials as files")
	} else if repo.User != nil && repo.Scheme != address.SSH {
		password, _ := repo.User.Password()
		data["username"], data["password"], s.Flags["repo"] = []byte(repo.User.Username()), []byte(cmp.Or(password, "x-oauth-basic")), repo.URL().String()
	}
	if k.username != "" {
		data["username"] = []byte(k.username)
	}
	for key, file := range k.credentials {
		err = cmp.Or(err, readInto(data, key, *file))
	}
	if data["identity"] != nil && data["known_hosts"] == nil {
		err = cmp.Or(err, errors.New("--identity-file needs --known-hosts-file; ssh-keyscan makes one"))
	}
	return data, err
}

func readInto(data map[string][]byte, key, file string) (err error) {
	if file != "" {
		data[key], err = os.ReadFile(file)
	}
	return err
}

// readKeys names PGP keys *.asc, and others by the suffix.
func readKeys(names []string, suffix string) (map[string][]byte, error) {
	data := map[string][]byte{}
	for i, name := range names {
		content, err := os.ReadFile(name)
		if err != nil {
			return nil, err
		}
		if bytes.Contains(prose.Decode(content), []byte("-----BEGIN PGP")) {
			data[fmt.Sprintf("key-%d.asc", i+1)] = content
		} else {
			data[fmt.Sprintf("key-%d%s", i+1, suffix)] = content
		}
	}
	return data, nil
}
