package takeover

import (
	"context"
	"crypto/sha256"
	"fmt"

	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/interop/takeover/custody"
	"github.com/holdfast-gitops/holdfast/interop/tool/live"
	"github.com/holdfast-gitops/holdfast/object"
)

func objectOf(d desired.Declaration) *live.Object {
	obj := manifest.Parse(d.JSON)
	obj.SetName(d.ID.Name)
	obj.SetNamespace(d.ID.Namespace)
	return obj
}

func digestOf(declaration *live.Object) string {
	encoded, _ := declaration.MarshalJSON() // It came from JSON.
	return fmt.Sprintf("%.8x", sha256.Sum256(encoded))
}

// overlay makes a tool's object say what its declaration does.
func overlay(obj, declaration *live.Object) {
	live.Set(obj, declaration.Object["spec"], "spec")
	for key, value := range declaration.GetLabels() {
		live.Label(obj, key, value)
	}
	for key, value := range declaration.GetAnnotations() {
		live.Annotate(obj, key, value)
	}
	live.Annotate(obj, object.AnnotationDeclared, digestOf(declaration))
}

// declare changes a declaration's object, or creates it. Under the tool's own name, the fields are its to remove when git drops them.
func declare(ctx context.Context, c live.Cluster, declaration *live.Object, write func(*live.Object)) error {
	id, manager := live.IDOf(declaration), toolOf(declaration.GroupVersionKind().GroupKind()).Describe().Managers[0]
	if obj, err := c.Edit(ctx, id, manager, write); obj != nil || err != nil {
		return err
	}
	fresh := live.Blank(declaration)
	write(fresh)
	if err := c.Create(ctx, fresh, manager); err != nil {
		return fmt.Errorf("cannot create %s: %w", id, err)
	}
	return nil
}

// keepUp stands in for the disarmed parent of a unit that has gone back alone. With an outdated path or source, the tool would prune.
func (s *surveyor) keepUp(ctx context.Context, w custody.Ward, in *installation) error {
	cluster, err := s.as(s.cluster, w.Spec.Origin.Account)
	for _, d := range w.InForce {
		before, declaration := in.objects[d.ID], objectOf(d)
		isDue := before == nil && !declaresUnit(d.ID) || before != nil && before.GetAnnotations()[object.AnnotationDeclared] != digestOf(declaration)
		if err != nil || !isDue || toolOf(d.ID.GroupKind()) != in.Tool || !hasSpec(d) {
			continue
		}
		err = declare(ctx, cluster, declaration, func(obj *live.Object) {
			wasPaused := in.Look(obj, nil, nil).IsPaused
			if overlay(obj, declaration); wasPaused {
				in.Pause(obj)
			}
		})
	}
	return err
}
