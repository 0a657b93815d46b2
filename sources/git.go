package sources

import (
	"context"

	"github.com/holdfast-gitops/holdfast/sources/git"
	"github.com/holdfast-gitops/holdfast/sources/wire"
)

// Ancestors returns commits that the last snapshot contains, nearest first, as
// far back as since. If since is not among them, it may not be an ancestor. The
// list can be incomplete, and is never wrong.
func (s *Source) Ancestors(ctx context.Context, since string) []string {
	return s.git.Ancestors(ctx, since)
}

// Changes returns the names that may differ between two trees, each with whether
// its Stat certainly does. A folder that has come or gone stands for all in it. The
// result is nil if it cannot be told cheaply, and then anything may differ.
func Changes(before, after Tree) map[string]bool { return git.Changes(before, after) }

// DefaultBranch returns the full name of the branch that HEAD was at the last poll, if that is
// known.
func (s *Source) DefaultBranch() string { return s.git.DefaultBranch() }

// History returns the last snapshot's commit and up to 20,000 that it contains, each before
// its parents. An artifact has none.
func (s *Source) History(ctx context.Context) ([]string, error) { return s.git.History(ctx) }

// Branch is the tip of one.
type Branch struct{ git.Branch }

// CheckSignature returns the end of a sentence about the commit, unless one of the signers has signed it.
func (b Branch) CheckSignature(signers Signers) error { return b.Branch.CheckSignature(signers.inner) }

// Branches returns the commit of every branch, and visits those that are wanted. The ref in the
// options plays no part.
func (s *Source) Branches(ctx context.Context, isWanted func(name, commit string) bool, visit func(Branch)) (tips map[string]string, err error) {
	return s.git.Branches(ctx, isWanted, func(b git.Branch) { visit(Branch{b}) })
}

// Replacement is a commit of one file, with no parent.
type Replacement = git.Replacement

// Replace makes a branch that commit, whatever it was. It returns the commit also if the push fails,
// since a push whose answer is lost may have landed.
func (s *Source) Replace(ctx context.Context, with Replacement) (commit string, err error) {
	return s.git.Replace(ctx, with)
}

// WithSubmodulesFrom returns a tree whose submodules come from open, and not by way of its own Source.
func WithSubmodulesFrom(tree Tree, open func(url, commit string) (Tree, error)) Tree {
	return git.WithSubmodulesFrom(tree, func(url, commit string) (wire.Tree, error) { return open(url, commit) })
}
