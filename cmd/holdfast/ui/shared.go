package ui

import (
	"context"
	"html/template"
	"io"
	"maps"
	"net"
	"net/http"
	"strings"

	"k8s.io/client-go/rest"

	"github.com/holdfast-gitops/holdfast/cmd/holdfast/control"
	"github.com/holdfast-gitops/holdfast/cmd/holdfast/ui/login"
)

// Shared is the page of holdfast serve.
type Shared struct {
	// Config has the page's own account, which is used only to impersonate.
	Config           *rest.Config
	Namespace, Agent string
	Gate             *login.Gate
	// Fleet may be nil.
	Fleet ReadFleet
}

// Serve serves the page until ctx ends.
func (s Shared) Serve(ctx context.Context, listener net.Listener) error {
	crowd := newCrowd(ctx, s)
	inside, reports := http.NewServeMux(), &fleetServer{read: s.Fleet, hasAgent: true}
	routes := maps.Clone(agentRoutes)
	routes["GET /"] = func(v visit) { http.FileServerFS(files).ServeHTTP(v, v.request) }
	routes["GET /fleet"] = func(v visit) {
		_, f := v.sight(v.request.Context())
		reports.serve(v, v.request, &f.read(v.request.Context()).view)
	}
	for pattern, route := range routes {
		inside.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) { s.admit(w, r, crowd, route) })
	}
	inside.HandleFunc("POST /logout", func(w http.ResponseWriter, r *http.Request) {
		if session, ok := s.Gate.SessionOf(r); ok {
			s.Gate.End(w, session)
		}
		w.WriteHeader(http.StatusNoContent)
	})
	inside.HandleFunc("GET /login", func(w http.ResponseWriter, r *http.Request) { refuse(w, s.Gate.Begin(w, r, "/")) })
	inside.HandleFunc("GET /login/callback", func(w http.ResponseWriter, r *http.Request) { refuse(w, s.Gate.Finish(w, r)) })
	inside.HandleFunc("GET /login/over", func(w http.ResponseWriter, _ *http.Request) { tell(w, http.StatusOK, "You are logged out.") })
	inside.HandleFunc("GET /login/page.css", func(w http.ResponseWriter, r *http.Request) { http.ServeFileFS(w, r, files, "page.css") })

	return serve(ctx, listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/healthz":
			_, _ = io.WriteString(w, "ok\n") // The kubelet has gone.
		case !strings.EqualFold(r.Host, s.Gate.Host()):
			http.Error(w, "this page is served only as "+s.Gate.Host(), http.StatusMisdirectedRequest)
		default:
			inside.ServeHTTP(w, r)
		}
	}), crowd.followAll)
}

// admit lets a request through that has a session, and is within its person's limits.
func (s Shared) admit(w http.ResponseWriter, r *http.Request, c *crowd, route func(visit)) {
	session, ok := s.Gate.SessionOf(r)
	if !ok {
		if r.Method == http.MethodGet && (r.URL.Path == "/" || r.URL.Path == "/fleet.html") {
			refuse(w, s.Gate.Begin(w, r, r.URL.RequestURI()))
		} else {
			http.Error(w, "your session has ended; load the page again", http.StatusUnauthorized)
		}
		return
	}
	p, leave, err := c.enter(session.Identity)
	if err != nil {
		w.Header().Set("Retry-After", "2")
		http.Error(w, err.Error(), http.StatusTooManyRequests)
		return
	}
	defer leave()
	route(visit{guest{p, session, s.Gate}, w, r})
}

// guest is a person in one session.
type guest struct {
	*person
	session login.Session
	gate    *login.Gate
}

func (g guest) sight(ctx context.Context) (*control.Client, *feed) { return g.client, g.feed(ctx) }

func (g guest) stands() bool                 { return g.gate.Stands(g.session) }
func (g guest) name() string                 { return g.session.Name }
func (guest) whyNotAct(*http.Request) string { return "" }

var notice = template.Must(template.New("").Parse(`<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>Holdfast</title><link rel="stylesheet" href="/login/page.css">
<section class="notice"><h1>Holdfast</h1><p>{{.}}</p><p><a href="/login">Log in</a></p></section>
`))

func tell(w http.ResponseWriter, status int, text string) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_ = notice.Execute(w, text) // The browser has gone.
}

func refuse(w http.ResponseWriter, err error) {
	if err != nil {
		tell(w, http.StatusForbidden, "You are not logged in, since "+err.Error()+".")
	}
}
