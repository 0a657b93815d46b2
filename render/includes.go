package render

import (
	"context"
	"fmt"
	"slices"

	"github.com/holdfast-gitops/holdfast/internal/address"
	"github.com/holdfast-gitops/holdfast/internal/files"
)

// FetchIncludes adds the parts of other repositories to the unit's source. It comes before any file is read.
func (j *Job) FetchIncludes(ctx context.Context) error {
	seen := j.Unit.Derived.View
	if len(seen.Includes) == 0 {
		return nil
	}
	var included []files.Tree
	for _, include := range seen.Includes {
		remote := Remote{Kind: RemoteGit, URL: include.URL, Ref: include.Ref}
		if err := j.CheckPinned(remote); err != nil {
			return err
		}
		fetched, err := j.Fetch(ctx, remote)
		if err != nil {
			return err
		}
		tree := include.View.Over(fetched.Tree)
		if _, _, err := tree.Stat(include.From); err != nil {
			return fmt.Errorf("cannot include %s of %s: %w", include.From, address.Redact(include.URL), err)
		}
		included = append(included, tree)
	}
	j.Files.Repository = files.NewReader(seen.OverAll(j.tree, included))
	return nil
}

// withoutIncluded leaves to the facts what other repositories have given. It returns a reader of the rest, for the digest.
func (j *Job) withoutIncluded(in *Inputs) *files.Reader {
	seen := j.Unit.Derived.View
	if len(seen.Includes) == 0 {
		return j.Files.Repository
	}
	own := files.NewReader(seen.Over(j.tree))
	isIncluded := func(dir string) bool {
		exists, err := own.Exists(dir)
		return !exists && err == nil
	}
	in.Folders, in.ChartFolders = slices.DeleteFunc(in.Folders, isIncluded), slices.DeleteFunc(in.ChartFolders, isIncluded)
	return own
}
