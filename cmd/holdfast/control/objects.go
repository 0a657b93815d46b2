package control

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/apply/health"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/kube/masked"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/object/policy"
)

// Object is a managed object as it is now.
type Object struct {
	object.ID
	Health object.HealthState `json:"health"`
	Reason string             `json:"reason,omitempty"`
	// Source and Revision are empty for what a controller has made.
	Source   string `json:"source"`
	Revision string `json:"revision"`
	Paused   string `json:"paused,omitempty"`
	// Honoured are other tools' labels and annotations that are in force on it.
	Honoured []string `json:"honoured,omitempty"`
	// Warnings are its newest Events of that type.
	Warnings []Warning `json:"warnings,omitempty"`
	// Owned are the workloads and pods that it controls, the ill ones first. MoreOwned counts those left out.
	Owned     []Object `json:"owned,omitempty"`
	MoreOwned int      `json:"moreOwned,omitempty"`
	// MorePods names the pods among and below those.
	MorePods []string `json:"morePods,omitempty"`

	uid types.UID
	// pods selects its pods, if it has any.
	pods string
	// pod is set if it is one.
	pod      *corev1.Pod
	morePods []corev1.Pod
}

// Inventory is a unit's objects.
type Inventory struct {
	Objects []Object `json:"objects"`
	// Unseen says which kinds are missing from them, and why.
	Unseen []string `json:"unseen,omitempty"`
	// PodsUnread says why the pods of an object that is ill could not be listed, if so.
	PodsUnread error `json:"-"`
}

// Detail is a unit with its objects.
type Detail struct {
	Status
	Inventory
	// Children are the units that it declares.
	Children []string `json:"children,omitempty"`
	// Dependants are the units that depend on it.
	Dependants []string  `json:"dependants,omitempty"`
	Heartbeat  Heartbeat `json:"pulse"`
	Timeline   []Moment  `json:"timeline"`
	// Commands are those that a person most likely wants next.
	Commands []string `json:"commands,omitempty"`
}

// Detail returns all that is known of a unit.
func (v View) Detail(unit Status, inventory Inventory) Detail {
	d := Detail{Status: unit, Inventory: inventory, Children: v.children(unit.Name), Heartbeat: v.Heartbeat, Timeline: v.Timeline(unit.Name), Commands: v.Advice(unit)}
	for _, other := range v.Units {
		if slices.Contains(other.Settings.DependsOn, unit.Name) {
			d.Dependants = append(d.Dependants, other.Name)
		}
	}
	return d
}

// Inventory lists a unit's objects, down to their pods, as far as the user's rights go.
func (c *Client) Inventory(ctx context.Context, v View, unit Status) Inventory {
	all := Inventory{Objects: []Object{}}
	var mu sync.Mutex
	var group errgroup.Group
	group.SetLimit(8)
	for _, kind := range slices.Sorted(maps.Keys(unit.Kinds)) {
		group.Go(func() error {
			found, err := c.objects(ctx, schema.ParseGroupKind(kind), unit, slices.Concat(v.Agent.Settings.Namespaces, unit.Settings.Namespaces, unit.Namespaces))
			mu.Lock()
			defer mu.Unlock()
			all.Objects = append(all.Objects, found...)
			why := "missing from the cluster"
			if apierrors.IsForbidden(err) {
				why = "you may not list them"
			} else if err != nil {
				why = kube.Explain(err).Error()
			}
			if n := unit.Kinds[kind] - len(found); n > 0 {
				all.Unseen = append(all.Unseen, fmt.Sprintf("%s: %s not shown (%s)", kind, prose.Count(n, "object"), why))
			}
			return nil
		})
	}
	_ = group.Wait() // No call returns an error.
	slices.SortFunc(all.Objects, func(a, b Object) int { return a.Compare(b.ID) })
	c.descend(ctx, &all)
	slices.Sort(all.Unseen)
	return all
}

// objects tries the given namespaces if it may not list across all.
func (c *Client) objects(ctx context.Context, kind schema.GroupKind, unit Status, namespaces []string) ([]Object, error) {
	resource, err := c.Kinds.Find(ctx, kind.WithVersion(""), time.Now().Add(-time.Minute))
	if err != nil {
		return nil, err
	}
	options := metav1.ListOptions{LabelSelector: object.LabelAgent + "=" + c.Agent + "," + object.LabelUnit + "=" + unit.Name}
	items, err := c.ListFor(ctx, resource, "", options)
	if slices.Sort(namespaces); apierrors.IsForbidden(err) && resource.Namespaced {
		for _, namespace := range slices.Compact(namespaces) {
			more, _ := c.ListFor(ctx, resource, namespace, options)
			items = append(items, more...)
		}
	}
	checks := config.Prepare(unit.Settings.HealthChecks, unit.Settings.HealthScripts...)
	var found []Object
	for _, live := range items {
		// Operators copy labels to their children.
		if namespace, agent := AgentOf(&live); namespace != c.Namespace || agent != c.Agent {
			continue
		}
		h, annotations := object.Health{State: object.Healthy}, live.GetAnnotations()
		if resource.Whole {
			h = health.Of(&live, checks).Health
		}
		o := Object{
			ID: resource.ID(live.GetNamespace(), live.GetName()), Health: h.State, Reason: h.Reason,
			Source: annotations[object.AnnotationSource], Revision: annotations[object.AnnotationRevision], Honoured: policy.Honoured(&live),
			uid: live.GetUID(), pods: health.PodSelector(&live),
		}
		if paused, _ := policy.PauseOf(&live).At(time.Now()); paused {
			o.Paused = policy.PauseOf(&live).String()
		}
		found = append(found, o)
	}
	return found, err
}

// AgentOf returns the agent that has applied an object, if any.
func AgentOf(live metav1.Object) (namespace, name string) {
	for _, entry := range live.GetManagedFields() {
		if agent, ok := strings.CutPrefix(entry.Manager, "holdfast/"); ok && entry.Operation == metav1.ManagedFieldsOperationApply {
			namespace, name, _ = strings.Cut(agent, "/")
		}
	}
	return namespace, name
}

// Manifest returns one of a unit's objects as it is live, with a Secret's values hidden.
func (c *Client) Manifest(ctx context.Context, unit string, id object.ID) (string, error) {
	resource, err := c.Kinds.Find(ctx, id.GroupKind().WithVersion(""), time.Now().Add(-time.Minute))
	if err != nil {
		return "", kube.Explain(err)
	}
	live, err := c.Get(ctx, resource, id)
	if apierrors.IsForbidden(err) {
		return "", fmt.Errorf("you may not get %s", id)
	} else if err != nil {
		return "", kube.Explain(err)
	}
	if live != nil && live.GetLabels()[object.LabelUnit] == unit && live.GetLabels()[object.LabelAgent] == c.Agent {
		return masked.YAML(live), nil
	}
	return "", errors.New("the unit has no such object now")
}
