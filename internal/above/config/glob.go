package config

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
)

// folders returns the folder at a path, or those that match it if it is a glob.
func (l *loader) folders(home, written string) ([]string, error) {
	if written == "" || path.IsAbs(written) {
		return nil, errors.New(`it must be relative to this file ("." is its own folder)`)
	}
	if !strings.ContainsAny(written, "*?[") {
		dir := path.Join(home, written)
		return []string{dir}, l.checkFolder(dir)
	}
	if _, err := path.Match(written, ""); err != nil || strings.Contains(written, "**") {
		return nil, errors.New("a glob may use *, ? and [a-z], each within one folder's name")
	}
	dirs := []string{home}
	for pattern := range strings.SplitSeq(path.Clean(written), "/") {
		var next []string
		for _, dir := range dirs {
			matches, err := l.subfolders(dir, pattern)
			if err != nil {
				return nil, err
			}
			next = append(next, matches...)
		}
		dirs = next
	}
	if len(dirs) == 0 {
		return nil, errors.New("it matches no folder")
	}
	return dirs, nil
}

// subfolders passes over hidden folders, as a shell does.
func (l *loader) subfolders(dir, pattern string) ([]string, error) {
	if pattern == ".." {
		return []string{path.Join(dir, pattern)}, l.checkFolder(path.Join(dir, pattern))
	}
	entries, err := l.files.List(dir)
	if err != nil {
		return nil, err
	}
	var matches []string
	for _, entry := range entries {
		matched, _ := path.Match(pattern, entry.Name)
		if !matched || entry.Mode.IsRegular() || strings.HasPrefix(entry.Name, ".") && !strings.HasPrefix(pattern, ".") {
			continue
		}
		_, isDir, err := l.files.Resolve(path.Join(dir, entry.Name))
		if err != nil {
			return nil, err
		}
		if isDir {
			matches = append(matches, path.Join(dir, entry.Name))
		}
	}
	return matches, nil
}

// Selects reports whether a unit's name matches any of the globs. None select all.
func Selects(globs []string, name string) bool {
	return len(globs) == 0 || slices.ContainsFunc(globs, func(glob string) bool {
		matched, _ := path.Match(glob, name)
		return matched
	})
}

// CheckGlobs returns an error for one that matches none of the units' names.
func CheckGlobs(globs, names []string) error {
	for _, glob := range globs {
		if !slices.ContainsFunc(names, func(name string) bool { return Selects([]string{glob}, name) }) {
			return fmt.Errorf("no unit matches %q", glob)
		}
	}
	return nil
}
