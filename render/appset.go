package render

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/holdfast-gitops/holdfast/internal/files"
	"github.com/holdfast-gitops/holdfast/internal/foreign"
	"github.com/holdfast-gitops/holdfast/interop/argocd/appset"
	"github.com/holdfast-gitops/holdfast/object"
)

// evaluateSet renders an ApplicationSet as the Applications that it generates.
func (j *job) evaluateSet(ctx context.Context, set foreign.Set) error {
	at := object.Position{File: set.File}
	var searchErr error
	built, err := j.workers.ApplicationSet(ctx, set.Namespace+"/"+j.unit.Name, set, func(search appset.Search) (found appset.Found, _ error) {
		found, searchErr = j.search(ctx, set.Own, search)
		return found, searchErr
	})
	// Only its text comes back from the worker.
	if err := cmp.Or(searchErr, err); err != nil {
		return files.Errorf(at, "ApplicationSet %s: %w", j.unit.Name, err)
	}
	for _, b := range built {
		value, _ := decodeJSON(b.JSON) // The worker encoded it.
		found, err := objectsAt(value, at, asWritten)
		if err := cmp.Or(err, j.add(found, nil)); err != nil {
			return err
		}
	}
	return j.checkUnique()
}

// repositoryAt returns the root of a repository in the job's space, and fetches it unless it is the unit's own.
func (j *job) repositoryAt(ctx context.Context, own foreign.Repository, url, revision string) (string, error) {
	url = foreign.CloneURL(url)
	if own.Is(url, revision) {
		return ".", nil
	}
	return j.mountTarget(ctx, target{repository: Remote{Kind: remoteGit, URL: url, Ref: foreign.RefOf(revision)}, folder: "."})
}

// search matches folders element by element, and files as git's pathspecs do.
func (j *job) search(ctx context.Context, own foreign.Repository, s appset.Search) (appset.Found, error) {
	root, err := j.repositoryAt(ctx, own, s.URL, s.Revision)
	if err != nil {
		return nil, err
	}
	pattern := path.Clean(s.Pattern)
	fixed, _ := doublestar.SplitPattern(pattern)
	start, err := j.files.join(root, fixed)
	if err != nil {
		return nil, err
	}
	found, depth := appset.Found{}, strings.Count(pattern, "/")
	err = j.walk(start, func(name string, isDir bool) (goesOn bool, err error) {
		inner := relative(root, name)
		switch {
		case s.ForFiles && !isDir && isInPathspec(pattern, inner):
			found[inner], err = j.files.Read(name)
		case s.ForFiles:
		case !isDir || strings.HasPrefix(path.Base(name), "."):
			return false, nil
		default:
			if isMatch, _ := path.Match(s.Pattern, inner); isMatch {
				found[inner] = nil
			}
			return strings.Count(inner, "/") < depth, nil
		}
		return true, err
	})
	return found, err
}

// isInPathspec reports whether git ls-files lists a file for a pattern: one that is its
// name or its folder's, or a glob in which * also passes through folders.
func isInPathspec(pattern, name string) bool {
	if pattern == "." || strings.HasPrefix(name+"/", pattern+"/") {
		return true
	}
	glob := strings.NewReplacer("/", "\x00", "[!", "[^").Replace(pattern)
	isMatch, _ := path.Match(glob, strings.ReplaceAll(name, "/", "\x00"))
	return isMatch
}

// walk visits what is below a folder, which may be missing, and follows no link. It enters a folder if visit says so.
func (j *job) walk(dir string, visit func(name string, isDir bool) (goesOn bool, err error)) error {
	if _, isDir, err := j.files.Resolve(dir); !isDir {
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	}
	entries, err := j.files.List(dir)
	if !j.files.isRemote(dir) && !slices.Contains(j.chartFolders, dir) {
		j.chartFolders = append(j.chartFolders, dir)
	}
	for i := 0; i < len(entries) && err == nil; i++ {
		name, isDir := path.Join(dir, entries[i].Name), entries[i].Mode.IsDir()
		if entries[i].Name == ".git" {
			continue
		}
		var goesOn bool
		if goesOn, err = visit(name, isDir); goesOn && isDir && err == nil {
			err = j.walk(name, visit)
		}
	}
	return err
}
