package cluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"helm.sh/helm/v4/pkg/release/common"
	helmrelease "helm.sh/helm/v4/pkg/release/v1"
	"helm.sh/helm/v4/pkg/storage"
	"helm.sh/helm/v4/pkg/storage/driver"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/holdfast-gitops/holdfast/apply"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/render/helm/release"
)

// History is Helm's records of one release.
type History struct {
	Client          *kube.Client
	Name, Namespace string
}

func (w *Writer) historyOf(u *apply.Unit, name, namespace string) (History, error) {
	client, err := w.clientOf(u)
	if err != nil {
		return History{}, err
	}
	return History{Client: client.Client, Name: name, Namespace: namespace}, nil
}

// list returns them oldest first.
func (h History) list(ctx context.Context) ([]metav1.PartialObjectMetadata, error) {
	options := metav1.ListOptions{LabelSelector: labels.Set{"owner": "helm", "name": h.Name}.String()}
	list, err := h.Client.Metadata.Resource(corev1.SchemeGroupVersion.WithResource("secrets")).Namespace(h.Namespace).List(ctx, options)
	if err != nil {
		return nil, fmt.Errorf("cannot look for Helm's record of the release %s: %w", h.Name, kube.Explain(err))
	}
	slices.SortFunc(list.Items, func(a, b metav1.PartialObjectMetadata) int { return cmp.Compare(revisionOf(a), revisionOf(b)) })
	return list.Items, nil
}

func revisionOf(record metav1.PartialObjectMetadata) int {
	revision, _ := strconv.Atoi(record.Labels["version"]) // Helm writes no other.
	return revision
}

func readRecord[T any](ctx context.Context, h History, head metav1.PartialObjectMetadata, decode func([]byte) (T, error)) (record T, err error) {
	secret, err := h.Client.CoreV1().Secrets(h.Namespace).Get(ctx, head.Name, metav1.GetOptions{})
	if err == nil {
		record, err = decode(secret.Data["release"])
	}
	if err != nil {
		err = fmt.Errorf("cannot read Helm's record, the Secret %s/%s: %w", h.Namespace, head.Name, kube.Explain(err))
	}
	return record, err
}

// Newest returns nil if there is none.
func (h History) Newest(ctx context.Context) (*helmrelease.Release, error) {
	all, err := h.list(ctx)
	if len(all) == 0 {
		return nil, err
	}
	return readRecord(ctx, h, all[len(all)-1], release.ReadWhole)
}

// Record implements apply.Recorder.
func (w *Writer) Record(ctx context.Context, u *apply.Unit, r apply.Revision) (version int, err error) {
	h, err := w.historyOf(u, r.Release.Name, r.Release.Storage)
	if err == nil {
		version, err = h.add(ctx, r)
	}
	if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || kube.IsTooLarge(err) || apierrors.IsNotFound(err) {
		err = fmt.Errorf("%w: %w", apply.ErrUnrecordable, err)
	}
	return version, err
}

func (h History) add(ctx context.Context, r apply.Revision) (version int, err error) {
	earlier, err := h.list(ctx)
	if err != nil {
		return 0, err
	}
	version, began := r.Release.Revision, time.Now()
	if n := len(earlier); n > 0 {
		newest := earlier[n-1]
		if r.MayExist && revisionOf(newest) == version && newest.Labels["status"] == common.StatusDeployed.String() {
			return version, nil
		}
		version, began = max(version, revisionOf(newest)+1), earlier[0].CreationTimestamp.Time
	}
	next, err := h.compose(ctx, r, earlier)
	if err != nil {
		return 0, fmt.Errorf("%w: %w", apply.ErrUnrecordable, err)
	}
	next.Version, next.Info.Status, next.Info.FirstDeployed, next.Info.LastDeployed = version, common.StatusDeployed, began, time.Now()
	// Helm goes on by the method of the last revision. Its server-side apply would conflict with the agent's fields.
	next.ApplyMethod = string(helmrelease.ApplyMethodClientSideApply)
	helms := storage.Init(driver.NewSecrets(h.Client.CoreV1().Secrets(h.Namespace)))
	if err := helms.Create(next); err != nil {
		return 0, fmt.Errorf("cannot write Helm's record of the release %s: %w", h.Name, kube.Explain(err))
	}
	return version, h.supersede(ctx, helms, earlier)
}

func (h History) compose(ctx context.Context, r apply.Revision, earlier []metav1.PartialObjectMetadata) (next *helmrelease.Release, err error) {
	info := &helmrelease.Info{Description: "Applied by Holdfast at " + prose.Revision(r.Render.Revision)}
	switch i := slices.IndexFunc(earlier, func(head metav1.PartialObjectMetadata) bool { return revisionOf(head) == r.CopyOf }); {
	case r.CopyOf == 0:
		next, err = release.Compose(r.Release, r.Render.Chart, r.Render.Manifests)
	case i < 0:
		err = fmt.Errorf("that of revision %d, which the unit has gone back to, has been deleted", r.CopyOf)
	default:
		next, err = readRecord(ctx, h, earlier[i], release.ReadWhole)
		info.Description = fmt.Sprint("Rollback to ", r.CopyOf)
	}
	if err == nil {
		next.Info = info
	}
	return next, err
}

// supersede also deletes the records that are too many.
func (h History) supersede(ctx context.Context, helms *storage.Storage, earlier []metav1.PartialObjectMetadata) error {
	surplus := max(len(earlier)+1-apply.KeptRecords, 0)
	for _, head := range earlier[surplus:] {
		if head.Labels["status"] != common.StatusDeployed.String() {
			continue
		}
		record, err := readRecord(ctx, h, head, release.ReadWhole)
		if err != nil {
			return fmt.Errorf("%w: %w", apply.ErrUnrecordable, err)
		}
		record.Info.Status = common.StatusSuperseded
		if err := helms.Update(record); err != nil {
			return fmt.Errorf("cannot write Helm's record, the Secret %s/%s: %w", h.Namespace, head.Name, kube.Explain(err))
		}
	}
	return h.delete(ctx, earlier[:surplus])
}

func (h History) delete(ctx context.Context, heads []metav1.PartialObjectMetadata) error {
	for _, head := range heads {
		err := h.Client.CoreV1().Secrets(h.Namespace).Delete(ctx, head.Name, *metav1.NewPreconditionDeleteOptions(string(head.UID)))
		if err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("cannot delete Helm's record, the Secret %s/%s: %w", h.Namespace, head.Name, kube.Explain(err))
		}
	}
	return nil
}

// DropRecords implements apply.Recorder. Without the right to, they stay.
func (w *Writer) DropRecords(ctx context.Context, u *apply.Unit, r *release.Release) error {
	h, err := w.historyOf(u, r.Name, r.Storage)
	if err != nil {
		return err
	}
	all, err := h.list(ctx)
	return kube.UnlessForbidden(cmp.Or(err, h.delete(ctx, all)))
}
