// Package files reads a repository's tree. It follows symbolic links without
// leaving the tree, and remembers what it looked at.
package files

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/object"
)

const maxLinks = 40

var (
	// ErrOutside is the cause of an error about a path above the tree's root.
	ErrOutside = errors.New("the path leaves the repository")
	// ErrNoFolder is the cause of an error about a unit's path that leads nowhere.
	ErrNoFolder = errors.New("the repository has no such folder")
	// ErrIsFolder is the cause of an error from reading a folder as a file.
	ErrIsFolder = errors.New("it is a folder, not a file")
	// ErrLinkOutside is the cause of an error about a link that leads out of the tree.
	ErrLinkOutside = errors.New("a symbolic link points outside the repository")
	errSubmodule   = errors.New("it is a special file, or a submodule that needs git submodule update --init")
)

// Error is a fault at a place in the repository.
type Error struct {
	Position object.Position
	Err      error
}

// Errorf returns an Error at a place.
func Errorf(at object.Position, format string, args ...any) error {
	return &Error{Position: at, Err: fmt.Errorf(format, args...)}
}

func (e *Error) Error() string { return e.Position.String() + ": " + e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// Tree is the file tree that package sources provides.
type Tree interface {
	Stat(name string) (mode fs.FileMode, hash string, err error)
	List(name string) ([]string, error)
	Read(name string) ([]byte, error)
}

// Commit is a Tree that comes from git.
type Commit interface {
	Hash() string
	Authorship() (subject, author string)
}

// Reader reads one Tree. It is not safe for concurrent use.
type Reader struct {
	tree    Tree
	probed  map[string]probe
	listed  map[string][]Entry
	damaged bool
}

// probe is what a name turned out to be.
type probe struct {
	mode fs.FileMode
	hash string
	err  error
}

// NewReader returns a Reader that has looked at nothing yet.
func NewReader(tree Tree) *Reader {
	return &Reader{tree: tree, probed: map[string]probe{}, listed: map[string][]Entry{}}
}

func (r *Reader) stat(name string) probe {
	p, ok := r.probed[name]
	if !ok {
		p.mode, p.hash, p.err = r.tree.Stat(name)
		r.note(p.err)
		r.probed[name] = p
	}
	return p
}

func (r *Reader) note(err error) {
	r.damaged = r.damaged || err != nil && !errors.Is(err, fs.ErrNotExist)
}

// Damaged reports whether the tree failed to answer a question, so that asking
// again might give another result.
func (r *Reader) Damaged() bool { return r.damaged }

// Resolve returns name without links in it, and whether it is a folder.
func (r *Reader) Resolve(name string) (resolved string, isDir bool, err error) {
	resolved, isDir, err = r.resolve(name, 0)
	return resolved, isDir, at(name, err)
}

func (r *Reader) resolve(name string, links int) (string, bool, error) {
	if name = path.Clean(name); !fs.ValidPath(name) {
		if links > 0 {
			return "", false, ErrLinkOutside
		}
		return "", false, ErrOutside
	}
	var last probe
	for end := 1; end <= len(name); end++ {
		if end < len(name) && name[end] != '/' {
			continue
		}
		switch last = r.stat(name[:end]); {
		case last.err != nil:
			return "", false, last.err
		case last.mode == fs.ModeIrregular:
			return "", false, errSubmodule
		case last.mode == fs.ModeSymlink:
			return r.follow(name[:end], strings.TrimPrefix(name[end:], "/"), links+1)
		}
	}
	return name, last.mode.IsDir(), nil
}

func (r *Reader) follow(link, rest string, links int) (string, bool, error) {
	if links > maxLinks {
		return "", false, errors.New("symbolic links form a loop")
	}
	target, err := r.tree.Read(link)
	if r.note(err); err != nil {
		return "", false, err
	}
	if path.IsAbs(string(target)) {
		return "", false, ErrLinkOutside
	}
	return r.resolve(path.Join(path.Dir(link), string(target), rest), links)
}

// Exists reports whether name is there. Any doubt is an error.
func (r *Reader) Exists(name string) (bool, error) {
	_, _, err := r.Resolve(name)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// Read returns a file's content.
func (r *Reader) Read(name string) ([]byte, error) {
	resolved, isDir, err := r.Resolve(name)
	if err != nil {
		return nil, err
	}
	if isDir {
		return nil, at(name, ErrIsFolder)
	}
	content, err := r.tree.Read(resolved)
	r.note(err)
	return content, at(name, err)
}

// Entry is a name in a folder, with its type.
type Entry struct {
	Name string
	Mode fs.FileMode
}

// List returns a folder's entries, which must not be changed. They do not count as looked at.
func (r *Reader) List(name string) ([]Entry, error) {
	resolved, _, err := r.Resolve(name)
	if err != nil {
		return nil, err
	}
	if entries, ok := r.listed[resolved]; ok {
		return entries, nil
	}
	names, err := r.tree.List(resolved)
	if r.note(err); err != nil {
		return nil, at(name, err)
	}
	entries := make([]Entry, len(names))
	for i, child := range names {
		mode, _, err := r.tree.Stat(path.Join(resolved, child))
		if r.note(err); err != nil {
			return nil, at(path.Join(name, child), err)
		}
		entries[i] = Entry{Name: child, Mode: mode}
	}
	r.listed[resolved] = entries
	return entries, nil
}

// Hash returns that of a file which has been resolved.
func (r *Reader) Hash(resolved string) string { return r.probed[resolved].hash }

// IsTouchedBy reports whether r has looked at any of the names, or listed a folder with one in it.
func (r *Reader) IsTouchedBy(names map[string]bool) bool {
	for name := range names {
		_, probed := r.probed[name]
		if _, listed := r.listed[path.Dir(name)]; probed || listed {
			return true
		}
	}
	return false
}

// Probed returns the sorted names that r looked at, found or not.
func (r *Reader) Probed() []string {
	return slices.Sorted(maps.Keys(r.probed))
}

// Describe returns a text that changes when name's type or content does. It
// fails if the tree cannot tell.
func (r *Reader) Describe(name string) (string, error) {
	switch p := r.stat(name); {
	case errors.Is(p.err, fs.ErrNotExist):
		return "absent", nil
	case p.err != nil:
		return "", at(name, p.err)
	default:
		return p.mode.String() + p.hash, nil
	}
}

func at(name string, err error) error {
	if err == nil {
		return nil
	}
	return &Error{Position: object.Position{File: name}, Err: err}
}
