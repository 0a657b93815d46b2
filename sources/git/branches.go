package git

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"

	"github.com/holdfast-gitops/holdfast/sources/verify"
	"github.com/holdfast-gitops/holdfast/sources/wire"
)

const (
	// branchesAtOnce bounds what is held in memory.
	branchesAtOnce = 200
	// maxRelistings allows for branches that are replaced between the list and the fetch.
	maxRelistings = 8
)

// Branch is the tip of one.
type Branch struct {
	Name, Commit string

	// tree is nil if err says why. content is the commit's own.
	tree    *commitTree
	content []byte
	err     error
}

// Read returns a file at the top of the branch, while that is being visited. It follows no link and no submodule.
func (b Branch) Read(name string) ([]byte, error) {
	if b.err != nil {
		return nil, b.err
	}
	top, err := b.tree.folder(object.TreeEntry{Hash: b.tree.root, Mode: filemode.Dir})
	if err != nil {
		return nil, err
	}
	if !top[name].Mode.IsRegular() {
		return nil, errors.New("it has no file " + name)
	}
	return b.tree.Read(name)
}

// CheckSignature returns the end of a sentence about the commit, unless one of the signers has signed it.
func (b Branch) CheckSignature(signers verify.Signers) error {
	return signers.CheckDetached(splitCommit(b.content))
}

// Branches returns the commit of every branch, and visits those that are wanted. The ref in the
// options plays no part.
func (s *Source) Branches(ctx context.Context, isWanted func(name, commit string) bool, visit func(Branch)) (tips map[string]string, err error) {
	scan := &branchScan{isWanted: isWanted, visit: visit, visited: map[string]string{}}
	err = s.Converse(ctx, func(ctx context.Context) error {
		if s.Address.IsLocal() {
			return scan.local(s.Address.Path)
		}
		err := scan.remote(ctx, s)
		for i := 0; i < maxRelistings && scan.wasCutShort(err); i++ {
			err = scan.remote(ctx, s)
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", s, err)
	}
	return scan.tips, nil
}

type branchScan struct {
	isWanted func(name, commit string) bool
	visit    func(Branch)
	// tips are as last listed, and visited as they were fetched.
	tips, visited map[string]string
	// hasMoved is set if the last list differed from the one before.
	hasMoved bool
}

// wasCutShort does not go by the server's words, which differ from one to the next.
func (b *branchScan) wasCutShort(err error) bool { return err != nil && b.hasMoved }

// due takes in a list of refs, and returns the branches that are still to be visited.
func (b *branchScan) due(all refs) (names []string) {
	before := b.tips
	b.tips, b.hasMoved = map[string]string{}, before == nil
	for _, name := range all.below(branchPrefix) {
		commit, isVisited := b.visited[name]
		if !isVisited {
			commit = all[branchPrefix+name].String()
		}
		b.tips[name] = commit
		b.hasMoved = b.hasMoved || commit != before[name]
		if !isVisited && b.isWanted(name, commit) {
			names = append(names, name)
		}
	}
	return names
}

func (b *branchScan) open(names []string, from loader) {
	store := &objects{loader: from}
	for _, name := range names {
		branch := Branch{Name: name, Commit: b.tips[name]}
		branch.tree, branch.err = openTree(store, plumbing.NewHash(branch.Commit))
		if branch.err == nil {
			_, branch.content, branch.err = store.content(branch.tree.commit)
		}
		b.visited[name] = branch.Commit
		b.visit(branch)
	}
}

func (b *branchScan) local(path string) error {
	repo, err := OpenLocal(path)
	if err != nil {
		return err
	}
	all, err := localRefs(repo)
	if err == nil {
		b.open(b.due(all), &localObjects{storage: repo.Storer})
	}
	return err
}

func (b *branchScan) remote(ctx context.Context, s *Source) error {
	b.hasMoved = false
	r, err := s.dial(ctx, uploadPack)
	if err != nil {
		return err
	}
	defer r.close()
	if err := r.list(ctx, branchPrefix); err != nil {
		return err
	}
	for names := range slices.Chunk(b.due(r.refs), branchesAtOnce) {
		wanted, fetched := refs{}, inMemory{}
		for _, name := range names {
			wanted[name] = r.refs[branchPrefix+name]
		}
		receive := func(pack io.Reader) error { return unpack(pack, fetched, s.MaxDownload) }
		if err := r.fetch(ctx, request{wants: wanted.tips(), depth: 1}, receive); err != nil {
			return err
		}
		b.open(names, fetched)
	}
	return nil
}

// inMemory keeps the objects of a small pack.
type inMemory map[plumbing.Hash]memoryObject

type memoryObject struct {
	kind    plumbing.ObjectType
	content []byte
}

func (m inMemory) put(hash plumbing.Hash, kind plumbing.ObjectType, content []byte) error {
	m[hash] = memoryObject{kind, content}
	return nil
}

func (m inMemory) putLarge(hash plumbing.Hash) error { return m.put(hash, plumbing.InvalidObject, nil) }

func (m inMemory) load(hash plumbing.Hash) (plumbing.ObjectType, []byte, error) {
	switch found, isKnown := m[hash]; {
	case !isKnown:
		return 0, nil, plumbing.ErrObjectNotFound
	case found.kind == plumbing.InvalidObject:
		return 0, nil, wire.ErrFileTooLarge
	default:
		return found.kind, found.content, nil
	}
}
