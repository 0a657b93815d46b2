package appset

import (
	"cmp"
	"context"
	"path"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/holdfast-gitops/holdfast/internal/files"
	"github.com/holdfast-gitops/holdfast/interop/argocd/application"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/render/space"
	"github.com/holdfast-gitops/holdfast/render/worker"
)

// Search asks for the folders or the files of a repository that match a pattern.
type Search struct {
	URL, Revision, Pattern string
	ForFiles               bool
}

// Found has each name with its content, which for a folder is empty.
type Found map[string][]byte

var evaluator = worker.NewEvaluator("ApplicationSet", Evaluate)

// Render renders an ApplicationSet as the Applications that it generates.
func Render(ctx context.Context, j *render.Job, set application.Set) error {
	at := object.Position{File: set.File}
	var searchErr error
	applications, err := evaluator.Run(ctx, j.Workers, set.Namespace+"/"+j.Unit.Name, set, func(asked Search) (found Found, _ error) {
		found, searchErr = search(ctx, j, set.Own, asked)
		return found, searchErr
	})
	// Only its text comes back from the worker.
	if err := cmp.Or(searchErr, err); err != nil {
		return files.Errorf(at, "ApplicationSet %s: %w", j.Unit.Name, err)
	}
	if err := j.AddDocuments(applications, at); err != nil {
		return err
	}
	return j.CheckUnique()
}

// search matches folders element by element, and files as git's pathspecs do.
func search(ctx context.Context, j *render.Job, own application.Repository, s Search) (Found, error) {
	root, err := own.Locate(ctx, j, s.URL, s.Revision)
	if err != nil {
		return nil, err
	}
	pattern := path.Clean(s.Pattern)
	base, _ := doublestar.SplitPattern(pattern)
	start, err := j.Files.Join(root, base)
	if err != nil {
		return nil, err
	}
	found, depth := Found{}, strings.Count(pattern, "/")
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
