// Package ui serves the page: to one person on loopback with their kubeconfig, or to many, who log in.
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
)

//go:embed page
var embedded embed.FS

var files, _ = fs.Sub(embedded, "page")

// ReadFleet reads the reports of all clusters. It is never called twice at once.
type ReadFleet func(context.Context) fleet.Reading

// serve runs a handler and some work beside it, until ctx ends.
func serve(ctx context.Context, listener net.Listener, handler http.Handler, beside func(context.Context)) error {
	web := &http.Server{Handler: withHeaders(http.NewCrossOriginProtection().Handler(handler)), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10}
	group, running := errgroup.WithContext(ctx)
	context.AfterFunc(running, func() { _ = web.Close() })
	group.Go(func() error { return web.Serve(listener) })
	group.Go(func() error {
		beside(running)
		return nil
	})
	if err := group.Wait(); ctx.Err() == nil {
		return err
	}
	return nil
}

func withHeaders(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; object-src 'none'; require-trusted-types-for 'script'")
		w.Header().Set("Cross-Origin-Resource-Policy", "same-origin")
		w.Header().Set("Referrer-Policy", "same-origin")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}
