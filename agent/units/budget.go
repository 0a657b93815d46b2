package units

import (
	"cmp"
	"encoding/json"
	"fmt"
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

// tenantOf returns the tenant that a member's declarations count against. That is
// the topmost, or else a tenant could multiply its budget by naming other projects.
func (s *resolution) tenantOf(m *Member) string {
	tenant := m.Said.Tenant()
	for _, above := range s.ancestors(m) {
		tenant = cmp.Or(above.Said.Tenant(), tenant)
	}
	return tenant
}

// count adds a claim's unit to its tenant's usage.
func (s *resolution) count(c claim, t *translated) {
	tenant := s.tenantOf(c.by)
	s.usage[tenant] = usage{units: s.usage[tenant].units + 1, settings: s.usage[tenant].settings + t.cost}
}

// hasRoomFor reports a claim that would pass a limit. No unit that exists is refused for their number.
func (s *resolution) hasRoomFor(c claim) bool {
	tenant, limit := s.tenantOf(c.by), MaxUnits
	if tenant != "" {
		limit = MaxUnitsOfTenant
	}
	var problem string
	switch used := s.usage[tenant]; {
	case len(s.ancestors(c.by)) >= MaxDepth:
		s.fault(c, "it is more than the limit of %d declarations deep", MaxDepth)
		return false
	case tenant != "" && used.settings > maxSettingsOfTenant:
		problem = fmt.Sprintf("the units that %s declares have more than the limit of %d MiB of settings", tenant, maxSettingsOfTenant>>20)
	case used.units >= limit && s.holders[c.identity()] == nil:
		problem = fmt.Sprintf("%s declares more than the limit of %d units", cmp.Or(tenant, "the platform"), limit)
	default:
		return true
	}
	if len(s.Faults[c.by.Spec.Name]) == 0 {
		s.fault(c, "%s", problem)
	}
	return false
}
