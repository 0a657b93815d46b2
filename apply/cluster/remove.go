package cluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-gitops/holdfast/apply"
	"github.com/holdfast-gitops/holdfast/apply/facts"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/apply/prune"
	"github.com/holdfast-gitops/holdfast/apply/write"
	"github.com/holdfast-gitops/holdfast/internal/kube"
)

// remover carries out one pass over a unit's removals.
type remover struct {
	*Writer
	unit   *apply.Unit
	client *write.Client
	facts  *facts.Reader
	began  time.Time
	// pretend is set for a dry run, and takes the place of each deletion.
	pretend func(types.UID)
}

// Remover implements apply.Writer.
func (w *Writer) Remover(u *apply.Unit) (apply.Remover, error) {
	client, err := w.clientOf(u)
	if err != nil {
		return nil, err
	}
	return &remover{Writer: w, unit: u, client: client, facts: facts.NewReader(w.factsAs(client), u), began: time.Now()}, nil
}

func (r *remover) Remove(ctx context.Context, request write.Request, judge apply.Judge) (apply.Removal, error) {
	removal, err := r.removeFrom(ctx, r.kinds.Cached(), request, judge)
	if errors.Is(err, kube.ErrUnserved) {
		removal, err = r.removeUnserved(ctx, request, judge)
	}
	hasLostRights := apierrors.IsForbidden(err) && !kube.IsAdmission(err) && r.unit.Settings().User != ""
	if hasLostRights && r.unit.Desired().Removed {
		return r.abandon(ctx, request.Entry)
	}
	return removal, err
}

func (r *remover) removeFrom(ctx context.Context, catalog *kube.Catalog, request write.Request, judge apply.Judge) (removal apply.Removal, err error) {
	resource, err := catalog.Closest(request.Entry.Kind())
	if err != nil {
		return removal, fmt.Errorf("%w its kind", kube.ErrUnserved)
	}
	err = r.client.Inspect(ctx, resource, request, func(ctx context.Context, live write.Live) (err error) {
		about := r.facts.About(live)
		removal = apply.Removal{Verdict: about.Decide(ctx, func(known prune.Facts) prune.Verdict { return judge(live.Entry(), known) })}
		switch removal.Verdict.Action {
		case prune.Forget:
		case prune.Release:
			removal.IsDone, err = r.release(ctx, live, about)
		case prune.Delete:
			err = r.delete(ctx, live, &removal)
		default:
			removal.PauseLeft = about.PauseLeft
			r.leave(live, &removal)
		}
		return err
	})
	return removal, err
}

// release leaves alone an object that git declares in another API group, since that is still managed.
func (r *remover) release(ctx context.Context, live write.Live, about *facts.Object) (isReleased bool, err error) {
	if about.HasAlias() {
		return false, nil
	}
	if r.pretend == nil {
		err = live.Release(ctx, r.unit.Guards().MayGoWithAUnit(live.Entry()))
	}
	return err == nil, err
}

func (r *remover) delete(ctx context.Context, live write.Live, removal *apply.Removal) error {
	if r.pretend != nil {
		r.pretend(live.Object().GetUID())
		removal.IsDone = true
		return nil
	}
	if err := live.Delete(ctx); err != nil {
		return err
	}
	removal.IsDone = true
	remains, err := live.Remains(ctx)
	if remains {
		live.NoteSeen()
		r.awaitFinalizers(live, removal)
	}
	return err
}

// leave tells the rest of the pass why an object is still there.
func (r *remover) leave(live write.Live, removal *apply.Removal) {
	live.NoteSeen()
	if code := removal.Verdict.Code; code == prune.OutOfTurn || code == prune.AwaitsHooks {
		r.facts.NoteWaiting(live.Entry().ID)
	}
	if obj := live.Object(); obj != nil && live.IsOurs() && obj.GetDeletionTimestamp() != nil {
		r.awaitFinalizers(live, removal)
	}
}

func (r *remover) awaitFinalizers(live write.Live, removal *apply.Removal) {
	r.facts.NoteTerminating(live.Entry().ID)
	removal.Finalizers = live.Finalizers()
}

// abandon is for a removed unit whose rights were taken with it.
func (r *remover) abandon(ctx context.Context, e inventory.Entry) (apply.Removal, error) {
	resource, err := r.kinds.Cached().Closest(e.Kind())
	if err != nil {
		return apply.Removal{}, err
	}
	live, err := r.agent.Get(ctx, resource, e.ID)
	if err != nil {
		return apply.Removal{}, kube.Explain(err)
	}
	verdict := prune.WithoutRights(e, live != nil)
	return apply.Removal{Verdict: verdict, IsDone: verdict.Action == prune.Release}, nil
}

// removeUnserved tells a kind that is gone, with all its objects, from one that
// only cannot be reached.
func (r *remover) removeUnserved(ctx context.Context, request write.Request, judge apply.Judge) (apply.Removal, error) {
	catalog, err := r.kinds.Since(ctx, r.began)
	if err != nil {
		return apply.Removal{}, kube.Explain(err)
	}
	_, err = catalog.Closest(request.Entry.Kind())
	if err == nil {
		return r.removeFrom(ctx, catalog, request, judge)
	}
	if errors.Is(err, kube.ErrUnserved) {
		err = r.facts.CheckGone(ctx, request.Entry.ID.GroupKind())
	}
	return apply.Removal{Verdict: prune.Verdict{Action: prune.Forget}}, err
}
