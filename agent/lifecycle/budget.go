package lifecycle

import (
	"fmt"

	"github.com/holdfast-gitops/holdfast/agent/rollout"
	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/internal/memory"
	"github.com/holdfast-gitops/holdfast/internal/yamldoc"
)

// footprint is what one of a tenant's units keeps in the agent's memory.
type footprint struct {
	tenant string
	bytes  int
}

// These are about what the agent needs for an object beside its manifest, and for each value in that while it is decoded.
const (
	objectCost = 512
	valueCost  = 64
)

func costOf(manifest []byte) int {
	return objectCost + len(manifest) + valueCost*yamldoc.CountValues(manifest)
}

func storedCost(u *rollout.Unit) (cost int) {
	u.Inventory.Each(func(e *inventory.Entry) { cost += costOf(e.Newest().Manifest) })
	return cost
}

func renderedCost(rendered units.Rendered) (cost int) {
	for _, m := range rendered.Manifests {
		cost += costOf(m.JSON)
	}
	for _, d := range rendered.Declarations {
		cost += costOf(d.JSON)
	}
	return cost
}

// noteStored counts what a unit has applied before the agent started.
func (m *Machine) noteStored(u *rollout.Unit) {
	if tenant := u.Spec.Tenant(); tenant != "" {
		m.footprints[u.Name] = footprint{tenant, storedCost(u)}
	}
}

// reserve counts a new render against the budget of the unit's tenant. One that needs no more than the unit has is always taken.
func (m *Machine) reserve(u *rollout.Unit, rendered units.Rendered) error {
	tenant := u.Spec.Tenant()
	if tenant == "" {
		delete(m.footprints, u.Name)
		return nil
	}
	wanted := footprint{tenant, max(storedCost(u), renderedCost(rendered))}
	total := wanted.bytes
	for name, other := range m.footprints {
		if other.tenant == tenant && name != u.Name {
			total += other.bytes
		}
	}
	if budget := memory.Limit() / 16; total > budget && wanted.bytes > m.footprints[u.Name].bytes {
		return fmt.Errorf("with it, the units of %s would take more than the limit of %d MiB of the agent's memory", tenant, budget>>20)
	}
	m.footprints[u.Name] = wanted
	return nil
}
