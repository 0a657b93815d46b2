package units

import (
	"slices"

	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/object"
)

// find returns what a claim's reference stands for. Its own parent's declaration is
// the nearest. Beyond that it relies on the platform's, and then on its account's.
func (s *resolution) find(from claim, id object.ID) (claim, bool) {
	own := s.claims[Identity{Account: from.by.Said.ServiceAccount, ID: id}]
	platforms := s.claims[Identity{ID: id}]
	if i := slices.IndexFunc(own, func(c claim) bool { return c.by == from.by }); i >= 0 {
		return own[i], true
	}
	for _, claims := range [][]claim{platforms, own} {
		if len(claims) > 0 {
			return claims[len(claims)-1], true
		}
	}
	return claim{}, false
}

// list returns what find would for each name of a kind in a namespace.
func (s *resolution) list(from claim, kind object.ID) (all []desired.Declaration) {
	if s.byKind == nil {
		s.byKind = map[object.ID][]object.ID{}
		for identity := range s.claims {
			key := identity.ID
			key.Name = ""
			s.byKind[key] = append(s.byKind[key], identity.ID)
		}
		for key, ids := range s.byKind {
			slices.SortFunc(ids, object.ID.Compare)
			s.byKind[key] = slices.Compact(ids)
		}
	}
	for _, id := range s.byKind[kind] {
		if found, ok := s.find(from, id); ok {
			all = append(all, found.Declaration)
		}
	}
	return all
}
