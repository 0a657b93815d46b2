package sources

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	gogit "github.com/go-git/go-git/v5"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/holdfast-gitops/holdfast/internal/memo"
	"github.com/holdfast-gitops/holdfast/sources/git"
)

// OpenCheckout opens a repository on disk, for its refs and remotes.
func OpenCheckout(dir string) (*gogit.Repository, error) { return git.OpenLocal(dir) }

// MergeBase returns the newest commit that two histories share, or "".
func MergeBase(a, b []string) string {
	inB := sets.New(b...)
	if i := slices.IndexFunc(a, inB.Has); i >= 0 {
		return a[i]
	}
	return ""
}

// maxMerged bounds the files that a branch may change.
const maxMerged = 10_000

// merged is a tip with the files that a branch has changed.
type merged struct {
	tip, branch Tree
	// taken has those files, and touched the folders above them.
	taken, touched sets.Set[string]
	// listed has the names in touched folders, since each unit looks at those above it.
	listed *memo.Map[string, []string]
}

// Merge joins two trees file by file. A file that both have changed in different ways is an error.
func Merge(base, tip, branch Tree) (Tree, error) {
	// Reading a submodule fetches it, from wherever that file says.
	if stateOf(base, ".gitmodules") != stateOf(branch, ".gitmodules") {
		return nil, errors.New("it changes .gitmodules")
	}
	m := merged{tip: tip, branch: branch, taken: sets.New[string](), touched: sets.New[string](), listed: &memo.Map[string, []string]{}}
	changes := Changes(base, branch)
	if changes == nil {
		changes = map[string]bool{".": true}
	}
	for _, name := range slices.Sorted(maps.Keys(changes)) {
		if err := m.take(base, name); err != nil {
			return nil, err
		}
	}
	return m, nil
}

// fileState is the zero value for what is not there.
type fileState struct {
	exists bool
	mode   fs.FileMode
	hash   string
	err    error
}

func stateOf(tree Tree, name string) fileState {
	mode, hash, err := tree.Stat(name)
	if errors.Is(err, fs.ErrNotExist) {
		return fileState{}
	}
	return fileState{true, mode, hash, err}
}

func (s fileState) asFile() fileState {
	if s.mode.IsDir() {
		return fileState{}
	}
	return s
}

func (m merged) take(base Tree, name string) error {
	was, ours, theirs := stateOf(base, name), stateOf(m.tip, name), stateOf(m.branch, name)
	if err := cmp.Or(was.err, ours.err, theirs.err); err != nil {
		return err
	}
	if was.asFile() != theirs.asFile() {
		// A folder that the ref has changed is in the way of a file too.
		if ours.asFile() != was.asFile() && ours.asFile() != theirs.asFile() || ours.mode.IsDir() && theirs.asFile().exists && !isSameFolder(base, m.tip, name) {
			return errConflict(name)
		}
		if m.taken.Insert(name).Len() > maxMerged {
			return fmt.Errorf("it changes more than the limit of %d files", maxMerged)
		}
		for dir := name; dir != "."; m.touched.Insert(dir) {
			dir = path.Dir(dir)
			if file := stateOf(m.tip, dir).asFile(); file.exists && file != stateOf(base, dir) {
				return errConflict(dir)
			}
		}
	}
	children, err := namesIn(name, base, m.branch)
	for _, child := range children {
		if err == nil {
			err = m.take(base, path.Join(name, child))
		}
	}
	return err
}

func errConflict(name string) error {
	return fmt.Errorf("%s has also changed on the ref; merge the ref into the branch, or rebase it", name)
}

func isSameFolder(a, b Tree, dir string) bool {
	changes := Changes(a, b)
	return changes != nil && !slices.ContainsFunc(slices.Collect(maps.Keys(changes)), func(name string) bool {
		return name == dir || strings.HasPrefix(name, dir+"/") || strings.HasPrefix(dir, name+"/")
	})
}

// namesIn returns those of a folder in any of the trees.
func namesIn(dir string, trees ...Tree) ([]string, error) {
	all := sets.New[string]()
	for _, tree := range trees {
		if stateOf(tree, dir).mode.IsDir() {
			names, err := tree.List(dir)
			if err != nil {
				return nil, err
			}
			all.Insert(names...)
		}
	}
	return sets.List(all), nil
}

func (m merged) Stat(name string) (fs.FileMode, string, error) {
	if m.touched.Has(name) {
		if names, err := m.namesOfTouched(name); err != nil || len(names) > 0 || name == "." {
			return fs.ModeDir, "", err
		} else if !m.taken.Has(name) {
			return 0, "", &fs.PathError{Op: "stat", Path: name, Err: fs.ErrNotExist}
		}
	}
	return m.sourceOf(name).Stat(name)
}

func (m merged) sourceOf(name string) Tree {
	if m.taken.Has(name) {
		return m.branch
	}
	return m.tip
}

func (m merged) List(dir string) ([]string, error) {
	if !m.touched.Has(dir) {
		return m.tip.List(dir)
	}
	names, err := m.namesOfTouched(dir)
	return slices.Clone(names), err
}

func (m merged) namesOfTouched(dir string) ([]string, error) {
	return m.listed.Get(dir, func() ([]string, error) {
		names, err := namesIn(dir, m.tip, m.branch)
		return slices.DeleteFunc(names, func(name string) bool { return !stateOf(m, path.Join(dir, name)).exists }), err
	})
}

func (m merged) Read(name string) ([]byte, error) { return m.sourceOf(name).Read(name) }
