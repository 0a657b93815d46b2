package translate

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/holdfast-gitops/holdfast/agent/units/declared"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/render/view"
)

const artifactGenerator = "ArtifactGenerator"

type generatorSpec struct {
	Sources   []generatorSource `json:"sources"`
	Artifacts []artifact        `json:"artifacts"`
}

type generatorSource struct {
	reference
	Alias string `json:"alias"`
}

type artifact struct {
	Name string      `json:"name"`
	Copy []view.Copy `json:"copy"`
}

// artifactsOf returns a generator once for each ExternalArtifact that it makes, under that one's name.
func artifactsOf(generator desired.Declaration) (made []desired.Declaration) {
	spec, _ := declared.Spec[generatorSpec](generator.JSON) // Whoever uses it says what is wrong.
	for _, a := range spec.Artifacts {
		d := generator
		d.ID = object.ID{Group: sourceGroup, Kind: externalArtifact, Namespace: generator.ID.Namespace, Name: a.Name}
		made = append(made, d)
	}
	return made
}

func (t *translation) takeArtifact(id object.ID) error {
	d, err := t.find(id)
	if err != nil {
		return err
	}
	spec, err := decode[generatorSpec](t, d)
	i := slices.IndexFunc(spec.Artifacts, func(a artifact) bool { return a.Name == id.Name })
	if err != nil || i < 0 {
		return cmp.Or(err, fmt.Errorf("%s is made by no ArtifactGenerator", id))
	}
	alias, copies, err := withoutAliases(spec.Artifacts[i].Copy)
	source := slices.IndexFunc(spec.Sources, func(s generatorSource) bool { return s.Alias == alias })
	if err == nil && (source < 0 || spec.Sources[source].Kind == externalArtifact) {
		err = fmt.Errorf("its source @%s must be a GitRepository or an OCIRepository", alias)
	}
	if err != nil {
		return fmt.Errorf("%s at %s: %w", id, d.At, err)
	}
	t.unit.Derived.Render.View.Copies = copies
	return t.takeFiles(spec.Sources[source].reference, id.Namespace)
}

// withoutAliases returns the copies with plain paths, and the one source that they are from.
func withoutAliases(written []view.Copy) (alias string, copies []view.Copy, err error) {
	for _, c := range written {
		source, from, _ := strings.Cut(strings.TrimPrefix(c.From, "@"), "/")
		to, isInArtifact := strings.CutPrefix(c.To, "@artifact/")
		alias = cmp.Or(alias, source)
		isValid := isInArtifact && doublestar.ValidatePattern(from) && !slices.Contains(strings.Split(from+"/"+to, "/"), "..")
		switch {
		case source != alias:
			return "", nil, fmt.Errorf("it copies from @%s and @%s, and a unit has one source; use a remote base for the other", alias, source)
		case !isValid:
			return "", nil, fmt.Errorf("the copy from %q to %q is not valid", c.From, c.To)
		}
		copies = append(copies, view.Copy{From: strings.TrimLeft(from, "/"), To: strings.TrimLeft(to, "/"), Exclude: c.Exclude})
	}
	return alias, copies, nil
}

// takeArtifactChart finds the chart where Helm would in an archive: in the folder that the first copy makes.
func (t *translation) takeArtifactChart(id object.ID) error {
	if err := t.takeArtifact(id); err != nil {
		return err
	}
	first := t.unit.Derived.Render.View.Copies[0]
	dir := path.Clean(first.To)
	if !strings.ContainsAny(first.From, "*?[{") {
		dir = path.Join(dir, path.Base(first.From))
	}
	t.unit.Path, _, _ = strings.Cut(dir, "/")
	return nil
}
