package parity

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"sigs.k8s.io/yaml"
)

// recording is what a real tool has made of a scenario.
type recording struct {
	// Scenario is a digest of what the tool was given.
	Scenario string        `json:"scenario"`
	Steps    []observation `json:"steps"`
}

func (s *suite) digestOf(sc scenario) string {
	parts := []any{s.installed, s.root, sc}
	if len(s.plugins) > 0 {
		parts = append(parts, s.plugins)
	}
	encoded, _ := json.Marshal(parts) // These types always encode.
	return fmt.Sprintf("%.6x", sha256.Sum256(encoded))
}

func (s *suite) file() string { return filepath.Join("testdata", s.tool+"-"+s.name+".yaml") }

// recordings are by the scenario's name.
func (s *suite) recordings(t *testing.T) (all map[string]recording) {
	content, err := os.ReadFile(s.file())
	must(t, err)
	must(t, yaml.UnmarshalStrict(content, &all))
	return all
}
