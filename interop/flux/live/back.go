package live

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/holdfast-gitops/holdfast/interop/flux"

	"github.com/fluxcd/pkg/chartutil"
	"github.com/opencontainers/go-digest"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/agent/units/declared"
	"github.com/holdfast-gitops/holdfast/interop/flux/translate"
	"github.com/holdfast-gitops/holdfast/interop/tool/live"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/render"
)

// marker is for the objects of a Kustomization, a HelmRelease or a ResourceSet.
type marker struct {
	owner object.ID
	// release is the name and the namespace of a HelmRelease's.
	release, namespace string
}

// Marker implements live.Tool.
func (Flux) Marker(_ context.Context, _ live.Cluster, owner *live.Object, unit units.Spec) (live.Marker, error) {
	m := marker{owner: live.IDOf(owner), namespace: unit.Namespace}
	if m.owner.GroupKind() == translate.HelmRelease && unit.Helm != nil {
		m.release = unit.Helm.ReleaseName
	}
	return m, nil
}

func (m marker) Manager() string { return translate.ControllerOf(m.owner).Name }

func (m marker) Mark(obj *live.Object, _ live.Applied) {
	for _, group := range []string{translate.Kustomization.Group, translate.HelmRelease.Group, translate.ResourceSet.Group} {
		label(obj, object.ID{Group: group})
	}
	label(obj, m.owner)
	if m.release != "" {
		live.Label(obj, "app.kubernetes.io/managed-by", "Helm")
		live.Annotate(obj, "meta.helm.sh/release-name", m.release)
		live.Annotate(obj, "meta.helm.sh/release-namespace", m.namespace)
	}
}

func (m marker) Unmark(obj *live.Object) {
	if labels, prefix := obj.GetLabels(), prefixOf(m.owner); labels[prefix+"name"] == m.owner.Name && labels[prefix+"namespace"] == m.owner.Namespace {
		label(obj, object.ID{Group: m.owner.Group})
	}
}

func label(obj *live.Object, owner object.ID) {
	live.Label(obj, prefixOf(owner)+"name", owner.Name)
	live.Label(obj, prefixOf(owner)+"namespace", owner.Namespace)
}

func prefixOf(owner object.ID) string {
	if owner.Group == translate.ResourceSet.Group {
		return flux.SetPrefix
	}
	return owner.Group + "/"
}

// Remind implements live.Tool.
func (Flux) Remind(obj *live.Object, running live.Running) {
	entries := []any{}
	for _, applied := range running.Objects {
		id := applied.ID
		entries = append(entries, map[string]any{"id": strings.Join([]string{id.Namespace, strings.ReplaceAll(id.Name, ":", "__"), id.Group, id.Kind}, "_"), "v": applied.Version})
	}
	if !running.IsUnchanged {
		live.Set(obj, entries, "status", "inventory", "entries")
	}
	conditions := []any{condition(obj, "Ready", metav1.ConditionUnknown, "HandedBack", "Holdfast has handed it back, and it has not been reconciled since")}
	if running.Release != nil {
		remindOfRelease(obj, running)
	}
	if history := live.Items(obj.Object, "status", "history"); obj.GetKind() == translate.HelmRelease.Kind && len(history) > 0 && history[0]["status"] == "deployed" {
		conditions = append(conditions, condition(obj, "Released", metav1.ConditionTrue, "UpgradeSucceeded", "Helm's record is as Holdfast has left it"))
	}
	live.Set(obj, conditions, "status", "conditions")
}

// remindOfRelease has helm-controller take Helm's newest record for its own. It upgrades any other, and uninstalls one of another name.
func remindOfRelease(obj *live.Object, running live.Running) {
	r := running.Release
	// Without an apiVersion, it does not hold the record to the digest. With testHooks, it runs no test.
	snapshot := map[string]any{
		"name": r.Name, "namespace": r.Namespace, "version": int64(r.Version), "status": r.Info.Status.String(),
		"chartName": r.Chart.Metadata.Name, "chartVersion": r.Chart.Metadata.Version, "testHooks": map[string]any{},
		"digest": digest.FromString(r.Manifest).String(), "configDigest": chartutil.DigestValues(digest.Canonical, r.Config).String(),
		"firstDeployed": r.Info.FirstDeployed.UTC().Format(time.RFC3339), "lastDeployed": r.Info.LastDeployed.UTC().Format(time.RFC3339),
	}
	live.Set(obj, []any{snapshot}, "status", "history")
	live.Set(obj, running.Storage, "status", "storageNamespace")
	for _, counter := range []string{"failures", "installFailures", "upgradeFailures"} {
		live.Set(obj, nil, "status", counter)
	}
	encoded, _ := obj.MarshalJSON()                 // It came from JSON.
	spec, _ := declared.Spec[overlaidSpec](encoded) // The API server has checked its types.
	live.Set(obj, digestOf(spec.PostRenderers, spec.PostRenderers != nil), "status", "observedPostRenderersDigest")
	live.Set(obj, digestOf(spec.CommonMetadata, spec.CommonMetadata != nil), "status", "observedCommonMetadataDigest")
}

// overlaidSpec has its fields in the order in which helm-controller encodes them for a digest.
type overlaidSpec struct {
	PostRenderers []struct {
		Kustomize *struct {
			Patches []struct {
				Patch  string `json:"patch"`
				Target *struct {
					Group              string `json:"group,omitempty"`
					Version            string `json:"version,omitempty"`
					Kind               string `json:"kind,omitempty"`
					Namespace          string `json:"namespace,omitempty"`
					Name               string `json:"name,omitempty"`
					AnnotationSelector string `json:"annotationSelector,omitempty"`
					LabelSelector      string `json:"labelSelector,omitempty"`
				} `json:"target,omitempty"`
			} `json:"patches,omitempty"`
			Images []render.Image `json:"images,omitempty"`
		} `json:"kustomize,omitempty"`
	} `json:"postRenderers"`
	CommonMetadata *struct {
		Annotations map[string]string `json:"annotations,omitempty"`
		Labels      map[string]string `json:"labels,omitempty"`
	} `json:"commonMetadata"`
}

// digestOf returns nil for a field that is not set.
func digestOf(field any, isSet bool) any {
	if !isSet {
		return nil
	}
	encoded, _ := json.Marshal(field) // It came from JSON.
	return digest.FromBytes(append(encoded, '\n')).String()
}

// Expire implements live.Tool. A controller would otherwise apply the artifact of the day of the takeover, until the next one is there.
// A suspended source stays without any, so that nothing is applied from it.
func (Flux) Expire(ctx context.Context, c live.Cluster, obj *live.Object) error {
	if err := expireSource(ctx, c, sourceOf(obj)); err != nil {
		return err
	}
	namespace, name, hasChart := strings.Cut(live.At[string](obj.Object, "status", "helmChart"), "/")
	if !hasChart {
		return nil
	}
	return c.Remove(ctx, object.ID{Group: sourceGroup, Kind: helmChart, Namespace: namespace, Name: name})
}

func expireSource(ctx context.Context, c live.Cluster, id object.ID) error {
	if id.Kind == "" {
		return nil
	}
	source, err := c.Get(ctx, id)
	if source == nil {
		return err
	}
	if id.Kind == helmChart && sourceOf(source).Kind != helmChart {
		err = expireSource(ctx, c, sourceOf(source))
	}
	// The request comes second, so that its answer is not what is cleared.
	for _, change := range []func(*live.Object){
		func(source *live.Object) { live.Set(source, nil, "status", "artifact") },
		func(source *live.Object) {
			live.Annotate(source, "reconcile.fluxcd.io/requestedAt", time.Now().Format(time.RFC3339Nano))
		},
	} {
		if err == nil {
			_, err = c.Edit(ctx, id, live.Manager, change)
		}
	}
	return err
}

// Rearm implements live.Tool.
func (Flux) Rearm(obj, declaration *live.Object) {
	if declaration == nil {
		declaration = &live.Object{}
	}
	live.Set(obj, live.At[any](declaration.Object, "spec", "suspend"), "spec", "suspend")
	for _, key := range keysThatKeep(obj) {
		live.Annotate(obj, key, declaration.GetAnnotations()[key])
	}
}
