package render

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/render/helm/generated"
	"github.com/holdfast-gitops/holdfast/render/worker"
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

func (r *rendering) lookup(ctx context.Context, q worker.Query) (json.RawMessage, error) {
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
func (r *rendering) ownLookups(manifests []object.Manifest) (own []worker.Query) {
	for q, found := range r.answers {
		labels, annotations := found.head.Labels, found.head.Annotations
		if found.head.Name != "" && (r.declares(manifests, q) || annotations["meta.helm.sh/release-name"] == r.Release ||
			r.job.unit.Name != "" && labels[object.LabelUnit] == r.job.unit.Name) {
			own = append(own, q)
		}
	}
	return own
}

func (r *rendering) declares(manifests []object.Manifest, q worker.Query) bool {
	return slices.ContainsFunc(manifests, func(m object.Manifest) bool {
		return m.ID.Kind == q.Kind && m.ID.Name == q.Name && (q.Namespace == "" || q.Namespace == cmp.Or(m.ID.Namespace, r.Namespace))
	})
}

func (r *rendering) live(ctx context.Context) generated.Live {
	return func(m object.Manifest) (json.RawMessage, string, error) {
		var head metav1.TypeMeta
		if err := json.Unmarshal(m.JSON, &head); err != nil {
			return nil, "", err
		}
		id, mark := m.ID, fmt.Sprintf("%.4x", sha256.Sum256(fmt.Append(nil, r.number, m.ID)))
		id.Namespace = cmp.Or(id.Namespace, r.Namespace)
		id = cmp.Or(r.job.marked[mark], id)
		r.job.marked[mark] = id
		content, err := r.lookup(ctx, worker.Query{APIVersion: head.APIVersion, Kind: id.Kind, Namespace: id.Namespace, Name: id.Name})
		if err != nil {
			return nil, "", fmt.Errorf("%s: cannot read the values that were generated for %s: %w", m.Position, id, err)
		}
		return content, mark, nil
	}
}

// followRenames reports whether kustomize or a patch has renamed an object with
// generated values, which were then looked for in the wrong place.
func (j *job) followRenames() (renamed bool) {
	for i := 0; len(j.marked) > 0 && i < len(j.manifests); i++ {
		mark, id := generated.MarkOf(j.manifests[i]), j.manifests[i].ID
		id.Namespace = cmp.Or(id.Namespace, j.unit.Namespace, "default")
		if sought, ok := j.marked[mark]; ok && sought != id {
			j.marked[mark], renamed = id, true
		}
	}
	return renamed
}
