// Package git follows a ref of a repository, without the git binary.
package git

import (
	"context"
	"fmt"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/holdfast-gitops/holdfast/sources/versions"
	"github.com/holdfast-gitops/holdfast/sources/wire"
)

// Source follows one ref. It is not safe for concurrent use, but its trees are.
type Source struct {
	*wire.Endpoint
	// Ref is a branch, a tag, a full ref, a commit or a range, and HEAD if it is empty.
	Ref string

	// head is the full name of the default branch, if the server has said it.
	head string
	// chosen is the full name that the last poll chose.
	chosen  string
	cache   cache
	modules *modules
	last    *commitTree
	history history
	// dates are those of the tags that the last poll had to choose among.
	dates map[plumbing.Hash]dates
}

// New makes no request.
func New(endpoint *wire.Endpoint, ref string) *Source {
	s := &Source{Endpoint: endpoint, Ref: ref, cache: cache{root: endpoint.CacheDir, limit: endpoint.MaxDownload}}
	s.modules = &modules{parent: endpoint.Address, options: endpoint.Options, byDir: map[string]*module{}}
	return s
}

// Poll returns what the ref points at. Its submodules are fetched when they are read, for as long as ctx lasts.
func (s *Source) Poll(ctx context.Context) (wire.Snapshot, error) {
	s.modules.lastFor(ctx)
	poll := s.pollRemote
	if s.Address.IsLocal() {
		poll = s.pollLocal
	}
	var tree *commitTree
	err := s.Converse(ctx, func(ctx context.Context) (err error) {
		tree, err = poll(ctx)
		return err
	})
	if err != nil {
		return wire.Snapshot{}, err
	}
	if tree != s.last {
		tree.modules, s.last = s.modules, tree
		s.modules.keepOnly(tree)
	}
	s.modules.rotate(s.Web.Credentials())
	return wire.Snapshot{Revision: tree.commit.String(), Time: tree.time, Tree: tree}, nil
}

// DefaultBranch returns the full name of the branch that HEAD was at the last poll, if that is known.
func (s *Source) DefaultBranch() string { return s.head }

// Close ends the idle connections, and those of the submodules.
func (s *Source) Close() {
	s.Endpoint.Close()
	s.modules.close()
}

func (s *Source) pollRemote(ctx context.Context) (*commitTree, error) {
	// A commit cannot move.
	if plumbing.IsHash(s.Ref) && s.last.isIntact(plumbing.NewHash(s.Ref)) {
		return s.last, nil
	}
	r, err := s.dial(ctx, uploadPack)
	if err != nil {
		return nil, err
	}
	defer r.close()
	tip, err := s.findTip(ctx, r)
	if err != nil {
		return nil, err
	}
	if s.last.isIntact(tip) {
		return s.last, nil
	}
	return s.cache.fetch(ctx, r, tip)
}

// findCommit looks through the history of all refs, since no server completes a hash.
func (s *Source) findCommit(ctx context.Context, r *remote, digits string) (found plumbing.Hash, err error) {
	if s.chosen = ""; s.last != nil && strings.HasPrefix(s.last.commit.String(), digits) {
		return s.last.commit, nil
	}
	history, err := r.fetchCommits(ctx, request{wants: r.refs.tips()})
	if err != nil {
		return found, err
	}
	for hash := range history {
		switch {
		case !strings.HasPrefix(hash.String(), digits):
		case found.IsZero():
			found = hash
		default:
			return found, fmt.Errorf("more than one hash begins with %s", digits)
		}
	}
	if found.IsZero() {
		return found, fmt.Errorf("it has no branch, tag or commit %s", digits)
	}
	return found, nil
}

func (s *Source) findTip(ctx context.Context, r *remote) (plumbing.Hash, error) {
	if err := r.list(ctx, prefixesFor(s.Ref)...); err != nil {
		return plumbing.ZeroHash, err
	}
	// To say what is wrong, all branches and tags must be known.
	if _, err := r.refs.candidates(s.Ref); err != nil {
		if err := r.list(ctx, branchPrefix, tagPrefix); err != nil {
			return plumbing.ZeroHash, err
		}
	}
	s.head = r.head
	if digits, isLoose := strings.CutPrefix(s.Ref, versions.RevisionPrefix); isLoose && isShortHash(digits) {
		if _, err := r.refs.fullName(digits); err != nil {
			return s.findCommit(ctx, r, digits)
		}
	}
	return s.choose(r.refs, func(tips []plumbing.Hash) (loader, error) { return r.fetchCommits(ctx, request{wants: tips, depth: 1}) })
}
