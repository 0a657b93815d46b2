package write

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
)

// The garbage collector takes a moment to let go of an object's dependants.
const (
	orphanTimeout = 10 * time.Second
	orphanPoll    = 100 * time.Millisecond
)

// propagation says what becomes of the pods of a workload that is recreated. They
// keep running if the new object will adopt every one of them. Any other would be
// left behind with nothing to manage it.
func (o *operation) propagation(ctx context.Context) metav1.DeletionPropagation {
	before, after := podSelector(o.live), podSelector(o.manifest)
	if o.entry.ID.Group != "apps" || before == nil || after == nil {
		return metav1.DeletePropagationBackground
	}
	ofTemplate, _, _ := unstructured.NestedStringMap(manifest.PodTemplate(o.live), "metadata", "labels")
	all := append(o.labelsOfPods(ctx, before), ofTemplate)
	if slices.ContainsFunc(all, func(set labels.Set) bool { return !after.Matches(set) }) {
		return metav1.DeletePropagationBackground
	}
	return metav1.DeletePropagationOrphan
}

// labelsOfPods finds the pods of earlier templates too. If pods cannot be listed
// it finds none, and the template alone decides.
func (o *operation) labelsOfPods(ctx context.Context, selector labels.Selector) (all []labels.Set) {
	pods, err := o.client.CoreV1().Pods(o.entry.ID.Namespace).List(ctx, metav1.ListOptions{LabelSelector: selector.String()})
	if err != nil {
		return nil
	}
	for _, pod := range pods.Items {
		// A Deployment's pods belong to ReplicaSets, whose names begin with its own.
		owner := cmp.Or(metav1.GetControllerOf(&pod), &metav1.OwnerReference{})
		isOurs := owner.UID == o.live.GetUID() || owner.Kind == "ReplicaSet" && strings.HasPrefix(owner.Name, o.entry.ID.Name+"-")
		if isOurs && pod.DeletionTimestamp == nil {
			all = append(all, pod.Labels)
		}
	}
	return all
}

// podSelector returns a workload's selector, or nil if it has no valid one.
func podSelector(workload *unstructured.Unstructured) labels.Selector {
	raw, found, _ := unstructured.NestedMap(workload.Object, "spec", "selector")
	var declared metav1.LabelSelector
	if !found || runtime.DefaultUnstructuredConverter.FromUnstructured(raw, &declared) != nil {
		return nil
	}
	selector, _ := metav1.LabelSelectorAsSelector(&declared) // A faulty one is nil too.
	return selector
}

// readOnceOrphaned reads an object that was just deleted. It waits while that has only
// its dependants to let go of, so that their new owner follows at once.
func (o *operation) readOnceOrphaned(ctx context.Context) error {
	deadline := time.Now().Add(orphanTimeout)
	return wait.PollUntilContextCancel(ctx, orphanPoll, true, func(ctx context.Context) (bool, error) {
		err := o.read(ctx)
		isOrphaning := o.live != nil && slices.Equal(o.live.GetFinalizers(), []string{metav1.FinalizerOrphanDependents})
		return !isOrphaning || time.Now().After(deadline), err
	})
}
