package agent

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/holdfast-gitops/holdfast/interop/renderers"
	"github.com/holdfast-gitops/holdfast/render"

	"github.com/robfig/cron/v3"
	"golang.org/x/time/rate"
	"k8s.io/client-go/rest"

	"github.com/holdfast-gitops/holdfast/agent/namespacecache"
	"github.com/holdfast-gitops/holdfast/internal/kube"
)

// errRewound ends a session whose knowledge is of a history that the cluster no longer has.
var errRewound = errors.New("the cluster has gone back in time")

// agent is what one replica has whether it leads or not.
type agent struct {
	options   Options
	config    *rest.Config
	resync    cron.Schedule
	log       *slog.Logger
	client    *kube.Client
	namespace *namespacecache.Watch
	sidecars  render.Sidecars
	metrics   *metrics
	vitals    vitals
	started   time.Time
	// noise bounds Events and log lines that others can cause at will.
	noise  *rate.Limiter
	pushes *pushes
	// lease is nil without an election, and leading until the replica does.
	lease   atomic.Pointer[lease]
	leading atomic.Pointer[session]
	// hasBeaten is set once an agent without an election has written its Lease.
	hasBeaten atomic.Bool
}

// newAgent takes the context whose end asks the agent to stop.
func newAgent(ctx context.Context, config *rest.Config, options Options, resync cron.Schedule) (*agent, error) {
	a := &agent{
		options: options, resync: resync, log: options.Logger, started: time.Now().Truncate(time.Second),
		sidecars: renderers.NewSidecars(options.PluginDir, options.Plugins),
		noise:    rate.NewLimiter(1, 50), pushes: &pushes{due: make(chan struct{}, 1)},
	}
	a.config = kube.Fence(config, func() bool { return a.lease.Load().isHeld() }, ctx.Done())
	a.metrics = newMetrics(a)
	var clientErr, namespaceErr error
	a.client, clientErr = kube.NewClient(a.config)
	a.namespace, namespaceErr = namespacecache.New(config, options.Namespace)
	return a, cmp.Or(clientErr, namespaceErr)
}

// lead does the agent's work until ctx ends or the agent cannot go on. When etcd has
// been restored it starts over, since the cluster outranks all that it remembers.
func (a *agent) lead(ctx context.Context) error {
	if !a.options.LeaderElect {
		defer a.startHeartbeat(ctx)()
	}
	var before *session
	for {
		s := a.newSession()
		err := s.run(ctx, before)
		if !errors.Is(err, errRewound) {
			return err
		}
		before = s
	}
}
