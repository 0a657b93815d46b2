package sources

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/holdfast-gitops/holdfast/internal/testing/sandbox"
)

func TestAllTreesBehaveAlike(t *testing.T) {
	s := newServer(t)
	if err := os.Symlink("dir/é b.yaml", filepath.Join(s.repo.Dir, "link")); err != nil {
		t.Fatal(err)
	}
	s.commit(map[string]string{"dir/é b.yaml": "one", "dir/a": "one", "dir/sub/c": "two"})
	a, host := newArtifacts(t), newSSHServer(t)
	a.push("latest", fluxLayer, compressed(archive("dir/é b.yaml", "one", "dir/a", "one", "dir/sub/c", "two", "link", "-> dir/é b.yaml")))
	for name, tree := range map[string]Tree{
		"oci":    must(newSource(t, Options{URL: a.url, Credentials: a.secret.credentials}).Poll(t.Context())).Tree,
		"ssh":    must(newSource(t, Options{URL: host.url(s.repo.Dir), Credentials: host.secret(0).credentials}).Poll(t.Context())).Tree,
		"http":   must(newSource(t, Options{URL: s.url}).Poll(t.Context())).Tree,
		"local":  must(newSource(t, Options{URL: s.repo.Dir}).Poll(t.Context())).Tree,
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
	source := newSource(t, options)
	s.expect(source, first, "file", "0")
	within := func(limit int64, what string) {
		t.Helper()
		if n := s.packBytes.Swap(0); n > limit {
			t.Errorf("%s downloaded %d bytes, want at most %d", what, n, limit)
		}
	}
	within(2<<20, "the first poll")
	s.expect(source, first, "file", "0")
	s.expect(newSource(t, options), first, "file", "0")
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
		if _, err := newSource(t, Options{URL: url}).Poll(t.Context()); !strings.Contains(fmt.Sprint(err), "has no commits") {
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
		source := func(ref string) *Source { return newSource(t, Options{URL: url, Ref: ref}) }
		s.expect(source(""), head, "file", "new")
		for _, ref := range []string{"v1", "release/1", "refs/tags/both"} {
			s.expect(source(ref), old, "file", "old")
		}
		if _, err := source("both").Poll(t.Context()); !strings.Contains(fmt.Sprint(err), "choose refs/heads/both or refs/tags/both") {
			t.Errorf("an ambiguous ref gives %v", err)
		}
	}
}

func TestWhatMovesIsFollowedAndWhatVanishesIsReported(t *testing.T) {
	s := newServer(t)
	first := s.commit(map[string]string{"file": "1"})
	for _, tag := range []string{"v1.2.0", "v2.0.0", "v1.3.0-rc.1", "20260101", "stable"} {
		s.git("tag", "--annotate", "--message=Tag", tag)
	}
	s.git("branch", "work")
	at := func(ref string) *Source { return newSource(t, Options{URL: s.url, Ref: ref}) }
	ranged, tagged, branch := at("semver:^1.0"), at("stable"), at("work")
	for _, source := range []*Source{ranged, tagged, branch} {
		s.expect(source, first, "file", "1")
	}
	second := s.commit(map[string]string{"file": "2"})
	s.git("tag", "v1.10.0")
	s.git("tag", "--force", "--annotate", "--message=Tag", "stable")
	s.git("branch", "--delete", "work")
	s.git("update-ref", "refs/pull/1/head", first)
	s.expect(ranged, second, "file", "2")
	s.expect(tagged, second, "file", "2")
	s.expect(at("refs/pull/1/head"), first, "file", "1")
	s.commit(nil)
	s.git("tag", "--delete", "v1.10.0", "stable")
	s.expect(at(second), second, "file", "2")
	fails(t, branch, `no branch or tag "work" (branches: main)`)
	fails(t, at("semver:>=3"), "no version is in the range", "v2.0.0")
	fails(t, at(second[:8]), "needs its full hash")
	fails(t, at(strings.Repeat("1", 40)), "no such commit")
}

func TestSHA256IsRefusedByName(t *testing.T) {
	repo := sandbox.Repo{Dir: t.TempDir()}
	must(repo.Git(t.Context(), "init", "--object-format=sha256"))
	must(repo.Commit(t.Context(), nil))
	for _, url := range []string{repo.Dir, serve(t, must(repo.Handler())) + "/repo.git"} {
		fails(t, newSource(t, Options{URL: url}), "SHA-256 repository")
	}
}

func TestAncestors(t *testing.T) {
	s, host := newServer(t), newSSHServer(t)
	for _, url := range []string{s.url, host.url(s.repo.Dir), s.repo.Dir} {
		source := newSource(t, Options{URL: url, Credentials: host.secret(0).credentials})
		commits := []string{s.commit(map[string]string{"file": url})}
		must(source.Poll(t.Context()))
		for i := range 4 {
			commits = slices.Insert(commits, 0, s.commit(map[string]string{"file": fmt.Sprint(i)}))
		}
		must(source.Poll(t.Context()))
		if have := source.Ancestors(t.Context(), commits[4]); !slices.Equal(have, commits[1:]) {
			t.Errorf("%s has the ancestors %q, want %q", url, have, commits[1:])
		}
		s.git("commit", "--amend", "--message=Rewritten")
		must(source.Poll(t.Context()))
		if slices.Contains(source.Ancestors(t.Context(), commits[0]), commits[0]) {
			t.Errorf("%s takes a rewritten commit for an ancestor", url)
		}
	}
}

func TestChanges(t *testing.T) {
	s := newServer(t)
	source := newSource(t, Options{URL: s.url})
	s.commit(map[string]string{"same/a": "1", "dir/edited": "1", "dir/removed": "1", "gone/deep/a": "1", "turns": "1"})
	before := must(source.Poll(t.Context())).Tree
	s.commit(map[string]string{"turns": ""})
	s.commit(map[string]string{"dir/edited": "2", "dir/removed": "", "gone": "", "new/a": "1", "turns/a": "1"})
	want := map[string]bool{"dir/edited": true, "dir/removed": true, "gone": true, "new": true, "turns": true}
	if have := Changes(before, must(source.Poll(t.Context())).Tree); !maps.Equal(have, want) {
		t.Errorf("have %v, want %v", have, want)
	}
	if Changes(before, Folder(s.repo.Dir)) != nil || Changes(nil, before) != nil {
		t.Errorf("trees that cannot be compared must give nil")
	}
}
