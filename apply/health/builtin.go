package health

import (
	"cmp"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/holdfast-gitops/holdfast/object"
)

// ofBuiltin judges one of Kubernetes' own kinds: kstatus, corrected where it misleads.
func ofBuiltin(live *unstructured.Unstructured) Verdict {
	if correct, ok := corrections[live.GroupVersionKind().GroupKind().String()]; ok {
		if verdict, decided := correct(live); decided {
			return verdict
		}
	}
	s := statusOf(live)
	if s.isBehind {
		return Verdict{Health: progressing(cmp.Or(readiness(live), behind.Reason)).Health, Awaits: FirstLook}
	}
	result, err := status.Compute(live)
	switch {
	case err != nil:
		return unknown(cmp.Or(s.unreadable, "its status cannot be read: "+err.Error()))
	case result.Status == status.CurrentStatus:
		return healthy
	case result.Status == status.FailedStatus:
		return degraded(because(result.Message, ownCause(live)))
	case len(s.fields) == 0:
		return Verdict{Health: progressing(cmp.Or(readiness(live), result.Message)).Health, Awaits: FirstLook}
	default:
		return progressing(because(cmp.Or(readiness(live), result.Message), ownCause(live)))
	}
}

// corrections decide before kstatus does, or leave the decision to it.
var corrections = map[string]func(*unstructured.Unstructured) (Verdict, bool){
	"Job.batch":                           job,
	"Pod":                                 pod,
	"Service":                             service,
	"PersistentVolumeClaim":               claim,
	"PersistentVolume":                    volume,
	"ReplicationController":               replicationController,
	"Deployment.apps":                     deployment,
	"StatefulSet.apps":                    statefulSet,
	"DaemonSet.apps":                      onDelete,
	"APIService.apiregistration.k8s.io":   apiService,
	"HorizontalPodAutoscaler.autoscaling": autoscaler,
}

// job: kstatus calls a running Job current, and waits for a suspended one.
func job(live *unstructured.Unstructured) (Verdict, bool) { //nolint:unparam // All corrections have one type.
	if failed, message := Condition(live, "Failed"); failed {
		return degraded(cmp.Or(message, "failed")), true
	}
	suspended, _, _ := unstructured.NestedBool(live.Object, "spec", "suspend")
	if complete, _ := Condition(live, "Complete"); complete || suspended {
		return healthy, true
	}
	return progressing("not finished"), true
}

// pod: kstatus calls a failed Pod current.
func pod(live *unstructured.Unstructured) (Verdict, bool) {
	phase, _, _ := unstructured.NestedString(live.Object, "status", "phase")
	return degraded(because("failed", ownCause(live))), phase == "Failed"
}

// service: kstatus does not wait for a load balancer's address.
func service(live *unstructured.Unstructured) (Verdict, bool) {
	kind, _, _ := unstructured.NestedString(live.Object, "spec", "type")
	addresses, _, _ := unstructured.NestedSlice(live.Object, "status", "loadBalancer", "ingress")
	return progressing("its load balancer has no address yet"), kind == "LoadBalancer" && len(addresses) == 0
}

// claim: one that waits for its first consumer must not keep that consumer
// from being applied. Until then no provisioner has been asked for a volume.
func claim(live *unstructured.Unstructured) (Verdict, bool) {
	phase, _, _ := unstructured.NestedString(live.Object, "status", "phase")
	if phase == "Lost" {
		return degraded("its volume is lost"), true
	}
	for _, failure := range []string{"ControllerResizeError", "NodeResizeError"} {
		if failed, message := Condition(live, failure); failed {
			return degraded(because("it cannot be resized", message)), true
		}
	}
	return healthy, AwaitedClass(live) != ""
}

// AwaitedClass returns the class of a pending claim for which no provisioner has been asked, or "".
// Such a claim waits for its first consumer, unless there is no such class.
func AwaitedClass(live *unstructured.Unstructured) string {
	if live.GetKind() != "PersistentVolumeClaim" {
		return ""
	}
	phase, _, _ := unstructured.NestedString(live.Object, "status", "phase")
	class, _, _ := unstructured.NestedString(live.Object, "spec", "storageClassName")
	if _, provisioning := live.GetAnnotations()["volume.kubernetes.io/storage-provisioner"]; provisioning || phase != "Pending" {
		return ""
	}
	return class
}

// WithoutClass is the verdict on a pending claim whose class is missing.
func WithoutClass(name string) Verdict {
	return progressing("its StorageClass " + name + " is not found")
}

// autoscaler: kstatus does not read its conditions. A lack of metrics passes, and is usual while pods start.
func autoscaler(live *unstructured.Unstructured) (Verdict, bool) {
	conditions, _, _ := unstructured.NestedSlice(live.Object, "status", "conditions")
	_ = json.Unmarshal([]byte(live.GetAnnotations()["autoscaling.alpha.kubernetes.io/conditions"]), &conditions) // Only v1 has them there.
	for _, item := range conditions {
		c, _ := item.(map[string]any)
		if c["status"] == "False" && (c["type"] == "AbleToScale" || c["reason"] == "InvalidSelector" || c["reason"] == "AmbiguousSelector") {
			message, _ := c["message"].(string)
			// Its target may be about to come, so only the unit's timeout makes this a failure.
			return progressing(because("it cannot scale its target", message)), true
		}
	}
	return Verdict{}, false
}

// volume: kstatus does not read its phase.
func volume(live *unstructured.Unstructured) (Verdict, bool) {
	phase, _, _ := unstructured.NestedString(live.Object, "status", "phase")
	return degraded(because("failed", statusOf(live).message())), phase == "Failed"
}

// replicationController: kstatus does not count its pods.
func replicationController(live *unstructured.Unstructured) (Verdict, bool) {
	return progressing(because(readiness(live), ownCause(live))), readiness(live) != ""
}

// statefulSet: kstatus does not wait for minReadySeconds.
func statefulSet(live *unstructured.Unstructured) (Verdict, bool) {
	want, available := count(live, "spec", "replicas"), count(live, "status", "availableReplicas")
	isReady := readiness(live) == "" && !statusOf(live).isBehind
	if isReady && count(live, "spec", "minReadySeconds") > 0 && available < want {
		return progressing(fmt.Sprintf("%d of %d available", available, want)), true
	}
	return onDelete(live)
}

// apiService: kstatus does not read its Available condition.
func apiService(live *unstructured.Unstructured) (Verdict, bool) {
	available, message := Condition(live, "Available")
	return progressing(cmp.Or(message, "not available")), !available
}

// deployment: kstatus waits for ever on a paused one. That waits for a person
// only while it has pods of an earlier template.
func deployment(live *unstructured.Unstructured) (Verdict, bool) {
	isPaused, _, _ := unstructured.NestedBool(live.Object, "spec", "paused")
	all, updated := count(live, "status", "replicas"), count(live, "status", "updatedReplicas")
	switch {
	case !isPaused:
		return Verdict{}, false
	case statusOf(live).isBehind:
		return behind, true
	case updated < all:
		return paused(fmt.Sprintf("its rollout is paused, with %d of %d updated", updated, all)), true
	case all == 0 && readiness(live) != "" && ownCause(live) == "":
		return paused("it is paused before it has any pod"), true
	case count(live, "status", "readyReplicas") < all, ownCause(live) != "":
		return progressing(because(readiness(live), ownCause(live))), readiness(live) != ""
	default:
		return healthy, true
	}
}

// onDelete: kstatus waits for such a DaemonSet's pods to be replaced, and does not look at a StatefulSet's.
func onDelete(live *unstructured.Unstructured) (Verdict, bool) {
	strategy, _, _ := unstructured.NestedString(live.Object, "spec", "updateStrategy", "type")
	switch {
	case strategy != "OnDelete":
		return Verdict{}, false
	case statusOf(live).isBehind || count(live, "status", "observedGeneration") < live.GetGeneration():
		return behind, true
	case readiness(live) != "":
		return progressing(readiness(live)), true
	default:
		return healthy, true
	}
}

func count(live *unstructured.Unstructured, path ...string) int64 {
	n, _, _ := unstructured.NestedInt64(live.Object, path...)
	return n
}

// readiness returns "1 of 3 ready" for a workload that lacks ready pods.
func readiness(live *unstructured.Unstructured) string {
	want, ready := count(live, "spec", "replicas"), count(live, "status", "readyReplicas")
	if live.GetKind() == "DaemonSet" {
		want, ready = count(live, "status", "desiredNumberScheduled"), count(live, "status", "numberReady")
	}
	isWorkload := live.GroupVersionKind().Group == "apps" || live.GetKind() == "ReplicationController"
	if ready >= want || !isWorkload {
		return ""
	}
	return fmt.Sprintf("%d of %d ready", ready, want)
}

// ownCause returns what a workload or pod itself says of why it is not ready.
func ownCause(live *unstructured.Unstructured) string {
	if live.GetKind() == "Pod" {
		var pod corev1.Pod
		if runtime.DefaultUnstructuredConverter.FromUnstructured(live.Object, &pod) == nil {
			return OfPod(&pod)
		}
	}
	if failed, message := Condition(live, "ReplicaFailure"); failed {
		return steady(message)
	}
	return ""
}

// RolledOut reports whether a workload has no pod of an earlier template left.
// A healthy one may: it can be paused, or wait for its pods to be deleted.
func RolledOut(live *unstructured.Unstructured, health object.Health) bool {
	isPaused, _, _ := unstructured.NestedBool(live.Object, "spec", "paused")
	jobs, _, _ := unstructured.NestedSlice(live.Object, "status", "active")
	if health.State != object.Healthy || isPaused || len(jobs) > 0 {
		return false
	}
	switch live.GetKind() {
	case "StatefulSet":
		return count(live, "status", "updatedReplicas") >= count(live, "status", "replicas")
	case "DaemonSet":
		return count(live, "status", "updatedNumberScheduled") >= count(live, "status", "desiredNumberScheduled")
	default:
		return true
	}
}

// Ending returns how a Job or Pod has ended, also one that is being deleted. It
// is Progressing until then.
func Ending(live *unstructured.Unstructured) object.Health {
	complete, _ := Condition(live, "Complete")
	phase, _, _ := unstructured.NestedString(live.Object, "status", "phase")
	switch verdict := ofBuiltin(live); {
	case complete || phase == "Succeeded":
		return healthy.Health
	case verdict.State == object.Degraded:
		return verdict.Health
	default:
		return progressing(because("not finished", ownCause(live))).Health
	}
}
