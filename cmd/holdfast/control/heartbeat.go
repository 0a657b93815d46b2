package control

import (
	"context"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/object"
)

const (
	// silence is how long a Lease may go unrenewed. A standby takes over within that time.
	silence = 4 * record.Heartbeat
	// heartbeatPace and heartbeatTimeout together bound how long it takes to notice more than that.
	heartbeatPace    = 2 * time.Second
	heartbeatTimeout = 8 * time.Second
)

// Life says whether an agent runs.
type Life string

// The values of Life.
const (
	Running    Life = "Running"
	Stopped    Life = "Stopped"
	Removed    Life = "Removed"
	CannotTell Life = "CannotTell"
)

// Heartbeat is what an agent's Lease says of it.
type Heartbeat struct {
	Life Life `json:"life"`
	// Why is a sentence, unless the agent runs.
	Why string `json:"why,omitempty"`
}

// IsDead reports whether it is known that nothing keeps the records true.
func (p Heartbeat) IsDead() bool { return p.Life == Stopped || p.Life == Removed }

// Unfelt is the heartbeat of an agent whose cluster cannot be read.
func Unfelt(err error) Heartbeat {
	return Heartbeat{CannotTell, "cannot tell how things stand, since " + err.Error()}
}

var noLease = Heartbeat{CannotTell, "cannot tell whether the agent runs, since it has no Lease: it has not started, or may not write one"}

// readHeartbeat fails only if the cluster cannot be read at all.
func (c *Client) readHeartbeat(ctx context.Context) (Heartbeat, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, heartbeatTimeout, errNoAnswer)
	defer cancel()
	lease, err := c.CoordinationV1().Leases(c.Namespace).Get(ctx, c.Agent, metav1.GetOptions{})
	switch {
	case apierrors.IsForbidden(err):
		return Heartbeat{CannotTell, fmt.Sprintf("cannot tell whether the agent runs, since you may not get the Lease %s/%s", c.Namespace, c.Agent)}, nil
	case apierrors.IsNotFound(err), err == nil && lease.Spec.RenewTime == nil:
		return noLease, nil
	case err != nil:
		return Heartbeat{}, c.explain(err, "get")
	}
	renewed := lease.Spec.RenewTime.UTC()
	if c.clock.now().Sub(renewed) < silence {
		return Heartbeat{Life: Running}, nil
	}
	return Heartbeat{Stopped, fmt.Sprintf("the agent has stopped: its last heartbeat was at %s, and nothing has been applied, repaired or checked since", renewed.Format(time.RFC3339))}, nil
}

// judged weighs the heartbeat against the records. No health is known once the agent is dead.
func (v View) judged() View {
	hasLostLease := v.Heartbeat == noLease && v.Agent.HasHeartbeat
	hasLostRecord := v.Scope == AllRecords && !v.hasAgentRecord && v.Heartbeat.Life != Running && len(v.Units) == 0
	if hasLostLease || hasLostRecord {
		v.Heartbeat = Heartbeat{Removed, "the agent has been removed, so nothing is applied, repaired or checked"}
	}
	if v.Heartbeat.IsDead() {
		v.Agent.Health = object.HealthUnknown
		for i := range v.Units {
			v.Units[i].Health = object.HealthUnknown
		}
	}
	return v
}

// serverClock tells the time as the API server does, since the user's own clock may be far off.
type serverClock struct{ ahead atomic.Int64 }

func (c *serverClock) now() time.Time { return time.Now().Add(time.Duration(c.ahead.Load())) }

func (c *serverClock) reading(next http.RoundTripper) http.RoundTripper { return clockReader{next, c} }

type clockReader struct {
	next  http.RoundTripper
	clock *serverClock
}

func (r clockReader) RoundTrip(request *http.Request) (*http.Response, error) {
	reply, err := r.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if date, err := http.ParseTime(reply.Header.Get("Date")); err == nil {
		r.clock.ahead.Store(int64(time.Until(date)))
	}
	return reply, nil
}
