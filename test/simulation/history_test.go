package simulation

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-gitops/holdfast/agent/lifecycle"
	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/object"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the seed of the first history")
	histories = flag.Uint64("histories", 400, "how many histories to run")
)

const lastHealthy = "last-healthy"

// world is all that outlives the agent.
type world struct {
	random *rand.Rand
	now    time.Time
	agent  *process

	log     []*commit
	commits map[string]*commit
	gitDown bool
	// upstream is set in every third history.
	upstream *upstream
	// estate is set in the histories of the four rules, and takes the place of the log.
	estate *estate
	// pipeline is set in the histories of two clusters, and takes the place of the log too. name is then this cluster's.
	pipeline *pipeline
	name     string
	cluster  map[string]live
	// versions counts the writes, and lives the times that the cluster has been lost.
	versions, lives int
	// hookRuns has the digest of each hook, by its name and the generation that it ran for.
	hookRuns map[string]string
	records  map[string]*corev1.ConfigMap
	details  map[string]record.Detail
	stores   map[string]saved

	// followed is the commit that the agent has read and is to follow, if any.
	followed   *commit
	pinChanges int
	// wentBack has the objects of the units that are held to their last healthy render.
	wentBack map[string]map[string]string

	// story is kept only when a history that has failed is run again.
	story *strings.Builder
	fault string
}

func TestHistories(t *testing.T) { search(t, play) }

// A player plays one history. It returns its first fault, if any.
type player func(seed uint64, story *strings.Builder) (fault string)

func search(t *testing.T, play player) {
	t.Helper()
	const parts = 4
	for part := range uint64(parts) {
		t.Run(fmt.Sprint(part), func(t *testing.T) {
			t.Parallel()
			for seed := *firstSeed + part; seed < *firstSeed+*histories; seed += parts {
				if fault := runHistory(t, play, seed, nil); fault != "" {
					var story strings.Builder
					runHistory(t, play, seed, &story)
					t.Fatalf("%s-seed %d: %s", story.String(), seed, fault)
				}
			}
		})
	}
}

func runHistory(t *testing.T, play player, seed uint64, story *strings.Builder) (fault string) {
	synctest.Test(t, func(*testing.T) { fault = play(seed, story) })
	return fault
}

// wait moves the clock on.
func (w *world) wait(until time.Time) {
	time.Sleep(time.Until(until))
	synctest.Wait()
	w.now = until
}

func newWorld(seed uint64, story *strings.Builder) *world {
	w := &world{
		random: rand.New(rand.NewPCG(seed, 0)), story: story,
		commits: map[string]*commit{}, cluster: map[string]live{}, records: map[string]*corev1.ConfigMap{},
		details: map[string]record.Detail{}, stores: map[string]saved{}, hookRuns: map[string]string{}, wentBack: map[string]map[string]string{},
	}
	w.wait(time.Date(2030, 1, 1, 0, 20, 0, 0, time.UTC))
	return w
}

func play(seed uint64, story *strings.Builder) (fault string) {
	w := newWorld(seed, story)
	first := firstCommit(seed%2 == 0)
	first.isGated = seed%3 == 0
	w.push(first)
	if first.isGated {
		w.upstream = newUpstream()
		w.soak(0, w.everyUnit()...)
	}
	w.start()
	defer func() { w.agent.stop() }()
	w.run(untilQuiet)
	for range 10 {
		w.disturb()
		synctest.Wait()
		if w.upstream != nil {
			w.run(pick(w.random, 0, 10, 40))
			w.disturbUpstream()
		}
		w.run(pick(w.random, 0, 5, 10, 20, 40, 80, untilQuiet))
	}
	w.clearTheWay()
	for range 3 {
		w.run(untilQuiet)
		w.wait(w.now.Add(10 * time.Second))
	}
	w.checkConverged()
	return w.fault
}

const untilQuiet = 5000

// run makes up to that many of the agent's moves, in a random order.
func (w *world) run(limit int) {
	defer synctest.Wait()
	for range limit {
		moves := w.agent.moves()
		if len(moves) == 0 || w.fault != "" {
			return
		}
		pick(w.random, moves...)()
	}
	if limit == untilQuiet {
		w.fail("the agent never comes to rest")
	}
}

// disturb is one thing that people, time or machines do.
func (w *world) disturb() {
	unit, earlier := pick(w.random, append(w.recorded(), "")...), pick(w.random, w.log...)
	switch what := pick(w.random, "commit", "commit", "commit", "commit", "revert", "pin", "roll back", "unpin", "suspend", "freeze", "wait", "restart", "outage", "sync"); what {
	case "commit":
		next := w.head().clone()
		for range 1 + w.random.IntN(3) {
			next.edit(w.random)
		}
		w.push(next)
	case "revert":
		w.push(w.log[max(len(w.log)-2, 0)].clone())
	case "pin":
		w.ask(unit, object.AnnotationPin, earlier.revision)
	case "roll back":
		w.ask(unit, object.AnnotationPin, lastHealthy)
	case "unpin":
		w.ask(unit, object.AnnotationPin, "")
	case "suspend":
		w.ask(unit, object.AnnotationSuspend, fmt.Sprint(!record.ReadRequests(w.Get(unit)).Suspend))
	case "freeze":
		w.ask(unit, object.AnnotationFreezeUntil, pick(w.random, "", w.now.Add(time.Minute).Format(time.RFC3339)))
	case "wait":
		w.wait(w.now.Add(pick(w.random, time.Second, 2*time.Minute, 20*time.Minute)))
		w.trace("it is %s", w.now.Format(time.TimeOnly))
	case "restart":
		w.trace("restart")
		w.agent.stop()
		clear(w.wentBack)
		w.forgetRemoved()
		w.start()
	case "outage":
		w.gitDown = !w.gitDown
		w.trace("git is down: %t", w.gitDown)
		w.agent.queue("", 0)
	case "sync":
		w.ask(unit, object.AnnotationSyncRequested, fmt.Sprint(w.random.Int()))
	}
}

// clearTheWay mends git, opens the windows, takes back every request, and approves what is held.
func (w *world) clearTheWay() {
	w.gitDown = false
	w.wait(w.now.Truncate(time.Hour).Add(100 * time.Minute))
	mended := w.head().clone()
	mended.mend()
	w.push(mended)
	if w.upstream != nil {
		w.soak(len(w.log)-1, w.everyUnit()...)
		w.upstream.isDown, w.agent.mustListen = false, true
	}
	for _, unit := range slices.Sorted(maps.Keys(w.records)) {
		w.ask(unit, object.AnnotationPin, "")
		w.ask(unit, object.AnnotationSuspend, "")
	}
	w.run(untilQuiet)
	w.ask("", object.AnnotationSyncRequested, "last")
	w.run(untilQuiet)
	w.ask("", object.AnnotationApprovePrune, record.ReadSummary(w.Get("")).HeldPrune)
}

func (w *world) head() *commit { return w.log[len(w.log)-1] }

func (w *world) push(c *commit) {
	c.declare()
	c.revision = fmt.Sprintf("%07d%033d", len(w.log), 0)
	w.log, w.commits[c.revision] = append(w.log, c), c
	w.trace("commit %s", c)
	if w.agent != nil {
		w.agent.queue("", 0)
	}
}

// recorded returns the units that people can put a request on.
func (w *world) recorded() (units []string) {
	for _, u := range w.agent.engine.Units() {
		if w.Get(u.Name) != nil {
			units = append(units, u.Name)
		}
	}
	return units
}

func (w *world) ask(unit, key, value string) {
	annotations, branchPin := w.recordOf(unit).Annotations, w.commits[record.ReadRequests(w.Get("")).Pin]
	if annotations[key] == value {
		return
	}
	w.trace("record %q: %s=%.12s", unit, key, value)
	pins := map[string]string{}
	for name := range w.wentBack {
		pins[name] = w.pinOf(name)
	}
	annotations[key] = value
	maps.DeleteFunc(w.wentBack, func(name string, _ map[string]string) bool { return w.pinOf(name) != pins[name] })
	if w.commits[record.ReadRequests(w.Get("")).Pin] != branchPin {
		w.followed = nil
		w.pinChanges++
	}
	w.agent.step(lifecycle.RecordSeen{Unit: unit})
}

// Get implements lifecycle.Records.
func (w *world) Get(unit string) *corev1.ConfigMap { return w.records[unit] }

func (w *world) recordOf(unit string) *corev1.ConfigMap {
	if w.records[unit] == nil {
		w.records[unit] = &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{UID: types.UID(fmt.Sprint("record", w.lives)), Annotations: map[string]string{}}}
	}
	return w.records[unit]
}

func (w *world) trace(format string, args ...any) {
	if w.story != nil && w.fault == "" {
		fmt.Fprintf(w.story, mark(w.name == staging, "\t\t")+format+"\n", args...)
	}
}

func (w *world) fail(format string, args ...any) {
	w.fault = cmp.Or(w.fault, fmt.Sprintf(format, args...))
}

// These are rarer than one in the usual number of histories.
func TestHistoriesThatOnceFailed(t *testing.T) {
	for _, seed := range []uint64{750, 752, 2385, 6611} {
		if fault := runHistory(t, play, seed, nil); fault != "" {
			t.Errorf("-seed %d: %s", seed, fault)
		}
	}
	for _, seed := range []uint64{2385, 11487, 24184, 34256, 57936} {
		if fault := runHistory(t, playPipeline, seed, nil); fault != "" {
			t.Errorf("two clusters, -seed %d: %s", seed, fault)
		}
	}
}
