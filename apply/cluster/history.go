package cluster

import (
	"cmp"
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/apply"
	"github.com/holdfast-gitops/holdfast/apply/hooks"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/object/policy"
	"github.com/holdfast-gitops/holdfast/render/helm/release"
)

// LastRelease returns the newest revision of a unit's release. It asks the unit's
// inventory, then that of a unit that it takes over from, and then Helm.
func (w *Writer) LastRelease(ctx context.Context, u *apply.Unit, at release.Address) (release.Release, error) {
	own := u.Inventory().Meta().Release
	if own.Is(at.Name, at.Namespace) || own != nil && own.Revision == 0 {
		return w.withStorage(ctx, u, *own, at)
	}
	for _, giver := range u.Applier().Units() {
		given := giver.Inventory().Meta().Release
		mayTakeOver := u.Desired().User == "" || u.Desired().User == giver.Desired().User
		if mayTakeOver && giver.Desired().Removed && given.Is(at.Name, at.Namespace) && given.Revision > 0 {
			last := *given
			last.Origin = release.Adopted
			return w.withStorage(ctx, u, last, at)
		}
	}
	return w.helmsRelease(ctx, u, at.Name, at.Storage)
}

// helmsRelease reads Helm's newest record with the unit's rights. Without them there is none.
func (w *Writer) helmsRelease(ctx context.Context, u *apply.Unit, name, namespace string) (release.Release, error) {
	h, all, err := w.recordsOf(ctx, u, name, namespace)
	if len(all) == 0 {
		return release.Release{}, err
	}
	record, err := readRecord(ctx, h, all[len(all)-1], release.ReadRecord)
	if err != nil {
		return release.Release{}, err
	}
	record.Storage = namespace
	if isGone, err := w.hasVanished(ctx, u, record); isGone || err != nil {
		return release.Release{}, err
	}
	return record.Release, nil
}

func (w *Writer) recordsOf(ctx context.Context, u *apply.Unit, name, namespace string) (h History, all []metav1.PartialObjectMetadata, err error) {
	if h, err = w.historyOf(u, name, namespace); err == nil {
		all, err = h.list(ctx)
	}
	return h, all, kube.UnlessForbidden(err)
}

// withStorage finds out once whether Helm has records of a release that an earlier version of Holdfast has kept none of.
func (w *Writer) withStorage(ctx context.Context, u *apply.Unit, last release.Release, at release.Address) (release.Release, error) {
	if last.Storage != "" || last.HasNoRecord {
		return last, nil
	}
	_, all, err := w.recordsOf(ctx, u, at.Name, at.Storage)
	if len(all) > 0 {
		last.Storage = at.Storage
	}
	return last, err
}

// hasVanished finds a record that has outlived its release, as when a unit that adopted it was removed.
func (w *Writer) hasVanished(ctx context.Context, u *apply.Unit, record release.Record) (isGone bool, err error) {
	for _, head := range record.Objects {
		kind := head.GroupVersionKind()
		options, _ := policy.Of(&head) // The words that do parse still count.
		if !hooks.ShowsInstall(object.ID{Group: kind.Group, Kind: kind.Kind}, options) {
			continue
		}
		live, err := w.Lookup(ctx, u, kind, cmp.Or(head.Namespace, record.Namespace), head.Name)
		if live != nil || err != nil {
			return false, kube.UnlessForbidden(err)
		}
		isGone = true
	}
	return isGone, nil
}
