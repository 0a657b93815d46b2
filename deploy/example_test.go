package deploy_test

import (
	"fmt"
	"io/fs"
	"log"

	"github.com/holdfast-gitops/holdfast/deploy"
)

func ExampleManifests() {
	kustomizations, err := fs.Glob(deploy.Manifests, "*/kustomization.yaml")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(kustomizations)
	// Output: [agent/kustomization.yaml confined/kustomization.yaml]
}
