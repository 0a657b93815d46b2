package agent

import (
	"sync"

	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/internal/lanes"
	"github.com/holdfast-gitops/holdfast/render/pipeline"
)

// These are the widths of lanes. Renders share a few worker processes, and with
// many more the wait for those would make every render look slow.
const (
	syncsAtOnce   = 32
	rendersAtOnce = 8

	syncsOfTenant   = 16
	rendersOfTenant = 4
)

// share is what is set aside for the tasks of some units.
type share struct {
	renders, syncs *lanes.Road
	renderer       *pipeline.Renderer
}

// capacity gives the platform a share, its trusted other sources one, and each tenant one. So no queue
// holds the tasks of two. All but the platform's build in the same worker processes.
type capacity struct {
	platform, trusted share

	mu      sync.Mutex
	tenants map[string]share
}

func newCapacity() *capacity {
	whole := func() share {
		return share{renders: lanes.New(rendersAtOnce), syncs: lanes.New(syncsAtOnce), renderer: pipeline.New()}
	}
	return &capacity{platform: whole(), trusted: whole(), tenants: map[string]share{}}
}

func (c *capacity) of(spec units.Spec) share {
	tenant := spec.Tenant()
	switch {
	case tenant == "" && spec.Source == nil:
		return c.platform
	case tenant == "":
		return c.trusted
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, exists := c.tenants[tenant]; !exists {
		c.tenants[tenant] = share{renders: lanes.New(rendersOfTenant), syncs: lanes.New(syncsOfTenant), renderer: c.trusted.renderer}
	}
	return c.tenants[tenant]
}

func (c *capacity) close() {
	c.platform.renderer.Close()
	c.trusted.renderer.Close()
}
