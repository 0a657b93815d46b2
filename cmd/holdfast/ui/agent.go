package ui

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/holdfast-gitops/holdfast/cmd/holdfast/control"
	"github.com/holdfast-gitops/holdfast/internal/address"
)

const (
	// pace is the least time between two updates of a page.
	pace = 250 * time.Millisecond
	// ping tells a page that its silence means no news, and brings the windows up to date.
	ping = 3 * time.Second
	// readTimeout ends a read before the requests of a few tabs have used up the browser's connections.
	readTimeout = 15 * time.Second
	logLines    = 200
)

// Agent is the one that the page is about.
type Agent struct {
	Client *control.Client
	// First is shown until the records have been read again.
	First control.View
	// Reconnect reads the kubeconfig again, in which the user may have renewed credentials.
	Reconnect func() (*control.Client, error)
	// Context is the kubeconfig's name for the cluster.
	Context string
}

type agentServer struct {
	agent    Agent
	hasFleet bool

	mu  sync.Mutex
	now sight
}

// sight is the agent as it was last seen.
type sight struct {
	client *control.Client
	view   control.View
	// outage is set while the cluster cannot be read.
	outage error
	// outdated is closed once there is a newer sight.
	outdated chan struct{}
}

func newAgentServer(agent Agent, hasFleet bool) *agentServer {
	return &agentServer{agent: agent, hasFleet: hasFleet, now: sight{client: agent.Client, view: agent.First, outdated: make(chan struct{})}}
}

func (s *agentServer) current() sight {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.now
}

func (s *agentServer) update(next sight) {
	s.mu.Lock()
	defer s.mu.Unlock()
	close(s.now.outdated)
	s.now, s.now.outdated = next, make(chan struct{})
}

// follow outlasts refusals too, since a login may expire in the middle of an incident.
func (s *agentServer) follow(ctx context.Context) error {
	client := s.agent.Client
	lost := func(err error) {
		view := s.current().view
		view.Heartbeat = control.Unfelt(err)
		s.update(sight{client: client, view: view, outage: err})
	}
	see := func(view control.View) bool {
		s.update(sight{client: client, view: view})
		return false
	}
	for {
		lost(client.Watch(ctx, control.Watcher{See: see, Lost: lost}))
		select {
		case <-time.After(ping):
		case <-ctx.Done():
			return ctx.Err()
		}
		if renewed, err := s.agent.Reconnect(); err == nil {
			client = renewed
		}
	}
}

func (s *agentServer) serveEvents(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/event-stream")
	var sent []byte
	for ctx := r.Context(); ctx.Err() == nil; {
		now := s.current()
		shown := overviewOf(now.view, time.Now())
		shown.HasFleet, shown.Context, shown.Server = s.hasFleet, s.agent.Context, address.Redact(now.client.Config.Host)
		encoded, err := json.Marshal(shown)
		if err != nil {
			return
		}
		event := "event: ping\ndata: {}\n\n"
		if !bytes.Equal(encoded, sent) {
			event, sent = "data: "+string(encoded)+"\n\n", encoded
		}
		if _, err := io.WriteString(w, event); err != nil || http.NewResponseController(w).Flush() != nil {
			return
		}
		rested := time.After(pace)
		select {
		case <-now.outdated:
			<-rested
		case <-time.After(ping):
		case <-ctx.Done():
		}
	}
}

func (s *agentServer) serveUnit(w http.ResponseWriter, r *http.Request) {
	now := s.current()
	unit, err := now.view.Unit(r.PathValue("name"))
	if err != nil {
		http.Error(w, err.Error(), http.StatusNotFound)
		return
	}
	ctx, cancel := context.WithTimeout(r.Context(), readTimeout)
	defer cancel()
	inventory := control.Inventory{Objects: []control.Object{}, Unseen: []string{"its objects, since the cluster cannot be read"}}
	if now.outage == nil {
		inventory = now.client.Inventory(ctx, now.view, unit)
	}
	answer(w, now.view.Detail(unit, inventory))
}

// serveLogs serves only a unit's own pods, since anyone on this machine can ask.
func (s *agentServer) serveLogs(w http.ResponseWriter, r *http.Request) {
	now := s.current()
	unit, err := now.view.Unit(r.PathValue("name"))
	if err := cmp.Or(now.outage, err); err != nil {
		http.Error(w, err.Error(), http.StatusNotFound)
		return
	}
	ctx, cancel := context.WithTimeout(r.Context(), readTimeout)
	defer cancel()
	objects := now.client.Inventory(ctx, now.view, unit).Objects
	logs, err := now.client.LogsOfPod(ctx, objects, r.PathValue("namespace"), r.PathValue("pod"), logLines)
	if err != nil {
		http.Error(w, err.Error(), http.StatusNotFound)
		return
	}
	answer(w, logs)
}

func answer[T any](w http.ResponseWriter, value T) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value) // The page has gone.
}
