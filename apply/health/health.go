// Package health judges a live object, and says why it is ill. It makes no request.
package health

import (
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/object"
)

// Verdict is an object's health, with what it waits for.
type Verdict struct {
	object.Health
	Awaits Awaited
}

// Awaited says who has to act next on an object that is not healthy.
type Awaited int

// The values of Awaited. Among equally ill objects, an earlier one stands for the unit.
const (
	// Cluster stands for the object's controller and pods.
	Cluster Awaited = iota
	// FirstLook means that the controller has not seen the latest change, so its pods tell nothing.
	FirstLook
	// Watch means that the agent has not seen the object, or not compared what it saw.
	Watch
	// Person means that the object is paused until someone lets it go on. No timeout runs meanwhile.
	Person
)

// Of judges an object by the first of these that knows its kind: a unit's checks, which
// may be nil, the built-in rules, and the general ones.
func Of(live *unstructured.Unstructured, checks Checks) Verdict {
	kind := live.GroupVersionKind().GroupKind()
	isCustom := kinds.IsCustomGroup(kind.Group)
	switch {
	case !isCustom && !hasStatus(kind):
		return healthy
	case live.GetDeletionTimestamp() != nil:
		return progressing("being deleted")
	}
	if check := checks.find(kind); check != nil {
		return check.of(live)
	}
	if !isCustom {
		return ofBuiltin(live)
	}
	if rule := rules().find(kind); rule != nil {
		return rule.of(live)
	}
	return ofUnlisted(live)
}

var (
	healthy = Verdict{Health: object.Health{State: object.Healthy}}
	behind  = Verdict{Health: progressing("its controller has not seen the latest change").Health, Awaits: FirstLook}
	// Unreported is the verdict on an object that has no status yet.
	Unreported = Verdict{Health: progressing("no controller has reported on it yet").Health, Awaits: FirstLook}
)

func progressing(reason string) Verdict {
	return Verdict{Health: object.Health{State: object.Progressing, Reason: reason}}
}

func paused(reason string) Verdict {
	return Verdict{Health: progressing(reason).Health, Awaits: Person}
}

func degraded(reason string) Verdict {
	return Verdict{Health: object.Health{State: object.Degraded, Reason: reason}}
}

func unknown(reason string) Verdict {
	return Verdict{Health: object.Health{State: object.HealthUnknown, Reason: reason}}
}

// because joins a reason with its cause. Either may be empty.
func because(reason, cause string) string {
	if reason == "" || cause == "" {
		return reason + cause
	}
	return reason + ": " + cause
}

// firstStatus is how long the controller of a new custom resource without a rule
// is waited for. Some never get a status.
const firstStatus = 10 * time.Second

// Grace returns how much longer a custom resource that no check or rule knows counts as Unreported.
func Grace(live *unstructured.Unstructured, checks Checks, now time.Time) time.Duration {
	kind := live.GroupVersionKind().GroupKind()
	if len(statusOf(live).fields) > 0 || checks.find(kind) != nil || rules().find(kind) != nil {
		return 0
	}
	return min(max(live.GetCreationTimestamp().Add(firstStatus).Sub(now), 0), firstStatus)
}
