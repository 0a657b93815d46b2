package takeover

import (
	"cmp"
	"context"
	"path"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/agent/units/declared"
	"github.com/holdfast-gitops/holdfast/apply/cluster"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/interop/takeover/custody"
	"github.com/holdfast-gitops/holdfast/interop/tool/live"
	"github.com/holdfast-gitops/holdfast/object"
)

// Stored is a unit as the agent's store has it.
type Stored struct {
	Spec units.Spec
	// Inventory is empty for a unit that has applied nothing.
	Inventory *inventory.View
	// StaysPaused is set if a person has suspended it.
	StaysPaused bool
}

// WayBack hands units back. Until its last step, every object that it touches stays disarmed, so it can stop anywhere and be run again.
type WayBack struct {
	// Units are those that go back, each after its parent.
	Units []*Returning

	tools         *Tools
	cluster       live.Cluster
	installations []*installation
	// all has every unit of the agent's, each after its parent.
	all []Stored
	// areTools names those that a tool has and goes on with. Their stores are out of date.
	areTools sets.Set[string]
	say      func(format string, args ...any)
}

// Returning is a unit on its way back.
type Returning struct {
	Stored
	// Counterparts is empty for a unit that git has dropped.
	Counterparts []object.ID
	// Running has its Release once PlanWayBack has returned.
	live.Running

	in *installation
	// declaration is nil for a listed unit.
	declaration *live.Object
	marker      live.Marker
}

// Title names the tool that gets the unit.
func (r *Returning) Title() string { return r.in.title() }

// PlanWayBack finds those of the wanted units that a tool can have back. It changes nothing.
func (t *Tools) PlanWayBack(ctx context.Context, all []Stored, isWanted func(unit string) bool) (*WayBack, error) {
	b := &WayBack{tools: t, cluster: t.cluster(), all: all, areTools: sets.New[string]()}
	read, inGit := sets.New[string](), sets.New[object.ID]()
	for _, unit := range all {
		read.Insert(unit.Spec.Read...)
		for _, d := range unit.Inventory.Meta().Declarations {
			inGit.Insert(d.ID)
		}
	}
	for _, tool := range liveTools {
		if !read.Has(tool.Describe().Name) {
			continue
		}
		in := lookAt(ctx, b.cluster, tool)
		if in.objectsErr != nil {
			return nil, in.objectsErr
		}
		// A tool that has never had an object here is not waiting for any.
		if len(in.declarers()) > 0 {
			b.installations = append(b.installations, in)
		}
	}
	for _, unit := range all {
		for _, in := range b.installations {
			switch r := b.returning(unit, in, inGit); {
			case r == nil:
			case b.isTools(r):
				b.areTools.Insert(unit.Spec.Name)
			case isWanted(unit.Spec.Name):
				b.Units = append(b.Units, r)
			}
		}
	}
	for _, r := range b.Units {
		if err := b.findRelease(ctx, r); err != nil {
			return nil, err
		}
	}
	return b, nil
}

// returning returns nil for a unit that is none of this tool's.
func (b *WayBack) returning(unit Stored, in *installation, inGit sets.Set[object.ID]) *Returning {
	r, id := &Returning{Stored: unit, in: in}, unit.Spec.Origin.ID
	switch {
	case !unit.Spec.IsDeclared():
		for _, root := range in.rootsOf(unit.Spec, unit.Inventory.Meta().Declarations, inGit, declared.Home{}) {
			r.Counterparts = append(r.Counterparts, live.IDOf(root))
		}
		if len(r.Counterparts) == 0 {
			return nil
		}
	case !slices.Contains(in.Kinds(), id.GroupKind()):
		return nil
	default:
		if d, found := b.declarationOf(unit.Spec.Origin); found {
			r.Counterparts, r.declaration = []object.ID{id}, objectOf(d)
		}
	}
	return r
}

// isTools reports whether the agent has never taken a unit, or an earlier run has finished with it.
func (b *WayBack) isTools(r *Returning) bool {
	ids := r.Counterparts
	if r.Spec.IsDeclared() {
		ids = []object.ID{r.Spec.Origin.ID}
	}
	// A parent that the tool runs may have wiped a child's marks, or deleted it.
	isOursUnmarked := r.Inventory.Meta().Began != 0 && !b.areTools.Has(r.Spec.Origin.Parent)
	return !slices.ContainsFunc(ids, func(id object.ID) bool {
		mark := custody.Unmarked
		if obj := r.in.objects[id]; obj != nil {
			mark = markOf(obj, b.tools.agent())
		}
		return mark == custody.TakenByUs || mark == custody.Unmarked && isOursUnmarked
	})
}

// declarationOf takes the lowest, since one that stands for its own folder is applied as its own render has it.
func (b *WayBack) declarationOf(origin units.Origin) (found desired.Declaration, isFound bool) {
	for _, unit := range b.all {
		for _, d := range unit.Inventory.Meta().Declarations {
			if d.ID == origin.ID && unit.Spec.ServiceAccount == origin.Account {
				found, isFound = d, true
			}
		}
	}
	return found, isFound
}

func (b *WayBack) findRelease(ctx context.Context, r *Returning) (err error) {
	release := r.Inventory.Meta().Release
	if release == nil || !r.Spec.Derived.Render.Chart.IsHelmRelease {
		return nil
	}
	r.Storage = cmp.Or(r.Spec.Derived.Render.Chart.StorageNamespace, release.Namespace)
	r.Release, err = cluster.History{Client: b.cluster.Client, Name: release.Name, Namespace: r.Storage}.Newest(ctx)
	return err
}

// LacksRecord reports whether Helm's record is behind what runs, so that the tool would upgrade from that.
func (r *Returning) LacksRecord() bool {
	meta := r.Inventory.Meta()
	isDue := r.Storage != "" && meta.Whole && len(r.Counterparts) > 0
	return isDue && (r.Release == nil || r.Release.Version < meta.Release.Revision)
}

// Run takes the steps. The agent must have let go of the units.
func (b *WayBack) Run(ctx context.Context, say func(format string, args ...any)) error {
	b.say = say
	for _, step := range []func(context.Context) error{b.restoreDeclarations, b.markObjects, b.removeDropped, b.remind, b.rearm} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

// restoreDeclarations makes the tool's objects say what is in force now. Sources and projects come first, for all units, since any may share them.
func (b *WayBack) restoreDeclarations(ctx context.Context) error {
	b.say("writing the declarations")
	for _, unit := range b.all {
		meta := unit.Inventory.Meta()
		for _, d := range meta.Declarations {
			isForTool := slices.ContainsFunc(b.installations, func(in *installation) bool { return slices.Contains(in.Kinds(), d.ID.GroupKind()) })
			if meta.Began != 0 && !b.areTools.Has(unit.Spec.Name) && isForTool && !declaresUnit(d.ID) && hasSpec(d) {
				if err := b.restore(ctx, objectOf(d), unit.Spec.ServiceAccount, func(*live.Object) {}); err != nil {
					return err
				}
			}
		}
	}
	for _, r := range b.Units {
		if err := b.restoreCounterparts(ctx, r); err != nil {
			return err
		}
	}
	return nil
}

func (b *WayBack) restoreCounterparts(ctx context.Context, r *Returning) (err error) {
	disarm := func(obj *live.Object) {
		r.in.Disarm(obj, live.ParentApplies)
		markTaken(obj, b.tools.agent(), r.Spec.Name)
	}
	if r.declaration != nil {
		if err := b.restore(ctx, r.declaration, r.Spec.Origin.Account, disarm); err != nil {
			return err
		}
	}
	var found []object.ID
	var markers unmarker
	for _, id := range r.Counterparts {
		obj, err := b.edit(ctx, id, r.Spec.Origin.Account, live.Manager, disarm)
		if err == nil && obj != nil {
			r.marker, err = r.in.Marker(ctx, b.cluster, obj, r.Spec)
			r.in.objects[id], found, markers = obj, append(found, id), append(markers, r.marker)
		}
		if err != nil {
			return err
		}
	}
	if r.Counterparts = found; len(found) > 0 && !r.hasOneOwner() {
		r.marker = markers
	}
	return nil
}

// hasOneOwner is false for a listed unit unless one object of the tool's applies its very folder.
func (r *Returning) hasOneOwner() bool {
	return r.Spec.IsDeclared() || len(r.Counterparts) == 1 && slices.Contains(r.in.Folders(r.in.objects[r.Counterparts[0]]), path.Clean(r.Spec.Path))
}

// edit has the declarer's rights. What a tenant may not write, the tool would not have applied for it either, and must not keep others from going back.
func (b *WayBack) edit(ctx context.Context, id object.ID, account, manager string, change func(*live.Object)) (*live.Object, error) {
	as, err := b.tools.as(b.cluster, account)
	if err != nil {
		return nil, err
	}
	obj, err := as.Edit(ctx, id, manager, change)
	return obj, b.unlessTenants(ctx, account, err)
}

func (b *WayBack) unlessTenants(ctx context.Context, account string, err error) error {
	if account == "" || !apierrors.IsForbidden(err) {
		return err
	}
	// The user may be who lacks the right, to act as that account.
	as, _ := b.tools.as(b.cluster, account) // The caller has had it.
	if _, own := as.Version(ctx); own != nil {
		return err
	}
	b.say("left out: %v", err)
	return nil
}

func (b *WayBack) restore(ctx context.Context, declaration *live.Object, account string, then func(*live.Object)) error {
	as, err := b.tools.as(b.cluster, account)
	if err != nil {
		return err
	}
	return b.unlessTenants(ctx, account, declare(ctx, as, declaration, func(obj *live.Object) {
		overlay(obj, declaration)
		then(obj)
	}))
}

// removeDropped deletes the disarmed objects of the units that git has dropped, or renamed, since the takeover.
func (b *WayBack) removeDropped(ctx context.Context) error {
	for _, in := range b.installations {
		for _, obj := range b.dropped(in) {
			b.say("deleting %s, which git has dropped; its objects stay", live.IDOf(obj))
			if err := in.Expire(ctx, b.cluster, obj); err != nil {
				return err
			}
			if err := b.cluster.Remove(ctx, live.IDOf(obj)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *WayBack) dropped(in *installation) []*live.Object {
	return slices.DeleteFunc(in.declarers(), func(obj *live.Object) bool {
		id, takenAs := live.IDOf(obj), obj.GetAnnotations()[object.AnnotationTakenAs]
		return markOf(obj, b.tools.agent()) != custody.TakenByUs || slices.ContainsFunc(b.all, func(unit Stored) bool {
			isRoot := !unit.Spec.IsDeclared() && unit.Spec.Name == takenAs
			return isRoot || slices.ContainsFunc(unit.Inventory.Meta().Declarations, func(d desired.Declaration) bool { return d.ID == id })
		})
	})
}

// remind tells each object what runs, and has the tool fetch anew.
func (b *WayBack) remind(ctx context.Context) error {
	b.say("writing the inventories")
	for _, r := range b.Units {
		running := r.Running
		if _, isShared := r.marker.(unmarker); isShared {
			running.Objects = nil
		}
		for _, id := range r.Counterparts {
			obj, err := b.cluster.Edit(ctx, id, live.Manager, func(obj *live.Object) { r.in.Remind(obj, running) })
			if obj != nil {
				err = r.in.Expire(ctx, b.cluster, obj)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// rearm takes children first, so that no parent finds one that differs from git.
func (b *WayBack) rearm(ctx context.Context) error {
	havePausedChild := sets.New[string]()
	for _, r := range slices.Backward(b.Units) {
		for _, id := range r.Counterparts {
			isPaused := r.StaysPaused || r.in.objects[id].GetAnnotations()[object.AnnotationWasSuspended] != ""
			if isPaused {
				havePausedChild.Insert(r.Spec.Origin.Parent)
				if err := b.cluster.Hold(ctx, r.in.objects[id], r.in.Pause); err != nil {
					return err
				}
			}
			if _, err := b.cluster.Edit(ctx, id, live.Manager, func(obj *live.Object) {
				if r.in.Rearm(obj, r.declaration); isPaused {
					r.in.Pause(obj)
				}
				if havePausedChild.Has(r.Spec.Name) {
					r.in.Shield(obj)
				}
				markTaken(obj, "", "")
				live.Annotate(obj, object.AnnotationWasSuspended, "")
				live.Annotate(obj, object.AnnotationHandedBack, b.tools.agent())
			}); err != nil {
				return err
			}
			b.say("%s has %s again", r.Title(), id)
		}
	}
	return nil
}
