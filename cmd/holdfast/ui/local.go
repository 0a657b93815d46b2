package ui

import (
	"context"
	"crypto/subtle"
	"net"
	"net/http"
	"sync/atomic"

	"github.com/holdfast-gitops/holdfast/cmd/holdfast/control"
	"github.com/holdfast-gitops/holdfast/internal/address"
)

// Local is the page of holdfast ui. Agent or Fleet may be nil.
type Local struct {
	Agent *Agent
	Fleet ReadFleet
	// Key must come with each change, since anyone on this machine can reach the page.
	Key string
}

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

// Serve serves the page until ctx ends.
func (l Local) Serve(ctx context.Context, listener net.Listener) error {
	mux, reports := http.NewServeMux(), &fleetServer{read: l.Fleet, hasAgent: l.Agent != nil}
	mux.Handle("GET /", http.FileServerFS(files))
	mux.HandleFunc("GET /fleet", func(w http.ResponseWriter, r *http.Request) { reports.serve(w, r, nil) })
	if l.Agent == nil {
		mux.Handle("GET /{$}", http.RedirectHandler("fleet.html", http.StatusFound))
		return serve(ctx, listener, onlyAsLocalhost(mux), func(context.Context) {})
	}
	o := &owner{Local: l, feed: newFeed(setting{HasFleet: l.Fleet != nil, Context: l.Agent.Context, Server: address.Redact(l.Agent.Client.Config.Host)}, l.Agent.First.ForTeam(), nil)}
	o.client.Store(l.Agent.Client)
	for pattern, route := range agentRoutes {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) { route(visit{o, w, r}) })
	}
	return serve(ctx, listener, onlyAsLocalhost(mux), o.follow)
}

// owner is the visitor of a Local page.
type owner struct {
	Local
	feed   *feed
	client atomic.Pointer[control.Client]
}

func (o *owner) sight(context.Context) (*control.Client, *feed) { return o.client.Load(), o.feed }
func (o *owner) stands() bool                                   { return true }
func (o *owner) name() string                                   { return "" }

func (o *owner) whyNotAct(r *http.Request) string {
	if o.Key == "" || subtle.ConstantTimeCompare([]byte(r.Header.Get("Holdfast-Key")), []byte(o.Key)) != 1 {
		return "to act, open the address with the key that holdfast ui has printed"
	}
	return ""
}

// follow outlasts refusals too, since a login may expire in the middle of an incident.
func (o *owner) follow(ctx context.Context) {
	see := func(view control.View) bool {
		o.feed.see(view)
		return false
	}
	for {
		if o.feed.lose(o.client.Load().Watch(ctx, control.Watcher{See: see, Lost: o.feed.lose})); !pause(ctx, ping) {
			return
		}
		if renewed, err := o.Agent.Reconnect(); err == nil {
			o.client.Store(renewed)
		}
	}
}

// onlyAsLocalhost refuses a request for any other host, which is how a web page would
// reach this one, by pointing its own name at loopback.
func onlyAsLocalhost(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !(address.Address{Host: r.Host}).IsLoopback() {
			http.Error(w, "this page is served only as localhost", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}
