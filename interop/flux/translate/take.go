package translate

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/interop/flux"
	"github.com/holdfast-gitops/holdfast/interop/tool"
	"github.com/holdfast-gitops/holdfast/object"
)

// Controller returns the Deployment of one of Flux's controllers.
func Controller(name string) object.ID {
	return object.ID{Group: "apps", Kind: "Deployment", Namespace: flux.Namespace, Name: name}
}

// ControllerOf returns that of the controller that reconciles a kind.
func ControllerOf(id object.ID) object.ID {
	if id.GroupKind() == HelmRelease {
		return Controller("helm-controller")
	}
	return Controller("kustomize-controller")
}

// alternatives say what to use in place of the kinds that do nothing here.
var alternatives = map[string]string{
	"Alert":                    "use notifications in holdfast.yaml",
	"Provider":                 "use notifications in holdfast.yaml",
	"Receiver":                 "use the agent's --webhook-listen",
	"ImageRepository":          imageAlternative,
	"ImagePolicy":              imageAlternative,
	"ImageUpdateAutomation":    imageAlternative,
	"Bucket":                   "push its files as an OCI artifact, and use an OCIRepository",
	"ResourceSetInputProvider": "commit what it provides, and give a unit a glob as its path",
}

const imageAlternative = "let Renovate commit new tags, or leave Flux's two image controllers and its source-controller running"

// Take returns what a unit keeps of one of Flux's objects, and a notice if it has no effect.
func Take(d desired.Declaration) (kept []desired.Declaration, notice string) {
	if alternative, isInert := alternatives[d.ID.Kind]; isInert && flux.IsGroup(d.ID.Group) {
		notice = fmt.Sprintf("%s: %s is not applied, and does nothing here; %s", d.At, d.ID, alternative)
	}
	isRead := DeclaresUnit(d.ID) || d.ID.Group == sourceGroup || d.ID.Kind == "FluxInstance" || isController(d.ID)
	if d.ID.Kind == artifactGenerator {
		kept = artifactsOf(d)
	}
	// Of the rest only the name is wanted, to tell it from what git has lost.
	if !isRead {
		d.JSON, d.Secrets = json.RawMessage("{}"), nil
	}
	return slices.Insert(kept, 0, d), notice
}

func losses(d desired.Declaration) []tool.Finding {
	alternative, isInert := alternatives[d.ID.Kind]
	if !isInert || !flux.IsGroup(d.ID.Group) {
		return nil
	}
	code := cmp.Or(map[string]string{"notification.toolkit.fluxcd.io": "Notification", "image.toolkit.fluxcd.io": "ImageAutomation"}[d.ID.Group], "UnreadKind")
	return []tool.Finding{{Level: tool.Lost, Code: code, Text: fmt.Sprintf("%s is not applied, and does nothing here; %s", d.ID, alternative)}}
}

func isController(id object.ID) bool {
	return id == Controller(id.Name) && slices.Contains(flux.Controllers, id.Name)
}
