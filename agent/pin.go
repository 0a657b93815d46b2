package agent

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-gitops/holdfast/apply"
	"github.com/holdfast-gitops/holdfast/internal/above/config"
	"github.com/holdfast-gitops/holdfast/internal/above/record"
	"github.com/holdfast-gitops/holdfast/internal/below/prose"
	"github.com/holdfast-gitops/holdfast/object"
)

const pinLastHealthy = "last-healthy"

var fullRevision = regexp.MustCompile(`^([0-9a-f]{40}|sha256:[0-9a-f]{64})$`)

// obeyPin follows the unit's own pin, or else the agent's. A commit of the
// agent's repository means nothing to a unit with another source.
func (a *agent) obeyPin(u *unit, agentPin string) {
	pin := u.requests.Pin
	if pin == "" && (u.spec.Source == nil || agentPin == pinLastHealthy) {
		pin = agentPin
	}
	if pin == u.pin {
		return
	}
	u.pin, u.pinned, u.failure, u.waiting, u.attempts, u.began = pin, nil, "", "", 0, time.Now()
	u.turning = true
	switch {
	case pin != "" || u.job != nil:
	case u.latest.Tree != nil:
		a.assign(u, newJob(u.latest, u.spec.Unit))
	default:
		u.inputs = inputs{} // It is rendered once git can be read.
	}
	a.demand(u)
}

// pinnedRender returns the render for a pin, or nil if the store has it applied.
func (a *agent) pinnedRender(ctx context.Context, u *unit, pin string) (render *apply.Render, err error) {
	a.mu.Lock()
	render, spec, revision := u.pinned, u.spec.Unit, a.fullRevision(u, pin)
	a.mu.Unlock()
	switch progress := u.objects.Progress(); {
	case pin == pinLastHealthy:
		render, err = u.objects.LastHealthy()
	case render != nil:
	case !fullRevision.MatchString(revision):
		err = fmt.Errorf("it must be %s or a commit's full hash", pinLastHealthy)
	default:
		if render, err = a.renderAt(ctx, spec, revision); err != nil && progress.Whole && progress.Revision == revision {
			return nil, nil
		}
		a.update(func() {
			if u.pin == pin {
				u.pinned = render
			}
		})
	}
	if err != nil {
		return nil, fmt.Errorf("cannot follow %s %.40q: %w", object.AnnotationPin, pin, err)
	}
	return render, nil
}

// fullRevision expands a short hash that status has shown.
func (a *agent) fullRevision(u *unit, pin string) string {
	history := slices.Concat(u.history, []record.Sync{{Revision: u.latest.Revision}, {Revision: a.applied}})
	if i := slices.IndexFunc(history, func(s record.Sync) bool { return prose.IsRevision(pin, s.Revision) }); i >= 0 {
		return history[i].Revision
	}
	return strings.ToLower(pin)
}

// renderAt renders a unit as a commit had it. A unit with its own source keeps
// today's settings, since those do not come from that source.
func (a *agent) renderAt(ctx context.Context, spec config.Unit, revision string) (*apply.Render, error) {
	key := a.ownFeed()
	if spec.Source != nil {
		key = keyOf(spec.Source)
	}
	key.ref = revision
	use := "pin " + spec.Name
	defer func() { _ = os.RemoveAll(a.cacheDir(key, use)) }()
	source := a.newSource(key, use)
	defer source.Close()
	snapshot, err := source.Poll(ctx)
	if err != nil {
		return nil, err
	}
	if spec.Source == nil {
		then, err := config.Load(snapshot.Tree, a.options.Path)
		if err != nil {
			return nil, err
		}
		i := slices.IndexFunc(then.Units, func(u config.Unit) bool { return u.Name == spec.Name && u.Source == nil })
		if i < 0 {
			return nil, fmt.Errorf("that commit has no unit %s", spec.Name)
		}
		spec = then.Units[i]
	}
	result, err := a.renderTree(ctx, snapshot.Tree, spec, recently(spec), nil)
	if err != nil {
		return nil, err
	}
	return &apply.Render{Revision: snapshot.Revision, Manifests: result.Manifests, Namespace: spec.Namespace, Past: true}, nil
}
