package cluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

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
		return *own, nil
	}
	for _, giver := range u.Applier().Units() {
		given := giver.Inventory().Meta().Release
		mayTakeOver := u.Desired().User == "" || u.Desired().User == giver.Desired().User
		if mayTakeOver && giver.Desired().Removed && given.Is(at.Name, at.Namespace) && given.Revision > 0 {
			last := *given
			last.Origin = release.Adopted
			return last, nil
		}
	}
	return w.helmsRelease(ctx, u, at.Name, at.Storage)
}

// helmsRelease reads Helm's newest record with the unit's rights. Without them there is none.
func (w *Writer) helmsRelease(ctx context.Context, u *apply.Unit, name, namespace string) (release.Release, error) {
	client, err := w.clientOf(u)
	if err != nil {
		return release.Release{}, err
	}
	selector := labels.Set{"owner": "helm", "name": name}.String()
	list, err := client.Metadata.Resource(corev1.SchemeGroupVersion.WithResource("secrets")).Namespace(namespace).List(ctx, metav1.ListOptions{LabelSelector: selector})
	if apierrors.IsForbidden(err) || err == nil && len(list.Items) == 0 {
		return release.Release{}, nil
	}
	if err != nil {
		return release.Release{}, fmt.Errorf("cannot look for Helm's record of the release %s: %w", name, kube.Explain(err))
	}
	newest := slices.MaxFunc(list.Items, func(a, b metav1.PartialObjectMetadata) int { return cmp.Compare(revisionOf(a), revisionOf(b)) })
	secret, err := client.CoreV1().Secrets(namespace).Get(ctx, newest.Name, metav1.GetOptions{})
	var record release.Record
	if err == nil {
		record, err = release.ReadRecord(secret.Data["release"])
	}
	if err != nil {
		return release.Release{}, fmt.Errorf("cannot read Helm's record, the Secret %s/%s: %w", namespace, newest.Name, kube.Explain(err))
	}
	if isGone, err := w.hasVanished(ctx, u, record); isGone || err != nil {
		return release.Release{}, err
	}
	return record.Release, nil
}

func revisionOf(record metav1.PartialObjectMetadata) int {
	revision, _ := strconv.Atoi(record.Labels["version"]) // Helm writes no other.
	return revision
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
