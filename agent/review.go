package agent

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/holdfast-gitops/holdfast/agent/rollout"

	"github.com/holdfast-gitops/holdfast/agent/inputs"
	"github.com/holdfast-gitops/holdfast/agent/lifecycle"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/render"
)

// discoveryLag is how long a new CRD may take to be listed.
const discoveryLag = 2 * time.Second

// review asks whether the facts outside git that a unit's render rests on still hold.
func (s *session) review(ctx context.Context, name string) (again time.Duration) {
	s.mu.Lock()
	u := s.engine.Unit(name)
	if u == nil {
		s.mu.Unlock()
		return 0
	}
	known, interval := u.Newest.Inputs.Render, u.ReviewInterval()
	env := environment{session: s, spec: u.Spec.Unit, since: u.AnswersSince(time.Now())}
	declared := s.engine.InputsOf(u)
	reviewed := lifecycle.Reviewed{Unit: name, Digest: known.Digest, Asked: u.Asked.At}
	// A render that was under way when the APIs changed has missed the review that seeWrites asked for.
	mayLagBehind := time.Since(s.apisChanged) < discoveryLag && slices.ContainsFunc(known.Facts, isOfAPI)
	// Nobody knows what a plugin has read, so only running it gives a fresh answer.
	runsPlugin := u.Asked.Answers == rollout.Open && known.RestsOnPlugin()
	lacksContent, newest, tree := s.engine.Promoter.LacksContent(u), u.Newest.Inputs, u.Source.Latest.Tree
	s.mu.Unlock()

	var unreadable error
	if lacksContent {
		reviewed.Contents, unreadable = newest.Contents(tree, env.spec)
	}
	reviewed.Outdated, reviewed.Err = known.Outdated(ctx, render.Environment{Fetcher: env, Sidecars: s.sidecars, Cluster: &inputs.Cluster{Cluster: env, Declared: declared}})
	if ctx.Err() != nil {
		return 0
	}
	reviewed.Outdated, reviewed.Err = reviewed.Outdated || runsPlugin, cmp.Or(reviewed.Err, unreadable)
	s.step(reviewed)
	switch {
	case len(known.Facts) == 0 && unreadable == nil:
		return 0
	case mayLagBehind:
		return discoveryLag
	case reviewed.Err != nil:
		return min(interval, time.Minute)
	default:
		return interval
	}
}

// reviewThose queues the units with a fact that matches. The caller holds the lock.
func (s *session) reviewThose(match func(render.Fact) bool, after time.Duration) {
	for _, u := range s.engine.Units() {
		if slices.ContainsFunc(u.Newest.Inputs.Render.Facts, match) {
			s.reviews.AddAfter(u.Name, after)
		}
	}
}

// seeWrites has charts look again at the cluster's APIs, if a sync has changed them.
func (s *session) seeWrites(ids []object.ID) {
	if !slices.ContainsFunc(ids, func(id object.ID) bool { return id.Kind == "CustomResourceDefinition" || id.Kind == "APIService" }) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.apisChanged = time.Now()
	s.reviewThose(isOfAPI, discoveryLag)
}

func isOfAPI(f render.Fact) bool { return f.Kind == render.FactAPI }
