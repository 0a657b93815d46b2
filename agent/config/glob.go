package config

import (
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/holdfast-gitops/holdfast/internal/files"
)

// folders returns the folder at a path, or those that match it if it is a glob.
func (l *loader) folders(home, written string, isOptional bool) ([]string, error) {
	if written == "" || path.IsAbs(written) {
		return nil, errors.New(`it must be relative to this file ("." is its own folder)`)
	}
	if !files.IsGlob(written) {
		dir := path.Join(home, written)
		return []string{dir}, l.checkFolder(dir)
	}
	found, err := l.files.Glob(home, written)
	if err == nil && len(found.Folders) == 0 && !isOptional {
		err = errors.New("it matches no folder; if it may, give the unit optional: true")
	}
	return found.Folders, err
}

// includedBy returns the file that an item of include names, or those that match it if it is a glob.
func (l *loader) includedBy(file, written string) ([]string, error) {
	name := path.Join(path.Dir(file), written)
	if exists, _ := l.files.Exists(name); exists || !files.IsGlob(written) { // Reading it, or the glob, reports a failure.
		_, err := l.files.Read(name)
		return []string{name}, err
	}
	found, err := l.files.Glob(path.Dir(file), written)
	others := slices.DeleteFunc(found.Files, func(match string) bool { return match == file })
	// Passed over, a folder that was moved would remove its units.
	if err == nil && len(others) == 0 {
		err = fmt.Errorf("%s matches no file", written)
	}
	return others, err
}

// Selects reports whether a unit's name matches any of the globs. None select all.
func Selects(globs []string, name string) bool {
	return len(globs) == 0 || slices.ContainsFunc(globs, func(glob string) bool {
		matched, _ := path.Match(glob, name) // A faulty glob matches nothing, which its caller reports.
		return matched
	})
}

// Matching returns the keys of an index that match a glob, in no order. A plain name takes no search.
func Matching[T any](index map[string]T, glob string) (names []string) {
	if _, exists := index[glob]; exists && !files.IsGlob(glob) {
		return []string{glob}
	}
	for name := range index {
		if Selects([]string{glob}, name) {
			names = append(names, name)
		}
	}
	return names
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
