package plans

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/explore"
	"github.com/holdfast-gitops/holdfast/agent/rehearsal"
	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/agent/units/declared"
	"github.com/holdfast-gitops/holdfast/render"
)

var errNewRemote = errors.New("the tracked ref fetches nothing from there, and a branch may not choose where the agent connects")

// renders makes both sides of a plan, of only those units that the branch can reach.
type renders struct {
	Cluster
	merged render.Tree
	// reached are the units that are rendered. urls are all that the tracked ref fetches from.
	reached sets.Set[string]
	urls    sets.Set[string]

	// mu also has one render run at a time.
	mu   sync.Mutex
	made map[renderKey]explore.Outcome
}

type renderKey struct {
	isMerged       bool
	settings, data string
}

func newRenders(c Cluster, merged render.Tree) *renders {
	r := &renders{Cluster: c, merged: merged, reached: sets.New[string](), urls: sets.New[string](), made: map[renderKey]explore.Outcome{}}
	for name, u := range c.Units {
		r.urls.Insert(urlsOf(u)...)
		if u.Spec.Source == nil && !u.Inputs.HoldFor(merged, &u.Spec.Unit) {
			r.reached.Insert(name)
		}
	}
	return r
}

func urlsOf(u Unit) (urls []string) {
	for _, fact := range u.Inputs.Render.Facts {
		urls = append(urls, fact.Remote.URL)
	}
	return urls
}

// compare explores again for as long as it finds a unit that is new or gone, or whose settings or variables differ.
func (r *renders) compare(ctx context.Context, before, after config.Config) rehearsal.Delta {
	for {
		delta, known := rehearsal.Compare(r.explore(ctx, before, false), r.explore(ctx, after, true)), r.reached.Len()
		changed := rehearsal.DataSet{}
		for _, c := range delta.Changes {
			changed.Add(c.Last().ID)
		}
		for _, p := range delta.Units {
			if p.Before == nil || p.After == nil || p.Before.Digest() != p.After.Digest() || changed.IsTakenBy(p.After) {
				r.reached.Insert(p.Last().Name)
			}
		}
		if r.reached.Len() == known || ctx.Err() != nil {
			return delta
		}
	}
}

func (r *renders) explore(ctx context.Context, loaded config.Config, isMerged bool) []*explore.Unit {
	return explore.Explorer{Home: r.Home, ListedTakeData: true, Render: func(ctx context.Context, spec units.Spec, home declared.Home, data explore.Data) explore.Outcome {
		live, isReached := r.Units[spec.Name], r.reached.Has(spec.Name)
		if !isReached && (spec.Source != nil || live.IsLeaf && data == nil) {
			return explore.Outcome{}
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		// A unit that the branch does not reach reads the same on both sides.
		key := renderKey{isMerged && isReached, spec.Digest(), fmt.Sprint(data)}
		if _, isMade := r.made[key]; !isMade {
			r.made[key] = r.render(ctx, spec, home, data, key.isMerged)
		}
		return r.made[key]
	}}.Explore(ctx, loaded)
}

// render gives a unit no cluster, no keys and no sidecars. Its data are only those that git declares.
func (r *renders) render(ctx context.Context, spec units.Spec, home declared.Home, data explore.Data, isMerged bool) explore.Outcome {
	if spec.Source != nil {
		return explore.Outcome{Skipped: "it has its own source"}
	}
	r.Yield(ctx)
	var tree render.Tree = withoutCommit{r.Tip.Tree}
	if isMerged {
		tree = r.merged
	}
	offline := render.Offline{KubeVersion: r.Served.KubeVersion, APIVersions: r.Served.APIVersions, Data: data, Placeholders: true, Steady: true}
	rendered, err := units.Render(ctx, r.Renderer, tree, spec.Unit, home, render.Environment{Fetcher: fetcher{r, spec.Name}, Offline: offline})
	if errors.Is(err, render.ErrUnreachable) || errors.Is(err, errNewRemote) || errors.Is(err, render.ErrNoSidecar) {
		return explore.Outcome{Skipped: err.Error()}
	}
	return explore.Outcome{Rendered: rendered, Err: err}
}

// withoutCommit keeps a commit's hash out of the render, since the other side has none.
type withoutCommit struct{ render.Tree }

// fetcher lends a unit's credentials only for the URLs that the same unit fetches from at the tracked ref.
type fetcher struct {
	*renders
	unit string
}

func (f fetcher) Fetch(ctx context.Context, remote render.Remote) (render.Fetched, error) {
	if !f.urls.Has(remote.URL) {
		return render.Fetched{}, errNewRemote
	}
	if live := f.Units[f.unit]; slices.Contains(urlsOf(live), remote.URL) {
		return f.renders.Fetch(ctx, &live.Spec.Unit, remote)
	}
	return f.renders.Fetch(ctx, nil, remote)
}
