// Holdfast is a GitOps pull agent for Kubernetes.
package main

import (
	"os"

	"github.com/holdfast-gitops/holdfast/cmd/holdfast/cli"
	"github.com/holdfast-gitops/holdfast/render/pipeline"
)

func main() {
	pipeline.ServeIfWorker()
	os.Exit(cli.Main())
}
