package agent_test

import (
	"context"
	"fmt"
	"path/filepath"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/agent"
	"github.com/holdfast-gitops/holdfast/internal/testonly/sandbox"
	"github.com/holdfast-gitops/holdfast/object"
)

// The program's main must begin with render.ServeIfWorker.
func ExampleRun() {
	ctx := context.Background()
	cluster, stop := sandbox.ClusterForExample(ctx)
	defer stop()
	repo, remove := sandbox.RepoForExample(ctx, map[string]string{"cart.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: cart}}"})
	defer remove()

	options := agent.Options{Repo: repo, Namespace: "default", CacheDir: filepath.Join(repo, "cache"), Once: true}
	if err := agent.Run(ctx, cluster.Config, options); err != nil {
		fmt.Println(err)
	}
	record, err := cluster.Client.CoreV1().ConfigMaps("default").Get(ctx, "holdfast", metav1.GetOptions{})
	fmt.Println(record.Annotations[object.AnnotationState], err)
	// Output: Synced <nil>
}
