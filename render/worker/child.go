package worker

import (
	"encoding/gob"
	"errors"
	"fmt"
	"net/http"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"strconv"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/internal/yamldoc"
	"github.com/holdfast-gitops/holdfast/render/helm/engine"
)

// ServeIfChild serves builds and exits, if a Pool started this process.
func ServeIfChild(generator Generator) {
	memory, err := strconv.ParseInt(os.Getenv(childVariable), 10, 64)
	if err != nil {
		return
	}
	p := &parent{listen: gob.NewDecoder(os.Stdin), send: gob.NewEncoder(os.Stdout)}
	os.Stdout = os.Stderr // A stray print must not corrupt the protocol.
	http.DefaultTransport = noNetwork{}
	debug.SetMaxStack(64 << 20)
	debug.SetMemoryLimit(memory / 4 * 3)
	for message, parentID := p.receive(), os.Getppid(); ; {
		done := make(chan struct{})
		go guard(memory, parentID, done)
		var outcome toParent
		switch {
		case message.Chart != nil:
			outcome = finished(engine.Render(message.Chart, func(query engine.Query) ([]byte, error) {
				reply := p.ask(toParent{Op: opLookup, Query: query})
				return reply.Content, reply.err()
			}))
		case message.Generator != nil:
			outcome = finished(generate(p, generator, message.Generator))
		default:
			outcome = kustomize(p, message.Name)
		}
		if err := checkOutput(outcome.Objects); err != nil {
			outcome.Objects, outcome.Err = nil, err.Error()
		}
		close(done)
		shrink := time.AfterFunc(idleLife, debug.FreeOSMemory)
		message = p.ask(outcome)
		shrink.Stop()
	}
}

func finished(rendered engine.Rendered, err error) toParent {
	outcome := toParent{Op: opDone, Rendered: rendered}
	if err != nil {
		outcome.Objects, outcome.Err = nil, err.Error()
	}
	return outcome
}

// checkOutput keeps from the parent what it could not safely hold or decode.
func checkOutput(objects []manifest.Built) error {
	size := 0
	for _, o := range objects {
		if size += len(o.JSON); size > MaxOutput {
			return fmt.Errorf("it makes more than the limit of %d MiB; split it", MaxOutput>>20)
		}
		if err := yamldoc.CheckSize(o.Origin, o.JSON); err != nil {
			return err
		}
	}
	return nil
}

// guard ends a child whose build outgrows its limit or outlives its parent.
func guard(memory int64, parentID int, done <-chan struct{}) {
	sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	for tick := time.Tick(50 * time.Millisecond); ; {
		select {
		case <-done:
			return
		case <-tick:
		}
		if metrics.Read(sample); float64(sample[0].Value.Uint64()) > float64(memory) {
			os.Exit(exitOutOfMemory)
		}
		if os.Getppid() != parentID {
			os.Exit(0)
		}
	}
}

// parent is the child's end of the conversation. When that ends, so does the child.
type parent struct {
	listen *gob.Decoder
	send   *gob.Encoder
}

func (p *parent) ask(question toParent) toChild {
	if p.send.Encode(question) != nil {
		os.Exit(0)
	}
	return p.receive()
}

func (p *parent) receive() (message toChild) {
	if p.listen.Decode(&message) != nil {
		os.Exit(0)
	}
	return message
}

// ErrRemote is the error of a build that met a URL which its parent had not fetched.
var ErrRemote = errors.New("a URL is not fetched from within a plugin's configuration; name it in the kustomization itself")

type noNetwork struct{}

func (noNetwork) RoundTrip(*http.Request) (*http.Response, error) {
	return nil, ErrRemote
}
