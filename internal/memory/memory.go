// Package memory says how much of it the agent has, with its workers. Every bound on memory is a share of that.
package memory

import (
	"math"
	"runtime/debug"
	"sync"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

const (
	// usual is the limit in the Deployment.
	usual = 2 << 30
	// least is the smallest limit that the shares are made for.
	least = 512 << 20
)

// Limit returns GOMEMLIMIT, which the Deployment sets to its container's limit. Without that
// it is the usual limit, or the cgroup's if that is lower.
var Limit = sync.OnceValue(func() int {
	limit := debug.SetMemoryLimit(-1)
	if limit == math.MaxInt64 {
		limit = usual
		if ofCgroup, err := memlimit.FromCgroup(); err == nil && ofCgroup < usual {
			limit = int64(ofCgroup)
		}
	}
	return int(max(limit, least))
})

// LeaveRoomForWorkers has garbage collected before this process alone fills the container.
func LeaveRoomForWorkers() {
	share := int64(Limit()) / 2
	debug.SetMemoryLimit(min(share, debug.SetMemoryLimit(-1)))
}
