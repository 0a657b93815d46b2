// Package ui serves the status page. It only reads.
package ui

import (
	"cmp"
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/holdfast-gitops/holdfast/internal/above/control"
	"github.com/holdfast-gitops/holdfast/internal/above/fleet"
	"github.com/holdfast-gitops/holdfast/internal/below/address"
)

const (
	// pace is the least time between two updates of a page.
	pace = 250 * time.Millisecond
	// heartbeat also brings the windows and the agent's Lease up to date.
	heartbeat = 30 * time.Second
)

//go:embed page
var files embed.FS

// Page says what is shown. Either field may be nil.
type Page struct {
	Client *control.Client
	// Fleet reads the reports of all clusters. It is never called twice at once.
	Fleet func(context.Context) fleet.Reading
}

type server struct {
	client   *control.Client
	hasFleet bool

	mu      sync.Mutex
	view    control.View
	outage  string
	changed chan struct{}
}

// Serve serves the page until ctx ends.
func Serve(ctx context.Context, listener net.Listener, shown Page) error {
	client := shown.Client
	s := &server{client: client, hasFleet: shown.Fleet != nil, changed: make(chan struct{})}
	page, _ := fs.Sub(files, "page") // It is embedded.
	mux := http.NewServeMux()
	mux.Handle("GET /", http.FileServerFS(page))
	if client != nil {
		mux.HandleFunc("GET /events", s.serveEvents)
		mux.HandleFunc("GET /units/{name}", s.serveUnit)
	} else {
		mux.Handle("GET /{$}", http.RedirectHandler("fleet.html", http.StatusFound))
	}
	mux.Handle("GET /fleet", &fleetServer{read: shown.Fleet, hasAgent: client != nil})
	web := &http.Server{Handler: guarded(mux), ReadHeaderTimeout: 10 * time.Second}

	group, running := errgroup.WithContext(ctx)
	context.AfterFunc(running, func() { _ = web.Close() })
	group.Go(func() error { return web.Serve(listener) })
	group.Go(func() error {
		if client == nil {
			return nil
		}
		return client.Watch(running, func(v control.View) bool {
			s.update(func() { s.view, s.outage = v, "" })
			return false
		}, func(err error) { s.update(func() { s.outage = err.Error() }) })
	})
	if err := group.Wait(); ctx.Err() == nil {
		return err
	}
	return nil
}

// guarded refuses a request for any other host, which is how a web page would
// reach this one, by pointing its own name at loopback.
func guarded(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !(address.Address{Host: r.Host}).IsLoopback() {
			http.Error(w, "this page is served only as localhost", http.StatusForbidden)
			return
		}
		w.Header().Set("Content-Security-Policy", "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'")
		w.Header().Set("Cross-Origin-Resource-Policy", "same-origin")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}

func (s *server) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	close(s.changed)
	s.changed = make(chan struct{})
}

func (s *server) current() (view control.View, outage string, changed <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.view, s.outage, s.changed
}

func (s *server) serveEvents(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/event-stream")
	var stale string
	var checked time.Time
	for ctx := r.Context(); ctx.Err() == nil; {
		view, outage, changed := s.current()
		if outage == "" && time.Since(checked) >= heartbeat {
			stale, checked = s.client.Stale(ctx), time.Now()
		}
		shown := overviewOf(view, cmp.Or(outage, stale), time.Now())
		shown.HasFleet = s.hasFleet
		encoded, err := json.Marshal(shown)
		if err == nil {
			_, err = fmt.Fprintf(w, "data: %s\n\n", encoded)
		}
		if errors.Join(err, http.NewResponseController(w).Flush()) != nil {
			return
		}
		rested := time.After(pace)
		select {
		case <-changed:
			<-rested
		case <-time.After(heartbeat):
		case <-ctx.Done():
		}
	}
}

func (s *server) serveUnit(w http.ResponseWriter, r *http.Request) {
	view, _, _ := s.current()
	unit, err := view.Unit(r.PathValue("name"))
	if err != nil {
		http.Error(w, err.Error(), http.StatusNotFound)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(s.client.Detail(r.Context(), view, unit)) // The page has gone.
}
