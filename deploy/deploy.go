// Package deploy holds the manifests that run Holdfast in a cluster.
package deploy

import "embed"

// Manifests is this folder: a kustomize base, its variant and its components.
//
//go:embed *.yaml agent confined components
var Manifests embed.FS
