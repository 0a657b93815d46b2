package desired

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/holdfast-gitops/holdfast/object"
)

// Declaration is a manifest that declares a unit, or something that one needs. Stores keep it.
type Declaration struct {
	ID   object.ID       `json:"id"`
	At   object.Position `json:"at"`
	JSON json.RawMessage `json:"manifest"`
	// Secrets are the texts in it that were decrypted or read from a Secret.
	Secrets []string `json:"secrets,omitempty"`
}

// Says reports whether two declarations say the same, wherever they stand.
func (d Declaration) Says(other Declaration) bool {
	return d.ID == other.ID && bytes.Equal(d.JSON, other.JSON)
}

// AreSame reports whether two lists of declarations are.
func AreSame(a, b []Declaration) bool {
	return slices.EqualFunc(a, b, func(a, b Declaration) bool { return a.Says(b) && a.At == b.At })
}
