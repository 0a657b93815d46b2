// Package space has the files that one render can read: its repository, and the remotes that it has fetched.
package space

import (
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"

	"github.com/holdfast-gitops/holdfast/internal/files"
)

// Space is the repository with the remotes that a render has fetched. Those are
// mounted beside it, as ../remote-0 and so on.
type Space struct {
	Repository *files.Reader
	mounts     []mount
	// Made holds files that are in no repository, by their name in it.
	Made map[string][]byte
}

type mount struct {
	// remote tells it from the others.
	remote string
	reader *files.Reader
	// label stands for the mount's root in messages, with its separator.
	label string
}

var (
	mounted  = regexp.MustCompile(`^\.\./remote-(\d+)(?:/(.*))?$`)
	mentions = regexp.MustCompile(`(?:\.\./)+remote-(\d+)/?`)
)

// Mount returns the folder at which a remote's tree appears.
func (s *Space) Mount(remote string, tree files.Tree, label string) string {
	i := slices.IndexFunc(s.mounts, func(m mount) bool { return m.remote == remote })
	if i < 0 {
		i, s.mounts = len(s.mounts), append(s.mounts, mount{remote, files.NewReader(tree), label})
	}
	return fmt.Sprint("../remote-", i)
}

// locate returns the tree that holds a name, that tree's root, and the name within it.
func (s *Space) locate(name string) (reader *files.Reader, root, inner string) {
	if match := mounted.FindStringSubmatch(path.Clean(name)); match != nil {
		if i, _ := strconv.Atoi(match[1]); i < len(s.mounts) {
			return s.mounts[i].reader, "../remote-" + match[1], path.Clean(match[2])
		}
	}
	return s.Repository, ".", name
}

// IsRemote reports whether a name is outside the repository.
func (s *Space) IsRemote(name string) bool {
	reader, _, _ := s.locate(name)
	return reader != s.Repository
}

// Join returns the name that a path in dir means. It stays in dir's tree.
func (s *Space) Join(dir, name string) (string, error) {
	_, root, inner := s.locate(dir)
	if inner = path.Join(inner, name); path.IsAbs(name) || !filepath.IsLocal(inner) {
		return "", fmt.Errorf("%s: %w", name, files.ErrOutside)
	}
	return path.Join(root, inner), nil
}

// Resolve is that of a files.Reader, for any of the trees.
func (s *Space) Resolve(name string) (resolved string, isDir bool, err error) {
	if s.Made[name] != nil {
		return name, false, nil
	}
	reader, root, inner := s.locate(name)
	resolved, isDir, err = reader.Resolve(inner)
	return path.Join(root, resolved), isDir, below(root, err)
}

// Exists is that of a files.Reader, for any of the trees.
func (s *Space) Exists(name string) (bool, error) {
	if s.Made[name] != nil {
		return true, nil
	}
	reader, root, inner := s.locate(name)
	found, err := reader.Exists(inner)
	return found, below(root, err)
}

// Read is that of a files.Reader, for any of the trees.
func (s *Space) Read(name string) ([]byte, error) {
	if s.Made[name] != nil {
		return s.Made[name], nil
	}
	reader, root, inner := s.locate(name)
	content, err := reader.Read(inner)
	return content, below(root, err)
}

// List is that of a files.Reader, for any of the trees.
func (s *Space) List(name string) ([]files.Entry, error) {
	reader, root, inner := s.locate(name)
	entries, err := reader.List(inner)
	return entries, below(root, err)
}

// Damaged is that of a files.Reader, for any of the trees.
func (s *Space) Damaged() bool {
	return s.Repository.Damaged() || slices.ContainsFunc(s.mounts, func(m mount) bool { return m.reader.Damaged() })
}

func below(root string, err error) error {
	if placed, ok := errors.AsType[*files.Error](err); ok {
		placed.Position.File = path.Join(root, placed.Position.File)
	}
	return err
}

// Display names the remote files in a text by their URLs.
func (s *Space) Display(text string) string {
	if len(s.mounts) == 0 {
		return text
	}
	return mentions.ReplaceAllStringFunc(text, func(mention string) string {
		if i, _ := strconv.Atoi(mentions.FindStringSubmatch(mention)[1]); i < len(s.mounts) {
			return s.mounts[i].label
		}
		return mention
	})
}

// Relative returns the path from one folder of a space to a name in it.
func Relative(dir, name string) string {
	const anchor = "/space/repository"
	from, _ := filepath.Rel(path.Join(anchor, dir), path.Join(anchor, name)) // Both are absolute.
	return filepath.ToSlash(from)
}
