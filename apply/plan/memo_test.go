package plan_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/apply/plan"
	"github.com/holdfast-gitops/holdfast/internal/testing/scene"
	"github.com/holdfast-gitops/holdfast/object"
)

// history is a unit to which things happen between its plans.
type history struct {
	*rand.Rand
	inventories *inventory.Index
	inv         *inventory.Inventory
	objects     []string
	// replaced are the objects that someone has created again.
	replaced map[object.ID]bool
	memo     plan.Memo
	// asked counts the questions to the cluster.
	asked int
}

func newHistory(seed uint64, size int) *history {
	h := &history{Rand: rand.New(rand.NewPCG(seed, 0)), replaced: map[object.ID]bool{}}
	for i := range size {
		h.objects = append(h.objects, fmt.Sprint("o", i))
	}
	h.inventories = scene.Applied(owned{"a": h.objects})
	h.inv = h.inventories.Of("a")
	return h
}

func (h *history) plan(memo *plan.Memo) plan.Plan {
	state := new(desired.State).With(scene.Following("a", h.objects...))
	var stirred map[object.ID]bool
	if memo != nil {
		stirred = h.inv.TakeStirred()
	}
	order := plan.Order{Unit: "a", Render: state.Unit("a").Target.Render, Current: true}
	return plan.Make(state, &h.inventories.Owners, order, plan.Cluster{Memo: memo, Stirred: stirred, Differs: func(e inventory.Entry) bool {
		h.asked++
		return h.replaced[e.ID]
	}})
}

func (h *history) change() {
	i := h.IntN(len(h.objects))
	name := fmt.Sprint("o", i)
	id := scene.ID(name)
	switch h.IntN(12) {
	case 0:
		h.objects[i] = []string{name + " hook=pre-sync", name + " wave=x", name + " apply=skip", "renamed", "o0"}[h.IntN(5)]
	case 1:
		h.inv.Delete(id)
	case 2:
		h.inv.UpdateRemoval(id, func(r *inventory.Removal) { r.Since = "old" })
	case 3:
		h.replaced[id] = true
		h.inv.Stir(id)
	case 4:
		h.inv.Update(scene.ID("stray"), func(e *inventory.Entry) { e.Applied = &inventory.Version{} })
	default:
		h.objects[i] = fmt.Sprintf("%s wave=%d", name, h.IntN(3))
	}
}

// carryOut does most of a plan.
func (h *history) carryOut(p plan.Plan) {
	for _, c := range p.Changes {
		if h.IntN(4) > 0 {
			h.inv.Update(c.ID, func(e *inventory.Entry) { e.Applied, e.Removal = c.Version, nil })
			delete(h.replaced, c.ID)
		}
	}
	for _, id := range p.Leaving {
		if h.IntN(4) > 0 {
			h.inv.Delete(id)
		}
	}
}

func TestAPlanFromTheChangesIsTheWholePlan(t *testing.T) {
	for seed := range uint64(200) {
		h := newHistory(seed, 4)
		for step := range 30 {
			for range h.IntN(3) {
				h.change()
			}
			have, want := h.plan(&h.memo), h.plan(nil)
			if !reflect.DeepEqual(have, want) {
				t.Fatalf("seed %d, step %d, %q:\nhave %s\nwant %s", seed, step, h.objects, describe(have), describe(want))
			}
			h.carryOut(have)
		}
	}
}

func TestOnlyADeletionHasEveryObjectLookedAt(t *testing.T) {
	h := newHistory(0, 100)
	h.plan(&h.memo)
	h.asked, h.objects[7] = 0, "o7 wave=1"
	if p := h.plan(&h.memo); describe(p) != "write o7 in wave 1" || h.asked > 0 {
		t.Errorf("an edit plans %q with %d questions", describe(p), h.asked)
	}
	h.objects = slices.Delete(h.objects, 7, 8)
	if p := h.plan(&h.memo); describe(p) != "drop o7" || h.asked != 99 {
		t.Errorf("a deletion plans %q with %d questions", describe(p), h.asked)
	}
}
