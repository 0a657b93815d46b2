package takeover

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/agent/units/declared"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/interop/takeover/custody"
	"github.com/holdfast-gitops/holdfast/interop/tool/live"
	"github.com/holdfast-gitops/holdfast/object"
)

// installation is one look at a tool.
type installation struct {
	live.Tool
	objects live.Objects
	// controllers are looked for only if there are objects.
	controllers []*live.Object
	// objectsErr and controllersErr say why those are not known.
	objectsErr, controllersErr error
}

func lookAt(ctx context.Context, c live.Cluster, tool live.Tool) *installation {
	in := &installation{Tool: tool, objects: live.Objects{}}
	for _, kind := range tool.Kinds() {
		found, err := c.List(ctx, kind, "", metav1.ListOptions{})
		if err != nil {
			in.objectsErr = fmt.Errorf("cannot read the objects of %s: %w", in.title(), err)
			return in
		}
		for _, obj := range found {
			in.objects[live.IDOf(obj)] = obj
		}
	}
	if near := in.namespaces(); len(near) > 0 {
		in.controllers, in.controllersErr = tool.Controllers(ctx, c, near)
	}
	return in
}

func (in *installation) title() string { return in.Describe().Title }

func (in *installation) namespaces() []string {
	all := sets.New[string]()
	for id := range in.objects {
		all.Insert(id.Namespace)
	}
	return sets.List(all)
}

func (in *installation) activity() custody.Activity {
	switch {
	case in.controllersErr != nil:
		return custody.MayRun
	case slices.ContainsFunc(in.controllers, live.IsRunning):
		return custody.Runs
	default:
		return custody.IsDown
	}
}

// declarers returns the objects that stand for units, in order.
func (in *installation) declarers() (all []*live.Object) {
	for _, id := range in.objects.IDs() {
		if declaresUnit(id) {
			all = append(all, in.objects[id])
		}
	}
	return all
}

// rootsOf returns the objects outside git that apply a listed unit's folder. inGit has all that any unit declares.
func (in *installation) rootsOf(unit units.Spec, declares []desired.Declaration, inGit sets.Set[object.ID], home declared.Home) []*live.Object {
	isDeclaredHere := func(id object.ID) bool {
		return declaresUnit(id) && slices.ContainsFunc(declares, func(d desired.Declaration) bool { return d.ID == id })
	}
	return slices.DeleteFunc(in.declarers(), func(obj *live.Object) bool {
		marks := obj.GetAnnotations()
		switch {
		case inGit.Has(live.IDOf(obj)), !slices.Contains(unit.Read, in.Describe().Name):
			return true
		case marks[object.AnnotationTakenBy] != "":
			// A unit that git has dropped may have had children that are now this unit's.
			return marks[object.AnnotationTakenAs] != unit.Name
		default:
			return !in.IsRoot(obj, unit, home) && !slices.ContainsFunc(in.Inventory(obj), isDeclaredHere)
		}
	})
}

func markOf(obj *live.Object, agent string) custody.Mark {
	switch marks := obj.GetAnnotations(); {
	case marks[object.AnnotationTakenBy] == agent:
		return custody.TakenByUs
	case marks[object.AnnotationTakenBy] != "":
		return custody.TakenByAnother
	case marks[object.AnnotationHandedBack] != "":
		return custody.HandedBack
	default:
		return custody.Unmarked
	}
}

// markTaken takes an empty unit for an object that git has dropped.
func markTaken(obj *live.Object, agent, unit string) {
	live.Annotate(obj, object.AnnotationTakenBy, agent)
	live.Annotate(obj, object.AnnotationTakenAs, unit)
	live.Annotate(obj, object.AnnotationHandedBack, "")
}
