package git

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
)

// dates are those of a tag's commit, and of the tag itself if it is annotated.
type dates struct{ committed, tagged time.Time }

// choose returns what the ref points at. Versions that differ only in their build metadata
// have no order, so the newest of them is taken, for which open must give their commits.
func (s *Source) choose(all refs, open func(tips []plumbing.Hash) (loader, error)) (plumbing.Hash, error) {
	names, err := all.candidates(s.Ref)
	s.chosen = ""
	switch {
	case err != nil:
		return plumbing.ZeroHash, err
	case len(names) == 0:
		return plumbing.NewHash(s.Ref), nil
	case len(names) > 1:
		err = s.date(all, names, open)
	}
	s.chosen = slices.MaxFunc(names, func(a, b string) int {
		first, second := s.dates[all[a]], s.dates[all[b]]
		// Within one second, the longer of two build numbers is the higher.
		return cmp.Or(first.committed.Compare(second.committed), first.tagged.Compare(second.tagged), len(a)-len(b), strings.Compare(a, b))
	})
	return all[s.chosen], err
}

// date learns the dates of some tags, and forgets those of others.
func (s *Source) date(all refs, names []string, open func(tips []plumbing.Hash) (loader, error)) error {
	known, unknown := map[plumbing.Hash]dates{}, refs{}
	for _, name := range names {
		if d, ok := s.dates[all[name]]; ok {
			known[all[name]] = d
		} else {
			unknown[name] = all[name]
		}
	}
	s.dates = known
	if len(unknown) == 0 {
		return nil
	}
	from, err := open(unknown.tips())
	if err != nil {
		return err
	}
	for _, tip := range unknown {
		tree, err := openTree(&objects{loader: from}, tip)
		if err != nil {
			return err
		}
		s.dates[tip] = dates{committed: tree.time, tagged: tree.tagged}
	}
	return nil
}
