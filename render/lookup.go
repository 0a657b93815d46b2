package render

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/render/internal/generated"
	"github.com/holdfast-gitops/holdfast/render/internal/worker"
)

// lookups gives every pass over a chart the same view of the cluster. What they
// find is no input: as with Helm, a change there renders nothing again.
type lookups struct {
	answers map[worker.Query]answer
}

type answer struct {
	content json.RawMessage
	head    metav1.PartialObjectMetadata
}

func (r *release) lookup(ctx context.Context, q worker.Query) (json.RawMessage, error) {
	if known, ok := r.answers[q]; ok {
		return known.content, nil
	}
	content, err := r.job.Cluster.Lookup(ctx, q.APIVersion, q.Kind, q.Namespace, q.Name)
	if r.job.doubt(err) != nil {
		return nil, err
	}
	found := answer{content: content}
	_ = json.Unmarshal(content, &found.head) // Nothing has no metadata.
	if r.answers[q] = found; q.Kind == kindSecret {
		value, _ := decodeJSON(content)
		addSecretsIn(r.job.secrets, value)
	}
	return content, nil
}

// ownLookups returns those that found an object of the release itself.
func (r *release) ownLookups(manifests []object.Manifest) (own []worker.Query) {
	for q, found := range r.answers {
		labels, annotations := found.head.Labels, found.head.Annotations
		if found.head.Name != "" && (r.declares(manifests, q) || annotations["meta.helm.sh/release-name"] == r.Release ||
			r.job.unit.Name != "" && labels[object.LabelUnit] == r.job.unit.Name) {
			own = append(own, q)
		}
	}
	return own
}

func (r *release) declares(manifests []object.Manifest, q worker.Query) bool {
	return slices.ContainsFunc(manifests, func(m object.Manifest) bool {
		return m.ID.Kind == q.Kind && m.ID.Name == q.Name && (q.Namespace == "" || q.Namespace == cmp.Or(m.ID.Namespace, r.Namespace))
	})
}

func (r *release) live(ctx context.Context) generated.Live {
	return func(m object.Manifest) (json.RawMessage, error) {
		var head metav1.TypeMeta
		if err := json.Unmarshal(m.JSON, &head); err != nil {
			return nil, err
		}
		content, err := r.lookup(ctx, worker.Query{APIVersion: head.APIVersion, Kind: m.ID.Kind, Namespace: cmp.Or(m.ID.Namespace, r.Namespace), Name: m.ID.Name})
		if err != nil {
			return nil, fmt.Errorf("%s: cannot read the values that were generated for %s: %w", m.Position, m.ID, err)
		}
		return content, nil
	}
}
