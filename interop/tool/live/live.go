// Package live has the form in which another tool describes its objects in a cluster, and how they are switched off and on.
package live

import (
	"context"
	"encoding/json"

	"k8s.io/apimachinery/pkg/util/sets"

	helmrelease "helm.sh/helm/v4/pkg/release/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/agent/units/declared"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/interop/tool"
	"github.com/holdfast-gitops/holdfast/object"
)

// Manager is the field manager of all that is written in Holdfast's own name.
const Manager = "holdfast-migrate"

// Tool is one as it runs in a cluster. Methods without a context only look at an object, or change it in memory.
type Tool interface {
	Installation
	Handover
	WayBack
}

// Installation finds a tool.
type Installation interface {
	Describe() tool.Tool
	// Kinds are those that declare units, and those that these refer to.
	Kinds() []schema.GroupKind
	// Controllers returns the workloads that apply, in any namespace. Near are namespaces in which they may be.
	Controllers(ctx context.Context, c Cluster, near []string) ([]*Object, error)
	// Settings returns what its settings in a namespace say about all its objects.
	Settings(ctx context.Context, c Cluster, namespace string) ([]desired.Declaration, error)
	// Findings returns what its live settings and its other objects mean for a switch.
	Findings(ctx context.Context, c Cluster, controllers []*Object, inGit sets.Set[object.ID]) ([]tool.Finding, error)
	// IsHere reports whether an object deploys to this cluster.
	IsHere(*Object, declared.Home) bool
	// Needs returns the source or the project that an object rests on.
	Needs(*Object) object.ID
	// Retirement says how it is taken out of the cluster.
	Retirement(context.Context, Cluster) (Retirement, error)
}

// Retirement lists what goes with a tool.
type Retirement struct {
	// Kinds lose their objects and their CRDs.
	Kinds []schema.GroupKind
	// Reinstallers are the workloads that would bring its controllers back.
	Reinstallers []*Object
	// Spares, if set, says why all of the installation but the controllers stays.
	Spares string
}

// Handover takes an object that declares a unit from its tool.
type Handover interface {
	// Look reads an object beside its declaration, which is nil if git has none. Others has all of the tool's objects.
	Look(obj *Object, declaration json.RawMessage, others Objects) Look
	// Inventory returns what the tool has applied for it, but for hooks.
	Inventory(*Object) []object.ID
	// IsRoot reports whether an object that git does not have is for a listed unit's folder.
	IsRoot(*Object, units.Spec, declared.Home) bool
	// Folders returns those that it applies.
	Folders(*Object) []string
	// Disarm makes an object do nothing, also when it is deleted.
	Disarm(*Object, Parent)
	// Shield keeps a parent that the tool goes on with from arming its children again.
	Shield(parent *Object)
	// Report replaces the tool's last word on a disarmed object.
	Report(*Object, Standing)
}

// Look is what an object shows.
type Look struct {
	IsPaused, IsReady bool
	// IsHeldByHand is set if a person has stopped what git would have go on.
	IsHeldByHand bool
	// IsOffered is set if a person has paused it in order to hand it over.
	IsOffered bool
	IsAtWork  bool
	// IsAsDeclared is set if its spec is git's.
	IsAsDeclared bool
}

// Parent says whether the tool still applies an object's declaration, and so would undo a change of what that has.
type Parent int

// The values of Parent.
const (
	ParentIsIdle Parent = iota
	ParentApplies
)

// Standing is what a disarmed object says of its unit.
type Standing struct {
	Message string
	// ReadyAt is a revision, if the object is to count as ready. The tool's other objects may wait for that.
	ReadyAt string
}

// WayBack gives an object back to its tool.
type WayBack interface {
	// Marker returns that for the objects of one that declares a unit.
	Marker(ctx context.Context, c Cluster, owner *Object, unit units.Spec) (Marker, error)
	// Remind writes into its status what runs now.
	Remind(*Object, Running)
	// Expire makes the tool fetch again what it has cached for an object.
	Expire(context.Context, Cluster, *Object) error
	// Rearm is the inverse of Disarm. The declaration is nil if git has none.
	Rearm(obj, declaration *Object)
	// Pause stops an object as a person would.
	Pause(*Object)
}

// Running is what a unit has applied.
type Running struct {
	Objects []Applied
	// IsUnchanged is set if it has applied nothing, so that what the tool has noted still holds.
	IsUnchanged bool
	// Release is Helm's newest record of it, if it has one, and Storage the namespace of that.
	Release *helmrelease.Release
	Storage string
}

// Applied is one manifest.
type Applied struct {
	ID object.ID
	// Version is that of its API, without the group.
	Version  string
	Manifest json.RawMessage
	// Source is the file that it came from.
	Source string
}

// Marker writes the marks by which a tool finds the objects of one owner.
type Marker interface {
	// Manager is the tool's field manager for them.
	Manager() string
	Mark(*Object, Applied)
	// Unmark removes the marks if they name that owner.
	Unmark(*Object)
}
