package agent

import (
	"context"
	"encoding/json"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-gitops/holdfast/internal/above/record"
)

// mirror copies the agent's status to its Deployment. Only the worker that has
// the agent's record calls it.
func (a *agent) mirror(ctx context.Context, r record.Record) error {
	name, deployments := a.options.Deployment, a.client.AppsV1().Deployments(a.options.Namespace)
	if name == "" {
		return nil
	}
	if a.mirrored == nil {
		live, err := deployments.Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return unlessAbsent(err)
		}
		a.mirrored = live.Annotations
	}
	changes := r.Changes(a.mirrored)
	if len(changes) == 0 {
		return nil
	}
	patch, _ := json.Marshal(map[string]map[string]map[string]*string{"metadata": {"annotations": changes}}) // The type always encodes.
	// Through status, an annotation does not raise the generation.
	live, err := deployments.Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: record.FieldManager}, "status")
	if a.mirrored = nil; err == nil {
		a.mirrored = live.Annotations
	}
	return unlessAbsent(err)
}

func unlessAbsent(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
