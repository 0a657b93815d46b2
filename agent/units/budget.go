package units

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"

	"github.com/holdfast-gitops/holdfast/agent/config"
)

// The limits on declared units.
const (
	// MaxDepth counts from a listed unit.
	MaxDepth = 10
	// MaxUnits is for those that the platform declares, and MaxUnitsOfTenant for those that one account or project does.
	MaxUnits         = 5000
	MaxUnitsOfTenant = 1000
	// maxSettingsOfTenant bounds the sum of their settings, in bytes. A glob gives each of its folders a copy.
	maxSettingsOfTenant = 16 << 20
	// expressionWeight is how much more a byte of a health check counts, since it has to be compiled.
	expressionWeight = 64
)

// usage is what one tenant's declarations add up to.
type usage struct{ units, settings int }

func costOf(u, parent config.Unit) int {
	encoded, _ := json.Marshal(u) // The type always encodes.
	if slices.Equal(u.HealthChecks, parent.HealthChecks) {
		return len(encoded)
	}
	return len(encoded) + expressionWeight*u.HealthChecksSize()
}

// budget limits what some declarations add up to.
type budget struct {
	// of names a tenant, and is empty for the platform.
	of    string
	limit usage
}

// budgetsOf returns those that a member's declarations count against. All below one tenant
// also share a larger one, or else it could multiply its own by naming other projects.
func (s *resolution) budgetsOf(m *Member) []budget {
	nearest, topmost := m.Said.Tenant(), m.Said.Tenant()
	for _, above := range s.ancestors(m) {
		nearest, topmost = cmp.Or(nearest, above.Said.Tenant()), cmp.Or(above.Said.Tenant(), topmost)
	}
	if nearest == "" {
		return []budget{{limit: usage{MaxUnits, math.MaxInt}}}
	}
	return []budget{{nearest, usage{MaxUnitsOfTenant, maxSettingsOfTenant}}, {topmost, usage{MaxUnits, 2 * maxSettingsOfTenant}}}
}

// count adds a claim's unit to the usage of its budgets.
func (s *resolution) count(c claim, t *translated) {
	for _, b := range s.budgetsOf(c.by) {
		s.usage[b] = usage{units: s.usage[b].units + 1, settings: s.usage[b].settings + t.cost}
	}
}

// hasRoomFor reports a claim that would pass a limit. No unit that exists is refused for their number.
func (s *resolution) hasRoomFor(c claim) bool {
	if len(s.ancestors(c.by)) >= MaxDepth {
		s.fault(c, "it is more than the limit of %d declarations deep", MaxDepth)
		return false
	}
	for _, b := range s.budgetsOf(c.by) {
		var problem string
		switch used := s.usage[b]; {
		case used.settings > b.limit.settings:
			problem = fmt.Sprintf("the units that %s declares have more than the limit of %d MiB of settings", b.of, b.limit.settings>>20)
		case used.units >= b.limit.units && s.holders[c.identity()] == nil:
			problem = fmt.Sprintf("%s declares more than the limit of %d units", cmp.Or(b.of, "the platform"), b.limit.units)
		default:
			continue
		}
		if len(s.Faults[c.by.Spec.Name]) == 0 {
			s.fault(c, "%s", problem)
		}
		return false
	}
	return true
}
