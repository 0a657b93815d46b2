package render

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/gitignore"

	"github.com/holdfast-gitops/holdfast/internal/files"
	"github.com/holdfast-gitops/holdfast/render/parse"
)

// Skip notes that a file or folder is passed over.
func (j *Job) Skip(name, reason string) {
	j.Skipped = append(j.Skipped, name+" ("+reason+")")
}

// FirstOf returns the first of some files that a folder has, or "".
func (j *Job) FirstOf(dir string, names ...string) (string, error) {
	for _, name := range names {
		file := path.Join(dir, name)
		if found, err := j.Files.Exists(file); found || err != nil {
			return file, err
		}
	}
	return "", nil
}

// Walk visits what is below a folder, which may be missing, and follows no link. It enters a folder if visit says so.
func (j *Job) Walk(dir string, visit func(name string, isDir bool) (goesOn bool, err error)) error {
	if _, isDir, err := j.Files.Resolve(dir); !isDir {
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	}
	entries, err := j.Files.List(dir)
	if !j.Files.IsRemote(dir) && !slices.Contains(j.ChartFolders, dir) {
		j.ChartFolders = append(j.ChartFolders, dir)
	}
	for i := 0; i < len(entries) && err == nil; i++ {
		name, isDir := path.Join(dir, entries[i].Name), entries[i].Mode.IsDir()
		if entries[i].Name == ".git" {
			continue
		}
		var goesOn bool
		if goesOn, err = visit(name, isDir); goesOn && isDir && err == nil {
			err = j.Walk(name, visit)
		}
	}
	return err
}

// IsJsonnet reports whether a file is that, by its name.
func IsJsonnet(name string) bool {
	return path.Ext(name) == ".jsonnet" || path.Ext(name) == ".libsonnet"
}

// Candidates returns the entries of a plain folder that may hold manifests. Only
// they count as inputs, so that a new README changes nothing.
func Candidates(reader *files.Reader, unit Unit, dir string) (names, skipped []string, err error) {
	if len(unit.Exclude) > files.MaxPatterns {
		return nil, nil, fmt.Errorf("exclude has more than the limit of %d patterns", files.MaxPatterns)
	}
	entries, err := reader.List(dir)
	excluded := unit.excluded()
	for _, entry := range entries {
		name := path.Join(dir, entry.Name)
		switch {
		case entry.Name == ".git":
		case entry.Mode.IsRegular() && !parse.HasManifestExtension(name) && !IsJsonnet(name):
		case strings.HasPrefix(entry.Name, "."):
			skipped = append(skipped, name+" (hidden)")
		case len(unit.Exclude) > 0 && excluded.Match(strings.Split(name, "/"), !entry.Mode.IsRegular()):
			skipped = append(skipped, name+" (excluded)")
		default:
			names = append(names, name)
		}
	}
	return names, skipped, err
}

// Excludes reports whether the setting exclude matches a file.
func (u Unit) Excludes(file string) bool {
	return len(u.Exclude) > 0 && u.excluded().Match(strings.Split(file, "/"), false)
}

func (u Unit) excluded() gitignore.Matcher {
	var domain []string
	if dir := path.Clean(u.Path); dir != "." {
		domain = strings.Split(dir, "/")
	}
	patterns := make([]gitignore.Pattern, len(u.Exclude))
	for i, pattern := range u.Exclude {
		patterns[i] = gitignore.ParsePattern(pattern, domain)
	}
	return gitignore.NewMatcher(patterns)
}
