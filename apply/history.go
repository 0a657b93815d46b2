package apply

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

	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/object/policy"
	"github.com/holdfast-gitops/holdfast/render/helm/release"
)

// History returns what the unit's next render needs to know of its release. It is for the
// agent, and is no part of the stable API.
func (u *Unit) History(defaultNamespace string) release.History {
	return release.History{
		Last:  u.lastRelease,
		Rerun: u.store.Meta().Rerun,
		HasBegun: func(manifests []object.Manifest) bool {
			return u.store.Meta().HasBegun(&desired.Render{Manifests: manifests, Namespace: defaultNamespace})
		},
	}
}

// lastRelease asks the unit's store, then that of a unit that it takes over from, then Helm.
func (u *Unit) lastRelease(ctx context.Context, at release.Address) (release.Release, error) {
	meta, name, namespace := u.store.Meta(), at.Name, at.Namespace
	if meta.Release.Is(name, namespace) || meta.Release != nil && meta.Release.Revision == 0 {
		return *meta.Release, nil
	}
	isUncounted := u.hasUncountedRelease()
	for sibling := range u.applier.desired.Load().Siblings(u.desire()) {
		giver := u.applier.named(sibling.Name)
		if giver == nil || !sibling.Removed {
			continue
		}
		if given := giver.store.Meta().Release; given.Is(name, namespace) && given.Revision > 0 {
			last := *given
			last.Origin = release.Adopted
			return last, nil
		}
	}
	last, err := u.helmsRelease(ctx, name, at.Storage)
	if isUncounted {
		last = release.Release{Revision: max(last.Revision, 1), Origin: release.Uncounted, IsInstalled: meta.Revision != ""}
	}
	return last, err
}

func (u *Unit) hasUncountedRelease() bool {
	return u.store.Meta().Release == nil && len(u.store.ChartSources()) > 0
}

// helmsRelease reads Helm's newest record with the unit's rights. Without them there is none.
func (u *Unit) helmsRelease(ctx context.Context, name, namespace string) (release.Release, error) {
	client := u.setup.Load().client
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
	if isGone, err := u.hasVanished(ctx, record); isGone || err != nil {
		return release.Release{}, err
	}
	return record.Release, nil
}

func revisionOf(record metav1.PartialObjectMetadata) int {
	revision, _ := strconv.Atoi(record.Labels["version"]) // Helm writes no other.
	return revision
}

// hasVanished finds a record that has outlived its release, as when a unit that adopted it was removed.
func (u *Unit) hasVanished(ctx context.Context, record release.Record) (isGone bool, err error) {
	for _, head := range record.Objects {
		kind := head.GroupVersionKind()
		wishes, _ := policy.Of(&head)
		if !showsInstall(object.ID{Group: kind.Group, Kind: kind.Kind}, wishes) {
			continue
		}
		live, err := u.Lookup(ctx, kind, cmp.Or(head.Namespace, record.Namespace), head.Name)
		if live != nil || err != nil {
			return false, unlessForbidden(err)
		}
		isGone = true
	}
	return isGone, nil
}

// showsInstall is false for what often exists before a release does, or outlives it.
func showsInstall(id object.ID, wishes policy.Policy) bool {
	mayOutlive := kinds.IsContainer(id) || slices.Contains([]string{kinds.Claim.Kind, kinds.Volume.Kind, kinds.Secret.Kind, kinds.Job.Kind}, id.Kind)
	return !mayOutlive && wishes.Prune != policy.PruneNever
}
