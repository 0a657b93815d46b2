package observed

import (
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-gitops/holdfast/apply/fields"
	"github.com/holdfast-gitops/holdfast/apply/health"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/object/policy"
)

// State is the newest that has been seen of an object. Its Version is empty if that is nothing.
type State struct {
	Version string
	UID     types.UID
	// Digest is the mark that says which manifest was written.
	Digest string
	Print  fields.Print
	Health health.Verdict
	// Pods selects the pods of an object that is not healthy, and IsOld is set unless the object was only just created.
	Pods  string
	IsOld bool
	// Ending is how a Job or Pod has ended, and outlives it.
	Ending object.Health
	// Unreported is how much longer a new object's first status is waited for.
	Unreported time.Duration
	// Class is the StorageClass of a claim that is taken to wait for its first consumer.
	Class     string
	RolledOut bool
	Gone      bool
	Fate      Fate

	// The rest is what pruning other objects needs to know of this one.
	Owners []metav1.OwnerReference
	// Prune and WithUnit are as in a policy.Policy, and are read only for an object that has owners.
	Prune, WithUnit policy.Prune
	// NeedsController is set if it has a finalizer that the control plane does not clear by itself.
	NeedsController bool
}

// ContentGone is the content hash of an object that does not exist.
const ContentGone = "gone"

// Reduce returns all that is kept of an observation.
func Reduce(s object.Observation, managers fields.Managers, checks health.Checks) State {
	now := State{Version: s.ResourceVersion, Gone: s.Gone}
	if s.Object != nil && kinds.Ends(s.ID) {
		now.Ending = health.Ending(s.Object)
	}
	if s.Gone {
		now.Print.Content, now.Fate = ContentGone, fateOf(s.ID, s.Object)
		return now
	}
	now.Digest, _, _ = unstructured.NestedString(s.Object.Object, "metadata", "annotations", object.AnnotationDigest)
	now.UID, now.Print = s.Object.GetUID(), managers.Print(s.Object, s.Resource.Whole)
	now.Owners, now.NeedsController = s.Object.GetOwnerReferences(), needsController(s)
	if len(now.Owners) > 0 {
		asked, _ := policy.Of(s.Object) // What does not parse asks for confirmation.
		now.Prune, now.WithUnit = asked.Prune, asked.WithUnit
	}
	now.Health, now.Unreported = judge(s, checks)
	if now.Health.State != object.Healthy {
		now.Pods = health.PodSelector(s.Object)
		now.IsOld = time.Since(s.Object.GetCreationTimestamp().Time) > firstLookUp
	}
	now.Class = health.AwaitedClass(s.Object)
	now.RolledOut = health.RolledOut(s.Object, now.Health.Health)
	return now
}

// judge returns an object's health, and how much longer that holds for want of a first status.
func judge(s object.Observation, checks health.Checks) (verdict health.Verdict, grace time.Duration) {
	if !s.Resource.Whole {
		return Healthy, 0
	}
	verdict = health.Of(s.Object, checks)
	if s.Resource.HasStatus && kinds.IsCustom(s.ID) && verdict.State == object.Healthy {
		grace = health.Grace(s.Object, checks, time.Now())
	}
	if grace > 0 {
		return health.Unreported, grace
	}
	return verdict, 0
}

// needsController reports whether an object has a finalizer that the control plane does not clear by itself.
func needsController(s object.Observation) bool {
	finalizers := s.Object.GetFinalizers()
	if kinds.IsCustom(s.ID) {
		return len(finalizers) > 0
	}
	return kinds.IsBalanced(s.ID) && slices.ContainsFunc(finalizers, func(name string) bool {
		return name != cloudFinalizer && strings.Contains(name, "/")
	})
}

const cloudFinalizer = "service.kubernetes.io/load-balancer-cleanup"

// Fate says whether creating a deleted object again would undo its deletion.
// It would not for a Job that has run, or a claim that had a volume.
type Fate int

// The fates. FateUnknown is that of an object that nobody saw go.
const (
	FateUnknown Fate = iota
	FateReplaceable
	FateIrreplaceable
)

// fateOf judges an object by its last state.
func fateOf(id object.ID, last *unstructured.Unstructured) Fate {
	if last == nil {
		return FateUnknown
	}
	volume, _, _ := unstructured.NestedString(last.Object, "spec", "volumeName")
	complete, _ := health.Condition(last, "Complete")
	failed, _ := health.Condition(last, "Failed")
	if id.GroupKind() == kinds.Claim && volume != "" || id.GroupKind() == kinds.Job && HasTTL(last) && (complete || failed) {
		return FateIrreplaceable
	}
	return FateReplaceable
}

// HasTTL reports whether a Job is removed some time after it has ended.
func HasTTL(job *unstructured.Unstructured) bool {
	_, found, _ := unstructured.NestedInt64(job.Object, "spec", "ttlSecondsAfterFinished")
	return found
}
