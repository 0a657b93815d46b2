package kustomize

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/internal/yamldoc"
	"github.com/holdfast-gitops/holdfast/object"
)

var imageName = regexp.MustCompile(`"image":"([^"@]+?)(?::[^"/]*)?(?:@[^"]*)?"`)

// noteIdleImages names the entries of images whose result is nowhere in the build. A component's may be meant for other builds.
func (s *servedFiles) noteIdleImages(built []object.Manifest) {
	type entry struct {
		types.Image
		at object.Position
	}
	var entries []entry
	for _, d := range s.parsed {
		k, _ := s.decode(d, true) // The build has read it.
		for _, image := range k.Images {
			e := entry{Image: image}
			if !isComponent(d) && !s.job.Files.IsRemote(d.File) {
				names := yamldoc.Select(d.Root, "images", "name")
				e.at = d.At(append(slices.DeleteFunc(names, func(n *yaml.Node) bool { return n.Value != image.Name }), d.Root)[0])
			}
			entries = append(entries, e)
		}
	}
	for _, image := range s.job.Unit.Derived.Images {
		entries = append(entries, entry{Image: types.Image{Name: image.Name}})
	}
	for i, e := range entries {
		name := cmp.Or(e.NewName, e.Name)
		isChangedAgain := slices.ContainsFunc(slices.Delete(slices.Clone(entries), i, i+1), func(other entry) bool { return other.Name == name && other.at.File != e.at.File })
		// A name may be a pattern, or have a tag or a variable in it.
		if e.at.File == "" || isChangedAgain || strings.ContainsAny(e.Name+e.NewTag+name[strings.LastIndex(name, "/")+1:], `:*+([|$\`) {
			continue
		}
		result := `"` + name
		if e.NewTag != "" {
			result += ":" + e.NewTag
		}
		if !slices.ContainsFunc(built, func(m object.Manifest) bool { return bytes.Contains(m.JSON, []byte(result)) }) {
			s.job.Notice("%s: the image %s matches none in the build%s", e.at, e.Name, prose.Hint(e.Name, imagesIn(built)))
		}
	}
}

func imagesIn(built []object.Manifest) (names []string) {
	for _, m := range built {
		for _, found := range imageName.FindAllSubmatch(m.JSON, -1) {
			names = append(names, string(found[1]))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
