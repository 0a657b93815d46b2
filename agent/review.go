package agent

import (
	"context"
	"slices"
	"time"

	"github.com/holdfast-gitops/holdfast/agent/lifecycle"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/render"
)

// discoveryLag is how long a new CRD may take to be listed.
const discoveryLag = 2 * time.Second

// review asks whether the facts outside git that a unit's render rests on still hold.
func (t *term) review(ctx context.Context, name string) (again time.Duration) {
	t.mu.Lock()
	u := t.machine.Unit(name)
	if u == nil {
		t.mu.Unlock()
		return 0
	}
	known, interval := u.Change.Inputs.Render, u.ReviewInterval()
	env := environment{term: t, spec: u.Spec.Unit, since: u.AnswersSince(time.Now())}
	reviewed := lifecycle.Reviewed{Unit: name, Digest: known.Digest, Asked: u.Asked.At}
	t.mu.Unlock()
	reviewed.Outdated, reviewed.Err = known.Outdated(ctx, env.forRender())
	if ctx.Err() != nil {
		return 0
	}
	t.step(reviewed)
	switch {
	case len(known.Facts) == 0:
		return 0
	case reviewed.Err != nil:
		return min(interval, time.Minute)
	default:
		return interval
	}
}

// reviewThose queues the units with a fact that matches. The caller holds the lock.
func (t *term) reviewThose(match func(render.Fact) bool, after time.Duration) {
	for _, u := range t.machine.Units() {
		if slices.ContainsFunc(u.Change.Inputs.Render.Facts, match) {
			t.reviews.AddAfter(u.Name, after)
		}
	}
}

// seeWrites has charts look again at the cluster's APIs, if a sync has changed them.
func (t *term) seeWrites(ids []object.ID) {
	if !slices.ContainsFunc(ids, func(id object.ID) bool { return id.Kind == "CustomResourceDefinition" || id.Kind == "APIService" }) {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.apisChanged = time.Now()
	t.reviewThose(func(f render.Fact) bool { return f.Kind == "api" }, discoveryLag)
}
