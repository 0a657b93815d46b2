package worker

import (
	"context"
	"encoding/json"

	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/render/helm/engine"
)

// Search asks for the folders or the files of a repository that match a pattern.
type Search struct {
	URL, Revision, Pattern string
	ForFiles               bool
}

// Found has each name with its content, which for a folder is empty.
type Found map[string][]byte

// Generator evaluates another tool's templates, and returns the declarations that they make.
type Generator func(settings json.RawMessage, search func(Search) (Found, error)) ([][]byte, error)

// Generate runs the Generator that the worker was started with.
func (c *Client) Generate(ctx context.Context, name string, settings json.RawMessage, search func(Search) (Found, error)) ([]manifest.Built, error) {
	built, err := c.run(ctx, name, toChild{Generator: settings}, func(question toParent) (reply toChild, err error) {
		reply.Found, err = search(question.Search)
		return reply, err
	})
	return built.Objects, err
}

func generate(p *parent, generator Generator, settings json.RawMessage) (outcome engine.Rendered, err error) {
	declarations, err := generator(settings, func(search Search) (Found, error) {
		reply := p.Ask(toParent{Op: opSearch, Search: search})
		return reply.Found, reply.err()
	})
	for _, declaration := range declarations {
		outcome.Objects = append(outcome.Objects, manifest.Built{JSON: declaration})
	}
	return outcome, err
}
