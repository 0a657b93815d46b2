package status

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/lifecycle"
	"github.com/holdfast-gitops/holdfast/agent/rollout"
	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/apply"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/apply/plan"
	"github.com/holdfast-gitops/holdfast/internal/testing/scene"
	"github.com/holdfast-gitops/holdfast/object"
)

type noRecords struct{}

func (noRecords) Get(string) *corev1.ConfigMap { return nil }

type indexed struct{ *inventory.Index }

func (x indexed) InventoryOf(unit string) *inventory.View { return x.Find(unit) }
func (x indexed) UnitOf(id object.ID) string              { return x.Owner(id) }

// newReport has one unit, which is applied and healthy.
func newReport() (Report, *rollout.Unit, *inventory.Inventory) {
	inventories, now := scene.Applied(map[string][]string{"app": {"x"}}), time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	m := lifecycle.New(indexed{inventories}, noRecords{}, "system")
	status := apply.Status{Health: object.Health{State: object.Healthy}, Kinds: map[string]int{"ConfigMap": 1}}
	m.Step(lifecycle.Opened{Stores: []lifecycle.OpenedStore{{Unit: "app", Status: status}}}, now)
	m.Branch.Phase = rollout.Following
	u := m.Unit("app")
	u.Listing, u.Newest.Phase, u.Attempted = rollout.Listed, rollout.Stored, "abcdef12"
	return Report{Agent: Agent{Name: "agent", Namespace: "system"}, State: m.State, Promoter: m.Promoter, Records: noRecords{}, Now: now}, u, inventories.Of("app")
}

func TestRecords(t *testing.T) {
	type change = func(*rollout.State, *rollout.Unit, *inventory.Inventory)
	unit := func(do func(*rollout.Unit)) change {
		return func(_ *rollout.State, u *rollout.Unit, _ *inventory.Inventory) { do(u) }
	}
	waits := func(wait rollout.Wait) change { return unit(func(u *rollout.Unit) { u.Result.Wait = wait }) }
	fault := func(reason record.Reason) change {
		return func(m *rollout.State, _ *rollout.Unit, _ *inventory.Inventory) {
			m.Branch.Fault, m.Branch.Failure = reason, "a fault"
		}
	}
	var (
		held = unit(func(u *rollout.Unit) {
			u.Health.Token, u.Health.Held = "t0", []plan.Remark{{ID: scene.ID("x"), Why: "data"}}
		})
		failed    = unit(func(u *rollout.Unit) { u.Result.Fault, u.Result.Failure = record.ReasonRenderFailed, "a.yaml:1: bad" })
		suspended = unit(func(u *rollout.Unit) {
			u.Requests.InForce = record.Requests{Suspend: true, SuspendReason: "a migration"}
		})
		pinned   = unit(func(u *rollout.Unit) { u.Pin = "1234567" })
		turning  = unit(func(u *rollout.Unit) { u.IsTurning = true })
		working  = unit(func(u *rollout.Unit) { u.Newest.Phase, u.Work = rollout.Rendering, rollout.Running })
		rejected = func(_ *rollout.State, _ *rollout.Unit, b *inventory.Inventory) {
			b.UpdateMeta(func(m *inventory.Meta) { m.Rejected = &inventory.Rejected{Reason: "went back"} })
		}
		outdated = func(_ *rollout.State, _ *rollout.Unit, b *inventory.Inventory) {
			b.UpdateMeta((*inventory.Meta).MarkOutdated)
		}
		opens = time.Date(2030, 1, 2, 0, 0, 0, 0, time.UTC)
	)
	for _, c := range []struct {
		changes []change
		// want begins the unit's record, and agent the agent's.
		want, agent string
	}{
		{nil, "Synced Applied: .", "Synced Applied: ."},
		{[]change{working}, "Syncing Applying: applying abcdef1.", "Syncing Applying: unit app: applying"},
		{[]change{held}, "Held PruneHeld: 1 deletion held: ConfigMap default/x (data); to delete, run: holdfast approve app -n system --name agent.", "Held PruneHeld"},
		{[]change{held, failed}, "Failed RenderFailed: a.yaml:1: bad; 1 deletion held", "Failed RenderFailed: unit app: a.yaml:1"},
		{[]change{failed, suspended}, "Suspended Suspended: nothing is applied, pruned or repaired until holdfast resume app -n system --name agent: a migration.", "Suspended"},
		{[]change{pinned, turning}, "Syncing Applying: applying 1234567.", "Syncing"},
		{[]change{pinned, rejected}, "Synced Pinned: pinned at 1234567", "Synced Pinned"},
		{[]change{rejected}, "RolledBack RolledBack: went back; a new commit", "RolledBack"},
		{[]change{outdated}, "Waiting StoreOutdated: its store is older than the cluster", "Waiting StoreOutdated"},
		{[]change{waits(rollout.Wait{Reason: record.ReasonWindow, Opens: opens})}, "Waiting Window: abcdef1 is held: the window opens at 2030-01-02T00:00:00Z", "Waiting Window"},
		{[]change{waits(rollout.Wait{Reason: record.ReasonDependency, Unit: "db"})}, "Waiting Dependency: it depends on unit db,", "Waiting Dependency"},
		{[]change{fault(record.ReasonConfigInvalid)}, "Synced ConfigInvalid: it keeps its last good settings: a fault.", "Failed ConfigInvalid: a fault."},
		{[]change{fault(record.ReasonSourceFailed)}, "Synced Applied: .", "Failed SourceFailed: a fault."},
	} {
		r, u, inv := newReport()
		for _, do := range c.changes {
			do(r.State, u, inv)
		}
		for i, have := range []record.Record{r.Unit(u), r.Summary()} {
			text, want := fmt.Sprintf("%s %s: %s.", have.State, have.Reason, have.Message), []string{c.want, c.agent}[i]
			if !strings.HasPrefix(text, want) {
				t.Errorf("have %q, want %q", text, want)
			}
		}
	}
}

func TestARenderThatIsNotWholeIsNotHealthyAndRunsOutOfTime(t *testing.T) {
	r, u, inv := newReport()
	u.Spec.Timeout = config.Duration(time.Minute)
	inv.Begin(scene.Render("y"), r.Now)
	began := r.Now
	for after, want := range map[time.Duration]object.HealthState{time.Second: object.Progressing, time.Hour: object.Degraded} {
		r.Now = began.Add(after)
		if have := r.Unit(u).Health; have != want {
			t.Errorf("after %s it is %s, want %s", after, have, want)
		}
	}
}
