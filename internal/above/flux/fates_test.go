package flux

import (
	"flag"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/holdfast-gitops/holdfast/internal/above/declared"
)

var update = flag.Bool("update", false, "rewrite the tables in docs/migrating.md")

func TestTheManualHasEveryFieldsFate(t *testing.T) {
	const manual, begin, end = "../../../docs/migrating.md", "flux -update -->\n", "<!-- End of the tables. -->"
	var tables strings.Builder
	for _, kind := range []string{Kustomization.Kind, HelmRelease.Kind, gitRepository, ociRepository, helmRepository, helmChart, externalArtifact} {
		fmt.Fprintf(&tables, "\n#### %s\n\n%s", strings.Replace(kind, externalArtifact, artifactGenerator, 1), fates[kind].Table())
	}
	if n := strings.Count(tables.String(), "####"); n != len(fates) {
		t.Fatalf("%d of %d kinds have a table", n, len(fates))
	}
	have, err := os.ReadFile(manual)
	before, rest, hasBegin := strings.Cut(string(have), begin)
	_, after, hasEnd := strings.Cut(rest, end)
	if err != nil || !hasBegin || !hasEnd {
		t.Fatalf("the manual has no place for the tables: %v", err)
	}
	want := before + begin + tables.String() + "\n" + end + after
	switch {
	case *update:
		if err := os.WriteFile(manual, []byte(want), 0o600); err != nil {
			t.Fatal(err)
		}
	case string(have) != want:
		t.Errorf("the manual's tables are out of date; run this test with -update")
	}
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
				if field.Fate == declared.Translated && !hasField(specs[kind], strings.Split(path, ".")) {
					t.Errorf("%s: spec.%s is not read", kind, path)
				}
			}
		}
	}
}

func hasField(in reflect.Type, path []string) bool {
	if len(path) == 0 {
		return true
	}
	for in.Kind() == reflect.Pointer || in.Kind() == reflect.Slice {
		in = in.Elem()
	}
	return slices.ContainsFunc(reflect.VisibleFields(in), func(f reflect.StructField) bool {
		name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		return name == path[0] && hasField(f.Type, path[1:])
	})
}
