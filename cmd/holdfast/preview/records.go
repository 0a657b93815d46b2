package preview

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/cmd/holdfast/control"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/object"
)

// records are the agent's, as the engine is to see them. Changing them changes nothing in the cluster.
type records struct {
	byUnit map[string]*corev1.ConfigMap
	// isAgentPinned is set if the agent's record had a pin. The files on disk stand in its place.
	isAgentPinned bool
}

// readRecords leaves out the requests that are for a commit which the agent has, and not for these files.
func readRecords(ctx context.Context, client *control.Client) (records, error) {
	list, err := client.CoreV1().ConfigMaps(client.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return records{}, fmt.Errorf("cannot read the agent's records: %w", kube.Explain(err))
	}
	r := records{byUnit: map[string]*corev1.ConfigMap{}}
	for i, c := range list.Items {
		if unit, isRecord := record.UnitOf(client.Agent, c.Name); isRecord {
			r.byUnit[unit] = &list.Items[i]
			r.remove(unit, object.AnnotationSyncRequested, object.AnnotationPollRequested, object.AnnotationApprovePrune, object.AnnotationPromote, object.AnnotationMigrate)
		}
	}
	r.isAgentPinned = record.ReadRequests(r.Get("")).Pin != ""
	r.remove("", object.AnnotationPin)
	return r, nil
}

// Get implements lifecycle.Records.
func (r *records) Get(unit string) *corev1.ConfigMap { return r.byUnit[unit] }

func (r *records) remove(unit string, keys ...string) {
	if c := r.byUnit[unit]; c != nil {
		for _, key := range keys {
			delete(c.Annotations, key)
		}
	}
}

func (r *records) set(unit, key, value string) {
	if r.byUnit[unit] == nil {
		r.byUnit[unit] = &corev1.ConfigMap{}
	}
	metav1.SetMetaDataAnnotation(&r.byUnit[unit].ObjectMeta, key, value)
}
