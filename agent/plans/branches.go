package plans

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/holdfast-gitops/holdfast/sources"
)

const (
	// maxBranches bounds those that have a plan. Others are told so.
	maxBranches = 100
	planTimeout = 2 * time.Minute
	// A plan is made again after planLife, since a cluster also changes without a commit, and after failureLife if it has failed.
	planLife    = 30 * time.Minute
	failureLife = time.Minute
)

var errUnmergeable = errors.New("it cannot be merged file by file")

// Desk keeps the plans for a repository's branches. It is not safe for concurrent use.
type Desk struct {
	// Open returns a commit of the repository with its history, until done is called.
	Open func(ctx context.Context, commit string) (tree sources.Tree, history []string, done func(), err error)

	byBranch map[string]entry
}

type entry struct {
	Plan
	made time.Time
	// isMerged is set if the ref has the commit, which then needs no plan.
	isMerged bool
	// isUnmergeable is set if it has failed for what git has. Old branches mostly do, and trying them at each commit would never end.
	isUnmergeable bool
}

// Due takes in the branches that there are. It returns the one that has gone longest without a plan, of those that need one.
func (d *Desk) Due(tips map[string]string, base string, history []string) (branch string) {
	if d.byBranch == nil {
		d.byBranch = map[string]entry{}
	}
	maps.DeleteFunc(d.byBranch, func(name string, _ entry) bool { return tips[name] == "" })
	merged := sets.New(history...)
	for _, name := range slices.Sorted(maps.Keys(tips)) {
		e, life := d.byBranch[name], planLife
		if e.Failure != "" && !e.isUnmergeable {
			life = failureLife
		}
		e.isMerged = merged.Has(tips[name])
		d.byBranch[name] = e
		isDue := !e.isMerged && (e.Commit != tips[name] || e.Base != base && !e.isUnmergeable || time.Since(e.made) > life)
		// After a commit to the ref all are due, and a branch that someone has just pushed must not wait for them.
		if isNew := e.Commit != tips[name]; isDue && (branch == "" || d.goesBefore(e, isNew, branch, tips)) {
			branch = name
		}
	}
	return branch
}

func (d *Desk) goesBefore(e entry, isNew bool, other string, tips map[string]string) bool {
	if isOtherNew := d.byBranch[other].Commit != tips[other]; isNew != isOtherNew {
		return isNew
	}
	return e.made.Before(d.byBranch[other].made)
}

// Make gives a branch its plan. history is that of the cluster's tip.
func (d *Desk) Make(ctx context.Context, c Cluster, history []string, branch, commit string) {
	plan, err := Plan{}, fmt.Errorf("more than the limit of %d branches have a plan; delete some, or narrow plans.branches", maxBranches)
	if planned := slices.DeleteFunc(d.Plans(), func(p Plan) bool { return p.Failure != "" || p.Branch == branch }); len(planned) < maxBranches {
		plan, err = d.make(ctx, c, history, commit)
	}
	if err != nil {
		plan = Failed(err)
	}
	plan.Branch, plan.Commit, plan.Base = branch, commit, c.Tip.Revision
	d.byBranch[branch] = entry{Plan: plan, made: time.Now(), isUnmergeable: errors.Is(err, errUnmergeable)}
}

func (d *Desk) make(ctx context.Context, c Cluster, history []string, commit string) (Plan, error) {
	ctx, cancel := context.WithTimeout(ctx, planTimeout)
	defer cancel()
	branch, own, done, err := d.Open(ctx, commit)
	if err != nil {
		return Plan{}, err
	}
	defer done()
	base := c.Tip.Tree
	switch fork := sources.MergeBase(own, history); fork {
	case "":
		return Plan{}, fmt.Errorf("%w: it shares no commit with the tracked ref", errUnmergeable)
	case c.Tip.Revision:
	default:
		if base, _, done, err = d.Open(ctx, fork); err != nil {
			return Plan{}, err
		}
		defer done()
	}
	merged, err := sources.Merge(base, c.Tip.Tree, branch)
	if err != nil {
		return Plan{}, fmt.Errorf("%w: %w", errUnmergeable, err)
	}
	return c.Plan(ctx, merged)
}

// Plans returns those of the branches that are ahead of the ref.
func (d *Desk) Plans() []Plan {
	all := []Plan{}
	for _, name := range slices.Sorted(maps.Keys(d.byBranch)) {
		if e := d.byBranch[name]; e.Commit != "" && !e.isMerged {
			all = append(all, e.Plan)
		}
	}
	return all
}
