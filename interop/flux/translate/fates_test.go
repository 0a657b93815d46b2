package translate

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/holdfast-gitops/holdfast/agent/units/declared"
	"github.com/holdfast-gitops/holdfast/internal/testing/manual"
)

func TestTheManualHasEveryFieldsFate(t *testing.T) {
	var tables strings.Builder
	for _, kind := range []string{Kustomization.Kind, HelmRelease.Kind, gitRepository, ociRepository, helmRepository, helmChart, externalArtifact, ResourceSet.Kind, InputProvider.Kind} {
		fmt.Fprintf(&tables, "\n#### %s\n\n%s", strings.Replace(kind, externalArtifact, artifactGenerator, 1), fates[kind].Table())
	}
	if n := strings.Count(tables.String(), "####"); n != len(fates) {
		t.Fatalf("%d of %d kinds have a table", n, len(fates))
	}
	manual.Holds(t, "../../../docs/reference/compatibility.md", "flux/translate -update -->", tables.String())
}

// A field that is called translated must at least be one that the translator decodes.
func TestEveryTranslatedFieldIsRead(t *testing.T) {
	specs := map[string]reflect.Type{
		Kustomization.Kind: reflect.TypeFor[kustomizationSpec](), HelmRelease.Kind: reflect.TypeFor[helmReleaseSpec](),
		gitRepository: reflect.TypeFor[repositorySpec](), ociRepository: reflect.TypeFor[repositorySpec](), helmRepository: reflect.TypeFor[repositorySpec](),
		helmChart: reflect.TypeFor[chartSpec](), externalArtifact: reflect.TypeFor[generatorSpec](),
	}
	for kind, fields := range fates {
		for _, field := range fields {
			for path := range strings.FieldsSeq(field.Paths) {
				if field.Fate == declared.Translated && !manual.Decodes(specs[kind], strings.Split(path, ".")) {
					t.Errorf("%s: spec.%s is not read", kind, path)
				}
			}
		}
	}
}
