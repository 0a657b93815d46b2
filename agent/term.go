package agent

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/robfig/cron/v3"
	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/util/workqueue"

	"github.com/holdfast-gitops/holdfast/agent/feeds"
	"github.com/holdfast-gitops/holdfast/agent/inputcache"
	"github.com/holdfast-gitops/holdfast/agent/lifecycle"
	"github.com/holdfast-gitops/holdfast/agent/namespacecache"
	"github.com/holdfast-gitops/holdfast/agent/remotes"
	"github.com/holdfast-gitops/holdfast/agent/status/notify"
	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/apply"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/drift"
	"github.com/holdfast-gitops/holdfast/internal/lanes"
	"github.com/holdfast-gitops/holdfast/interop/takeover"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/render"
)

const (
	// These are the widths of lanes. Renders share a few worker processes, and with
	// many more the wait for those would make every render look slow.
	syncsAtOnce   = 32
	rendersAtOnce = 8
	recordWorkers = 4
	// Reviews mostly wait for remotes, and one that stalls must not delay the others.
	reviewWorkers = 1024
	// startPatience bounds how long the first sync waits for the watches, and
	// the first repair for that sync. Each works better after the other has begun.
	startPatience = 3 * time.Second
	// stopPatience bounds the last saves.
	stopPatience = 5 * time.Second
)

// term is the leader's work, from one reading of the store. It feeds events to the
// lifecycle, and carries out the actions that come back.
type term struct {
	*agent
	// abort ends the term with an error.
	abort context.CancelCauseFunc

	// These are the stages.
	feeds    *feeds.Feeds
	remotes  *remotes.Pool
	applier  *apply.Applier
	detector *drift.Detector
	// elsewhere reads what units name outside the agent's namespace, and rival looks at the tool that they come from.
	elsewhere *inputcache.Reader
	rival     *takeover.Rival
	// Other sources have their own, so that their builds delay none of the platform's.
	platform, tenants workshop

	book     *record.Book
	events   *record.Events
	notifier *notify.Notifier
	version  serverVersion
	// mirrored is what the agent's Deployment has.
	mirrored map[string]string

	// The queues are keyed by unit. The agent's own record is "".
	tasks, records, reviews, probes workqueue.TypedDelayingInterface[string]
	audits                          workqueue.TypedRateLimitingInterface[audit]
	// readings and reports each have a token when other clusters' reports, or this one's, may have changed.
	readings, reports chan struct{}
	// working counts the units that have a place in a lane, or wait for one.
	working atomic.Int64
	// finishing is set when a single sync has ended, and records must not wait.
	finishing atomic.Bool

	mu sync.Mutex
	// machine is nil until the records have been read.
	machine *lifecycle.Machine
	desks   map[string]*desk
	// apisChanged is when a sync last changed the cluster's APIs.
	apisChanged time.Time
	// changed is closed and replaced whenever the state may have changed.
	changed chan struct{}
}

// workshop is the capacity for the tasks of some units.
type workshop struct {
	renders, syncs *lanes.Road
	renderer       *render.Renderer
}

func newWorkshop() workshop {
	return workshop{renders: lanes.New(rendersAtOnce), syncs: lanes.New(syncsAtOnce), renderer: render.New()}
}

// desk is what the term keeps for one record, and no decision rests on. The term's
// lock guards it, but for the last two fields.
type desk struct {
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

func (a *agent) newTerm() *term {
	t := &term{
		agent: a, book: record.NewBook(a.client.CoreV1(), a.options.Namespace, a.options.Name),
		platform: newWorkshop(),
		tenants:  newWorkshop(),
		tasks:    workqueue.NewTypedDelayingQueue[string](),
		records:  workqueue.NewTypedDelayingQueue[string](),
		reviews:  workqueue.NewTypedDelayingQueue[string](),
		probes:   workqueue.NewTypedDelayingQueue[string](),
		readings: make(chan struct{}, 1),
		reports:  make(chan struct{}, 1),
		audits:   workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[audit](minAuditRetry, maxAuditRetry)),
		desks:    map[string]*desk{"": {}},
		changed:  make(chan struct{}),
	}
	t.events, t.notifier = record.NewEvents(a.client.CoreV1(), t.book), t.newNotifier()
	return t
}

// run takes the term that a rewind has ended, if any.
func (t *term) run(parent context.Context, before *term) error {
	ctx, abort := context.WithCancelCause(parent)
	defer abort(nil)
	t.abort = abort
	t.elsewhere = inputcache.New(ctx, t.config, inputcache.Listener{Changed: t.seeData, IsWanted: t.usesData})
	t.rival = takeover.New(t.client)
	t.feeds = feeds.New(ctx, t.cacheDir("feeds"), t.newSource)
	t.remotes = remotes.New(ctx, t.cacheDir("remotes"), t.equip)
	for _, shutDown := range []func(){t.tasks.ShutDown, t.records.ShutDown, t.reviews.ShutDown, t.probes.ShutDown, t.audits.ShutDown} {
		context.AfterFunc(ctx, shutDown)
	}
	defer t.close()
	if err := t.open(ctx, before); err != nil {
		return t.unlessStopped(parent, err)
	}
	t.work(ctx)
	err := context.Cause(ctx)
	// After a rewind this would write a history that the cluster does not have.
	if !errors.Is(err, errRewound) {
		t.saveAll(parent)
	}
	if errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

func (t *term) close() {
	t.home.Listen(nil)
	t.notifier.Close()
	t.remotes.Close()
	t.elsewhere.Close()
	t.platform.renderer.Close()
	t.tenants.renderer.Close()
}

// open loads the store and the records, and connects the stages.
func (t *term) open(ctx context.Context, before *term) (err error) {
	t.applier, err = apply.Open(ctx, t.config, apply.Options{
		Name: t.options.Name, Namespace: t.options.Namespace, Namespaces: t.options.WatchNamespaces,
		InteractiveManagers: t.options.InteractiveManagers,
		Signals: apply.Signals{
			Sync:   t.tasks.Add,
			Poll:   func() { t.feeds.PollNow(units.Feed.IsOwn) },
			Status: t.touch,
			Repair: func(id object.ID) { t.detector.Enqueue(id) },
			Kinds:  func() { t.detector.Refresh() },
		},
	})
	if err != nil {
		return err
	}
	t.detector, err = drift.New(t.config, t.applier, drift.Options{
		Agent: t.options.Name, Namespaces: t.options.WatchNamespaces, Found: t.driftFound, Failed: t.repairFailed, Changed: t.touchAll,
	})
	if err != nil {
		return err
	}
	listing, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	if err := t.home.AwaitCurrent(listing); err != nil {
		return err
	}
	t.home.Listen(&namespacecache.Listener{Changed: t.seeHome, Rewound: func() { t.abort(errRewound) }})
	t.start(before)
	t.log.Info("started", "name", t.options.Name, "namespace", t.options.Namespace)
	return nil
}

func (t *term) start(before *term) {
	opened := lifecycle.Opened{SingleSync: t.options.Once, Namespace: t.options.Namespace, Holds: map[string]inventory.Holds{}}
	for _, u := range t.applier.Units() {
		opened.Stores = append(opened.Stores, lifecycle.OpenedStore{Unit: u.Name(), Damage: u.Damage(), Refused: u.Refused() != nil, Status: u.Status()})
	}
	if before != nil {
		opened.Holds[""] = before.machine.Board.Holds()
		for _, u := range before.machine.Units() {
			opened.Holds[u.Name] = u.Board.Holds()
		}
		t.emit(record.Event{Warning: true, Reason: "ClusterRewound", Message: "the cluster has gone back in time, as after a restore of etcd, so everything is read and compared again"})
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.machine = lifecycle.New(t.applier.Ledger(), t.book)
	for _, store := range opened.Stores {
		t.desks[store.Unit] = &desk{}
	}
	t.stepLocked(opened)
	t.applier.SetCredentials(t.credentialNames())
	t.leading.Store(t)
}

// work returns once ctx has ended, and all that it has started.
func (t *term) work(ctx context.Context) {
	var running sync.WaitGroup
	t.feeds.Follow(units.Feed{}, (&poller{term: t}).poll)
	running.Go(func() { t.events.Run(ctx) })
	running.Go(func() { t.detector.Watch(ctx) })
	running.Go(func() { t.followPushes(ctx) })
	running.Go(func() { t.auditStores(ctx) })
	running.Go(func() { serve(ctx, t.records, recordWorkers, t.writeRecord) })
	running.Go(func() { serve(ctx, t.reviews, reviewWorkers, t.review) })
	running.Go(func() { serve(ctx, t.probes, probeWorkers, t.probe) })
	running.Go(func() { t.readReports(ctx) })
	running.Go(func() {
		t.awaitBriefly(ctx, t.detector.Listed)
		t.dispatch(ctx)
	})
	if t.options.Once {
		t.abort(t.once(ctx))
	} else {
		running.Go(func() { t.sweep(ctx) })
		running.Go(func() { t.pushReports(ctx) })
		// Git may have dropped what the store would have repair bring back.
		t.awaitBriefly(ctx, func() bool { return look(t, (*lifecycle.Machine).IsIdle) })
		t.detector.Repair(ctx)
	}
	running.Wait()
	t.feeds.Wait()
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
func (t *term) sweep(ctx context.Context) {
	scheduler := cron.New(cron.WithChain(cron.SkipIfStillRunning(cron.DiscardLogger)), cron.WithLogger(cron.DiscardLogger))
	scheduler.Schedule(t.resync, cron.FuncJob(func() {
		t.detector.Sweep(ctx)
		for _, u := range t.applier.Units() {
			t.tasks.Add(u.Name())
		}
	}))
	scheduler.Start()
	<-ctx.Done()
	<-scheduler.Stop().Done()
}

// saveAll saves what can otherwise wait, which spares the next start some dry runs.
func (t *term) saveAll(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopPatience)
	defer cancel()
	for _, u := range t.applier.Units() {
		_ = u.Save(ctx, true) // The store is safe to stop at any point.
	}
}

// check ends the agent if err shows that it has a double.
func (t *term) check(err error) {
	if errors.Is(err, apply.ErrForeignWriter) {
		t.abort(err)
	}
}
