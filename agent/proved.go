package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/feeds"
	"github.com/holdfast-gitops/holdfast/agent/lifecycle"
	"github.com/holdfast-gitops/holdfast/agent/promotion"
	"github.com/holdfast-gitops/holdfast/agent/promotion/proof"
	"github.com/holdfast-gitops/holdfast/agent/remotes"
	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/internal/address"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/sources"
)

// provedTrees opens the sources as they were at a proved revisions, and keeps them until release.
type provedTrees struct {
	feeds    *feeds.Feeds
	proof    proof.Proof
	releases []func()
}

func (p *provedTrees) release() {
	for _, release := range p.releases {
		release()
	}
}

func (p *provedTrees) of(ctx context.Context, feed units.Feed) (sources.Snapshot, error) {
	key := promotion.KeyOf(feed)
	// A ref that git has since replaced, such as an earlier tag, has no history. Only its tip is known to be on it.
	snapshot, release, err := p.feeds.At(ctx, feeds.Key{Feed: feed, Pin: cmp.Or(p.proof.Revisions[key], feed.Ref, "HEAD")})
	p.releases = append(p.releases, release)
	reported := p.proof.Reported[key]
	if err == nil && p.proof.Revisions[key] == "" && reported != "" && reported != snapshot.Revision {
		err = fmt.Errorf("%s has moved since", address.Redact(feed.URL))
	}
	return snapshot, err
}

// renderProved renders a unit with the files, settings and versions that other clusters have proved.
func (w *worker) renderProved(ctx context.Context, task lifecycle.Render) lifecycle.Rendered {
	trees := &provedTrees{feeds: w.feeds, proof: task.Proof}
	defer trees.release()
	home, err := trees.of(ctx, units.Feed{})
	if err != nil {
		return lifecycle.Rendered{Task: task, Err: err}
	}
	all := look(w.session, members)
	settings, err := all.Then(home.Tree, w.name, task.Declarers, func(declarer config.Unit) ([]desired.Declaration, error) {
		snapshot, err := trees.of(ctx, units.Spec{Unit: declarer}.Feed())
		if err != nil {
			return nil, err
		}
		return w.declarations(ctx, snapshot.Tree, declarer, task)
	})
	if err != nil {
		return lifecycle.Rendered{Task: task, Err: err}
	}
	snapshot, err := trees.of(ctx, units.Spec{Unit: settings}.Feed())
	if err != nil {
		return lifecycle.Rendered{Task: task, Err: err}
	}
	if task.Applied.HoldFor(snapshot.Tree, &settings) {
		return lifecycle.Rendered{Task: task, Settings: settings, IsAsApplied: true}
	}
	rendered := w.renderTree(ctx, task, snapshot.Tree, settings, nil)
	rendered.Revision = snapshot.Revision
	return rendered
}

// fetchProved returns a remote as it was, in place of its newest. A report can choose only among what the unit's own ref allows.
func (s *session) fetchProved(ctx context.Context, key remotes.Key, proved, floor proof.Version, since time.Time) (render.Fetched, error) {
	var err error
	switch sources.Kind(key.Kind) {
	case sources.Chart:
		key.Ref = proved.Name
	case sources.File:
		err = errors.New("it has changed, and a URL has no earlier versions")
	default:
		err = s.checkOnRef(ctx, key, proved.Digest, floor.Digest)
		key.Ref = proved.Digest
	}
	var fetched render.Fetched
	if err == nil {
		fetched, err = s.remotes.Fetch(ctx, key, since)
	}
	if err == nil && fetched.Revision != proved.Digest {
		err = errors.New("it has other content now")
	}
	if err != nil {
		return render.Fetched{}, fmt.Errorf("cannot use %s at %.60s: %w", address.Redact(key.URL), cmp.Or(proved.Name, prose.Revision(proved.Digest)), err)
	}
	return fetched, nil
}

func (s *session) checkOnRef(ctx context.Context, key remotes.Key, commit, floor string) error {
	history, err := s.remotes.History(ctx, key)
	position := proof.NewHistory(history)
	switch {
	case err != nil:
		return err
	case position[commit] == 0:
		return errors.New("that commit is not on the ref that the kustomization names")
	case position[commit] < position[floor]:
		return errors.New("the unit has a newer commit of it")
	default:
		return nil
	}
}
