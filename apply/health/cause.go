package health

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
)

// A cause goes into a record, so it holds nothing that a container has printed. And it
// stays the same while the trouble does, so that the record is not written again.

// PodSelector returns the labels of an object's pods as a selector, or "" if it names none.
func PodSelector(live *unstructured.Unstructured) string {
	// Operators say it here, for the scale subresource.
	if selector, _, _ := unstructured.NestedString(live.Object, "status", "selector"); selector != "" {
		return selector
	}
	if live.GetKind() == "ReplicationController" {
		set, _, _ := unstructured.NestedStringMap(live.Object, "spec", "selector")
		return labels.Set(set).String()
	}
	raw, _, _ := unstructured.NestedMap(live.Object, "spec", "selector")
	var declared metav1.LabelSelector
	if runtime.DefaultUnstructuredConverter.FromUnstructured(raw, &declared) != nil {
		return ""
	}
	selector, err := metav1.LabelSelectorAsSelector(&declared)
	if err != nil {
		return ""
	}
	return selector.String()
}

// Ailing returns the pods that are neither ready nor done, the newest first.
func Ailing(pods []corev1.Pod) []corev1.Pod {
	pods = slices.DeleteFunc(slices.Clone(pods), func(pod corev1.Pod) bool {
		isReady := conditionOf(&pod, corev1.PodReady).Status == corev1.ConditionTrue && pod.Status.Phase != corev1.PodFailed
		return isReady || pod.Status.Phase == corev1.PodSucceeded || pod.DeletionTimestamp != nil
	})
	slices.SortFunc(pods, func(a, b corev1.Pod) int {
		return cmp.Or(b.CreationTimestamp.Compare(a.CreationTimestamp.Time), strings.Compare(a.Name, b.Name))
	})
	return pods
}

func conditionOf(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	i := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind })
	if i < 0 {
		return corev1.PodCondition{}
	}
	return pod.Status.Conditions[i]
}

// OfPod returns what a pod's status says is wrong with it, or "".
func OfPod(pod *corev1.Pod) string {
	if scheduled := conditionOf(pod, corev1.PodScheduled); scheduled.Status == corev1.ConditionFalse {
		why, _, _ := strings.Cut(cmp.Or(scheduled.Message, scheduled.Reason), " preemption:")
		return because("it cannot be scheduled", why)
	}
	if pod.Status.Phase == corev1.PodFailed && pod.Status.Reason != "" {
		return because(pod.Status.Reason, pod.Status.Message)
	}
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if cause := ofContainer(container, imageOf(pod, container)); cause != "" {
			return "container " + container.Name + " " + cause
		}
	}
	return ""
}

// imageOf prefers the spec, since a status has the image that last ran.
func imageOf(pod *corev1.Pod, status corev1.ContainerStatus) string {
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		if container.Name == status.Name {
			return container.Image
		}
	}
	return status.Image
}

// pullBackOff begins the message of a pull that has failed more than once.
var pullBackOff = regexp.MustCompile(`^Back-off pulling image "[^"]*"(: ErrImagePull: )?`)

func ofContainer(c corev1.ContainerStatus, image string) string {
	waiting := cmp.Or(c.State.Waiting, &corev1.ContainerStateWaiting{})
	ended := cmp.Or(c.State.Terminated, c.LastTerminationState.Terminated)
	isStarting := slices.Contains([]string{"", "ContainerCreating", "PodInitializing", "CrashLoopBackOff"}, waiting.Reason)
	switch {
	case c.Ready:
		return ""
	case strings.Contains(waiting.Reason, "Image"):
		kind := strings.Replace(waiting.Reason, "ErrImagePull", "ImagePullBackOff", 1) // The two take turns.
		return because(fmt.Sprintf("cannot pull the image %s (%s)", image, kind), pullBackOff.ReplaceAllString(waiting.Message, ""))
	case strings.HasSuffix(waiting.Reason, "HookError"):
		return "cannot start (" + waiting.Reason + ")" // The message is the hook's output.
	case !isStarting:
		return because("cannot start ("+waiting.Reason+")", waiting.Message)
	case c.RestartCount > 0 && ended != nil && (ended.ExitCode != 0 || waiting.Reason == "CrashLoopBackOff"):
		return "keeps crashing (CrashLoopBackOff), with " + exitOf(ended)
	case ended != nil && ended.ExitCode != 0:
		return "ended with " + exitOf(ended)
	case waiting.Reason == "CrashLoopBackOff":
		return "keeps crashing (CrashLoopBackOff)"
	default:
		return ""
	}
}

// exitOf leaves out the termination message, which may be the end of the log, unless the runtime wrote it.
func exitOf(ended *corev1.ContainerStateTerminated) string {
	exit := fmt.Sprintf("exit code %d", ended.ExitCode)
	switch ended.Reason {
	case "", "Error", "Completed":
		return exit
	case "StartError", "ContainerCannotRun":
		return because(exit, ended.Message)
	default:
		return exit + " (" + ended.Reason + ")"
	}
}

// OfWarnings returns the newest of an object's warnings, other than Holdfast's own, or "".
func OfWarnings(events []corev1.Event) string {
	events = slices.DeleteFunc(slices.Clone(events), func(e corev1.Event) bool { return e.Source.Component == "holdfast" })
	if len(events) == 0 {
		return ""
	}
	newest := slices.MaxFunc(events, func(a, b corev1.Event) int { return LastSeen(a).Compare(LastSeen(b)) })
	// These quote what a probe or a lifecycle hook has printed.
	if newest.Reason == "Unhealthy" || strings.HasSuffix(newest.Reason, "Hook") || newest.Reason == "ProbeWarning" {
		head, _, _ := strings.Cut(newest.Message, ":")
		container := strings.TrimSuffix(newest.InvolvedObject.FieldPath[strings.Index(newest.InvolvedObject.FieldPath, "{")+1:], "}")
		return because(strings.TrimSuffix("container "+container, "container "), head)
	}
	return steady(newest.Message)
}

// LastSeen returns when an Event last happened.
func LastSeen(e corev1.Event) time.Time {
	if e.Series != nil {
		return e.Series.LastObservedTime.Time
	}
	return slices.MaxFunc([]time.Time{e.CreationTimestamp.Time, e.EventTime.Time, e.LastTimestamp.Time}, time.Time.Compare)
}

// refusedPod matches the name of a pod that was never created, which is another at each try.
var refusedPod = regexp.MustCompile(`pods "[^"]*" is forbidden`)

func steady(message string) string {
	return refusedPod.ReplaceAllString(strings.TrimPrefix(message, "(combined from similar events): "), "a pod is forbidden")
}

// Urgency says whether a cause is looked up only if its last look is long enough ago.
type Urgency int

// The values of Urgency.
const (
	WhenDue Urgency = iota
	AtOnce
)
