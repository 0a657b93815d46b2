package render

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

// ErrNoSidecar is wrapped by the error of a render that needs a plugin, and has no sidecar for it.
var ErrNoSidecar = errors.New("no sidecar runs it here")

// FactPlugin is the kind of a Fact whose value is a digest of what a sidecar says of itself.
const FactPlugin = "plugin"

// Sidecars are the containers beside the agent that run plugins.
type Sidecars interface {
	// Names are those of the plugins that are meant to be there, whether they answer or not.
	Names() []string
	// Describe returns what one says of itself, and Call the output of one of its operations.
	Describe(ctx context.Context, plugin string) ([]byte, error)
	Call(ctx context.Context, plugin, operation string, request []byte) ([]byte, error)
}

// Plugin says which one renders a unit's folder, and with what.
type Plugin struct {
	Name       string
	Env        map[string]string
	Parameters json.RawMessage
}

// Plugins returns the names of those that have a sidecar.
func (o *outside) Plugins() []string {
	if o.Sidecars == nil {
		return nil
	}
	return o.Sidecars.Names()
}

// LacksSidecar returns the error for a plugin that is not among those.
func (o *outside) LacksSidecar(name string) error {
	return o.Doubt(fmt.Errorf("it needs the plugin %s, and %w", name, ErrNoSidecar))
}

// DescribePlugin returns what a sidecar says of itself.
func (o *outside) DescribePlugin(ctx context.Context, name string) ([]byte, error) {
	if !slices.Contains(o.Plugins(), name) {
		return nil, o.LacksSidecar(name)
	}
	description, err := o.Sidecars.Describe(ctx, name)
	if o.Doubt(err) == nil {
		o.note(Fact{Kind: FactPlugin, Name: name, Value: fmt.Sprintf("%.16x", sha256.Sum256(description))})
	}
	return description, err
}

// RestsOnPlugin reports whether the render has asked a sidecar.
func (in Inputs) RestsOnPlugin() bool {
	return slices.ContainsFunc(in.Facts, func(f Fact) bool { return f.Kind == FactPlugin })
}
