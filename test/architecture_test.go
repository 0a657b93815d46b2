package test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func TestNoStageImportsAnother(t *testing.T) {
	t.Parallel()
	const module = "github.com/holdfast-gitops/holdfast/"
	stages := []string{"sources", "render", "apply", "drift", "agent"}
	forbidden := map[string][]string{
		// Sigstore brings klog, which is only a logger.
		"sources": {"k8s.io/api", "k8s.io/client-go"},
		"render":  {module + "internal/below/cluster"},
		"apply":   nil,
		"drift":   nil,
	}
	for stage, others := range forbidden {
		output, err := exec.CommandContext(t.Context(), "go", "list", "-deps", module+stage).Output()
		imports := strings.Fields(string(output))
		if err != nil || !slices.Contains(imports, module+stage) {
			t.Fatalf("go list %s: %v", stage, err)
		}
		for _, other := range stages {
			if other != stage {
				others = append(others, module+other)
			}
		}
		for _, imported := range imports {
			if slices.ContainsFunc(others, func(prefix string) bool { return strings.HasPrefix(imported, prefix) }) {
				t.Errorf("%s imports %s", stage, imported)
			}
		}
	}
}
