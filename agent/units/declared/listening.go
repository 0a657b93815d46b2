package declared

import (
	"k8s.io/apimachinery/pkg/labels"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/interop/tool"
	"github.com/holdfast-gitops/holdfast/object"
)

// Listening is what an object asks of the agent that declares no unit: to be told of some units, or to have a webhook's token accepted.
type Listening struct {
	Subscription *Subscription
	Webhook      *Webhook
	// Findings say what it asks for in vain.
	Findings []tool.Finding
}

// Subscription asks for notifications.
type Subscription struct {
	To config.Notification
	// Units select declarations of units. Sources select those that a unit reads, and count while it cannot.
	Units, Sources []Selector
	// HearsRoot and HearsAgent are set if it selects what the unit root, or the agent's own repository, stands in for.
	HearsRoot, HearsAgent bool
}

// Selector picks declarations. The name in its ID may be "*".
type Selector struct {
	ID     object.ID
	Labels map[string]string
}

// Selects reports whether it picks one.
func (s Selector) Selects(d desired.Declaration) bool {
	if s.ID.Name == "*" {
		s.ID.Name = d.ID.Name
	}
	if s.ID != d.ID || len(s.Labels) == 0 {
		return s.ID == d.ID
	}
	return d.JSON != nil && labels.SelectorFromValidatedSet(s.Labels).Matches(labels.Set(manifest.Parse(d.JSON).GetLabels()))
}

// Webhook names the Secret whose key token a call may prove.
type Webhook struct {
	Secret string
	// PathSalt, if set, lets a call prove the token by a path that ends in the SHA-256 of the token and this.
	PathSalt string
}
