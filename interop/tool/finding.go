package tool

import "github.com/holdfast-gitops/holdfast/object"

// Level says what a Finding means for a switch.
type Level string

// The values of Level, the gravest first.
const (
	Blocks  Level = "blocks"
	Lost    Level = "lost"
	Differs Level = "differs"
)

// Finding is one thing to know before a switch. Its Text says what to do.
type Finding struct {
	Level Level  `json:"level"`
	Code  string `json:"code"`
	Unit  string `json:"unit"`
	File  string `json:"file"`
	Line  int    `json:"line"`
	Text  string `json:"text"`
	// Manifest is a file to commit.
	Manifest string `json:"manifest,omitempty"`
	// Sidecar is one that the agent's pod needs.
	Sidecar *Sidecar `json:"-"`
}

// Sidecar runs a plugin whose file is a key of a ConfigMap. Those two are empty if the file has not been found.
type Sidecar struct{ Plugin, ConfigMap, Key string }

// WebhookAddress stands for that of the agent's webhook in a Text.
const WebhookAddress = "WEBHOOK_ADDRESS"

// These Codes have a bearing on how the agent is installed.
const (
	CodeWebhook = "Webhook"
	CodePlugin  = "Plugin"
)

// At returns it with a place.
func (f Finding) At(at object.Position) Finding {
	f.File, f.Line = at.File, at.Line
	return f
}
