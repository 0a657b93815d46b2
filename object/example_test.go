package object_test

import (
	"fmt"

	"github.com/holdfast-gitops/holdfast/object"
)

func ExampleID() {
	id := object.ID{Group: "apps", Kind: "Deployment", Namespace: "shop", Name: "web"}
	fmt.Println(id)
	fmt.Println(id.GroupKind())
	// Output:
	// Deployment shop/web
	// Deployment.apps
}
