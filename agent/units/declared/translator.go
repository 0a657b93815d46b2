package declared

import (
	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/interop/tool"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/render"
)

// Translator turns another tool's objects into units.
type Translator struct {
	// DeclaresUnit reports whether one of the tool's objects stands for a unit, and Translate returns that unit.
	DeclaresUnit func(object.ID) bool
	Translate    func(Request) (Unit, error)
	// Take returns what a unit keeps of one of the tool's objects, and a notice if it has no effect.
	Take func(desired.Declaration) (kept []desired.Declaration, notice string)
	// Bootstrap looks for the declaration that stands for a listed unit's own folder.
	// MayMend reports whether that one may render the folder without a fault that the listed unit has.
	Bootstrap func(config.Unit, Home, []desired.Declaration) Bootstrap
	MayMend   func(fault error) bool

	// The rest are optional.

	// Root is the object that the tool's installation makes, and that the unit root stands in for.
	Root object.ID
	// Group is the API group of the tool's objects that carry their parent's limits on. In a
	// listed unit, those that name no namespace are in Namespace.
	Group, Namespace string
	// IsSetting reports whether a kept object has settings of the tool itself. A unit with limits has no say in those.
	IsSetting func(object.ID) bool
	// HasSettings reports whether an ordinary object has some. It is applied, and taken too.
	HasSettings func(object.Manifest) bool
	// AsRoot gives the render of a listed unit of the platform's what the tool would have for its folder.
	AsRoot func(Home, *render.Environment)
	// Complete adds what a unit's declarations say together with its objects.
	Complete func([]desired.Declaration, []object.Manifest) []desired.Declaration
	// Spared returns those of the tool's objects in a render that are applied all the same, since the agent does not
	// replace that part of the tool. serves reports whether the cluster has any of some APIs, and is nil without a cluster.
	Spared func(all []object.Manifest, serves func(apis ...string) (bool, error)) ([]object.ID, error)
	// Listens reports whether an object has a Listening, and Listen returns that.
	Listens func(object.ID) bool
	Listen  func(d desired.Declaration, find func(object.ID) (desired.Declaration, bool)) Listening
	// Losses returns what a kept or a live object has done under its tool, and no longer does.
	Losses func(desired.Declaration) []tool.Finding
	// Advise adds what the tool's users should know to the outcome of any unit's render.
	Advise func(tree render.Tree, unit config.Unit, read render.Inputs, fault error) (notices []string, advised error)
}
