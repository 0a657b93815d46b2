package git

import (
	"path"

	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"

	"github.com/holdfast-gitops/holdfast/sources/wire"
)

// maxChanges is where looking at each change stops being cheaper than looking at everything.
const maxChanges = 1000

// Changes returns the names that may differ between two trees, each with whether
// its Stat certainly does. A folder that has come or gone stands for all in it. The
// result is nil if it cannot be told cheaply, and then anything may differ.
func Changes(before, after wire.Tree) map[string]bool {
	a, wasGit := before.(*commitTree)
	b, isGit := after.(*commitTree)
	if !wasGit || !isGit {
		return nil
	}
	changes := map[string]bool{}
	if !compare(a, b, ".", object.TreeEntry{Mode: filemode.Dir, Hash: a.root}, object.TreeEntry{Mode: filemode.Dir, Hash: b.root}, changes) {
		return nil
	}
	return changes
}

// compare skips a subtree by its hash.
func compare(a, b *commitTree, name string, was, is object.TreeEntry, changes map[string]bool) bool {
	if was.Mode != filemode.Dir || is.Mode != filemode.Dir {
		changes[name] = was.Hash != is.Hash && was.Mode != filemode.Submodule && is.Mode != filemode.Submodule
		return len(changes) <= maxChanges
	}
	old, oldErr := a.folder(was)
	entries, err := b.folder(is)
	if oldErr != nil || err != nil {
		return false
	}
	for child, entry := range entries {
		if old[child] != entry && !compare(a, b, path.Join(name, child), old[child], entry, changes) {
			return false
		}
	}
	for child := range old {
		if _, stays := entries[child]; !stays {
			changes[path.Join(name, child)] = true
		}
	}
	return true
}
