package write

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/holdfast-gitops/holdfast/object"
)

var (
	markLabels      = []string{object.LabelAgent, object.LabelUnit}
	markAnnotations = []string{object.AnnotationSource, object.AnnotationRevision, object.AnnotationDigest}
)

// mark puts the agent's marks on an object's own metadata.
func (o *operation) mark(obj *unstructured.Unstructured) {
	obj.SetLabels(with(obj.GetLabels(), markLabels, o.client.Agent, o.asked.Options.Label))
	obj.SetAnnotations(with(obj.GetAnnotations(), markAnnotations, o.version.Source, o.version.Revision, o.version.Digest))
}

func with(marks map[string]string, keys []string, values ...string) map[string]string {
	if marks == nil {
		marks = map[string]string{}
	}
	for i, key := range keys {
		marks[key] = values[i]
	}
	return marks
}
