package git

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"
)

// Bounds on a history.
const (
	maxHistory      = 20_000
	maxHistoryBytes = 64 << 20
)

// history has the parents of each commit that is known to be contained in tip.
type history struct {
	tip     plumbing.Hash
	parents map[plumbing.Hash][]plumbing.Hash
}

// History returns the last snapshot's commit and up to 20,000 that it contains, each before
// its parents. An artifact has none.
func (s *Source) History(ctx context.Context) ([]string, error) {
	tree, h := s.last, &s.history
	if tree == nil {
		return nil, nil
	}
	if h.parents == nil {
		h.parents = map[plumbing.Hash][]plumbing.Hash{}
	}
	h.parents[tree.commit] = tree.parents
	var log loader = tree.objects
	if !s.Address.IsLocal() {
		fetched, err := s.fetchHistory(ctx, tree)
		if err != nil {
			return nil, fmt.Errorf("cannot read the history of %s: %w", s, err)
		}
		log = fetched
	}
	h.moveTo(tree.commit, &objects{loader: log})
	return h.inOrder(), nil
}

func (s *Source) fetchHistory(ctx context.Context, tree *commitTree) (fetched inMemory, err error) {
	h := &s.history
	if !slices.ContainsFunc(tree.parents, h.lacks) {
		return nil, nil
	}
	err = s.Converse(ctx, func(ctx context.Context) error {
		r, err := s.dial(ctx, uploadPack)
		if err != nil {
			return err
		}
		defer r.close()
		fetched, err = r.fetchCommits(ctx, request{wants: []plumbing.Hash{tree.tip}, have: h.tip, depth: maxHistory})
		return err
	})
	return fetched, err
}

func (h *history) lacks(commit plumbing.Hash) bool {
	_, isKnown := h.parents[commit]
	return !isKnown
}

// moveTo keeps the nearest commits that a new tip contains, and no others.
func (h *history) moveTo(tip plumbing.Hash, log *objects) {
	reached := make(map[plumbing.Hash][]plumbing.Hash, len(h.parents))
	for queue := []plumbing.Hash{tip}; len(queue) > 0 && len(reached) < maxHistory; queue = queue[1:] {
		commit := queue[0]
		if _, isReached := reached[commit]; isReached {
			continue
		}
		parents, isKnown := h.parents[commit]
		if !isKnown {
			opened, err := openTree(log, commit)
			if err != nil {
				continue // The history ends here, as in a shallow clone.
			}
			parents = opened.parents
		}
		reached[commit] = parents
		queue = append(queue, parents...)
	}
	h.tip, h.parents = tip, reached
}

// inOrder goes by parents alone, since a commit's date can be anything.
func (h *history) inOrder() (commits []string) {
	children := map[plumbing.Hash]int{}
	for parents := range maps.Values(h.parents) {
		for _, parent := range parents {
			children[parent]++
		}
	}
	for ready := []plumbing.Hash{h.tip}; len(ready) > 0; {
		commit := ready[len(ready)-1]
		ready = ready[:len(ready)-1]
		commits = append(commits, commit.String())
		for _, parent := range h.parents[commit] {
			children[parent]--
			if children[parent] == 0 && !h.lacks(parent) {
				ready = append(ready, parent)
			}
		}
	}
	return commits
}
