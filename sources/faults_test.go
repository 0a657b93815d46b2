package sources

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-gitops/holdfast/sources/wire"
)

func noise(size int) string {
	content := make([]byte, size)
	_, _ = rand.Read(content)
	return string(content)
}

func TestEachFaultIsNamedAndPasses(t *testing.T) {
	s := newServer(t)
	status := func(code int) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "body", code) }
	}
	half := func(method string, then func(*http.Request)) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			whole, isListing := httptest.NewRecorder(), asksForRefs(r)
			if s.backend.ServeHTTP(whole, r); r.Method != method || isListing {
				_, _ = w.Write(whole.Body.Bytes())
				return
			}
			_, _ = w.Write(whole.Body.Bytes()[:whole.Body.Len()*3/4])
			_ = http.NewResponseController(w).Flush()
			then(r)
		}
	}
	stall := func(r *http.Request) { <-r.Context().Done() }
	used := newSource(t, Options{URL: s.url})
	for _, c := range []struct {
		want  string
		fault http.HandlerFunc
	}{
		{"did not answer in time", func(_ http.ResponseWriter, r *http.Request) { stall(r) }},
		{"did not answer in time", half(http.MethodPost, stall)},
		{"cut short", half(http.MethodPost, func(*http.Request) {})},
		{"cut short", half(http.MethodGet, func(*http.Request) {})},
		{"refused those given (401)", status(401)}, {"not found (404)", status(404)},
		{"429 Too Many Requests", status(429)}, {"500 Internal Server Error", status(500)},
		{"not git's smart protocol", func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, "<html>body</html>") }},
	} {
		content := noise(100 << 10)
		revision := s.commit(map[string]string{"file": content})
		for _, source := range []*Source{used, newSource(t, Options{URL: s.url})} {
			if s.fault.Store(&c.fault); strings.Contains(c.want, "time") {
				source.endpoint.Timeout = 300 * time.Millisecond
			}
			if strings.Contains(fails(t, source, c.want), "body") {
				t.Errorf("the error for %q quotes the reply", c.want)
			}
			s.fault.Store(nil)
			source.endpoint.Timeout = time.Minute
			s.expect(source, revision, "file", content)
		}
	}
}

func TestRetryAfterIsRespected(t *testing.T) {
	s := newServer(t)
	s.commit(nil)
	s.fault.Store(new(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "300")
		w.WriteHeader(http.StatusTooManyRequests)
	})))
	source := newSource(t, Options{URL: s.url})
	fails(t, source, "429")
	s.fault.Store(nil)
	fails(t, source, "429")
}

func TestAnSSHServerThatNeverGreets(t *testing.T) {
	silent := must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))
	defer func() { _ = silent.Close() }()
	fails(t, newSource(t, Options{URL: "ssh://git@" + silent.Addr().String() + "/x", Credentials: newSSHServer(t).secret(0).credentials, Timeout: 100 * time.Millisecond}), "did not answer in time")
}

func TestADownloadIsCapped(t *testing.T) {
	s, host := newServer(t), newSSHServer(t)
	s.commit(map[string]string{"file": noise(2 << 20)})
	for _, url := range []string{s.url, host.url(s.repo.Dir)} {
		fails(t, newSource(t, Options{URL: url, Credentials: host.secret(0).credentials, MaxDownload: 1 << 20}), "limit of 1 MiB")
	}
}

func TestALargeFileIsNotKeptAndTheCacheStaysBounded(t *testing.T) {
	s, cache := newServer(t), t.TempDir()
	source, large := newSource(t, Options{URL: s.url, CacheDir: cache}), strings.Repeat("0", wire.MaxFileSize+1)
	for _, ending := range []string{"", "as a delta"} {
		s.expect(source, s.commit(map[string]string{"large": large + ending, "file": "0"}), "file", "0")
		if _, err := must(source.Poll(t.Context())).Tree.Read("large"); !errors.Is(err, wire.ErrFileTooLarge) {
			t.Errorf("a large file gives %v", err)
		}
	}
	fails(t, newSource(t, Options{URL: s.url, MaxDownload: 1 << 20}), "unpacks to more than the limit of 1 MiB")
	for i := range 12 {
		content := fmt.Sprint(i, strings.Repeat(" ", 4<<20))
		s.expect(source, s.commit(map[string]string{"large": "", "file": content}), "file", content)
	}
	var size int64
	for _, entry := range must(os.ReadDir(cache)) {
		size += must(entry.Info()).Size()
	}
	if size > 44<<20 {
		t.Errorf("the cache has %d MiB for a snapshot of 4", size>>20)
	}
}

func TestDamageNeverLooksLikeADeletedFileAndHeals(t *testing.T) {
	s := newServer(t)
	s.commit(map[string]string{"dir/file": "0"})
	cache := t.TempDir()
	source := newSource(t, Options{URL: s.url, CacheDir: cache})
	must(source.Poll(t.Context()))
	revision := s.commit(map[string]string{"dir/file": "1"})
	tree := must(source.Poll(t.Context())).Tree
	stored := must(filepath.Glob(filepath.Join(cache, "store-*")))[0]
	must(0, os.WriteFile(stored, bytes.ReplaceAll(must(os.ReadFile(stored)), []byte("100644 file"), []byte("100644 fill")), 0o600))
	if _, _, err := tree.Stat("dir/file"); err == nil || errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a damaged subtree gives %v", err)
	}
	s.expect(source, revision, "dir/file", "1")

	// Like a full disk, this takes no write.
	must(0, errors.Join(os.RemoveAll(cache), os.WriteFile(cache, nil, 0o600)))
	revision = s.commit(map[string]string{"dir/file": "2"})
	fails(t, source, "the cache folder is not usable")
	must(0, os.Remove(cache))
	s.expect(source, revision, "dir/file", "2")
}

// Such a server is imitated, in front of the real git.
func TestAServerThatDemandsMultiAck(t *testing.T) {
	s := newServer(t)
	s.fault.Store(new(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Header.Del("Git-Protocol")
		body := must(io.ReadAll(r.Body))
		if r.Body = io.NopCloser(bytes.NewReader(body)); r.Method == http.MethodPost && !bytes.Contains(body, []byte("multi_ack")) {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		s.backend.ServeHTTP(w, r)
	})))
	source := newSource(t, Options{URL: s.url})
	s.expect(source, s.commit(map[string]string{"large": noise(1 << 20), "file": "0"}), "file", "0")
	s.packBytes.Store(0)
	for _, content := range []string{"1", "2", "3"} {
		s.expect(source, s.commit(map[string]string{"file": content}), "file", content)
	}
	if n := s.packBytes.Load(); n > 10<<10 {
		t.Errorf("three commits took %d bytes", n)
	}
}
