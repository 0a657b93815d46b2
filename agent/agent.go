package agent

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/robfig/cron/v3"
	"golang.org/x/time/rate"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/cache"

	"github.com/holdfast-gitops/holdfast/agent/internal/notify"
	"github.com/holdfast-gitops/holdfast/apply"
	"github.com/holdfast-gitops/holdfast/drift"
	"github.com/holdfast-gitops/holdfast/internal/above/record"
	"github.com/holdfast-gitops/holdfast/internal/above/remotes"
	"github.com/holdfast-gitops/holdfast/internal/below/cluster"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/render"
)

const (
	syncWorkers   = 32
	recordWorkers = 4
	// Reviews mostly wait for remotes, and one that stalls must not delay the others.
	reviewWorkers = 1024
	// startPatience bounds how long the first sync waits for the watches, and
	// the first repair for that sync. Each works better after the other has begun.
	startPatience = 3 * time.Second
	// stopPatience bounds the last saves.
	stopPatience = 5 * time.Second
)

// agent is one running agent. Triggers put keys on its queues, and workers
// read the current state for each key.
type agent struct {
	options  Options
	config   *rest.Config
	resync   cron.Schedule
	log      *slog.Logger
	client   *cluster.Client
	book     *record.Book
	events   *record.Events
	metrics  *metrics
	notifier *notify.Notifier
	vitals   vitals
	started  time.Time
	// lease is nil without an election, and until that begins.
	lease atomic.Pointer[lease]
	// mirrored is what the agent's Deployment has.
	mirrored map[string]string
	// driftEvents bounds Events and log lines when many objects drift at once.
	driftEvents *rate.Limiter

	// cache has the ConfigMaps and Secrets of the agent's namespace.
	cache   cache.Cache
	version serverVersion

	// Set once the agent leads.
	remotes *remotes.Pool
	// Other sources have their own workers, so that their builds delay none of the platform's.
	renderer, tenantRenderer *render.Renderer
	applier                  *apply.Applier
	detector                 *drift.Detector
	// The queues are keyed by unit. The agent's own record is "".
	syncs, records, reviews queue
	// slots has a token for each running sync.
	slots         chan struct{}
	polls, pushes chan struct{}
	// abort ends lead with an error.
	abort context.CancelCauseFunc

	mu sync.Mutex
	state
	// changed is closed and replaced whenever the state may have changed.
	changed chan struct{}
}

type queue = workqueue.TypedDelayingInterface[string]

// newAgent takes the context whose end asks the agent to stop.
func newAgent(ctx context.Context, config *rest.Config, options Options, resync cron.Schedule) (a *agent, err error) {
	a = &agent{
		options: options, resync: resync, log: options.Logger, started: time.Now().Truncate(time.Second),
		driftEvents: rate.NewLimiter(1, 50),
		slots:       make(chan struct{}, syncWorkers),
		polls:       make(chan struct{}, 1),
		pushes:      make(chan struct{}, 1),
		changed:     make(chan struct{}),
		state:       state{units: map[string]*unit{}, feeds: map[feedKey]*feed{}},
	}
	a.config = cluster.Fence(config, func() bool { return a.lease.Load().isHeld() }, ctx.Done())
	if a.client, err = cluster.NewClient(a.config); err != nil {
		return nil, err
	}
	a.book = record.NewBook(a.client.CoreV1(), options.Namespace, options.Name)
	a.events, a.metrics, a.notifier = record.NewEvents(a.client.CoreV1(), a.book), newMetrics(a), a.newNotifier()
	return a, nil
}

// lead does the agent's work until ctx ends or the agent cannot go on.
func (a *agent) lead(parent context.Context) error {
	ctx, abort := context.WithCancelCause(parent)
	defer abort(nil)
	a.abort, a.renderer, a.tenantRenderer = abort, render.New(), render.New()
	defer a.renderer.Close()
	defer a.tenantRenderer.Close()
	a.remotes = remotes.New(ctx, a.cacheDir(feedKey{}, "remotes"), a.credentials)
	defer a.remotes.Close()
	for _, q := range []*queue{&a.syncs, &a.records, &a.reviews} {
		*q = workqueue.NewTypedDelayingQueue[string]()
		context.AfterFunc(ctx, (*q).ShutDown)
	}
	if err := a.open(ctx); err != nil {
		return a.unlessStopped(parent, err)
	}
	a.log.Info("started", "name", a.options.Name, "namespace", a.options.Namespace)

	var running sync.WaitGroup
	running.Go(func() { a.events.Run(ctx) })
	running.Go(func() { a.detector.Watch(ctx) })
	running.Go(func() { a.follow(ctx) })
	running.Go(func() { a.followPushes(ctx) })
	running.Go(func() { work(ctx, a.records, make(chan struct{}, recordWorkers), a.writeRecord) })
	running.Go(func() { work(ctx, a.reviews, make(chan struct{}, reviewWorkers), a.review) })
	running.Go(func() {
		a.awaitBriefly(ctx, a.detector.Listed)
		work(ctx, a.syncs, a.slots, a.sync)
	})
	if a.options.Once {
		abort(a.once(ctx))
	} else {
		running.Go(func() { a.sweep(ctx) })
		// Git may have dropped what the store would have repair bring back.
		a.awaitBriefly(ctx, a.locked(a.isIdle))
		a.detector.Repair(ctx)
	}
	running.Wait()
	running.Go(a.notifier.Close)
	a.saveAll(parent)
	running.Wait()
	if err := context.Cause(ctx); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

// open loads the store and the records, and connects the stages.
func (a *agent) open(ctx context.Context) (err error) {
	a.applier, err = apply.Open(ctx, a.config, apply.Options{
		Name: a.options.Name, Namespace: a.options.Namespace, Namespaces: a.options.WatchNamespaces,
		InteractiveManagers: a.options.InteractiveManagers,
		Signals: apply.Signals{
			Sync:   a.syncs.Add,
			Poll:   a.pollNow,
			Status: a.touch,
			Repair: func(id object.ID) { a.detector.Enqueue(id) },
			Kinds:  func() { a.detector.Refresh() },
		},
	})
	if err != nil {
		return err
	}
	a.applier.SetCredentials(a.credentialNames())
	a.detector, err = drift.New(a.config, a.applier, drift.Options{
		Agent: a.options.Name, Namespaces: a.options.WatchNamespaces, Found: a.driftFound, Failed: a.repairFailed, Changed: a.touchAll,
	})
	if err != nil {
		return err
	}
	return a.watchRecords(ctx)
}

// work calls do for a queue's keys until it shuts down, each time holding one of
// the slots. do returns when to be called again for its key, or zero.
func work(ctx context.Context, q queue, slots chan struct{}, do func(context.Context, string) time.Duration) {
	var running sync.WaitGroup
	for key, closed := q.Get(); !closed && ctx.Err() == nil; key, closed = q.Get() {
		slots <- struct{}{}
		running.Go(func() {
			defer func() { <-slots }()
			defer q.Done(key)
			if again := do(ctx, key); again > 0 {
				q.AddAfter(key, again)
			}
		})
	}
	running.Wait()
}

// update changes the state under the lock, and wakes whoever awaits it.
func (a *agent) update(change func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	change()
	close(a.changed)
	a.changed = make(chan struct{})
}

func (a *agent) locked(condition func() bool) func() bool {
	return func() bool {
		a.mu.Lock()
		defer a.mu.Unlock()
		return condition()
	}
}

// await reports whether the condition came true before ctx ended.
func (a *agent) await(ctx context.Context, condition func() bool) bool {
	for {
		a.mu.Lock()
		changed := a.changed
		a.mu.Unlock()
		if condition() {
			return true
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return false
		}
	}
}

func (a *agent) awaitBriefly(ctx context.Context, condition func() bool) {
	ctx, cancel := context.WithTimeout(ctx, startPatience)
	defer cancel()
	a.await(ctx, condition)
}

// sweep runs the full comparison on its schedule, and looks again at every hold.
func (a *agent) sweep(ctx context.Context) {
	scheduler := cron.New(cron.WithChain(cron.SkipIfStillRunning(cron.DiscardLogger)), cron.WithLogger(cron.DiscardLogger))
	scheduler.Schedule(a.resync, cron.FuncJob(func() {
		a.detector.Sweep(ctx)
		for _, u := range a.applier.Units() {
			a.syncs.Add(u.Name())
		}
	}))
	scheduler.Start()
	<-ctx.Done()
	<-scheduler.Stop().Done()
}

// saveAll saves what can otherwise wait, which spares the next start some dry runs.
func (a *agent) saveAll(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopPatience)
	defer cancel()
	for _, u := range a.applier.Units() {
		_ = u.Save(ctx, true) // The store is safe to stop at any point.
	}
}

// check ends the agent if err shows that it has a double.
func (a *agent) check(err error) {
	if errors.Is(err, apply.ErrForeignWriter) {
		a.abort(err)
	}
}
