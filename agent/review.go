package agent

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/above/config"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/render"
)

// A render can depend on facts outside git: a chart's newest version, a Secret,
// the cluster's APIs. A review asks whether they still hold.

const (
	defaultReviewInterval = 10 * time.Minute
	// discoveryLag is how long a new CRD may take to be listed.
	discoveryLag = 2 * time.Second
)

func reviewInterval(spec config.Unit) time.Duration {
	return cmp.Or(time.Duration(cmp.Or(spec.Helm, &config.Helm{}).Interval), defaultReviewInterval)
}

// recently is the oldest answer that will do, so that units share their requests.
func recently(spec config.Unit) time.Time { return time.Now().Add(-reviewInterval(spec) / 2) }

// demandReview asks for fresh answers, and for a sync after them.
func (a *agent) demandReview(u *unit) {
	if u.asked = time.Now(); len(u.inputs.Render.Facts) > 0 {
		u.inReview = true
		a.reviews.Add(u.name)
	}
}

func (a *agent) review(ctx context.Context, name string) (again time.Duration) {
	a.mu.Lock()
	u := a.units[name]
	if u == nil {
		a.mu.Unlock()
		return 0
	}
	known, spec, asked := u.inputs.Render, u.spec.Unit, u.asked
	env := environment{agent: a, spec: spec, since: u.answersSince()}
	a.mu.Unlock()
	outdated, err := known.Outdated(ctx, env.forRender())
	if ctx.Err() != nil {
		return 0
	}
	a.update(func() {
		before := u.reviewFailure
		if u.reviewFailure = ""; err != nil {
			u.reviewFailure = "its last render stays, because its inputs cannot be checked: " + err.Error()
		}
		if u.reviewFailure != before {
			a.touch(name)
		}
		// Without a snapshot there is nothing to render. The next one brings another review.
		if outdated && known.Digest == u.inputs.Render.Digest && u.latest.Tree != nil {
			a.assign(u, newJob(u.latest, u.spec.Unit))
		}
		if u.inReview && u.asked.Equal(asked) {
			u.inReview = false
			a.demand(u)
		}
	})
	switch {
	case len(known.Facts) == 0:
		return 0
	case err != nil:
		return min(reviewInterval(spec), time.Minute)
	default:
		return reviewInterval(spec)
	}
}

func (u *unit) answersSince() time.Time {
	if since := recently(u.spec.Unit); since.After(u.asked) {
		return since
	}
	return u.asked
}

// reviewThose queues the units with a fact that matches.
func (a *agent) reviewThose(match func(render.Fact) bool, after time.Duration) {
	for _, u := range a.units {
		if slices.ContainsFunc(u.inputs.Render.Facts, match) {
			a.reviews.AddAfter(u.name, after)
		}
	}
}

// seeData follows a change of a ConfigMap or Secret in the agent's namespace.
func (a *agent) seeData(kind, name string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.reviewThose(func(f render.Fact) bool { return f.Kind == kind && f.Name == name }, 0)
	if kind != "Secret" || !a.polled {
		return
	}
	if a.ownFeed().uses(name) {
		a.pollNow()
	}
	for key, f := range a.feeds {
		if key.uses(name) {
			poke(f.polls)
		}
	}
}

// seeWrites has charts look again at the cluster's APIs, if a sync has changed them.
func (a *agent) seeWrites(ids []object.ID) {
	if !slices.ContainsFunc(ids, func(id object.ID) bool { return id.Kind == "CustomResourceDefinition" || id.Kind == "APIService" }) {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.apisChanged = time.Now()
	a.reviewThose(func(f render.Fact) bool { return f.Kind == "api" }, discoveryLag)
}
