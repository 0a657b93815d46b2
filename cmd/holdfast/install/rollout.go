package install

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/holdfast-gitops/holdfast/internal/kube"
)

const rolloutPoll = 300 * time.Millisecond

// ErrNotRunning is wrapped by the error for pods that do not come up.
var ErrNotRunning = errors.New("the agent is not running")

// Hopeless are the reasons for which a container does not start without a person's help.
type Hopeless []string

var (
	// OnItsOwn is for a pod that nothing else works for.
	OnItsOwn = Hopeless{"ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName", "CreateContainerConfigError", "CrashLoopBackOff"}
	// WhileSyncing is for a bootstrap, whose sync may yet bring a registry's mirror or the route to the API server.
	WhileSyncing = Hopeless{"InvalidImageName"}
)

// AwaitRollout returns once only pods of the newest template run.
func (i Installer) AwaitRollout(ctx context.Context, hopeless Hopeless) error {
	last := "its Deployment has not been read"
	err := wait.PollUntilContextCancel(ctx, rolloutPoll, true, func(ctx context.Context) (bool, error) {
		awaited, reason := i.rollout(ctx)
		if slices.Contains(hopeless, reason) {
			return false, fmt.Errorf("%w: %s", ErrNotRunning, awaited)
		}
		if awaited != last && awaited != "" && ctx.Err() == nil {
			i.Say("waiting: %s", awaited)
			last = awaited
		}
		return awaited == "", nil
	})
	if wait.Interrupted(err) {
		return fmt.Errorf("%w: %s", ErrNotRunning, last)
	}
	return err
}

func (i Installer) pods(ctx context.Context) ([]corev1.Pod, error) {
	list, err := i.CoreV1().Pods(i.Namespace).List(ctx, metav1.ListOptions{LabelSelector: "app.kubernetes.io/name=holdfast," + labelInstance + "=" + i.Agent})
	if err != nil {
		return nil, kube.Explain(err)
	}
	return list.Items, nil
}

// rollout says what is awaited, with the reason of a container that waits.
func (i Installer) rollout(ctx context.Context) (awaited, reason string) {
	d, err := i.AppsV1().Deployments(i.Namespace).Get(ctx, i.Agent, metav1.GetOptions{})
	if err != nil {
		return kube.Explain(err).Error(), ""
	}
	wanted, status := *d.Spec.Replicas, d.Status
	pods, _ := i.pods(ctx) // They only explain.
	leaving := slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil })
	if status.ObservedGeneration >= d.Generation && status.UpdatedReplicas == wanted && status.Replicas == wanted && status.AvailableReplicas == wanted && !leaving {
		return "", ""
	}
	for _, c := range status.Conditions {
		if c.Type == appsv1.DeploymentReplicaFailure {
			return c.Message, ""
		}
	}
	for _, pod := range pods {
		// The pods of an earlier attempt may be what this one mends.
		if awaited, reason := trouble(pod); awaited != "" && pod.DeletionTimestamp == nil && isCurrent(pod, d) {
			return "pod " + pod.Name + ": " + awaited, reason
		}
	}
	return fmt.Sprintf("%d of %d pods are updated, and %d available", status.UpdatedReplicas, wanted, status.AvailableReplicas), ""
}

func isCurrent(pod corev1.Pod, d *appsv1.Deployment) bool {
	have, want := pod.Spec.Containers[0], d.Spec.Template.Spec.Containers[0]
	return have.Image == want.Image && !slices.ContainsFunc(want.Env, func(v corev1.EnvVar) bool { return v.ValueFrom == nil && !slices.Contains(have.Env, v) })
}

func trouble(pod corev1.Pod) (cause, reason string) {
	for _, c := range pod.Status.ContainerStatuses {
		if waiting := c.State.Waiting; waiting != nil && waiting.Message != "" {
			if cause = waiting.Message; c.LastTerminationState.Terminated != nil {
				cause = c.LastTerminationState.Terminated.Message
			}
			return waiting.Reason + ": " + cause, waiting.Reason
		}
	}
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse {
			return c.Message, ""
		}
	}
	return "", ""
}
