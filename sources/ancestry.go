package sources

import (
	"bytes"
	"context"
	"io"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/plumbing/storer"
	"github.com/go-git/go-git/v5/storage/memory"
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
	tree, stop := s.git.last, plumbing.NewHash(since)
	if tree == nil || tree.commit == stop {
		return nil
	}
	if s.address.IsLocal() {
		tree.objects.mu.Lock()
		defer tree.objects.mu.Unlock()
		return walk(tree.objects.storage, tree.parents, stop)
	}
	log := memory.NewStorage()
	if !slices.Contains(tree.parents, stop) && len(tree.parents) > 0 {
		_ = s.converse(ctx, func(ctx context.Context) error { return s.fetchLog(ctx, tree.tip, stop, log) })
	}
	return walk(log, tree.parents, stop)
}

func (s *Source) fetchLog(ctx context.Context, tip, since plumbing.Hash, into *memory.Storage) error {
	r, err := s.dial(ctx)
	if err != nil {
		return err
	}
	defer r.close()
	// Without a filter or a commit to stop at, the server would send all files again.
	if since.IsZero() && !slices.Contains(r.capabilities, "filter") {
		return nil
	}
	return r.fetch(ctx, request{wants: []plumbing.Hash{tip}, have: since, depth: maxAncestors, commitsOnly: true}, func(pack io.Reader) error {
		content, _ := io.ReadAll(io.LimitReader(pack, maxAncestryLog))
		return readCommits(content, into)
	})
}

// readCommits takes the commits at the start of a pack, which may be cut short.
func readCommits(pack []byte, into *memory.Storage) error {
	scanner := packfile.NewScanner(bytes.NewReader(pack))
	_, count, err := scanner.Header()
	byOffset := map[int64][]byte{}
	for ; err == nil && count > 0; count-- {
		head, err := scanner.NextObjectHeader()
		if err != nil || head.Length > 1<<20 || head.Type != plumbing.CommitObject && byOffset[head.OffsetReference] == nil {
			return err
		}
		var inflated bytes.Buffer
		if _, _, err = scanner.NextObject(&inflated); err != nil {
			return err
		}
		content := inflated.Bytes()
		if head.Type != plumbing.CommitObject {
			if content, err = packfile.PatchDelta(byOffset[head.OffsetReference], content); err != nil {
				return err
			}
		}
		commit := &plumbing.MemoryObject{}
		commit.SetType(plumbing.CommitObject)
		_, _ = commit.Write(content) // Memory takes it.
		if _, err := into.SetEncodedObject(commit); err != nil || len(byOffset) > 10*maxAncestors {
			return err
		}
		byOffset[head.Offset] = content
	}
	return err
}

func walk(log storer.EncodedObjectStorer, parents []plumbing.Hash, stop plumbing.Hash) (found []string) {
	for queue := slices.Clone(parents); len(queue) > 0 && len(found) < maxAncestors; queue = queue[1:] {
		if slices.Contains(found, queue[0].String()) {
			continue
		}
		found = append(found, queue[0].String())
		if commit, err := object.GetCommit(log, queue[0]); err == nil && queue[0] != stop {
			queue = append(queue, commit.ParentHashes...)
		}
	}
	return found
}
