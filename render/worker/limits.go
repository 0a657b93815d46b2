package worker

import (
	"time"

	"github.com/holdfast-gitops/holdfast/internal/memory"
)

// buildTime bounds one build.
const buildTime = 2 * time.Minute

// Limits bound one render, in bytes.
type Limits struct {
	// Size bounds what it reads, and also what it makes.
	Size int
	// Memory is for each of its builds.
	Memory int
}

// Most renders are small, and many run at once. A render that passes the small limits
// starts again with the large ones, and those take turns. So the sum of all stays bounded.

// smallLimits takes a tenant's name, which is empty for the platform.
func smallLimits(tenant string) Limits {
	if tenant != "" {
		return Limits{Size: memory.Limit() / 256, Memory: memory.Limit() / 8}
	}
	return Limits{Size: memory.Limit() / 64, Memory: memory.Limit() / 8}
}

// LargeLimits are those past which a render fails.
func LargeLimits(tenant string) Limits {
	if tenant != "" {
		return Limits{Size: memory.Limit() / 32, Memory: memory.Limit() / 4}
	}
	return Limits{Size: memory.Limit() / 8, Memory: memory.Limit() / 2}
}
