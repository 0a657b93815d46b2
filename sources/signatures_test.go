package sources

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/holdfast-gitops/holdfast/internal/testing/sandbox"
)

func TestOnlyWhatTrustedKeysHaveSignedIsReturned(t *testing.T) {
	home := must(sandbox.NewHome())
	defer home.Remove()
	// Each returns git's name for a new key, its public half, and its fingerprint.
	for format, newKey := range map[string]func(name string) (string, secret, string){
		"openpgp": func(name string) (string, secret, string) {
			id := must(home.NewPGPKey(t.Context(), name))
			return id, secret{"a.asc": must(home.Run(t.Context(), "", "gpg", "--armor", "--export", id))}, id
		},
		"ssh": func(name string) (string, secret, string) {
			file := filepath.Join(string(home), name)
			must(home.Run(t.Context(), "", "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", file))
			return file, secret{"a.sshpub": "# team\n" + string(must(os.ReadFile(file+".pub")))}, strings.Fields(must(home.Run(t.Context(), "", "ssh-keygen", "-l", "-f", file)))[1]
		},
	} {
		s := newServer(t)
		trusted, keys, _ := newKey("trusted")
		other, _, fingerprint := newKey("other")
		signed := func(key string, args ...string) string {
			must(home.Run(t.Context(), s.repo.Dir, "git", append([]string{"-c", "gpg.format=" + format, "-c", "user.signingKey=" + key}, args...)...))
			return s.git("rev-parse", "HEAD")
		}
		at := func(ref string) *Source { return newSource(t, Options{URL: s.url, Ref: ref, Signers: keys.signers}) }
		commit := []string{"commit", "--allow-empty", "--gpg-sign", "--message=Change é\n\ngpgsig in a message"}
		unsigned, source := s.commit(map[string]string{"file": "0"}), at("")
		fails(t, source, "commit "+unsigned[:7], "sandbox@localhost", "is not signed")
		signed(trusted, "tag", "--sign", "--message=1", "v1.0.0")
		signed(other, "tag", "--sign", "--message=1", "by-other")
		s.git("tag", "light")
		s.git("update-ref", "refs/tags/v9.0.0", "refs/tags/v1.0.0")
		s.expect(at("v1.0.0"), unsigned, "file", "0")
		fails(t, at("by-other"), "tag by-other", fingerprint, "not trusted")
		fails(t, at("light"), "is not signed")
		fails(t, at("semver:*"), "made under another name")

		demanding := func(ref, what string) *Source {
			return newSource(t, Options{URL: s.url, Ref: ref, Signers: func(ctx context.Context) (Signers, error) { return must(keys.signers(ctx)).InGit(what), nil }})
		}
		s.expect(demanding("v1.0.0", "tag"), unsigned, "file", "0")
		fails(t, demanding("v1.0.0", "both"), "commit "+unsigned[:7], "is not signed")
		fails(t, demanding("v1.0.0", "commit"), "is not signed")

		good := signed(trusted, commit...)
		s.expect(source, good, "file", "0")
		s.expect(newSource(t, Options{URL: s.repo.Dir, Signers: keys.signers}), good, "file", "0")
		fails(t, at(unsigned), "is not signed")
		fails(t, demanding("", "tag"), "a signed tag is required")
		s.git("tag", "--annotate", "--message=1", "annotated")
		fails(t, at("annotated"), "tag annotated", "is not signed")

		forgery := filepath.Join(t.TempDir(), "commit")
		must(0, os.WriteFile(forgery, []byte(s.git("cat-file", "commit", good)+" and more\n"), 0o600))
		s.git("update-ref", "HEAD", s.git("hash-object", "-w", "-t", "commit", forgery))
		fails(t, source, "invalid signature")
		signed(other, commit...)
		fails(t, source, fingerprint, "not trusted")
		s.expect(source, signed(trusted, commit...), "file", "0")
		clear(keys)
		fails(t, source, "it has no key")
	}
}
