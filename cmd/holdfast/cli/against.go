package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/explore"
	"github.com/holdfast-gitops/holdfast/cmd/holdfast/diff"
	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/sources"
)

// declaration is an object in one cluster's configuration.
type declaration struct {
	dir string
	id  object.ID
	// hook is set for one that has another object's name.
	hook string
}

type declaredObject struct {
	unit   *surveyed
	object *unstructured.Unstructured
}

// name tells the unit from that of another cluster.
func (u *surveyed) name(top string) string {
	below, _ := filepath.Rel(top, u.dir) // Both are relative to the root.
	return path.Join(below, u.Name)
}

func (o *diffOptions) compareRenders(ctx context.Context, w *workspace, at place, report *diff.Report) error {
	commit, err := resolve(at, o.against)
	if err != nil {
		return err
	}
	source := sources.New(sources.Options{URL: at.root, Ref: commit, Ambient: true, CacheDir: path.Join(w.cache, "against")})
	defer source.Close()
	then, err := source.Poll(ctx)
	if err != nil {
		return err
	}
	w.offline.Placeholders, w.offline.Steady = true, true
	var before survey
	if _, _, err := then.Tree.Stat(at.path); !errors.Is(err, fs.ErrNotExist) {
		before = w.survey(ctx, then.Tree, at, true)
	}
	after := w.survey(ctx, sources.Folder(at.root), at, true)
	if len(after.faults) > 0 {
		return errors.Join(after.faults...)
	} else if len(before.faults) > 0 {
		return fmt.Errorf("at %s: %w", o.against, errors.Join(before.faults...))
	}
	top, unknown := at.path, map[string]bool{}
	var all []*explore.Unit
	for _, u := range slices.Concat(after.units, before.units) {
		all = append(all, u.Unit)
	}
	o.units = asNames(o.units, all)
	var names []string
	for side, s := range []survey{after, before} {
		for _, u := range s.units {
			name := u.name(top)
			switch names = append(names, u.Name); {
			case unknown[name] || !config.Selects(o.units, u.Name) || u.problem() == nil && u.Skipped == "":
			case u.Skipped != "":
				unknown[name], report.Skipped = true, append(report.Skipped, "unit "+name+": "+u.Skipped)
			case side == 0:
				unknown[name], report.Problems = true, append(report.Problems, "unit "+name+": "+u.problem().Error())
			default:
				report.Skipped = append(report.Skipped, "unit "+name+": it does not render at "+o.against+", so all its objects show as new")
			}
		}
	}
	// What such a unit declares is unknown too, and must not look removed.
	for _, u := range slices.Concat(after.units, before.units) {
		if u.IsDeclared() && unknown[path.Join(path.Dir(u.name(top)), u.Origin.Parent)] {
			unknown[u.name(top)] = true
		}
	}
	if err := config.CheckGlobs(o.units, names); err != nil {
		return err
	}
	report.Changes = slices.DeleteFunc(compare(before.index(), after.index(), top), func(c diff.Change) bool {
		return unknown[c.Unit] || !config.Selects(o.units, path.Base(c.Unit))
	})
	return nil
}

func resolve(at place, ref string) (string, error) {
	repository, err := at.repository()
	if err != nil {
		return "", fmt.Errorf("--against needs a git repository: %w", err)
	}
	commit, err := repository.ResolveRevision(plumbing.Revision(ref))
	if err != nil {
		return "", fmt.Errorf("--against: the repository has no commit %q; in a shallow clone, fetch it first", ref)
	}
	return commit.String(), nil
}

func (s survey) index() map[declaration]declaredObject {
	all := map[declaration]declaredObject{}
	for i, u := range s.units {
		for _, m := range u.Manifests {
			obj := &unstructured.Unstructured{}
			_ = obj.UnmarshalJSON(m.JSON) // A render made it.
			key := declaration{dir: u.dir, id: u.identify(m)}
			if other, isTaken := all[key]; isTaken && other.unit == &s.units[i] {
				key.hook = manifest.IdentityOf(m).Hook
			}
			all[key] = declaredObject{&s.units[i], obj}
		}
	}
	return all
}

func compare(before, after map[declaration]declaredObject, top string) []diff.Change {
	all, changes := maps.Clone(before), []diff.Change{}
	maps.Copy(all, after)
	for _, key := range slices.SortedFunc(maps.Keys(all), func(a, b declaration) int {
		return cmp.Or(strings.Compare(all[a].unit.name(top), all[b].unit.name(top)), a.id.Compare(b.id), strings.Compare(a.hook, b.hook))
	}) {
		a, b := before[key], after[key]
		c := diff.Change{Unit: all[key].unit.name(top), Action: "update", Object: key.id}
		c.Object.Namespace = all[key].object.GetNamespace()
		switch {
		case b.object == nil:
			c.Action = "remove"
		case a.object == nil:
			c.Action = "add"
		case a.unit.Name != b.unit.Name:
			c.Action, c.Why = "move", "from unit "+a.unit.Name
		}
		if c.Diff = diff.Text(a.object, b.object, func(text string) bool {
			return a.unit != nil && a.unit.Result.Secrets.Holds(text) || b.unit != nil && b.unit.Result.Secrets.Holds(text)
		}); c.Diff != "" || c.Action == "move" {
			changes = append(changes, c)
		}
	}
	return changes
}
