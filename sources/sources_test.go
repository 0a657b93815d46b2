package sources

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/sandbox"
)

// server is a real repository behind git http-backend.
type server struct {
	t    *testing.T
	repo sandbox.Repo
	url  string
	// packBytes counts what fetches have downloaded.
	packBytes atomic.Int64
	// password, once set, is demanded.
	password atomic.Value
}

type countingWriter struct {
	http.ResponseWriter
	n *atomic.Int64
}

func (w countingWriter) Write(p []byte) (int, error) {
	w.n.Add(int64(len(p)))
	return w.ResponseWriter.Write(p)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newServer(t *testing.T) *server {
	s := &server{t: t, repo: must(sandbox.NewRepo(t.Context(), t.TempDir()))}
	backend := must(s.repo.Handler())
	listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); s.password.Load() != nil && s.password.Load() != password {
			http.Error(w, "wrong password "+password, http.StatusUnauthorized)
			return
		}
		if r.Method == http.MethodPost {
			w = countingWriter{w, &s.packBytes}
		}
		backend.ServeHTTP(w, r)
	}))
	t.Cleanup(listener.Close)
	s.url = listener.URL + "/repo.git"
	return s
}

func (s *server) commit(files map[string]string) string {
	return must(s.repo.Commit(s.t.Context(), files))
}
func (s *server) git(args ...string) string { return must(s.repo.Git(s.t.Context(), args...)) }

func (s *server) expect(source *Source, revision, name, content string) {
	s.t.Helper()
	snapshot, err := source.Poll(s.t.Context())
	if err != nil || snapshot.Revision != revision {
		s.t.Fatalf("polled %s, %v; want %s", snapshot.Revision, err, revision)
	}
	if have, err := snapshot.Tree.Read(name); string(have) != content {
		s.t.Fatalf("%s has %.40q, %v; want %.40q", name, have, err, content)
	}
}

func TestAllTreesBehaveAlike(t *testing.T) {
	s := newServer(t)
	if err := os.Symlink("dir/é b.yaml", filepath.Join(s.repo.Dir, "link")); err != nil {
		t.Fatal(err)
	}
	s.commit(map[string]string{"dir/é b.yaml": "one", "dir/a": "one", "dir/sub/c": "two"})
	for name, tree := range map[string]Tree{
		"http":   must(New(Options{URL: s.url, CacheDir: t.TempDir()}).Poll(t.Context())).Tree,
		"local":  must(New(Options{URL: s.repo.Dir}).Poll(t.Context())).Tree,
		"folder": Folder(s.repo.Dir),
	} {
		if names, err := tree.List("dir"); !slices.Equal(names, []string{"a", "sub", "é b.yaml"}) {
			t.Errorf("%s lists %q, %v", name, names, err)
		}
		mode, _, _ := tree.Stat("link")
		if target, err := tree.Read("link"); mode != fs.ModeSymlink || string(target) != "dir/é b.yaml" {
			t.Errorf("%s has a link of mode %v to %q, %v", name, mode, target, err)
		}
		hash := func(file string) string { _, hash, _ := tree.Stat(file); return hash }
		if hash("dir/a") != hash("dir/é b.yaml") || hash("dir/a") == hash("dir/sub/c") {
			t.Errorf("%s has hashes that do not follow content", name)
		}
		for _, absent := range []string{"nothing", "dir/a/below", "nothing/below"} {
			if _, _, err := tree.Stat(absent); !errors.Is(err, fs.ErrNotExist) {
				t.Errorf("%s says %v of %s", name, err, absent)
			}
		}
		if _, err := tree.Read("../outside"); err == nil || errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s says %v of a name outside it", name, err)
		}
	}
}

func TestOnlyWhatMovedIsFetched(t *testing.T) {
	s := newServer(t)
	noise := make([]byte, 1<<20)
	_, _ = rand.Read(noise)
	first := s.commit(map[string]string{"large": string(noise), "file": "0"})
	options := Options{URL: s.url, CacheDir: t.TempDir()}
	source := New(options)
	s.expect(source, first, "file", "0")
	within := func(limit int64, what string) {
		t.Helper()
		if n := s.packBytes.Swap(0); n > limit {
			t.Errorf("%s downloaded %d bytes, want at most %d", what, n, limit)
		}
	}
	within(2<<20, "the first poll")
	s.expect(source, first, "file", "0")
	s.expect(New(options), first, "file", "0")
	within(0, "an idle poll and a restart")

	s.expect(source, s.commit(map[string]string{"file": "1"}), "file", "1")
	s.commit(map[string]string{"file": "2"})
	s.expect(source, s.commit(map[string]string{"file": "3"}), "file", "3")
	s.git("reset", "--hard", first)
	s.expect(source, first, "file", "0")
	s.git("checkout", "--orphan", "unrelated")
	s.expect(source, s.commit(map[string]string{"file": "4"}), "large", string(noise))
	within(10<<10, "three commits, a reset and a new history")
}

func TestRefs(t *testing.T) {
	s := newServer(t)
	for _, url := range []string{s.url, s.repo.Dir} {
		if _, err := New(Options{URL: url, CacheDir: t.TempDir()}).Poll(t.Context()); !errors.Is(err, errEmptyRepository) {
			t.Errorf("an empty repository gives %v", err)
		}
	}
	old := s.commit(map[string]string{"file": "old"})
	s.git("tag", "--annotate", "--message=v1", "v1")
	s.git("tag", "both")
	s.git("branch", "both")
	s.git("branch", "release/1")
	head := s.commit(map[string]string{"file": "new"})
	for _, url := range []string{s.url, s.url + "/", s.repo.Dir, "file://" + s.repo.Dir} {
		source := func(ref string) *Source { return New(Options{URL: url, Ref: ref, CacheDir: t.TempDir()}) }
		s.expect(source(""), head, "file", "new")
		for _, ref := range []string{"v1", "release/1", "refs/tags/both"} {
			s.expect(source(ref), old, "file", "old")
		}
		if _, err := source("both").Poll(t.Context()); !strings.Contains(fmt.Sprint(err), "choose refs/heads/both or refs/tags/both") {
			t.Errorf("an ambiguous ref gives %v", err)
		}
	}
}

func TestDamageNeverLooksLikeADeletedFileAndHeals(t *testing.T) {
	s := newServer(t)
	s.commit(map[string]string{"dir/file": "0"})
	cache := t.TempDir()
	source := New(Options{URL: s.url, CacheDir: cache})
	must(source.Poll(t.Context()))
	revision := s.commit(map[string]string{"dir/file": "1"})
	tree := must(source.Poll(t.Context())).Tree
	subtree := s.git("rev-parse", "HEAD:dir")
	if err := os.Remove(must(filepath.Glob(filepath.Join(cache, "*/objects", subtree[:2], subtree[2:])))[0]); err != nil {
		t.Fatal(err)
	}
	if _, _, err := tree.Stat("dir/file"); err == nil || errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing subtree gives %v", err)
	}
	s.expect(source, revision, "dir/file", "1")

	if err := os.RemoveAll(cache); err != nil {
		t.Fatal(err)
	}
	s.expect(source, s.commit(map[string]string{"dir/file": "2"}), "dir/file", "2")
}

func TestCredentialsAreUsedAndNeverShown(t *testing.T) {
	s := newServer(t)
	revision := s.commit(map[string]string{"file": "0"})
	s.password.Store("right")
	with := func(userinfo string) string { return strings.Replace(s.url, "//", "//"+userinfo+"@", 1) }
	s.expect(New(Options{URL: with("git:right"), CacheDir: t.TempDir()}), revision, "file", "0")
	credentials := must(ParseCredentials(map[string][]byte{"username": []byte("git"), "password": []byte("right\n")}))
	s.expect(New(Options{URL: s.url, CacheDir: t.TempDir(), Credentials: func(context.Context) (Credentials, error) { return credentials, nil }}), revision, "file", "0")
	if printed := fmt.Sprintf("%v %+v %#v", credentials, credentials, &credentials); strings.Contains(printed, "right") {
		t.Errorf("credentials print as %s", printed)
	}
	for _, url := range []string{with("git:hunter2"), with("hunter2"), with("git:hunter2%"), with("git:a/hunter2"), with("127.0.0.1:1/hunter2"), s.url + "?token=hunter2", "ssh://git:hunter2@127.0.0.1/x"} {
		if _, err := New(Options{URL: url, CacheDir: t.TempDir()}).Poll(t.Context()); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gives %v", url, err)
		}
	}
}

func TestServerFaultsAreNamed(t *testing.T) {
	for want, handler := range map[string]http.HandlerFunc{
		"did not answer in time":          func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
		"answered 429 Too Many Requests":  func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "body", http.StatusTooManyRequests) },
		"repository not found (404)":      http.NotFound,
		"not git's smart HTTP protocol; ": func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, "<html>body</html>") },
	} {
		listener := httptest.NewServer(handler)
		timeout := time.Minute
		if strings.Contains(want, "time") {
			timeout = 50 * time.Millisecond
		}
		_, err := New(Options{URL: listener.URL, CacheDir: t.TempDir(), Timeout: timeout}).Poll(t.Context())
		if !strings.Contains(fmt.Sprint(err), want) || strings.Contains(err.Error(), "body") {
			t.Errorf("want %q, have %v", want, err)
		}
		listener.Close()
	}
}
