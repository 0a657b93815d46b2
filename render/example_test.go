package render_test

import (
	"context"
	"fmt"

	"github.com/holdfast-gitops/holdfast/internal/testonly/sandbox"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/sources"
)

// The program's main must begin with render.ServeIfWorker.
func ExampleRenderer_Render() {
	ctx := context.Background()
	dir, remove := sandbox.RepoForExample(ctx, map[string]string{
		"shop/kustomization.yaml": "{namePrefix: prod-, resources: [settings.yaml]}",
		"shop/settings.yaml":      "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}",
	})
	defer remove()

	renderer := render.New()
	defer renderer.Close()
	result, err := renderer.Render(ctx, sources.Folder(dir), render.Unit{Path: "shop"}, render.Environment{})
	if err != nil {
		fmt.Println(err)
	}
	for _, manifest := range result.Manifests {
		fmt.Println(manifest.ID, "from", manifest.Position.File)
	}
	// Output: ConfigMap prod-settings from shop/settings.yaml
}
