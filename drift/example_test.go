package drift_test

import (
	"context"
	"fmt"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/apply"
	"github.com/holdfast-gitops/holdfast/drift"
	"github.com/holdfast-gitops/holdfast/internal/testonly/sandbox"
	"github.com/holdfast-gitops/holdfast/object"
)

func ExampleDetector() {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	cluster, stop := sandbox.ClusterForExample(ctx)
	defer stop()

	applier, err := apply.Open(ctx, cluster.Config, apply.Options{Name: "example", Namespace: "default"})
	if err != nil {
		fmt.Println(err)
		return
	}
	unit := applier.Unit("shop")
	unit.Suspend(false)
	_, err = unit.Sync(ctx, apply.Request{Render: &apply.Render{Manifests: []object.Manifest{{
		ID:   object.ID{Kind: "ConfigMap", Name: "cart"},
		JSON: []byte(`{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "cart"}}`),
	}}}})
	if err == nil {
		err = cluster.Client.CoreV1().ConfigMaps("default").Delete(ctx, "cart", metav1.DeleteOptions{})
	}
	if err != nil {
		fmt.Println(err)
		return
	}

	detector, err := drift.New(cluster.Config, applier, drift.Options{
		Agent: "example",
		Found: func(d object.Drift) {
			fmt.Println(d.ID, "deleted:", d.Deleted, "repaired:", d.Repaired)
			cancel()
		},
		Failed:  func(id object.ID, err error) { fmt.Println(id, err) },
		Changed: func() {},
	})
	if err != nil {
		fmt.Println(err)
		return
	}
	var running sync.WaitGroup
	running.Go(func() { detector.Watch(ctx) })
	running.Go(func() { detector.Repair(ctx) })
	running.Wait()
	// Output: ConfigMap default/cart deleted: true repaired: true
}
