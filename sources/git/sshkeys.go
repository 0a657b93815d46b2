package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/holdfast-gitops/holdfast/sources/wire"
)

// sshConfig also returns what to call once the handshake is over.
func (s *Source) sshConfig(ctx context.Context) (config *ssh.ClientConfig, release func(), err error) {
	hosts, err := s.knownHosts()
	if err != nil {
		return nil, nil, err
	}
	config = &ssh.ClientConfig{
		User: cmp.Or(s.Address.User.Username(), s.Web.Credentials().Get(wire.KeyUsername), "git"),
		// Left to itself, the server may choose a type of key that is not on file.
		HostKeyAlgorithms: hosts.HostKeyAlgorithms(s.Address.HostPort()),
		HostKeyCallback: func(host string, remote net.Addr, key ssh.PublicKey) error {
			if hosts.HostKeyCallback()(host, remote, key) != nil {
				return wire.AccessError(fmt.Sprintf("the host key of %s is %s %s, which known_hosts does not have for it", knownhosts.Normalize(host), key.Type(), ssh.FingerprintSHA256(key)))
			}
			return nil
		},
	}
	signers, release, err := s.identities(ctx)
	if config.Auth = []ssh.AuthMethod{ssh.PublicKeys(signers...)}; err == nil && len(signers) == 0 {
		release()
		err = wire.AccessError("SSH needs a private key: put it in the credentials as " + wire.KeyIdentity)
	}
	return config, release, err
}

func explainHandshake(err error) error {
	if refused, ok := errors.AsType[wire.AccessError](err); ok {
		return refused
	}
	// The library has no type for this.
	if strings.Contains(err.Error(), "unable to authenticate") {
		return wire.AccessError("the server refused the SSH key")
	}
	return err
}

func (s *Source) knownHosts() (*knownhosts.HostKeyDB, error) {
	var files []string
	if text := s.Web.Credentials().Get(wire.KeyKnownHosts); text != "" {
		// The library reads only files.
		files = []string{filepath.Join(s.CacheDir, wire.KeyKnownHosts)}
		if err := cmp.Or(os.MkdirAll(s.CacheDir, 0o700), os.WriteFile(files[0], []byte(text), 0o600)); err != nil {
			return nil, err
		}
	} else if s.Ambient {
		files = slices.DeleteFunc([]string{inSSHFolder("known_hosts"), "/etc/ssh/ssh_known_hosts"}, func(name string) bool {
			_, err := os.Stat(name)
			return err != nil
		})
	}
	if len(files) == 0 {
		return nil, wire.AccessError("the server's host key cannot be checked: put it in the credentials as " + wire.KeyKnownHosts)
	}
	hosts, err := knownhosts.NewDB(files...)
	if err != nil {
		return nil, errors.New(strings.ReplaceAll(err.Error(), s.CacheDir+"/", ""))
	}
	return hosts, nil
}

func inSSHFolder(name string) string {
	home, _ := os.UserHomeDir()
	return filepath.Join(cmp.Or(home, "/"), ".ssh", name)
}

func (s *Source) identities(ctx context.Context) (signers []ssh.Signer, release func(), err error) {
	if release = func() {}; s.Web.Credentials().Has(wire.KeyIdentity) {
		signer, err := s.Web.Credentials().SSHSigner()
		return []ssh.Signer{signer}, release, err
	}
	if !s.Ambient {
		return nil, release, nil
	}
	if conn, err := new(net.Dialer).DialContext(ctx, "unix", os.Getenv("SSH_AUTH_SOCK")); err == nil {
		unwatch := context.AfterFunc(ctx, func() { _ = conn.Close() })
		release = func() { unwatch(); _ = conn.Close() }
		signers, _ = agent.NewClient(conn).Signers() // The files may still serve.
	}
	for _, name := range []string{"id_ed25519", "id_ecdsa", "id_rsa"} {
		content, _ := os.ReadFile(inSSHFolder(name)) // Most people have only one of these.
		if signer, err := ssh.ParsePrivateKey(content); err == nil {
			signers = append(signers, signer)
		}
	}
	return signers, release, nil
}
