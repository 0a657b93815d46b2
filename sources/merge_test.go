package sources_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"slices"
	"testing"

	"github.com/holdfast-gitops/holdfast/internal/testing/sandbox"
	"github.com/holdfast-gitops/holdfast/sources"
)

func treeOf(t *testing.T, tree sources.Tree, dir string) (lines []string) {
	t.Helper()
	names, err := tree.List(dir)
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range slices.Sorted(slices.Values(names)) {
		name = path.Join(dir, name)
		if mode, _, _ := tree.Stat(name); mode.IsDir() {
			lines = append(append(lines, name+"/"), treeOf(t, tree, name)...)
		} else {
			content, err := tree.Read(name)
			lines = append(lines, fmt.Sprint(name, string(content), err))
		}
	}
	return lines
}

// Merge may refuse what git merges, and must never give another tree than git.
func TestMergeGivesWhatGitDoes(t *testing.T) {
	random, merges := rand.New(rand.NewPCG(5, 6)), 0
	for round := range 40 {
		repo, err := sandbox.NewRepo(t.Context(), t.TempDir())
		if err != nil {
			t.Fatal(err)
		}
		commit := func(files int) sources.Tree {
			for range files {
				name := filepath.Join(repo.Dir, []string{"a", "b/a", "b/b", "c/d/a", "c/d/b", "c/e", "c/d", "b"}[random.IntN(8)])
				if _ = os.RemoveAll(name); random.IntN(3) > 0 && os.MkdirAll(filepath.Dir(name), 0o700) == nil {
					_ = os.WriteFile(name, fmt.Append(nil, random.Int()), 0o600) // Whatever is there is a commit to merge.
				}
			}
			revision, commitErr := repo.Commit(t.Context(), map[string]string{"kept": "1"})
			snapshot, err := sources.New(sources.Options{URL: repo.Dir, Ref: revision}).Poll(t.Context())
			if err := errors.Join(commitErr, err); err != nil {
				t.Fatal(err)
			}
			return snapshot.Tree
		}
		base := commit(8)
		_, branchErr := repo.Git(t.Context(), "checkout", "--quiet", "-b", "branch")
		branch := commit(2)
		if _, err := repo.Git(t.Context(), "checkout", "--quiet", "main"); errors.Join(branchErr, err) != nil {
			t.Fatal(branchErr, err)
		}
		merged, err := sources.Merge(base, commit(2), branch)
		if err != nil {
			continue
		}
		merges++
		if output, err := repo.Git(t.Context(), "merge", "--no-edit", "branch"); err != nil {
			t.Errorf("round %d merges as %q, and git refuses: %v %s", round, treeOf(t, merged, "."), err, output)
		} else if have, want := treeOf(t, merged, "."), treeOf(t, commit(0), "."); !slices.Equal(have, want) {
			t.Errorf("round %d merges as %q, and in git as %q", round, have, want)
		}
	}
	if merges < 10 {
		t.Errorf("only %d rounds merged", merges)
	}
}
