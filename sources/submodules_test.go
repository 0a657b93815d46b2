package sources

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestSubmodules(t *testing.T) {
	parent, sibling, foreign := newServer(t), newServer(t), newServer(t)
	mux := http.NewServeMux()
	mux.Handle("/parent/", http.StripPrefix("/parent", parent))
	mux.Handle("/sibling/", http.StripPrefix("/sibling", sibling))
	parent.password.Store("right")
	sibling.password.Store("right")
	foreign.password.Store("") // It refuses whoever shows credentials.
	link := func(s *server, name, url, commit string) string {
		must(0, os.MkdirAll(filepath.Join(s.repo.Dir, name), 0o700))
		s.git("config", "--file=.gitmodules", "submodule."+name+".path", name)
		s.git("config", "--file=.gitmodules", "submodule."+name+".url", url)
		s.git("update-index", "--add", "--cacheinfo", "160000,"+commit+","+name)
		return s.commit(nil)
	}
	inner := link(sibling, "nested", foreign.url, foreign.commit(map[string]string{"file": "foreign"}))
	old := sibling.commit(map[string]string{"file": "old"})
	newer := sibling.commit(map[string]string{"file": "new"})
	link(parent, "dead", "../../nowhere", inner)
	link(parent, "local", sibling.repo.Dir, inner)
	revision := link(parent, "lib/sub", "../../sibling/repo.git", old)

	source := newSource(t, Options{URL: serve(t, mux) + "/parent/repo.git", Credentials: secret{"bearerToken": "right"}.credentials})
	parent.expect(source, revision, "lib/sub/file", "old")
	parent.expect(source, revision, "lib/sub/nested/file", "foreign")
	parent.expect(source, link(parent, "lib/sub", "../../sibling/repo.git", newer), "lib/sub/file", "new")
	tree := must(source.Poll(t.Context())).Tree
	for name, want := range map[string]string{"dead/file": "the submodule dead: cannot read", "local/file": "must be relative"} {
		if _, _, err := tree.Stat(name); errors.Is(err, fs.ErrNotExist) || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s gives %v", name, err)
		}
	}
	if mode, _, _ := Folder(parent.repo.Dir).Stat("lib/sub"); mode != fs.ModeIrregular {
		t.Errorf("on disk, a submodule that is not checked out looks like %v", mode)
	}
}
