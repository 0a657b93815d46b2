package sources

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"
)

// waysTo returns a source for each way to reach a repository.
func waysTo(t *testing.T, s *server) map[string]*Source {
	tunnel := newSSHServer(t)
	return map[string]*Source{
		"http":  newSource(t, Options{URL: s.url}),
		"ssh":   newSource(t, Options{URL: tunnel.url(s.repo.Dir), Credentials: tunnel.secret(0).credentials}),
		"local": newSource(t, Options{URL: s.repo.Dir}),
	}
}

func TestGitTakesAReplacedBranchAndItsSignature(t *testing.T) {
	t.Parallel()
	s := newServer(t)
	signer := must(ssh.NewSignerFromKey(newSSHServer(t).key))
	public := string(ssh.MarshalAuthorizedKey(signer.PublicKey()))
	allowed := filepath.Join(t.TempDir(), "allowed")
	if err := os.WriteFile(allowed, []byte("* "+public), 0o600); err != nil {
		t.Fatal(err)
	}
	for way, source := range waysTo(t, s) {
		branch := "status/" + way
		for _, content := range []string{"first", "second"} {
			commit := must(source.Replace(t.Context(), Replacement{Branch: branch, File: "a", Content: []byte(content), Time: time.Now(), Signer: signer}))
			if have := s.git("rev-list", branch) + s.git("show", branch+":a"); have != commit+content {
				t.Errorf("%s: git has %q, want %s alone with %q", way, have, commit, content)
			}
		}
		s.git("-c", "gpg.ssh.allowedSignersFile="+allowed, "verify-commit", branch)
		var read []string
		must(source.Branches(t.Context(), func(name, _ string) bool { return name == branch }, func(b Branch) {
			read = append(read, fmt.Sprint(string(must(b.Read("a"))), b.CheckSignature(must(secret{"a.sshpub": public}.signers(t.Context())))))
		}))
		if !slices.Equal(read, []string{"second<nil>"}) {
			t.Errorf("%s: read %q", way, read)
		}
	}
	s.git("fsck", "--strict")
	s.git("config", "receive.denyNonFastForwards", "true")
	_, err := newSource(t, Options{URL: s.url}).Replace(t.Context(), Replacement{Branch: "status/http", File: "a", Time: time.Now()})
	if err == nil || !strings.Contains(err.Error(), "non-fast-forward") {
		t.Errorf("a refused push gives %v", err)
	}
}

func TestHistoryIsWhatGitHasOnTheRef(t *testing.T) {
	t.Parallel()
	for _, filter := range []string{"true", "false"} {
		s := newServer(t)
		s.git("config", "uploadpack.allowFilter", filter)
		ways, n := waysTo(t, s), 0
		grow := func(commits int) {
			for range commits {
				n++
				s.commit(map[string]string{fmt.Sprint(n): "x"})
			}
		}
		for step, change := range []func(){
			func() { grow(3) },
			func() { grow(1) },
			func() { s.git("checkout", "-qb", "side", "HEAD~2"); grow(2); s.git("checkout", "-q", "main"); grow(2) },
			func() { s.git("merge", "-qm", "Merge", "side"); grow(2) },
			func() { s.git("reset", "-q", "--hard", "HEAD~4"); grow(2) },
		} {
			change()
			for way, source := range ways {
				must(source.Poll(t.Context()))
				have, all := must(source.History(t.Context())), s.git("rev-list", "--parents", "main")
				for line := range strings.Lines(all) {
					family := strings.Fields(line)
					at := slices.Index(have, family[0])
					if at < 0 || slices.ContainsFunc(family[1:], func(parent string) bool { return slices.Index(have, parent) < at }) || len(have) != strings.Count(all, "\n")+1 {
						t.Fatalf("%s, filter %s, step %d: have %q, and git\n%s", way, filter, step, have, all)
					}
				}
			}
		}
	}
}
