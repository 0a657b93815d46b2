package helm

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/render/helm/engine"
	"github.com/holdfast-gitops/holdfast/render/helm/generated"
	"github.com/holdfast-gitops/holdfast/render/parse"
)

// lookups gives every pass over a chart the same view of the cluster. What they
// find is no input: as with Helm, a change there renders nothing again.
type lookups struct {
	answers map[engine.Query]answer
}

type answer struct {
	content json.RawMessage
	head    metav1.PartialObjectMetadata
}

func (r *rendering) lookup(ctx context.Context, q engine.Query) (json.RawMessage, error) {
	if known, ok := r.answers[q]; ok {
		return known.content, nil
	}
	content, err := r.job.Cluster.Lookup(ctx, q.APIVersion, q.Kind, q.Namespace, q.Name)
	if r.job.Doubt(err) != nil {
		return nil, err
	}
	if err := r.job.Count(content); err != nil {
		return nil, err
	}
	found := answer{content: content}
	_ = json.Unmarshal(content, &found.head) // Nothing has no metadata.
	if r.answers[q] = found; q.Kind == render.KindSecret {
		value, _ := parse.DecodeJSON(content) // The API server has encoded it.
		parse.AddSecretsIn(r.job.Secrets, value)
	}
	return content, nil
}

// ownLookups returns those that found an object of the release itself.
func (r *rendering) ownLookups(manifests []object.Manifest) (own []engine.Query) {
	for q, found := range r.answers {
		labels, annotations := found.head.Labels, found.head.Annotations
		if found.head.Name != "" && (r.declares(manifests, q) || annotations["meta.helm.sh/release-name"] == r.Release ||
			r.job.Unit.Name != "" && labels[object.LabelUnit] == r.job.Unit.Name) {
			own = append(own, q)
		}
	}
	return own
}

func (r *rendering) declares(manifests []object.Manifest, q engine.Query) bool {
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
		id = cmp.Or(r.job.Marked[mark], id)
		r.job.Marked[mark] = id
		content, err := r.lookup(ctx, engine.Query{APIVersion: head.APIVersion, Kind: id.Kind, Namespace: id.Namespace, Name: id.Name})
		if err != nil {
			return nil, "", fmt.Errorf("%s: cannot read the values that were generated for %s: %w", m.Position, id, err)
		}
		return content, mark, nil
	}
}

// FollowRenames reports whether kustomize or a patch has renamed an object with
// generated values, which were then looked for in the wrong place.
func FollowRenames(j *render.Job) (renamed bool) {
	for i := 0; len(j.Marked) > 0 && i < len(j.Manifests); i++ {
		mark, id := generated.MarkOf(j.Manifests[i]), j.Manifests[i].ID
		id.Namespace = cmp.Or(id.Namespace, j.Unit.Namespace, "default")
		if sought, ok := j.Marked[mark]; ok && sought != id {
			j.Marked[mark], renamed = id, true
		}
	}
	return renamed
}
