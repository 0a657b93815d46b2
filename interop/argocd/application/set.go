package application

import (
	"cmp"
	"context"
	"path"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/holdfast-gitops/holdfast/internal/files"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/render/parse"
	"github.com/holdfast-gitops/holdfast/render/space"
	"github.com/holdfast-gitops/holdfast/render/worker"
)

// RenderSet renders an ApplicationSet as the Applications that it generates.
func RenderSet(ctx context.Context, j *render.Job, set Set) error {
	at := object.Position{File: set.File}
	var searchErr error
	built, err := j.Workers.Generate(ctx, "ApplicationSet "+set.Namespace+"/"+j.Unit.Name, j.Unit.Derived.Generator, func(asked worker.Search) (found worker.Found, _ error) {
		found, searchErr = search(ctx, j, set.Own, asked)
		return found, searchErr
	})
	// Only its text comes back from the worker.
	if err := cmp.Or(searchErr, err); err != nil {
		return files.Errorf(at, "ApplicationSet %s: %w", j.Unit.Name, err)
	}
	for _, b := range built {
		value, _ := parse.DecodeJSON(b.JSON) // The worker encoded it.
		found, err := parse.ObjectsAt(value, at, parse.AsWritten)
		if err := cmp.Or(err, j.Add(found, nil)); err != nil {
			return err
		}
	}
	return j.CheckUnique()
}

// repositoryAt returns the root of a repository in the job's space, and fetches it unless it is the unit's own.
func repositoryAt(ctx context.Context, j *render.Job, own Repository, url, revision string) (string, error) {
	url = CloneURL(url)
	if own.Is(url, revision) {
		return ".", nil
	}
	return j.MountTarget(ctx, render.Target{Repository: render.Remote{Kind: render.RemoteGit, URL: url, Ref: RefOf(revision)}, Folder: "."})
}

// search matches folders element by element, and files as git's pathspecs do.
func search(ctx context.Context, j *render.Job, own Repository, s worker.Search) (worker.Found, error) {
	root, err := repositoryAt(ctx, j, own, s.URL, s.Revision)
	if err != nil {
		return nil, err
	}
	pattern := path.Clean(s.Pattern)
	base, _ := doublestar.SplitPattern(pattern)
	start, err := j.Files.Join(root, base)
	if err != nil {
		return nil, err
	}
	found, depth := worker.Found{}, strings.Count(pattern, "/")
	err = j.Walk(start, func(name string, isDir bool) (goesOn bool, err error) {
		inner := space.Relative(root, name)
		switch {
		case s.ForFiles && !isDir && isInPathspec(pattern, inner):
			found[inner], err = j.Files.Read(name)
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
