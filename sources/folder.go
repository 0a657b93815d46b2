package sources

import (
	"errors"
	"io/fs"
	"os"
	"sync"
	"syscall"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/holdfast-gitops/holdfast/internal/memo"
	"github.com/holdfast-gitops/holdfast/sources/git"
	"github.com/holdfast-gitops/holdfast/sources/wire"
)

// Folder returns the files below dir as they are on disk, committed or not. Their hashes are git's. It looks at
// each name once, so a later change needs a new Folder.
func Folder(dir string) Tree {
	t := &diskTree{fsys: os.DirFS(dir)}
	t.submodules = sync.OnceValue(func() map[string]string {
		urls, _ := git.Submodules(t) // A folder that git does not list is simply empty.
		return urls
	})
	return t
}

type diskTree struct {
	fsys       fs.FS
	submodules func() map[string]string
	seen       memo.Map[string, diskEntry]
}

type diskEntry struct {
	mode fs.FileMode
	hash string
}

func (t *diskTree) Stat(name string) (fs.FileMode, string, error) {
	entry, err := t.seen.Get(name, func() (diskEntry, error) {
		mode, hash, err := t.stat(name)
		return diskEntry{mode, hash}, err
	})
	return entry.mode, entry.hash, err
}

func (t *diskTree) stat(name string) (fs.FileMode, string, error) {
	info, err := fs.Lstat(t.fsys, name)
	if err != nil {
		return 0, "", cause(err)
	}
	switch mode := info.Mode().Type(); {
	case mode.IsDir() && t.isUnfetched(name):
		return fs.ModeIrregular, "", nil
	case mode.IsDir():
		return mode, "", nil
	case !mode.IsRegular() && mode != fs.ModeSymlink:
		return fs.ModeIrregular, "", nil
	case info.Size() > wire.MaxFileSize:
		return mode, "too large to read", nil
	default:
		content, err := t.Read(name)
		return mode, plumbing.ComputeHash(plumbing.BlobObject, content).String(), err
	}
}

// isUnfetched reports whether a folder stands for a submodule that is not checked out.
func (t *diskTree) isUnfetched(name string) bool {
	if t.submodules()[name] == "" {
		return false
	}
	names, err := t.List(name)
	return err == nil && len(names) == 0
}

func (t *diskTree) List(name string) ([]string, error) {
	entries, err := fs.ReadDir(t.fsys, name)
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, cause(err)
}

func (t *diskTree) Read(name string) ([]byte, error) {
	info, err := fs.Lstat(t.fsys, name)
	switch {
	case err != nil:
		return nil, cause(err)
	case info.Mode().Type() == fs.ModeSymlink:
		target, err := fs.ReadLink(t.fsys, name)
		return []byte(target), cause(err)
	case !info.Mode().IsRegular():
		return nil, wire.ErrNoFile
	case info.Size() > wire.MaxFileSize:
		return nil, wire.ErrFileTooLarge
	}
	content, err := fs.ReadFile(t.fsys, name)
	return content, cause(err)
}

// cause drops the path from err, since the caller names the file.
func cause(err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return fs.ErrNotExist
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}
