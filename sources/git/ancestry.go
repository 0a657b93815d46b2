package git

import (
	"context"
	"io"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"
)

// Bounds on looking back, which is a courtesy.
const (
	maxAncestors   = 100
	maxAncestryLog = 2 << 20
)

// Ancestors returns commits that the last snapshot contains, nearest first, as
// far back as since. If since is not among them, it may not be an ancestor. The
// list can be incomplete, and is never wrong.
func (s *Source) Ancestors(ctx context.Context, since string) []string {
	tree, stop := s.last, plumbing.NewHash(since)
	if tree == nil || tree.commit == stop {
		return nil
	}
	if s.Address.IsLocal() {
		return walk(tree.objects, tree.parents, stop)
	}
	log := commitLog{}
	if !slices.Contains(tree.parents, stop) && len(tree.parents) > 0 {
		_ = s.Converse(ctx, func(ctx context.Context) error { return s.fetchLog(ctx, tree.tip, stop, log) }) // The walk then ends early, and claims no commit that it has not seen.
	}
	return walk(log, tree.parents, stop)
}

func (s *Source) fetchLog(ctx context.Context, tip, since plumbing.Hash, into commitLog) error {
	r, err := s.dial(ctx, uploadPack)
	if err != nil {
		return err
	}
	defer r.close()
	// Without a filter or a commit to stop at, the server would send all files again.
	if since.IsZero() && !slices.Contains(r.capabilities, "filter") {
		return nil
	}
	return r.fetch(ctx, request{wants: []plumbing.Hash{tip}, have: since, depth: maxAncestors, commitsOnly: true}, func(pack io.Reader) error {
		// The commits come first.
		return unpack(io.LimitReader(pack, maxAncestryLog), into, maxAncestryLog)
	})
}

// commitLog keeps the commits of a pack.
type commitLog map[plumbing.Hash][]byte

func (l commitLog) put(hash plumbing.Hash, kind plumbing.ObjectType, content []byte) error {
	if kind == plumbing.CommitObject {
		l[hash] = content
	}
	return nil
}

func (commitLog) putLarge(plumbing.Hash) error { return nil }

func (l commitLog) load(hash plumbing.Hash) (plumbing.ObjectType, []byte, error) {
	if content, ok := l[hash]; ok {
		return plumbing.CommitObject, content, nil
	}
	return 0, nil, plumbing.ErrObjectNotFound
}

func walk(log loader, parents []plumbing.Hash, stop plumbing.Hash) (found []string) {
	commits := &objects{loader: log}
	for queue := slices.Clone(parents); len(queue) > 0 && len(found) < maxAncestors; queue = queue[1:] {
		if slices.Contains(found, queue[0].String()) {
			continue
		}
		found = append(found, queue[0].String())
		if commit, err := openTree(commits, queue[0]); err == nil && queue[0] != stop {
			queue = append(queue, commit.parents...)
		}
	}
	return found
}
