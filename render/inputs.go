package render

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/files"
)

// rendererVersion is part of every digest. Raise it with any change that can
// render the same files differently, an upgrade of kustomize included.
const rendererVersion = 1

// Inputs is a render's read set: all that its outcome depends on.
type Inputs struct {
	// Files are the names that the render looked for, whether it found them or not.
	Files []string `json:"files,omitempty"`
	// Folders are the folders that it searched for manifests.
	Folders []string `json:"folders,omitempty"`
	// Digest covers their content, the unit's settings and the renderer's version.
	Digest string `json:"digest"`
}

// Unchanged reports whether rendering unit from tree would repeat the render
// that had these inputs. It is false for the zero Inputs, and on any doubt.
func (in Inputs) Unchanged(tree Tree, unit Unit) bool {
	now, err := newInputs(files.NewReader(tree), unit, in.Files, in.Folders)
	return err == nil && now.Digest == in.Digest
}

func newInputs(reader *files.Reader, unit Unit, names, folders []string) (Inputs, error) {
	var text strings.Builder
	fmt.Fprintf(&text, "%d %q\n", rendererVersion, unit)
	for _, name := range names {
		description, err := reader.Describe(name)
		if err != nil {
			return Inputs{}, err
		}
		fmt.Fprintf(&text, "%q %s\n", name, description)
	}
	for _, folder := range folders {
		entries, err := candidates(reader, unit, folder)
		if err != nil {
			return Inputs{}, err
		}
		fmt.Fprintf(&text, "%q %q\n", folder, entries)
	}
	sum := sha256.Sum256([]byte(text.String()))
	return Inputs{Files: names, Folders: folders, Digest: hex.EncodeToString(sum[:])}, nil
}
