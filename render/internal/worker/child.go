package worker

import (
	"encoding/gob"
	"errors"
	"net/http"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"strconv"
	"time"
)

// ServeIfChild serves builds and exits, if a Pool started this process.
func ServeIfChild() {
	memory, err := strconv.ParseInt(os.Getenv(childVariable), 10, 64)
	if err != nil {
		return
	}
	p := &parent{listen: gob.NewDecoder(os.Stdin), send: gob.NewEncoder(os.Stdout)}
	os.Stdout = os.Stderr // A stray print must not corrupt the protocol.
	http.DefaultTransport = noNetwork{}
	debug.SetMaxStack(64 << 20)
	debug.SetMemoryLimit(memory / 4 * 3)
	go guard(memory, os.Getppid())
	for message := p.receive(); ; {
		if message.Chart != nil {
			message = p.ask(helm(p, message.Chart))
		} else {
			message = p.ask(kustomize(p, message.Name))
		}
	}
}

// guard ends a child that outgrows its limit or outlives its parent.
func guard(memory int64, parentID int) {
	sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	for range time.Tick(50 * time.Millisecond) {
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
