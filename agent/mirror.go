package agent

import (
	"context"
	"encoding/json"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-gitops/holdfast/agent/status/record"
)

// mirror copies the agent's status to its Deployment. Only the worker that has
// the agent's record calls it.
func (s *session) mirror(ctx context.Context, r record.Record) error {
	name, deployments := s.options.Deployment, s.client.AppsV1().Deployments(s.options.Namespace)
	if name == "" {
		return nil
	}
	if s.mirrored == nil {
		live, err := deployments.Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return unlessAbsent(err)
		}
		s.mirrored = live.Annotations
	}
	changes := r.Changes(s.mirrored)
	if len(changes) == 0 {
		return nil
	}
	patch, _ := json.Marshal(map[string]map[string]map[string]*string{"metadata": {"annotations": changes}}) // The type always encodes.
	// Through status, an annotation does not raise the generation.
	live, err := deployments.Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: record.FieldManager}, "status")
	s.mirrored = nil
	if err == nil {
		s.mirrored = live.Annotations
	}
	return unlessAbsent(err)
}

func unlessAbsent(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
