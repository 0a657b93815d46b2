package apply

import (
	"context"
	"errors"
	"slices"

	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/apply/plan"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/render/helm/release"
)

// KeptRecords is the length of Helm's history, as by its own default.
const KeptRecords = 10

// Recorder writes Helm's records with a unit's rights.
type Recorder interface {
	// Record makes a revision the deployed one, and returns its number.
	Record(context.Context, *Unit, Revision) (version int, err error)
	// DropRecords deletes those of a release.
	DropRecords(context.Context, *Unit, *release.Release) error
}

// ErrUnrecordable is wrapped by the error for a record that no later try could write.
var ErrUnrecordable = errors.New("Helm's record is not kept") //nolint:staticcheck // Helm is a name.

// Revision is what runs of a release.
type Revision struct {
	Release *release.Release
	Render  *desired.Render
	// CopyOf is the number of the record that has it already, if it has been gone back to.
	CopyOf int
	// MayExist is set if Helm's newest record may be of this very revision.
	MayExist bool
}

// record comes before the render is saved as whole, so that a crash has it done again.
func (s *syncer) record(ctx context.Context) error {
	recorder, meta, render := s.unit.applier.options.Recorder, s.unit.inventory.Meta(), s.order.Render
	if recorder == nil || render == nil || meta.Release == nil || meta.Release.Storage == "" {
		return nil
	}
	i := slices.IndexFunc(meta.Recorded, func(r inventory.Recorded) bool { return r.Render == meta.Render })
	revision := Revision{Release: meta.Release, Render: render, MayExist: meta.Release.Origin == release.Adopted && len(meta.Recorded) == 0}
	switch {
	case i >= 0 && i == len(meta.Recorded)-1, i < 0 && render.Chart == nil:
		return nil
	case render.Chart == nil:
		revision.CopyOf = meta.Recorded[i].Version
	}
	version, err := recorder.Record(ctx, s.unit, revision)
	if errors.Is(err, ErrUnrecordable) {
		at := object.ID{Kind: "Release", Namespace: meta.Release.Namespace, Name: meta.Release.Name}
		s.outcome.Skipped = append(s.outcome.Skipped, plan.Remark{ID: at, Why: err.Error()})
		return nil
	} else if err != nil {
		return err
	}
	recorded := slices.DeleteFunc(slices.Clone(meta.Recorded), func(r inventory.Recorded) bool { return r.Render == meta.Render || r.Version <= version-KeptRecords })
	recorded = append(recorded, inventory.Recorded{Render: meta.Render, Version: version})
	s.unit.inventory.UpdateMeta(func(m *inventory.Meta) { m.Recorded = recorded })
	return nil
}

// dropRecords is for a unit that has uninstalled its release, unless another unit has that now.
func (u *Unit) dropRecords(ctx context.Context) error {
	recorder, ended := u.applier.options.Recorder, u.inventory.Meta().Release
	if recorder == nil || ended == nil || ended.Storage == "" || ended.Revision != 0 {
		return nil
	}
	for _, other := range u.applier.Units() {
		if other != u && other.inventory.Meta().Release.Is(ended.Name, ended.Namespace) {
			return nil
		}
	}
	return recorder.DropRecords(ctx, u, ended)
}
