package folder

import (
	"encoding/json"
	"path"
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/files"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/render"
)

// A plain folder leaves out the folders and files of the units that it declares.

// claim is what one manifest of the kind Unit names in the unit's own repository.
type claim struct {
	file  string
	names []string
}

// Claims returns the names that declared units have, and that the render has read as its own.
func Claims(j *render.Job) (claimed []string) {
	var all []claim
	for _, m := range j.Manifests {
		if m.ID.GroupKind() == kinds.Unit {
			all = append(all, claim{file: m.Position.File, names: namedBy(j, m)})
		}
	}
	for _, c := range all {
		// One that stands in another's folder is that unit's to read.
		isNested := slices.ContainsFunc(all, func(other claim) bool {
			return other.file != c.file && slices.ContainsFunc(other.names, func(dir string) bool { return strings.HasPrefix(c.file, dir+"/") })
		})
		if !isNested {
			claimed = append(claimed, c.names...)
		}
	}
	return slices.DeleteFunc(claimed, func(name string) bool { return !j.Visited[name] || name == path.Clean(j.Unit.Path) })
}

// namedBy passes over a declaration that makes no sense. That is reported with its unit.
func namedBy(j *render.Job, m object.Manifest) (names []string) {
	var unit struct {
		Spec struct {
			Path       string
			Source     json.RawMessage
			Components []string
			Patches    []struct{ Path string }
			Helm       struct{ ValuesFiles []string }
		}
	}
	if json.Unmarshal(m.JSON, &unit) != nil || unit.Spec.Source != nil {
		return nil
	}
	written := slices.Concat([]string{unit.Spec.Path}, unit.Spec.Components, unit.Spec.Helm.ValuesFiles)
	for _, patch := range unit.Spec.Patches {
		written = append(written, patch.Path)
	}
	for _, name := range written {
		matches := []string{path.Join(j.Unit.Path, name)}
		if name = strings.ReplaceAll(name, "{dir}", "*"); files.IsGlob(name) {
			found, _ := j.Files.Repository.Glob(path.Clean(j.Unit.Path), name) // The declared unit reports its own glob.
			matches = slices.Concat(found.Folders, found.Files)
		}
		for _, match := range matches {
			if resolved, _, err := j.Files.Resolve(match); err == nil && name != "" {
				names = append(names, resolved)
			}
		}
	}
	return names
}

// ClaimOwnFiles keeps values and patches from being taken for manifests.
func ClaimOwnFiles(j *render.Job) {
	var names []string
	if j.Unit.Helm != nil {
		names = slices.Clone(j.Unit.Helm.ValuesFiles)
	}
	for _, patch := range j.Unit.Patches {
		names = append(names, patch.Path)
	}
	for _, name := range names {
		if resolved, isDir, err := j.Files.Resolve(name); err == nil && !isDir {
			j.Visited[resolved] = true
		}
	}
}
