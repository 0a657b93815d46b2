package record

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/object"
)

// FieldManager owns the status in a record, and none of the requests.
const FieldManager = "holdfast-status"

// Client writes an agent's records, and holds them as last seen, by unit, with the agent's own
// under "". It is safe for concurrent use.
type Client struct {
	configMaps       corev1client.ConfigMapInterface
	agent, namespace string

	mu   sync.Mutex
	seen map[string]*corev1.ConfigMap
}

// NewClient returns an empty Client.
func NewClient(client corev1client.ConfigMapsGetter, namespace, agent string) *Client {
	return &Client{configMaps: client.ConfigMaps(namespace), agent: agent, namespace: namespace, seen: map[string]*corev1.ConfigMap{}}
}

// See takes in a ConfigMap from a watch or a reply, which overtake each other.
// It reports whether that is one of the agent's records.
func (r *Client) See(c *corev1.ConfigMap, deleted bool) (unit string, ok bool) {
	if unit, ok = UnitOf(r.agent, c.Name); !ok {
		return "", false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if known := r.seen[unit]; known != nil {
		if kube.IsOlder(c.ResourceVersion, known.ResourceVersion) && (!deleted || c.UID != known.UID) {
			return unit, true
		}
	}
	if r.seen[unit] = c; deleted {
		delete(r.seen, unit)
	}
	return unit, true
}

// Get returns a record's ConfigMap, or nil. It must not be changed.
func (r *Client) Get(unit string) *corev1.ConfigMap {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.seen[unit]
}

// Units returns the units that have a record.
func (r *Client) Units() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(r.seen)), func(unit string) bool { return unit == "" })
}

// Delete deletes a unit's record, if the agent wrote it.
func (r *Client) Delete(ctx context.Context, unit string) error {
	c := r.Get(unit)
	if c == nil || c.Labels[object.LabelRecord] != r.agent {
		return nil
	}
	err := r.configMaps.Delete(ctx, c.Name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &c.UID}})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// Write writes a record, and leaves the requests on it alone.
func (r *Client) Write(ctx context.Context, unit string, status Record) error {
	annotations, data := status.Encode()
	body := applycorev1.ConfigMap(Name(r.agent, unit), r.namespace).
		WithLabels(map[string]string{object.LabelRecord: r.agent}).WithAnnotations(annotations).WithData(data)
	reply, err := r.configMaps.Apply(ctx, body, metav1.ApplyOptions{FieldManager: FieldManager, Force: true})
	if err != nil {
		return err
	}
	r.See(reply, false)
	// Apply cannot remove what a restore or an edit has given to another manager.
	var stale Summary
	for key := range stale.fields() {
		if value, ok := reply.Annotations[key]; ok && annotations[key] == "" && err == nil {
			err = r.Clear(ctx, unit, key, value)
		}
	}
	return err
}

// Annotate puts requests on a record.
func (r *Client) Annotate(ctx context.Context, unit string, requests map[string]string) error {
	patch, _ := json.Marshal(map[string]map[string]map[string]string{"metadata": {"annotations": requests}}) // The type always encodes.
	reply, err := r.configMaps.Patch(ctx, Name(r.agent, unit), types.MergePatchType, patch, metav1.PatchOptions{FieldManager: FieldManager})
	if err == nil {
		r.See(reply, false)
	}
	return err
}

// Clear removes an annotation, unless it has been given another value since.
func (r *Client) Clear(ctx context.Context, unit, key, value string) error {
	type operation struct {
		Op    string  `json:"op"`
		Path  string  `json:"path"`
		Value *string `json:"value,omitempty"`
	}
	path := "/metadata/annotations/" + strings.ReplaceAll(key, "/", "~1")
	patch, err := json.Marshal([]operation{{"test", path, &value}, {"remove", path, nil}})
	if err != nil {
		return err
	}
	reply, err := r.configMaps.Patch(ctx, Name(r.agent, unit), types.JSONPatchType, patch, metav1.PatchOptions{FieldManager: FieldManager})
	if apierrors.IsInvalid(err) || apierrors.IsNotFound(err) {
		return nil // The test failed, or the record is gone.
	}
	if err == nil {
		r.See(reply, false)
	}
	return err
}

// reference refers to a record. It waits a moment for one that is about to be
// written, because "kubectl describe" finds Events by their object's UID.
func (r *Client) reference(ctx context.Context, unit string) corev1.ObjectReference {
	ref := corev1.ObjectReference{APIVersion: "v1", Kind: "ConfigMap", Namespace: r.namespace, Name: Name(r.agent, unit)}
	_ = wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, time.Second, true, func(context.Context) (bool, error) {
		if c := r.Get(unit); c != nil {
			ref.UID = c.UID
		}
		return ref.UID != "", nil
	})
	return ref
}
