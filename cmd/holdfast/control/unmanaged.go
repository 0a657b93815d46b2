package control

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"

	"github.com/holdfast-gitops/holdfast/apply/inventory/store"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/object"
)

// Stray is an object that no unit declares.
type Stray struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace"`
	Name       string `json:"name"`
	// Manager is the field manager that has written it, if the server has noted one.
	Manager string `json:"manager"`
}

// Unmanaged lists the strays of one namespace, or with "" of the whole cluster. unseen says what could not be listed.
func (c *Client) Unmanaged(ctx context.Context, namespace string) (strays []Stray, unseen []string, err error) {
	catalog, err := c.Kinds.Since(ctx, time.Time{})
	if err != nil {
		return nil, nil, kube.Explain(err)
	}
	resources := slices.DeleteFunc(catalog.Stored(), func(r object.Resource) bool {
		return namespace != "" && !r.Namespaced || slices.Contains(bookkeeping, r.GroupKind().String())
	})
	found, failures := make([][]Stray, len(resources)), make([]error, len(resources))
	var group errgroup.Group
	group.SetLimit(8)
	for i, resource := range resources {
		group.Go(func() error {
			found[i], failures[i] = c.straysOf(ctx, resource, namespace)
			return nil
		})
	}
	_ = group.Wait() // No call returns an error.
	for i, failure := range failures {
		if failure != nil {
			unseen = append(unseen, fmt.Sprintf("%s: %v", resources[i].GroupKind(), kube.Explain(failure)))
		}
	}
	for _, version := range catalog.Down {
		unseen = append(unseen, version.String()+": it does not answer")
	}
	strays = append([]Stray{}, slices.Concat(found...)...)
	slices.SortFunc(strays, func(a, b Stray) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
	})
	return strays, unseen, ctx.Err()
}

func (c *Client) straysOf(ctx context.Context, resource object.Resource, namespace string) (strays []Stray, err error) {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return c.Metadata.Resource(resource.GroupVersionResource).Namespace(namespace).List(ctx, options)
	})
	err = pages.EachListItem(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
		if live, ok := item.(*metav1.PartialObjectMetadata); ok && isStray(resource.ID(live.Namespace, live.Name), live) {
			strays = append(strays, Stray{resource.GroupVersion().String(), resource.Kind, live.Namespace, live.Name, writerOf(live)})
		}
		return nil
	})
	return strays, err
}

// bookkeeping are the kinds in which Kubernetes and controllers note what goes on. Nobody declares them.
var bookkeeping = []string{
	"Event", "Event.events.k8s.io", "Lease.coordination.k8s.io", "Node", "CSINode.storage.k8s.io", "VolumeAttachment.storage.k8s.io",
	"CertificateSigningRequest.certificates.k8s.io", "IPAddress.networking.k8s.io",
}

// controlPlane are the field managers of Kubernetes' own programs.
var controlPlane = []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet", "api-priority-and-fairness-config-producer-v1", "clusterrole-aggregation-controller"}

func isStray(id object.ID, live *metav1.PartialObjectMetadata) bool {
	_, agent := AgentOf(live)
	isHoldfasts := agent != "" || live.Labels[object.LabelRecord] != "" || live.Labels[store.Label] != ""
	// The server notes no manager for an object that has nothing but a name.
	isDefaultAccount := id.Group == "" && id.Kind == "ServiceAccount" && id.Name == "default"
	isAutomatic := live.Labels["kube-aggregator.kubernetes.io/automanaged"] != "" || live.Labels["kubernetes.io/bootstrapping"] != ""
	isKubernetes := isDefaultAccount || isAutomatic || slices.Contains(controlPlane, writerOf(live))
	return len(live.OwnerReferences) == 0 && !isHoldfasts && !isKubernetes
}

// writerOf prefers any other manager to the control plane, which adds to what people have made.
func writerOf(live *metav1.PartialObjectMetadata) (manager string) {
	for _, entry := range live.ManagedFields {
		if entry.Subresource == "" && (manager == "" || slices.Contains(controlPlane, manager)) {
			manager = strings.TrimSpace(entry.Manager)
		}
	}
	return manager
}
