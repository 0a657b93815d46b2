package translate

import (
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/interop/flux"
	"github.com/holdfast-gitops/holdfast/object"
)

// The agent does not replace Flux's image automation, so that goes on with all that it needs.

var imageAPIs = []string{flux.ImageGroup + "/v1", flux.ImageGroup + "/v1beta2", flux.ImageGroup + "/v1beta1"}

// ImageControllers are its Deployments.
var ImageControllers = []string{"image-reflector-controller", "image-automation-controller"}

// spared picks those of Flux's objects that are ordinary ones. In a cluster without the image kinds, they could only fail their unit.
func spared(all []object.Manifest, serves func(apis ...string) (bool, error)) (ids []object.ID, err error) {
	has := func(test func(object.ID) bool) bool {
		return slices.ContainsFunc(all, func(m object.Manifest) bool { return test(m.ID) })
	}
	installs := has(func(id object.ID) bool { return id.Kind == "Deployment" && slices.Contains(ImageControllers, id.Name) })
	isInUse := installs
	switch {
	case installs || !has(isForImages):
	case serves == nil:
		isInUse = has(func(id object.ID) bool { return id.Group == flux.ImageGroup })
	default:
		isInUse, err = serves(imageAPIs...)
	}
	for _, m := range all {
		if isInUse && isForImages(m.ID) || installs && !flux.IsGroup(m.ID.Group) && !isReplaced(m.ID) {
			ids = append(ids, m.ID)
		}
	}
	return ids, err
}

// isForImages has every GitRepository, since an automation in any unit may read it and commit to it.
func isForImages(id object.ID) bool {
	return id.Group == flux.ImageGroup || id.Group == sourceGroup && id.Kind == gitRepository
}

// isReplaced is for a part of the installation whose work the agent does.
func isReplaced(id object.ID) bool {
	if _, group, _ := strings.Cut(id.Name, "."); id.GroupKind() == kinds.CRD {
		return group != flux.ImageGroup && group != sourceGroup
	}
	return id.Kind == "Deployment" && id.Name != "source-controller" && !slices.Contains(ImageControllers, id.Name)
}
