package agent

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/robfig/cron/v3"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/util/workqueue"

	"github.com/holdfast-gitops/holdfast/agent/crashes"
	"github.com/holdfast-gitops/holdfast/agent/engine"
	"github.com/holdfast-gitops/holdfast/agent/feeds"
	"github.com/holdfast-gitops/holdfast/agent/inputcache"
	"github.com/holdfast-gitops/holdfast/agent/lifecycle"
	"github.com/holdfast-gitops/holdfast/agent/namespacecache"
	"github.com/holdfast-gitops/holdfast/agent/remotes"
	"github.com/holdfast-gitops/holdfast/agent/status/notify"
	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/agent/upgrade"
	"github.com/holdfast-gitops/holdfast/apply"
	"github.com/holdfast-gitops/holdfast/apply/cluster"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/apply/inventory/store"
	"github.com/holdfast-gitops/holdfast/drift"
	"github.com/holdfast-gitops/holdfast/interop/takeover"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/render"
)

const (
	// With fewer, a distant API server makes the records of many units the slowest part of their sync.
	recordWorkers = 16
	// Reviews mostly wait for remotes, and one that stalls must not delay the others.
	reviewWorkers = 1024
	// startTimeout bounds how long the first sync waits for the watches, and
	// the first repair for that sync. Each works better after the other has begun.
	startTimeout = 3 * time.Second
	// stopTimeout bounds the last saves.
	stopTimeout = 5 * time.Second
)

// session is the leader's work, from one reading of the store. It feeds events to the
// lifecycle, and carries out the actions that come back.
type session struct {
	*agent
	keptTokens keptTokens
	// abort ends the session with an error.
	abort context.CancelCauseFunc

	// These are the stages.
	feeds    *feeds.Feeds
	remotes  *remotes.Pool
	writer   *cluster.Writer
	applier  *apply.Applier
	detector *drift.Detector
	// inputCache reads what units name outside the agent's namespace, and otherTools looks at the tools that they come from.
	inputCache *inputcache.Cache
	otherTools *takeover.Tools
	capacity   *capacity
	journal    *crashes.Journal

	recordClient *record.Client
	events       *record.Events
	notifier     *notify.Notifier
	version      serverVersion
	// mirrored is what the agent's Deployment has.
	mirrored map[string]string

	// The queues are keyed by unit. The agent's own record is "".
	tasks, records, reviews, probes workqueue.TypedDelayingInterface[string]
	audits                          workqueue.TypedRateLimitingInterface[audit]
	// readings and reports each have a token when other clusters' reports, or this one's, may have changed.
	readings, reports chan struct{}
	// plannings has one when the branches may have changed.
	plannings chan struct{}
	// teamings has one when the units may have changed.
	teamings chan struct{}
	// askings has one when other tools' settings are wanted.
	askings chan struct{}
	// surveys has one when it matters again which units those tools have.
	surveys chan struct{}
	// working counts the units that have a place in a lane, or wait for one.
	working atomic.Int64
	// finishing is set when a single sync has ended, and records must not wait.
	finishing atomic.Bool

	mu sync.Mutex
	// engine is nil until the records have been read.
	engine       *engine.Engine
	recordStates map[string]*recordState
	// apisChanged is when a sync last changed the cluster's APIs.
	apisChanged time.Time
	// changed is closed and replaced whenever the state may have changed.
	changed chan struct{}
}

// recordState is what the session keeps for one record, and no decision rests on. The session's
// lock guards it, but for the last two fields.
type recordState struct {
	pace pace
	// cancelRender ends the unit's running render, if any.
	cancelRender context.CancelFunc
	// committed is the time of the newest commit that was applied.
	committed time.Time
	// repairFailure is the last one that was logged.
	repairFailure string
	// looking keeps an older status from replacing a newer one.
	looking sync.Mutex
	// memo is used only by the worker that has the unit.
	memo render.Memo
}

func (a *agent) newSession() *session {
	s := &session{
		agent: a, recordClient: record.NewClient(a.client.CoreV1(), a.options.Namespace, a.options.Name),
		capacity:     newCapacity(),
		tasks:        workqueue.NewTypedDelayingQueue[string](),
		records:      workqueue.NewTypedDelayingQueue[string](),
		reviews:      workqueue.NewTypedDelayingQueue[string](),
		probes:       workqueue.NewTypedDelayingQueue[string](),
		readings:     make(chan struct{}, 1),
		surveys:      make(chan struct{}, 1),
		plannings:    make(chan struct{}, 1),
		teamings:     make(chan struct{}, 1),
		askings:      make(chan struct{}, 1),
		reports:      make(chan struct{}, 1),
		audits:       workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[audit](minAuditRetry, maxAuditRetry)),
		recordStates: map[string]*recordState{"": {}},
		changed:      make(chan struct{}),
	}
	s.events, s.notifier = record.NewEvents(a.client.CoreV1(), s.recordClient), s.newNotifier()
	return s
}

// run takes the session that a rewind has ended, if any.
func (s *session) run(parent context.Context, before *session) error {
	ctx, abort := context.WithCancelCause(parent)
	defer abort(nil)
	s.abort = abort
	s.inputCache = inputcache.New(ctx, s.config, inputcache.Listener{Changed: s.seeData, IsWanted: s.usesData, FailuresChanged: s.touchAll})
	s.otherTools = takeover.New(s.client, takeover.Options{Name: s.options.Name, Namespace: s.options.Namespace, Watched: s.options.WatchNamespaces, ClientOf: s.inputCache.ClientOf})
	s.feeds = feeds.New(ctx, s.cacheDir("feeds"), s.newSource)
	s.remotes = remotes.New(ctx, s.cacheDir("remotes"), s.equip)
	for _, shutDown := range []func(){s.tasks.ShutDown, s.records.ShutDown, s.reviews.ShutDown, s.probes.ShutDown, s.audits.ShutDown} {
		context.AfterFunc(ctx, shutDown)
	}
	defer s.close()
	if err := s.open(ctx, before); err != nil {
		return s.unlessStopped(parent, err)
	}
	s.work(ctx)
	err := context.Cause(ctx)
	// After a rewind this would write a history that the cluster does not have.
	if !errors.Is(err, errRewound) {
		s.saveAll(parent)
	}
	if errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

func (s *session) close() {
	s.namespace.Listen(nil)
	s.notifier.Close()
	s.remotes.Close()
	s.inputCache.Close()
	s.capacity.close()
}

// open loads the store and the records, and connects the stages.
func (s *session) open(ctx context.Context, before *session) (err error) {
	if s.journal, err = crashes.Open(s.cacheDir("work")); err != nil {
		s.log.Warn("cannot note which units are in work, so one that kills the agent will not be set aside", "cause", err)
	}
	o := s.options
	managers := o.managers()
	var stores []apply.Saved
	if s.writer, stores, err = cluster.Open(ctx, s.config, cluster.Options{Name: o.Name, Namespace: o.Namespace, Managers: managers}); err != nil {
		return err
	}
	upgrade.Stores(stores, o.Namespace)
	s.applier = apply.New(s.writer, stores, apply.Options{
		Name: o.Name, Namespace: o.Namespace, Namespaces: o.WatchNamespaces, Managers: managers,
		Recorder: s.writer, LacksClass: func(name string) bool { return ctx.Err() == nil && s.writer.LacksClass(ctx, name) },
		Signals: apply.Signals{
			Sync:   s.tasks.Add,
			Poll:   func() { s.feeds.PollNow(units.Feed.IsOwn) },
			Status: s.touch,
			Repair: func(id object.ID) { s.detector.Enqueue(id) },
			Kinds:  func() { s.detector.Refresh() },
		},
	})
	s.detector, err = drift.New(s.config, driftTarget{s.applier, s.writer}, drift.Options{
		Agent: s.options.Name, Namespaces: s.options.WatchNamespaces, Found: s.driftFound, Failed: s.repairFailed, Changed: s.touchAll,
	})
	if err != nil {
		return err
	}
	listing, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	if err := s.namespace.AwaitCurrent(listing); err != nil {
		return err
	}
	s.namespace.Listen(&namespacecache.Listener{Changed: s.seeNamespace, Rewound: func() { s.abort(errRewound) }})
	if err := upgrade.Records(ctx, s.recordClient); err != nil {
		return err
	}
	s.start(before)
	s.log.Info("started", "name", s.options.Name, "namespace", s.options.Namespace)
	return nil
}

// driftTarget is the Applier, with the discovery of its Writer.
type driftTarget struct {
	*apply.Applier
	writer *cluster.Writer
}

func (d driftTarget) Resource(ctx context.Context, kind schema.GroupVersionKind, since time.Time) (object.Resource, error) {
	return d.writer.Resource(ctx, kind, since)
}

func (s *session) start(before *session) {
	e := engine.New(s.applier, engine.Options{Records: s.recordClient, Secrets: s.options.secrets(), LastRelease: s.writer.LastRelease})
	opened := e.Opened()
	opened.SurveysTools, opened.Recalls = true, true
	opened.SingleSync, opened.Holds = s.options.Once, map[string]inventory.Holds{}
	if before != nil {
		opened.Holds[""] = before.engine.Requests.Holds()
		for _, u := range before.engine.Units() {
			opened.Holds[u.Name] = u.Requests.Holds()
		}
		s.emit(record.Event{Warning: true, Reason: "ClusterRewound", Message: "the cluster has gone back in time, as after a restore of etcd, so everything is read and compared again"})
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.engine = e
	for _, found := range opened.Stores {
		s.recordStates[found.Unit] = &recordState{}
	}
	s.stepLocked(opened)
	s.leading.Store(s)
}

// work returns once ctx has ended, and all that it has started.
func (s *session) work(ctx context.Context) {
	var running sync.WaitGroup
	s.feeds.Follow(units.Feed{}, (&poller{session: s}).poll)
	running.Go(func() { s.events.Run(ctx) })
	running.Go(func() { s.detector.Watch(ctx) })
	running.Go(func() { s.followPushes(ctx) })
	running.Go(func() { s.auditStores(ctx) })
	running.Go(func() { serve(ctx, s.records, recordWorkers, s.writeRecord) })
	running.Go(func() { serve(ctx, s.reviews, reviewWorkers, s.review) })
	running.Go(func() { serve(ctx, s.probes, probeWorkers, s.probe) })
	running.Go(func() { s.readReports(ctx) })
	running.Go(func() { s.answerQuestions(ctx) })
	running.Go(func() { s.surveyTools(ctx) })
	running.Go(func() {
		s.awaitBriefly(ctx, s.detector.Listed)
		s.dispatch(ctx)
	})
	if s.options.Once {
		s.abort(s.once(ctx))
	} else {
		running.Go(func() { s.sweep(ctx) })
		running.Go(func() { s.pushReports(ctx) })
		running.Go(func() { s.makePlans(ctx) })
		running.Go(func() { s.keepTeams(ctx) })
		// Git may have dropped what the store would have repair bring back.
		s.awaitBriefly(ctx, func() bool { return look(s, (*lifecycle.Machine).IsIdle) })
		s.detector.Repair(ctx)
	}
	running.Wait()
	s.feeds.Wait()
}

// serve calls do for a queue's keys until it shuts down, with up to that many
// workers. do returns when to be called again for its key, or zero.
func serve(ctx context.Context, q workqueue.TypedDelayingInterface[string], workers int, do func(context.Context, string) time.Duration) {
	var running errgroup.Group
	running.SetLimit(workers)
	for key, closed := q.Get(); !closed && ctx.Err() == nil; key, closed = q.Get() {
		running.Go(func() error {
			defer q.Done(key)
			if again := do(ctx, key); again > 0 {
				q.AddAfter(key, again)
			}
			return nil
		})
	}
	_ = running.Wait() // No worker fails.
}

// sweep runs the full comparison on its schedule, and looks again at every hold.
func (s *session) sweep(ctx context.Context) {
	scheduler := cron.New(cron.WithChain(cron.SkipIfStillRunning(cron.DiscardLogger)), cron.WithLogger(cron.DiscardLogger))
	scheduler.Schedule(s.resync, cron.FuncJob(func() {
		s.detector.Sweep(ctx)
		for _, u := range s.applier.Units() {
			s.tasks.Add(u.Name())
		}
	}))
	scheduler.Start()
	<-ctx.Done()
	<-scheduler.Stop().Done()
}

// saveAll saves what can otherwise wait, which spares the next start some dry runs.
func (s *session) saveAll(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopTimeout)
	defer cancel()
	for _, u := range s.applier.Units() {
		_ = u.Save(ctx, true) // The store is safe to stop at any point.
	}
}

// check ends the agent if err shows that it has a double.
func (s *session) check(err error) {
	if errors.Is(err, store.ErrForeignWriter) {
		s.abort(err)
	}
}
