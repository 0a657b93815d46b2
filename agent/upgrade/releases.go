package upgrade

import (
	"context"

	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/render/helm/release"
)

// WithRelease renders a unit whose chart 0a7d3ba may have applied. That counted no revisions, and
// rendered each as a first install. Counting needs a render, since it may begin only once the
// chart gives other objects: until then the unit keeps what it has, and no hook runs.
func WithRelease(applied *inventory.View, namespace string, history release.History, render func(release.History) (units.Rendered, error)) (units.Rendered, error) {
	meta := applied.Meta()
	if meta.Release != nil || len(applied.ChartSources()) == 0 {
		return render(history)
	}
	counted, isChart := history, false
	counted.Last = func(ctx context.Context, at release.Address) (release.Release, error) {
		last, err := history.Last(ctx, at)
		isChart = true
		return release.Release{Revision: max(last.Revision, 1), IsInstalled: meta.Revision != ""}, err
	}
	next, err := render(counted)
	if !isChart || history.Rerun != "" {
		return next, err
	}
	if same, err := render(release.History{}); err == nil && meta.HasBegun(&desired.Render{Manifests: same.Manifests, Namespace: namespace}) {
		same.Release = nil
		return same, nil
	}
	return next, err
}
