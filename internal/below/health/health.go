// Package health judges a live object: kstatus, corrected where it misleads.
package health

import (
	"cmp"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/holdfast-gitops/holdfast/object"
)

// Of returns the health of an object that was read whole.
func Of(live *unstructured.Unstructured) object.Health {
	if live.GetDeletionTimestamp() != nil {
		return progressing("being deleted")
	}
	return ofState(live)
}

func ofState(live *unstructured.Unstructured) object.Health {
	if correct, ok := corrections[live.GroupVersionKind().GroupKind().String()]; ok {
		if health, decided := correct(live); decided {
			return health
		}
	}
	result, err := status.Compute(live)
	switch {
	case err != nil:
		return object.Health{State: object.HealthUnknown, Reason: "its status cannot be read"}
	case result.Status == status.CurrentStatus:
		return healthy
	case result.Status == status.FailedStatus:
		return degraded(result.Message)
	default:
		return progressing(cmp.Or(readiness(live), result.Message))
	}
}

var healthy = object.Health{State: object.Healthy}

func progressing(reason string) object.Health {
	return object.Health{State: object.Progressing, Reason: reason}
}

func degraded(reason string) object.Health {
	return object.Health{State: object.Degraded, Reason: reason}
}

// corrections decide before kstatus does, or leave the decision to it.
var corrections = map[string]func(*unstructured.Unstructured) (object.Health, bool){
	"Job.batch":                         job,
	"Pod":                               pod,
	"Service":                           service,
	"PersistentVolumeClaim":             claim,
	"Deployment.apps":                   deployment,
	"APIService.apiregistration.k8s.io": apiService,
}

// job: kstatus calls a running Job current, and waits for a suspended one.
func job(live *unstructured.Unstructured) (object.Health, bool) { //nolint:unparam // All corrections have one type.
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
func pod(live *unstructured.Unstructured) (object.Health, bool) {
	phase, _, _ := unstructured.NestedString(live.Object, "status", "phase")
	return degraded("failed"), phase == "Failed"
}

// service: kstatus does not wait for a load balancer's address.
func service(live *unstructured.Unstructured) (object.Health, bool) {
	kind, _, _ := unstructured.NestedString(live.Object, "spec", "type")
	addresses, _, _ := unstructured.NestedSlice(live.Object, "status", "loadBalancer", "ingress")
	return progressing("its load balancer has no address yet"), kind == "LoadBalancer" && len(addresses) == 0
}

// claim: one that waits for its first consumer must not keep that consumer
// from being applied. Until then no provisioner has been asked for a volume.
func claim(live *unstructured.Unstructured) (object.Health, bool) {
	phase, _, _ := unstructured.NestedString(live.Object, "status", "phase")
	if phase == "Lost" {
		return degraded("its volume is lost"), true
	}
	class, _, _ := unstructured.NestedString(live.Object, "spec", "storageClassName")
	_, provisioning := live.GetAnnotations()["volume.kubernetes.io/storage-provisioner"]
	return healthy, phase == "Pending" && class != "" && !provisioning
}

// deployment: kstatus waits for ever on a paused one.
func deployment(live *unstructured.Unstructured) (object.Health, bool) {
	paused, _, _ := unstructured.NestedBool(live.Object, "spec", "paused")
	return healthy, paused
}

// apiService: kstatus does not read its Available condition.
func apiService(live *unstructured.Unstructured) (object.Health, bool) {
	available, message := Condition(live, "Available")
	return progressing(cmp.Or(message, "not available")), !available
}

// Condition reports whether a status condition is True, and its message.
func Condition(live *unstructured.Unstructured, name string) (bool, string) {
	value, _, _ := unstructured.NestedFieldNoCopy(live.Object, "status", "conditions")
	conditions, _ := value.([]any)
	for _, item := range conditions {
		if condition, ok := item.(map[string]any); ok && condition["type"] == name {
			message, _ := condition["message"].(string)
			return condition["status"] == "True", message
		}
	}
	return false, ""
}

// readiness returns "1 of 3 ready" for a workload that lacks ready replicas.
func readiness(live *unstructured.Unstructured) string {
	want, found, _ := unstructured.NestedInt64(live.Object, "spec", "replicas")
	ready, _, _ := unstructured.NestedInt64(live.Object, "status", "readyReplicas")
	if !found || ready >= want || live.GroupVersionKind().Group != "apps" {
		return ""
	}
	return fmt.Sprintf("%d of %d ready", ready, want)
}

// RolledOut reports whether a workload has no pod of an earlier template left.
// A healthy one may: it can be paused, or wait for its pods to be deleted.
func RolledOut(live *unstructured.Unstructured, health object.Health) bool {
	paused, _, _ := unstructured.NestedBool(live.Object, "spec", "paused")
	replicas, _, _ := unstructured.NestedInt64(live.Object, "status", "replicas")
	updated, _, _ := unstructured.NestedInt64(live.Object, "status", "updatedReplicas")
	jobs, _, _ := unstructured.NestedSlice(live.Object, "status", "active")
	return health.State == object.Healthy && !paused && len(jobs) == 0 && (live.GetKind() != "StatefulSet" || updated >= replicas)
}

// Ending returns how a Job or Pod has ended, also one that is being deleted. It
// is Progressing until then.
func Ending(live *unstructured.Unstructured) object.Health {
	complete, _ := Condition(live, "Complete")
	phase, _, _ := unstructured.NestedString(live.Object, "status", "phase")
	switch health := ofState(live); {
	case complete || phase == "Succeeded":
		return healthy
	case health.State == object.Degraded:
		return health
	default:
		return progressing("not finished")
	}
}

// firstStatus is how long a new custom resource's controller is waited for.
// kstatus calls one without a status current, and some never get any.
const firstStatus = 10 * time.Second

// Unreported returns how much longer a custom resource counts as not yet seen
// by its controller.
func Unreported(live *unstructured.Unstructured, now time.Time) time.Duration {
	if reported, _ := live.Object["status"].(map[string]any); len(reported) > 0 {
		return 0
	}
	return min(max(live.GetCreationTimestamp().Add(firstStatus).Sub(now), 0), firstStatus)
}
