package worker

import (
	"context"
	"errors"
	"fmt"

	"github.com/holdfast-gitops/holdfast/internal/isolate"
	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/render/helm/engine"
	"github.com/holdfast-gitops/holdfast/render/vars"
)

// ErrAborted is wrapped by the error of a build that did not run to its end.
var ErrAborted = isolate.ErrAborted

// Files is what a build may read. Names are relative to the repository's root.
type Files interface {
	Resolve(name string) (resolved string, isDir bool, err error)
	Read(name string) ([]byte, error)
}

// Client runs the builds of one render, one at a time.
type Client struct {
	Limits
	pool  *Pool
	share *share
	// isLarge is set if the render has the Pool's turn for large ones, which comes with a worker.
	isLarge bool
	// isOutgrown is set once the render has passed its Limits.
	isOutgrown bool
}

// PassSize notes that the render has passed its Size. The error completes a sentence such as "it reads".
func (c *Client) PassSize() error {
	c.isOutgrown = true
	return fmt.Errorf("more than the limit of %d MiB; split it, or give the agent more memory", c.Size>>20)
}

// Kustomize builds the kustomization in dir.
func (c *Client) Kustomize(ctx context.Context, dir string, files Files) ([]manifest.Built, error) {
	built, err := c.run(ctx, "kustomization "+dir, toChild{Name: dir}, func(question toParent) (reply toChild, err error) {
		if question.Op == opResolve {
			reply.Name, reply.IsDir, err = files.Resolve(question.Name)
		} else {
			reply.Content, err = files.Read(question.Name)
		}
		return reply, err
	})
	return built.Objects, err
}

// Helm renders a chart. lookup returns an object or a list as JSON, or nothing.
// With an error, the result still says which APIs the chart asked about.
func (c *Client) Helm(ctx context.Context, chart engine.Chart, lookup func(engine.Query) ([]byte, error)) (engine.Rendered, error) {
	built, err := c.run(ctx, "release "+chart.Namespace+"/"+chart.Release, toChild{Chart: &chart}, func(question toParent) (reply toChild, err error) {
		reply.Content, err = lookup(question.Query)
		return reply, err
	})
	return built.Rendered, err
}

// Envsubst substitutes in JSON documents. A result has a fault in place of its document, and is then the last.
func (c *Client) Envsubst(ctx context.Context, name string, set vars.Set, documents [][]byte) ([]vars.Substituted, error) {
	built, err := c.run(ctx, "variables "+name, toChild{Substitution: &substitution{Set: set, Documents: documents}}, nil)
	return built.Substituted, err
}

func (c *Client) run(ctx context.Context, name string, first toChild, answer func(question toParent) (toChild, error)) (toParent, error) {
	if !c.isLarge {
		leave, err := c.pool.enter(ctx, c.share, name)
		if err != nil {
			return toParent{}, err
		}
		defer leave()
	}
	first.MaxOutput, first.IsLarge = c.Size, c.isLarge
	outcome, err := build.Call(ctx, c.pool.children, isolate.Limits{Time: buildTime, Memory: int64(c.Memory)}, first, func(question toParent) toChild {
		reply, err := answer(question)
		if err != nil {
			reply.Err = err.Error()
		}
		return reply
	})
	switch {
	case err != nil:
		c.isOutgrown = c.isOutgrown || errors.Is(err, isolate.ErrMemory)
		return toParent{}, err
	case outcome.IsTooLarge:
		return toParent{}, fmt.Errorf("it makes %w", c.PassSize())
	case outcome.Err == ErrRemote.Error():
		return toParent{}, ErrRemote
	case outcome.Err != "":
		return outcome, errors.New(outcome.Err)
	}
	return outcome, nil
}
