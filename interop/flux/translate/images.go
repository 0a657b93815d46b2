package translate

import (
	"slices"
	"strings"
	"sync"

	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/interop/flux"
	"github.com/holdfast-gitops/holdfast/object"
)

// The agent does not replace Flux's image automation, so that goes on with all that it needs.

// ImageGroup is the API group of its kinds.
const ImageGroup = "image.toolkit.fluxcd.io"

var imageAPIs = []string{ImageGroup + "/v1", ImageGroup + "/v1beta2", ImageGroup + "/v1beta1"}

// ImageControllers are its Deployments.
var ImageControllers = []string{"image-reflector-controller", "image-automation-controller"}

// spared picks those of Flux's objects that are ordinary ones. In a cluster without the image kinds, they could only fail their unit.
func spared(all []object.Manifest, serves func(apis ...string) bool) func(object.ID) bool {
	has := func(test func(object.ID) bool) bool {
		return slices.ContainsFunc(all, func(m object.Manifest) bool { return test(m.ID) })
	}
	installs := has(func(id object.ID) bool { return id.Kind == "Deployment" && slices.Contains(ImageControllers, id.Name) })
	isInUse := sync.OnceValue(func() bool {
		if installs || serves == nil {
			return installs || has(func(id object.ID) bool { return id.Group == ImageGroup })
		}
		return serves(imageAPIs...)
	})
	return func(id object.ID) bool {
		switch {
		// An automation in any unit may read any repository, and commit to it.
		case id.Group == ImageGroup, id.Group == sourceGroup && id.Kind == gitRepository:
			return isInUse()
		case flux.IsGroup(id.Group):
			return false
		default:
			return installs && !isReplaced(id)
		}
	}
}

// isReplaced is for a part of the installation whose work the agent does.
func isReplaced(id object.ID) bool {
	if _, group, _ := strings.Cut(id.Name, "."); id.GroupKind() == kinds.CRD {
		return group != ImageGroup && group != sourceGroup
	}
	return id.Kind == "Deployment" && id.Name != "source-controller" && !slices.Contains(ImageControllers, id.Name)
}
