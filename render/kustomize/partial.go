package kustomize

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"maps"
	"path"
	"reflect"
	"slices"

	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/internal/yamldoc"
	"github.com/holdfast-gitops/holdfast/render"
)

// A kustomization that only lists files does nothing to one object because of another, apart from their order. So if the
// files that have changed give the same names as before, kustomize need build only those. Its time grows with the square of the objects.

// build runs the prepared kustomization in a folder.
func (s *servedFiles) build(ctx context.Context, dir string) ([]manifest.Built, error) {
	listed := s.listedFiles(dir)
	if listed == nil {
		return s.job.Workers.Kustomize(ctx, dir, s)
	}
	objects, isDone := s.buildChanged(ctx, dir, listed, s.job.EarlierBuild(dir))
	if !isDone {
		var err error
		if objects, err = s.job.Workers.Kustomize(ctx, dir, s); err != nil {
			return nil, err
		}
	}
	s.job.KeepBuild(dir, render.Build{Files: listed, Objects: objects})
	return objects, nil
}

// listedFiles returns nil unless the kustomization is a long list of files and nothing else, and the unit has a memo.
func (s *servedFiles) listedFiles(dir string) (listed []render.ListedFile) {
	if s.job.Memo == nil || len(s.parsed) != 1 || len(s.made[s.parsed[0].File]) != 1 {
		return nil
	}
	var k types.Kustomization
	if k.Unmarshal(s.made[s.parsed[0].File][0]) != nil || k.Kind != types.KustomizationKind || len(k.Resources) < render.MinMemoFiles ||
		!reflect.DeepEqual(k, types.Kustomization{TypeMeta: k.TypeMeta, Resources: k.Resources}) {
		return nil
	}
	// A whole build notes the files again, in its own order.
	defer func(read []servedFile, refused error) { s.read, s.refused = read, refused }(s.read, s.refused)
	for _, resource := range k.Resources {
		name := path.Join(dir, resource)
		if resolved, _, err := s.Resolve(name); err != nil || resolved != name || path.IsAbs(resource) || s.made[name] != nil {
			return nil
		}
		// kustomize's own annotations can tie one object to another.
		content, err := s.Read(name)
		if err != nil || bytes.Contains(content, []byte("config.kubernetes.io/")) || bytes.Contains(content, []byte("config.k8s.io/")) {
			return nil
		}
		// Another read would count against the unit's limit again.
		s.made[name] = [][]byte{content}
		listed = append(listed, render.ListedFile{Resource: resource, Digest: sha256.Sum256(content)})
	}
	return listed
}

// buildChanged leaves every fault to a whole build.
func (s *servedFiles) buildChanged(ctx context.Context, dir string, listed []render.ListedFile, earlier render.Build) (objects []manifest.Built, isDone bool) {
	if !slices.EqualFunc(listed, earlier.Files, func(a, b render.ListedFile) bool { return a.Resource == b.Resource }) {
		return nil, false
	}
	k, changed := types.Kustomization{}, sets.New[string]()
	for i, file := range listed {
		// With the first there is always a build, which looks for all that a whole one would.
		if i == 0 || file != earlier.Files[i] {
			k.Resources = append(k.Resources, file.Resource)
			changed.Insert(path.Join(dir, file.Resource))
		}
	}
	encoded, _ := json.Marshal(k) // The type always encodes.
	partial := *s
	partial.made = maps.Clone(s.made)
	partial.made[s.parsed[0].File] = [][]byte{yamldoc.Clean(encoded)}
	fresh, err := s.job.Workers.Kustomize(ctx, dir, &partial)
	if err != nil {
		return nil, false
	}
	objects = slices.Clone(earlier.Objects)
	for i, old := range objects {
		if !changed.Has(old.Origin) {
			continue
		}
		if len(fresh) == 0 || fresh[0].Origin != old.Origin || sortKeyOf(fresh[0]) != sortKeyOf(old) {
			return nil, false
		}
		objects[i], fresh = fresh[0], fresh[1:]
	}
	if len(fresh) > 0 {
		return nil, false
	}
	// A fault that is found later gets its line from these.
	for _, file := range listed {
		name := path.Join(dir, file.Resource)
		s.read = append(s.read, servedFile{name: name, content: s.made[name][0]})
	}
	return objects, true
}

// sortKey is all that kustomize orders objects by, and tells them apart by.
type sortKey struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Metadata   struct {
		Namespace string `json:"namespace"`
		Name      string `json:"name"`
	} `json:"metadata"`
}

func sortKeyOf(built manifest.Built) (key sortKey) {
	_ = kjson.Unmarshal(built.JSON, &key) // A value of another type is refused when the object is parsed.
	return key
}
