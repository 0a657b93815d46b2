package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/explore"
	"github.com/holdfast-gitops/holdfast/agent/plans"
	"github.com/holdfast-gitops/holdfast/agent/rehearsal"
	"github.com/holdfast-gitops/holdfast/cmd/holdfast/diff"
	"github.com/holdfast-gitops/holdfast/cmd/holdfast/review"
	"github.com/holdfast-gitops/holdfast/internal/memo"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/sources"
)

func (o *diffOptions) compareRenders(ctx context.Context, w *workspace, at place, report *diff.Report) error {
	base, err := findBase(ctx, at, o.against, w.cache)
	if err != nil {
		return err
	}
	defer base.close()
	w.keepCharts()
	report.Notices = base.notices
	w.offline.Placeholders, w.offline.Steady, w.offline.FindsSlips = true, true, true
	before, after := w.surveyBoth(ctx, base.tree, at)
	switch {
	case base.tree.lack() != nil:
		return base.tree.lack()
	case len(after.faults) > 0:
		return errors.Join(after.faults...)
	case len(before.faults) > 0:
		return fmt.Errorf("at %s: %w", o.against, errors.Join(before.faults...))
	}
	var all []*explore.Unit
	var names []string
	for _, u := range slices.Concat(after.units, before.units) {
		all, names = append(all, u.Unit), append(names, u.Name)
	}
	o.units = asNames(o.units, all)
	if err := config.CheckGlobs(o.units, names); err != nil {
		return err
	}
	was, is := before.byCluster(), after.byCluster()
	for _, dir := range sets.List(sets.KeySet(was).Union(sets.KeySet(is))) {
		below, _ := filepath.Rel(at.path, dir) // Both are relative to the root.
		cluster := review.Cluster{Dir: below, Base: o.against, Units: o.units}
		cluster.Before, cluster.After = review.Side{Config: before.configs[dir], Units: was[dir]}, review.Side{Config: after.configs[dir], Units: is[dir]}
		if err := cluster.AddTo(ctx, report); err != nil {
			return err
		}
	}
	if len(o.clusters) > 0 {
		report.Plans, err = o.gatherPlans(ctx, base, after)
	}
	return err
}

// surveyBoth renders what the change can reach. What that turns out to do may call for more.
func (w *workspace) surveyBoth(ctx context.Context, base render.Tree, at place) (before, after survey) {
	disk := sources.Folder(at.root)
	if _, _, err := base.Stat(at.path); errors.Is(err, fs.ErrNotExist) {
		return before, w.survey(ctx, disk, at, surveying{listedTakeData: true})
	}
	w.memos = &memo.Map[[2]string, *render.Memo]{}
	how := surveying{listedTakeData: true, sparer: explore.NewSparer(disk, base)}
	for needsMore := true; needsMore && ctx.Err() == nil; {
		after, before = w.survey(ctx, disk, at, how), w.survey(ctx, base, at, how)
		needsMore = how.sparer.NeedData()
		was, is := before.byCluster(), after.byCluster()
		for dir := range sets.KeySet(was).Union(sets.KeySet(is)) {
			needsMore = rehearsal.Compare(was[dir], is[dir]).Widen(how.sparer, dir) || needsMore
		}
	}
	return before, after
}

// planPoll is the time between looks at the fleet's repository.
const planPoll = time.Second

// gatherPlans waits until every cluster has answered for the commit that is checked out, or the time is up.
func (o *diffOptions) gatherPlans(ctx context.Context, base mergeBase, found survey) (all []diff.Plan, err error) {
	url, expected := o.fleet.given(), []string{}
	for _, dir := range slices.Sorted(maps.Keys(found.configs)) {
		if c := found.configs[dir]; c.Cluster.Name != "" && config.Selects(o.clusters, c.Cluster.Name) {
			expected = append(expected, c.Cluster.Name)
		}
	}
	// A branch could name any host in its files, and would be sent the credentials.
	if url == "" {
		return nil, errors.New("--clusters needs --url, the fleet's repository")
	}
	source, keys, err := o.fleet.connect(url, o.clusters)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	reader := plans.NewReader(source, keys, o.clusters, expected)
	deadline := time.Now().Add(o.timeout)
	for {
		answers, err := reader.Read(ctx, base.head, func(commit string) bool { return commit != base.ref && slices.Contains(base.ofRef, commit) })
		isComplete := err == nil && !slices.ContainsFunc(answers, func(a plans.Answer) bool { return a.Missing != "" })
		if isComplete || time.Now().After(deadline) || ctx.Err() != nil {
			for _, a := range answers {
				all = append(all, diff.Plan{Cluster: a.Cluster, Missing: a.Missing, Plan: a.Plan})
			}
			return all, err
		}
		select {
		case <-time.After(planPoll):
		case <-ctx.Done():
		}
	}
}
