package parity

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/yaml"

	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/testing/sandbox"
	"github.com/holdfast-gitops/holdfast/object"
)

// cluster is a control plane that many scenarios share.
type cluster struct {
	*sandbox.Cluster
	kinds    *kube.Kinds
	registry *sandbox.Registry
	observer *observer
	// pluginDir has the sockets of Holdfast's sidecars.
	pluginDir string
}

func startCluster(t *testing.T) *cluster {
	plane, err := sandbox.StartCluster(t.Context(), t.TempDir())
	must(t, err)
	t.Cleanup(plane.Stop)
	c := &cluster{Cluster: plane, kinds: kube.NewKinds(plane.Client)}
	c.registry, err = sandbox.StartRegistry(t.Context(), t.TempDir(), "")
	must(t, err)
	t.Cleanup(c.registry.Kill)
	c.apply(t, definition("example.com", "v1", "Widget", ""))
	eventually(t, func() string {
		_, err := c.kinds.Find(t.Context(), schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Widget"}, time.Now())
		return complaintOf(err)
	})
	c.observer = startObserver(t, plane.Client)
	c.runPods(t)
	return c
}

// apply takes manifests that may each have several documents.
func (c *cluster) apply(t *testing.T, manifests ...string) {
	t.Helper()
	for document := range strings.SplitSeq(documents(manifests...), "\n---\n") {
		obj := &unstructured.Unstructured{}
		must(t, yaml.Unmarshal([]byte(document), &obj.Object))
		if len(obj.Object) == 0 {
			continue
		}
		eventually(t, func() string {
			resource, err := c.kinds.Find(t.Context(), obj.GroupVersionKind(), time.Now())
			if err == nil {
				api := c.Client.For(resource, object.ID{Namespace: obj.GetNamespace()})
				_, err = api.Apply(t.Context(), obj.GetName(), obj, metav1.ApplyOptions{FieldManager: "kubectl", Force: true})
			}
			return complaintOf(err)
		})
	}
}

// runPods stands in for the kubelets. A pod's image says what becomes of it.
func (c *cluster) runPods(t *testing.T) {
	hasFailedIn := map[string]bool{}
	start := func(obj any) {
		pod := obj.(*corev1.Pod)
		phase := corev1.PodSucceeded
		switch image := pod.Spec.Containers[0].Image; {
		case strings.Contains(image, "unready"):
			return
		case pod.Spec.RestartPolicy == corev1.RestartPolicyAlways:
			phase = corev1.PodRunning
		case image == "fails", image == "fails-once" && !hasFailedIn[pod.Namespace]:
			phase, hasFailedIn[pod.Namespace] = corev1.PodFailed, true
		}
		patch := fmt.Appendf(nil, `{"status": {"phase": %q, "conditions": [{"type": "Ready", "status": "True"}]}}`, phase)
		// Its controller may have deleted it meanwhile. Any other failure shows in the observation.
		_, _ = c.Client.CoreV1().Pods(pod.Namespace).Patch(t.Context(), pod.Name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	}
	factory := informers.NewSharedInformerFactory(c.Client, 0)
	_, err := factory.Core().V1().Pods().Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: start})
	must(t, err)
	factory.Start(t.Context().Done())
	t.Cleanup(factory.Shutdown)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func complaintOf(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

// eventually waits until check has nothing to complain of.
func eventually(t *testing.T, check func() string) {
	t.Helper()
	var complaint string
	err := wait.PollUntilContextTimeout(t.Context(), 50*time.Millisecond, *patience, true, func(context.Context) (bool, error) {
		complaint = check()
		return complaint == "", nil
	})
	if err != nil {
		t.Fatalf("gave up waiting: %s", complaint)
	}
}
