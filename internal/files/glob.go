package files

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
)

// IsGlob reports whether a path has a wildcard.
func IsGlob(name string) bool { return strings.ContainsAny(name, "*?[") }

// CheckGlob returns what is wrong with one.
func CheckGlob(glob string) error {
	if len(glob) > maxPatternLength {
		return fmt.Errorf("a glob may have %d characters", maxPatternLength)
	}
	if _, err := path.Match(glob, ""); err != nil || strings.Contains(glob, "**") {
		return errors.New("a glob may use *, ? and [a-z], each within one folder's name")
	}
	return nil
}

// Matches is what a glob has found.
type Matches struct {
	Folders, Files []string
	// Listed are the folders that were searched.
	Listed []string
}

// Glob searches from a folder. It passes over hidden names, as a shell does.
func (r *Reader) Glob(home, glob string) (found Matches, err error) {
	if err := CheckGlob(glob); err != nil {
		return Matches{}, err
	}
	found.Folders = []string{home}
	for pattern := range strings.SplitSeq(path.Clean(glob), "/") {
		// A step to ".." finds one folder many times.
		dirs := slices.Compact(found.Folders)
		found.Folders, found.Files = nil, nil
		for _, dir := range dirs {
			if err := r.match(dir, pattern, &found); err != nil {
				return Matches{}, err
			}
		}
	}
	return found, nil
}

func (r *Reader) match(dir, pattern string, found *Matches) error {
	if pattern == ".." {
		found.Folders = append(found.Folders, path.Join(dir, pattern))
		_, _, err := r.Resolve(path.Join(dir, pattern))
		return errors.Unwrap(err)
	}
	entries, err := r.List(dir)
	found.Listed = append(found.Listed, dir)
	for _, entry := range entries {
		matched, _ := path.Match(pattern, entry.Name)
		if !matched || strings.HasPrefix(entry.Name, ".") && !strings.HasPrefix(pattern, ".") {
			continue
		}
		name, isDir := path.Join(dir, entry.Name), false
		if !entry.Mode.IsRegular() {
			if _, isDir, err = r.Resolve(name); err != nil {
				return err
			}
		}
		if isDir {
			found.Folders = append(found.Folders, name)
		} else {
			found.Files = append(found.Files, name)
		}
	}
	return err
}

// These bound the time that one match takes.
const (
	maxPatternLength = 1024
	maxAlternatives  = 16
)

// CheckPattern refuses a glob that could take long to match. Each brace multiplies the work.
func CheckPattern(pattern string) error {
	if len(pattern) > maxPatternLength || strings.Count(pattern, "{")+strings.Count(pattern, ",") > maxAlternatives {
		return fmt.Errorf("the pattern %.40q has more than the limit of %d characters or %d alternatives", pattern, maxPatternLength, maxAlternatives)
	}
	return nil
}

// MaxPatterns bounds a list of patterns, each of which is tried on every name.
const MaxPatterns = 1000
