package control

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/apply/health"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/object"
)

// Bounds on what is shown below one object, and on what is read of one kind in a namespace.
const (
	maxOwned    = 20
	maxWarnings = 3
	maxRead     = 5000
)

// workloads are the kinds that lead from an object to its pods.
var workloads = []object.Resource{
	workload("", "pods", "Pod"),
	workload("apps", "replicasets", "ReplicaSet"), workload("apps", "deployments", "Deployment"),
	workload("apps", "statefulsets", "StatefulSet"), workload("apps", "daemonsets", "DaemonSet"),
	workload("batch", "jobs", "Job"), workload("batch", "cronjobs", "CronJob"),
}

func workload(group, resource, kind string) object.Resource {
	return object.Resource{GroupVersionResource: schema.GroupVersionResource{Group: group, Version: "v1", Resource: resource}, Kind: kind, Namespaced: true, Whole: true}
}

// Warning is an Event.
type Warning struct {
	Time    time.Time `json:"time"`
	Reason  string    `json:"reason"`
	Message string    `json:"message"`
	Count   int32     `json:"count,omitempty"`
}

// neighbourhood is what one namespace holds beside a unit's objects.
type neighbourhood struct {
	owned      map[types.UID][]Object
	pods       []Object
	byUID      map[types.UID]*corev1.Pod
	warnings   map[types.UID][]Warning
	unseen     []string
	podsUnread error
}

// descend gives objects their warnings and what they own.
func (c *Client) descend(ctx context.Context, all *Inventory) {
	// An object without a namespace has its Events in the default one.
	homeOf := func(o Object) string { return cmp.Or(o.Namespace, metav1.NamespaceDefault) }
	hasPods := map[string]bool{}
	for _, o := range all.Objects {
		if o.mayOwnPods() || o.Health != object.Healthy {
			hasPods[homeOf(o)] = hasPods[homeOf(o)] || o.mayOwnPods()
		}
	}
	var mu sync.Mutex
	var group errgroup.Group
	group.SetLimit(8)
	found := map[string]neighbourhood{}
	for namespace := range hasPods {
		group.Go(func() error {
			n := c.neighbourhoodOf(ctx, namespace, hasPods[namespace])
			mu.Lock()
			defer mu.Unlock()
			found[namespace], all.Unseen = n, append(all.Unseen, n.unseen...)
			return nil
		})
	}
	_ = group.Wait() // No call returns an error.
	for i, o := range all.Objects {
		n := found[homeOf(o)]
		all.Objects[i] = n.grow(o, maxOwners)
		if o.Health != object.Healthy && o.mayOwnPods() {
			all.PodsUnread = cmp.Or(all.PodsUnread, n.podsUnread)
		}
	}
}

func (o Object) mayOwnPods() bool {
	isWorkload := slices.ContainsFunc(workloads, func(r object.Resource) bool { return r.GroupKind() == o.GroupKind() })
	return o.Namespace != "" && (isWorkload || o.pods != "" || kinds.IsCustom(o.ID))
}

func (c *Client) neighbourhoodOf(ctx context.Context, namespace string, hasPods bool) neighbourhood {
	n := neighbourhood{owned: map[types.UID][]Object{}, byUID: map[types.UID]*corev1.Pod{}, warnings: map[types.UID][]Warning{}}
	unread := map[string][]string{}
	note := func(what string, list metav1.ListInterface, err error) {
		why := ""
		switch {
		case apierrors.IsForbidden(err):
			why = "you may not list them"
		case err != nil:
			why = kube.Explain(err).Error()
		case list.GetContinue() != "":
			why = fmt.Sprintf("only the first %d are read", maxRead)
		default:
			return
		}
		unread[why] = append(unread[why], what)
	}
	for i := 0; hasPods && i < len(workloads); i++ {
		list, err := c.Dynamic.Resource(workloads[i].GroupVersionResource).Namespace(namespace).List(ctx, metav1.ListOptions{Limit: maxRead})
		note(workloads[i].Resource, list, err)
		if err == nil {
			n.addWorkloads(workloads[i], list.Items)
		} else if workloads[i].GroupKind() == kinds.Pod {
			n.podsUnread = kube.Explain(err)
		}
	}
	events, err := c.CoreV1().Events(namespace).List(ctx, metav1.ListOptions{Limit: maxRead, FieldSelector: "type=" + corev1.EventTypeWarning})
	note("events", events, err)
	if err == nil {
		n.addWarnings(events.Items)
	}
	for why, what := range unread {
		n.unseen = append(n.unseen, fmt.Sprintf("%s in %s (%s)", prose.List(what, len(what)), namespace, why))
	}
	return n
}

func (n *neighbourhood) addWorkloads(resource object.Resource, items []unstructured.Unstructured) {
	for _, live := range items {
		h := health.Of(&live, nil).Health
		o := Object{ID: resource.ID(live.GetNamespace(), live.GetName()), Health: h.State, Reason: h.Reason, uid: live.GetUID()}
		if resource.GroupKind() == kinds.Pod {
			o.pod = &corev1.Pod{}
			_ = runtime.DefaultUnstructuredConverter.FromUnstructured(live.Object, o.pod) // The server has validated it.
			o.Reason = cmp.Or(health.OfPod(o.pod), o.Reason)
			n.pods, n.byUID[o.uid] = append(n.pods, o), o.pod
		}
		for _, owner := range live.GetOwnerReferences() {
			n.owned[owner.UID] = append(n.owned[owner.UID], o)
		}
	}
}

func (n *neighbourhood) addWarnings(events []corev1.Event) {
	slices.SortStableFunc(events, func(a, b corev1.Event) int { return health.LastSeen(b).Compare(health.LastSeen(a)) })
	for _, e := range events {
		// Drift, which is Holdfast's own warning, is shown by itself.
		if uid := e.InvolvedObject.UID; e.Source.Component != "holdfast" && len(n.warnings[uid]) < maxWarnings {
			n.warnings[uid] = append(n.warnings[uid], Warning{Time: health.LastSeen(e).UTC(), Reason: e.Reason, Message: prose.Line(e.Message, record.MaxLine), Count: e.Count})
		}
	}
}

// grow adds what is below an object, to some depth, since owners can form a cycle.
func (n neighbourhood) grow(o Object, depth int) Object {
	o.Warnings = n.warnings[o.uid]
	o.pod = n.byUID[o.uid]
	owned := n.owned[o.uid]
	// The owner between an object and its pods may be of a kind that is not read.
	if len(owned) == 0 && o.Health != object.Healthy {
		owned = n.selected(o.pods)
	}
	for i := 0; depth > 0 && i < len(owned); i++ {
		child := n.grow(owned[i], depth-1)
		isSpent := child.Kind == "ReplicaSet" && child.Health == object.Healthy && len(child.Owned) == 0
		if !isSpent {
			o.Owned = append(o.Owned, child)
		}
	}
	slices.SortStableFunc(o.Owned, ByIllness)
	o.MoreOwned = max(len(o.Owned)-maxOwned, 0)
	for _, left := range o.Owned[len(o.Owned)-o.MoreOwned:] {
		for _, pod := range left.allPods() {
			o.MorePods, o.morePods = append(o.MorePods, pod.Name), append(o.morePods, pod)
		}
	}
	o.Owned = o.Owned[:len(o.Owned)-o.MoreOwned]
	return o
}

func (n neighbourhood) selected(selector string) []Object {
	parsed, err := labels.Parse(selector)
	if selector == "" || err != nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(n.pods), func(o Object) bool { return !parsed.Matches(labels.Set(o.pod.Labels)) })
}

// ByIllness orders the worst first.
func ByIllness(a, b Object) int {
	switch {
	case a.Health.WorseThan(b.Health):
		return -1
	case b.Health.WorseThan(a.Health):
		return 1
	default:
		return 0
	}
}

// allPods returns those at or below an object.
func (o Object) allPods() (pods []corev1.Pod) {
	if o.pod != nil {
		pods = append(pods, *o.pod)
	}
	for _, child := range o.Owned {
		pods = append(pods, child.allPods()...)
	}
	return append(pods, o.morePods...)
}
