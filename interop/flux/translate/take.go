package translate

import (
	"encoding/json"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"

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
	switch id.GroupKind() {
	case HelmRelease:
		return Controller("helm-controller")
	case ResourceSet:
		return Controller(flux.Operator)
	default:
		return Controller("kustomize-controller")
	}
}

// Take returns what a unit keeps of one of Flux's objects, and a notice if it has no effect.
func Take(d desired.Declaration) (kept []desired.Declaration, notice string) {
	if d.ID.Group == flux.ImageGroup {
		notice = fmt.Sprintf("%s: %s is not applied, since the cluster lacks Flux's image controllers; install them, or let Renovate commit new tags", d.At, d.ID)
	}
	for _, loss := range losses(d) {
		notice = d.At.String() + ": " + loss.Text
	}
	isRead := DeclaresUnit(d.ID) || isController(d.ID) || slices.Contains([]string{sourceGroup, operatorGroup, NotificationGroup}, d.ID.Group)
	if isInstance(d.ID) && d.ID != instanceID && len(validation.IsDNS1123Label(d.ID.Namespace)) == 0 {
		kept = asUsual(d)
	}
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
	if d.ID.Group != sourceGroup || d.ID.Kind != "Bucket" {
		return nil
	}
	return []tool.Finding{{Level: tool.Lost, Code: "UnreadKind", Text: d.ID.String() + " is not applied, and does nothing here; push its files as an OCI artifact, and use an OCIRepository"}}
}

func isController(id object.ID) bool {
	return id == Controller(id.Name) && slices.Contains(flux.Tool.Managers, id.Name)
}
