package render

import (
	"context"
	"slices"
)

// Survey looks at what a render of the unit would begin with, and parses none of it: its folder, the files and
// the ConfigMaps and Secrets that its settings name, and all that an earlier render has read.
func (j *Job) Survey(ctx context.Context, earlier Inputs) {
	names := slices.Concat(earlier.Files, j.Unit.Components)
	sources := slices.Clone(j.Unit.VarsFrom)
	for _, patch := range j.Unit.Patches {
		names = append(names, patch.Path)
	}
	if h := j.Unit.Helm; h != nil {
		names = append(names, h.ValuesFiles...)
		for _, from := range h.ValuesFrom {
			sources = append(sources, from.Data)
		}
	}
	// What is absent or cannot be read is noted as that, so no error matters here.
	for _, from := range sources {
		_, _ = j.ReadData(ctx, from) // The job notes each read, and a failure leaves its inputs blank.
	}
	for _, name := range names {
		_, _, _ = j.Files.Resolve(name)
	}
	if j.Unit.Path != "" {
		_ = j.Walk(j.Unit.Path, func(name string, _ bool) (bool, error) {
			_, _, _ = j.Files.Resolve(name)
			return true, nil
		})
	}
}
