package sources

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"

	"github.com/holdfast-gitops/holdfast/sources/git"
	"github.com/holdfast-gitops/holdfast/sources/wire"
)

// Folder returns the files below dir as they are on disk, committed or not.
func Folder(dir string) Tree {
	return diskTree{os.DirFS(dir)}
}

type diskTree struct{ fsys fs.FS }

func (t diskTree) Stat(name string) (fs.FileMode, string, error) {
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
		return mode, fmt.Sprintf("%x", sha256.Sum256(content)), err
	}
}

// isUnfetched reports whether a folder stands for a submodule that is not checked out.
func (t diskTree) isUnfetched(name string) bool {
	if !t.isEmpty(name) {
		return false
	}
	urls, _ := git.Submodules(t) // A folder that git does not list is simply empty.
	return urls[name] != ""
}

// isEmpty reads one entry at most, since each unit asks it of the folder that has them all.
func (t diskTree) isEmpty(name string) bool {
	file, err := t.fsys.Open(name)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	folder, isFolder := file.(fs.ReadDirFile)
	if isFolder {
		_, err = folder.ReadDir(1)
	}
	return errors.Is(err, io.EOF)
}

func (t diskTree) List(name string) ([]string, error) {
	entries, err := fs.ReadDir(t.fsys, name)
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, cause(err)
}

func (t diskTree) Read(name string) ([]byte, error) {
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
