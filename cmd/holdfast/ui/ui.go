// Package ui serves the status page. It only reads.
package ui

import (
	"context"
	"embed"
	"io/fs"
	"net"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/holdfast-gitops/holdfast/agent/promotion/fleet"
	"github.com/holdfast-gitops/holdfast/internal/address"
)

//go:embed page
var files embed.FS

// Page says what is shown. Either field may be nil.
type Page struct {
	Agent *Agent
	// Fleet reads the reports of all clusters. It is never called twice at once.
	Fleet func(context.Context) fleet.Reading
}

// Serve serves the page until ctx ends.
func Serve(ctx context.Context, listener net.Listener, shown Page) error {
	page, _ := fs.Sub(files, "page") // It is embedded.
	mux := http.NewServeMux()
	mux.Handle("GET /", http.FileServerFS(page))
	var agent *agentServer
	if shown.Agent != nil {
		agent = newAgentServer(*shown.Agent, shown.Fleet != nil)
		mux.HandleFunc("GET /events", agent.serveEvents)
		mux.HandleFunc("GET /units/{name}", agent.serveUnit)
		mux.HandleFunc("GET /units/{name}/logs/{namespace}/{pod}", agent.serveLogs)
	} else {
		mux.Handle("GET /{$}", http.RedirectHandler("fleet.html", http.StatusFound))
	}
	mux.Handle("GET /fleet", &fleetServer{read: shown.Fleet, hasAgent: agent != nil})
	web := &http.Server{Handler: guarded(mux), ReadHeaderTimeout: 10 * time.Second}

	group, running := errgroup.WithContext(ctx)
	context.AfterFunc(running, func() { _ = web.Close() })
	group.Go(func() error { return web.Serve(listener) })
	if agent != nil {
		group.Go(func() error { return agent.follow(running) })
	}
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
