package parse

import (
	"encoding/base64"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/object"
)

// WithMetadata returns a manifest with more labels and annotations.
func WithMetadata(m object.Manifest, labels, annotations map[string]string) []byte {
	value, _ := DecodeJSON(m.JSON) // A render made it, and has checked that it has metadata.
	fields, _ := value.(map[string]any)
	metadata, _ := fields["metadata"].(map[string]any)
	for key, more := range map[string]map[string]string{"labels": labels, "annotations": annotations} {
		own, _ := metadata[key].(map[string]any)
		for name, text := range more {
			if own == nil {
				own = map[string]any{}
			}
			own[name], metadata[key] = text, own
		}
	}
	encoded, _ := json.Marshal(fields) // It came from JSON.
	return encoded
}

// Rename replaces names wherever they stand. Each must have a part that nothing else has, such as a hash.
func Rename(manifests []object.Manifest, names map[string]string) {
	if len(names) == 0 {
		return
	}
	var pairs []string
	// One name may begin another.
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(names))) {
		pairs = append(pairs, name, names[name])
	}
	replacer := strings.NewReplacer(pairs...)
	for i, m := range manifests {
		manifests[i].ID.Name, manifests[i].JSON = replacer.Replace(m.ID.Name), []byte(replacer.Replace(string(m.JSON)))
	}
}

// EditSecret changes the decoded values in a Secret's data. Planning reports one that is no base64.
func EditSecret(fields map[string]any, edit func(key string, value []byte) ([]byte, error)) error {
	if fields["kind"] != "Secret" || fields["apiVersion"] != "v1" {
		return nil
	}
	data, _ := fields["data"].(map[string]any)
	for _, key := range slices.Sorted(maps.Keys(data)) {
		encoded, _ := data[key].(string)
		value, undecodable := base64.StdEncoding.DecodeString(encoded)
		if undecodable != nil {
			continue
		}
		edited, err := edit(key, value)
		if err != nil {
			return err
		}
		if !slices.Equal(edited, value) {
			data[key] = wrapped(base64.StdEncoding.EncodeToString(edited))
		}
	}
	return nil
}

// wrapped breaks long base64 into lines as kustomize does, since the hash covers that.
func wrapped(encoded string) string {
	const width = 70
	if len(encoded) <= width {
		return encoded
	}
	var lines strings.Builder
	for line := range slices.Chunk([]byte(encoded), width) {
		lines.WriteString(string(line) + "\n")
	}
	return lines.String()
}
