package sources

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/holdfast-gitops/holdfast/internal/testing/sandbox"
)

// speakV0 makes the server one that knows no other version, as Azure DevOps long did.
func (s *server) speakV0() {
	s.fault.Store(new(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Header.Del("Git-Protocol")
		s.backend.ServeHTTP(w, r)
	})))
}

// GitHub keeps a ref for every pull request that a repository has ever had.
func TestAnIdlePollListsOnlyItsOwnRef(t *testing.T) {
	s, host := newServer(t), newSSHServer(t)
	head := s.commit(map[string]string{"file": "0"})
	var pulls strings.Builder
	for i := range 100_000 {
		fmt.Fprintf(&pulls, "%s refs/pull/%d/head\n", head, i)
	}
	must(0, os.WriteFile(filepath.Join(s.repo.Dir, ".git/packed-refs"), []byte(pulls.String()), 0o600))
	s.git("tag", "v1.0.0")
	s.fault.Store(new(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { s.backend.ServeHTTP(countingWriter{w, &host.sent}, r) })))
	for _, url := range []string{s.url, host.url(s.repo.Dir)} {
		for _, ref := range []string{"", "main", "semver:1.x", "refs/pull/77777/head"} {
			source := newSource(t, Options{URL: url, Ref: ref, Credentials: host.secret(0).credentials})
			s.expect(source, head, "file", "0")
			host.sent.Store(0)
			s.expect(source, head, "file", "0")
			if n := host.sent.Load(); n > 500 || source.DefaultBranch() != "refs/heads/main" {
				t.Errorf("a poll of %q at %s took %d bytes, and found the default branch %q", ref, url, n, source.DefaultBranch())
			}
		}
	}
}

func TestServersWithoutVersion2(t *testing.T) {
	s, host := newServer(t), newSSHServer(t)
	s.speakV0()
	host.refusesEnv.Store(true)
	first := s.commit(map[string]string{"file": "0"})
	for _, url := range []string{s.url, host.url(s.repo.Dir)} {
		source := newSource(t, Options{URL: url, Credentials: host.secret(0).credentials})
		for _, content := range []string{"1", "2"} {
			s.expect(source, s.commit(map[string]string{"file": content}), "file", content)
		}
		if history := must(source.History(t.Context())); history[len(history)-1] != first || source.DefaultBranch() != "refs/heads/main" {
			t.Errorf("%s has the history %q and the default branch %q", url, history, source.DefaultBranch())
		}
		s.expect(newSource(t, Options{URL: url, Ref: first, Credentials: host.secret(0).credentials}), first, "file", "0")
	}
}

// JGit's UploadPack takes only advertised wants by default, in both versions. Its WantNotValidException
// says "want ... not valid", which goes out as an ERR line. The other two refusals have no words at all.
func TestACommitThatIsNoTipOnAServerThatRefusesThose(t *testing.T) {
	s := newServer(t)
	old := s.commit(map[string]string{"file": "0"})
	head := s.commit(map[string]string{"file": "1"})
	for _, refuse := range []func(http.ResponseWriter){
		func(w http.ResponseWriter) { _, _ = fmt.Fprintf(w, "0040ERR want %s not valid\n", old) },
		func(w http.ResponseWriter) { w.WriteHeader(http.StatusInternalServerError) },
		func(http.ResponseWriter) {},
	} {
		s.fault.Store(new(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body := must(io.ReadAll(r.Body))
			r.Body = io.NopCloser(bytes.NewReader(body))
			if bytes.Contains(body, []byte("want ")) && !bytes.Contains(body, []byte("want "+head)) {
				refuse(w)
				return
			}
			s.backend.ServeHTTP(w, r)
		})))
		cache := t.TempDir()
		s.expect(newSource(t, Options{URL: s.url, CacheDir: cache}), head, "file", "1")
		s.expect(newSource(t, Options{URL: s.url, Ref: old, CacheDir: cache}), old, "file", "0")
		fails(t, newSource(t, Options{URL: s.url, Ref: strings.Repeat("1", 40)}), "no such commit")
	}
}

// Flux's source-controller orders such tags by the times of their commits.
func TestOfTagsThatDifferInTheirBuildTheNewestIsTaken(t *testing.T) {
	s, host := newServer(t), newSSHServer(t)
	tagAt := func(date, tag string) string {
		s.commit(map[string]string{"file": tag})
		must(sandbox.Home(t.TempDir()).Run(t.Context(), s.repo.Dir, "GIT_COMMITTER_DATE="+date+"T00:00:00Z", "git", "commit", "--amend", "--no-edit"))
		s.git("tag", "--annotate", "--message=Tag", tag)
		return s.git("rev-parse", "HEAD")
	}
	tagAt("2020-01-01", "v1.0.0+aaaa")
	tagAt("2020-01-02", "v1.0.0+zzzz")
	newest := tagAt("2020-01-03", "v1.0.0+m")
	tagAt("2020-01-04", "v0.9.0")
	for _, url := range []string{s.url, host.url(s.repo.Dir), s.repo.Dir} {
		source := newSource(t, Options{URL: url, Ref: "semver:*", Credentials: host.secret(0).credentials})
		s.expect(source, newest, "file", "v1.0.0+m")
		s.packBytes.Store(0)
		s.expect(source, newest, "file", "v1.0.0+m")
		if n := s.packBytes.Load(); n > 0 {
			t.Errorf("an idle poll fetched %d bytes", n)
		}
	}
}
