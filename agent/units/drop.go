package units

import (
	"slices"
)

// drop finds the members that are no longer declared, where that is certain.
func (s *resolution) drop() {
	for _, m := range s.order {
		origin := m.Spec.Origin
		isChild := s.kept[origin.Identity] != nil
		if !m.Spec.IsDeclared() || m.Standing == Leaving || isChild {
			continue
		}
		parent := s.members[origin.Parent]
		// A declaration that is past a limit is still there.
		isStillSaid := slices.ContainsFunc(s.claims[origin.Identity], func(c claim) bool { return c.by != m && !slices.Contains(s.ancestors(c.by), m) })
		mayAppear := slices.ContainsFunc(s.order, func(other *Member) bool {
			return other.Standing == Rendering && other.Spec.ServiceAccount == origin.Account && !s.isAdrift(other)
		})
		switch {
		case isStillSaid:
		case parent != nil && parent.Standing < Complete:
			s.IsPending = true
		case mayAppear || s.hasNewChildren():
			s.IsPending, s.Adrift = true, append(s.Adrift, m.Spec.Name)
		default:
			s.Dropped = append(s.Dropped, m.Spec.Name)
		}
	}
}

// isAdrift reports whether a member, or one above it, is declared by nothing.
func (s *resolution) isAdrift(m *Member) bool {
	return slices.ContainsFunc(append(s.ancestors(m), m), func(m *Member) bool {
		return m.Spec.IsDeclared() && s.kept[m.Spec.Origin.Identity] == nil
	})
}

// hasNewChildren reports whether a unit is yet to be rendered that is no member so far.
func (s *resolution) hasNewChildren() bool {
	return slices.ContainsFunc(s.Children, func(c Child) bool {
		m := s.members[c.Spec.Name]
		return c.Problem == nil && (m == nil || m.Standing == Leaving || m.Digest != c.Digest)
	})
}
