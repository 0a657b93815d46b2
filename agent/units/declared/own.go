package declared

import (
	"encoding/json"
	"fmt"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
)

// Own answers for Holdfast's own declarations.
func Own(r Request) (Unit, error) {
	if r.ID.GroupKind() == kinds.Folder {
		unit, err := r.Parent.InFolder(r.ID.Name)
		return Unit{Unit: unit}, err
	}
	if version := manifest.Parse(r.JSON).GetAPIVersion(); version != kinds.Unit.Group+"/v1" {
		return Unit{}, fmt.Errorf("apiVersion must be %s/v1", kinds.Unit.Group)
	}
	spec, err := Spec[json.RawMessage](r.JSON)
	if err != nil {
		return Unit{}, err
	}
	unit, err := config.Declared(r.ID.Name, spec, r.Parent)
	return Unit{Unit: unit}, err
}
