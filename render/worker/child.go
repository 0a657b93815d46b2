package worker

import (
	"encoding/gob"
	"errors"
	"net/http"

	"github.com/holdfast-gitops/holdfast/internal/isolate"
	"github.com/holdfast-gitops/holdfast/internal/yamldoc"
	"github.com/holdfast-gitops/holdfast/render/helm/engine"
)

// parent is the child's end of the conversation.
type parent = isolate.Parent[toChild, toParent]

var build = isolate.Register("build", serve)

// ServeIfChild serves calls and exits, if this process is a worker.
func ServeIfChild() {
	isolate.ServeIfChild(func() { http.DefaultTransport = noNetwork{} })
}

func serve(p *parent, message toChild) (outcome toParent) {
	// What a large build has taken is given back at once.
	if message.IsLarge {
		p.Retire()
	}
	switch {
	case message.Chart != nil:
		outcome = finished(engine.Render(message.Chart, func(query engine.Query) ([]byte, error) {
			reply := p.Ask(toParent{Op: opLookup, Query: query})
			return reply.Content, reply.err()
		}))
	case message.Evaluator != "":
		outcome = finished(evaluate(p, message))
	case message.Substitution != nil:
		outcome.Substituted = message.Substitution.Set.EnvsubstAll(message.Substitution.Documents)
	default:
		outcome = kustomize(p, message.Name)
	}
	return bounded(outcome, message.MaxOutput)
}

func finished(rendered engine.Rendered, err error) toParent {
	outcome := toParent{Rendered: rendered}
	if err != nil {
		outcome.Objects, outcome.Err = nil, err.Error()
	}
	return outcome
}

// maxErrorLength is far above any that explains something. A template can fail with a text of its own.
const maxErrorLength = 1 << 20

// bounded keeps from the parent what it could not safely hold or decode.
func bounded(outcome toParent, limit int) toParent {
	if len(outcome.Err) > maxErrorLength {
		return toParent{Err: "it fails with a message that is too long to show"}
	}
	var size byteCounter
	_ = gob.NewEncoder(&size).Encode(outcome) // A counter takes everything.
	if int(size) > limit {
		return toParent{IsTooLarge: true}
	}
	for _, o := range outcome.Objects {
		if err := yamldoc.CheckSize(o.Origin, o.JSON); err != nil {
			outcome.Objects, outcome.Err = nil, err.Error()
			break
		}
	}
	return outcome
}

type byteCounter int

func (c *byteCounter) Write(p []byte) (int, error) {
	*c += byteCounter(len(p))
	return len(p), nil
}

// ErrRemote is the error of a build that met a URL which its parent had not fetched.
var ErrRemote = errors.New("a URL is not fetched from within a plugin's configuration; name it in the kustomization itself")

type noNetwork struct{}

func (noNetwork) RoundTrip(*http.Request) (*http.Response, error) {
	return nil, ErrRemote
}
