package cli

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/sources"
)

// mergeBase is the commit at which the checkout has left a ref.
type mergeBase struct {
	// head and ref are the two commits, and ofRef is the second one's history.
	head, ref string
	ofRef     []string
	tree      *watchedTree
	notices   []string
	close     func()
}

func findBase(ctx context.Context, at place, ref, cache string) (b mergeBase, err error) {
	repository, err := at.repository()
	if err != nil {
		return b, fmt.Errorf("--against needs a git repository: %w", err)
	}
	commit, err := repository.ResolveRevision(plumbing.Revision(ref))
	if err != nil {
		return b, fmt.Errorf("--against: the repository has no commit %q; if this clone is shallow or of one branch, fetch that with its history", ref)
	}
	base := commit.String()
	b.ref, b.head = base, base
	if head, err := repository.Head(); err == nil {
		b.head = head.Hash().String()
	}
	if b.head != b.ref {
		ofHead, headErr := historyOf(ctx, at, b.head)
		if b.ofRef, err = historyOf(ctx, at, b.ref); cmp.Or(headErr, err) != nil {
			return b, cmp.Or(headErr, err)
		}
		if base = sources.MergeBase(ofHead, b.ofRef); base == "" {
			base = b.ref
			b.notices = []string{"this clone has no commit that HEAD and " + ref + " share, so what " + ref + " has gained shows as undone; run git fetch --unshallow"}
		}
	}
	source := sources.New(sources.Options{URL: at.root, Ref: base, Ambient: true, CacheDir: filepath.Join(cache, "against")})
	snapshot, err := source.Poll(ctx)
	if err != nil && strings.Contains(err.Error(), plumbing.ErrObjectNotFound.Error()) {
		err = errPartial("the files", base)
	}
	b.tree, b.close = &watchedTree{Tree: snapshot.Tree, commit: base}, source.Close
	return b, err
}

func historyOf(ctx context.Context, at place, commit string) ([]string, error) {
	source := sources.New(sources.Options{URL: at.root, Ref: commit})
	defer source.Close()
	if _, err := source.Poll(ctx); err != nil {
		return nil, err
	}
	return source.History(ctx)
}

func errPartial(what, commit string) error {
	return fmt.Errorf("this clone is partial, and lacks %s at %s; git fetches what is needed with: git diff --stat %s", what, prose.Revision(commit), commit)
}

// watchedTree notes a file that a partial clone has not fetched, which a render would take for a fault of the unit.
type watchedTree struct {
	sources.Tree
	commit  string
	missing atomic.Pointer[string]
}

func (t *watchedTree) note(name string, err error) error {
	if err != nil && strings.Contains(err.Error(), plumbing.ErrObjectNotFound.Error()) {
		t.missing.Store(&name)
	}
	return err
}

func (t *watchedTree) Stat(name string) (fs.FileMode, string, error) {
	mode, hash, err := t.Tree.Stat(name)
	return mode, hash, t.note(name, err)
}

func (t *watchedTree) List(name string) ([]string, error) {
	names, err := t.Tree.List(name)
	return names, t.note(name, err)
}

func (t *watchedTree) Read(name string) ([]byte, error) {
	content, err := t.Tree.Read(name)
	return content, t.note(name, err)
}

func (t *watchedTree) lack() error {
	if name := t.missing.Load(); name != nil {
		return errPartial(*name, t.commit)
	}
	return nil
}
