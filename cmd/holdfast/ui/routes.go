package ui

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"github.com/holdfast-gitops/holdfast/cmd/holdfast/control"
	"github.com/holdfast-gitops/holdfast/object"
)

const (
	// readTimeout ends a read before the requests of a few tabs have used up the browser's connections.
	readTimeout = 15 * time.Second
	logLines    = 200
	// streamLife has a page connect again, and so meet its rate limit and its session's checks.
	streamLife = 10 * time.Minute
)

// visitor is whoever makes a request.
type visitor interface {
	// sight returns the client with the visitor's rights, and the records that those let them see.
	sight(context.Context) (*control.Client, *feed)
	// stands is false once a stream must end.
	stands() bool
	// whyNotAct returns "" if a request may change something.
	whyNotAct(*http.Request) string
	// name is empty where there is no login.
	name() string
}

// visit is one request about the agent.
type visit struct {
	visitor
	http.ResponseWriter
	request *http.Request
}

// agentRoutes are all that tell of the cluster, or change it.
var agentRoutes = map[string]func(visit){
	"GET /events":                                     visit.events,
	"GET /me":                                         visit.me,
	"GET /units/{name}":                               aboutUnit(unitVisit.detail),
	"GET /units/{name}/actions":                       aboutUnit(unitVisit.actions),
	"POST /units/{name}/actions/{verb}":               aboutUnit(unitVisit.act),
	"GET /units/{name}/manifest":                      aboutUnit(unitVisit.manifest),
	"GET /units/{name}/logs/{namespace}/{pod}":        aboutUnit(unitVisit.logs),
	"GET /units/{name}/logs/{namespace}/{pod}/follow": aboutUnit(unitVisit.followLog),
}

func (v visit) me() {
	answer(v, struct {
		Name string `json:"name,omitempty"`
	}{v.name()})
}

func (v visit) events() {
	v.Header().Set("Content-Type", "text/event-stream")
	v.Header().Set("X-Accel-Buffering", "no")
	ctx, cancel := context.WithTimeout(v.request.Context(), streamLife)
	defer cancel()
	var sent []byte
	for ctx.Err() == nil && v.stands() {
		_, f := v.sight(ctx)
		f.read(ctx)
		encoded, outdated := f.overview()
		event := [][]byte{[]byte("event: ping\ndata: {}\n\n")}
		if !bytes.Equal(encoded, sent) {
			event, sent = [][]byte{[]byte("data: "), encoded, []byte("\n\n")}, encoded
		}
		if !v.send(event...) {
			return
		}
		rested := time.After(pace + time.Second*time.Duration(len(encoded))/paceBytes)
		select {
		case <-outdated:
			<-rested
		case <-time.After(ping):
		case <-ctx.Done():
		}
	}
	if v.stands() {
		v.send([]byte("event: renew\ndata: {}\n\n"))
	}
}

// send reports whether the page is still there, and reads.
func (v visit) send(parts ...[]byte) bool {
	controller := http.NewResponseController(v.ResponseWriter)
	err := controller.SetWriteDeadline(time.Now().Add(time.Minute))
	for i := 0; err == nil && i < len(parts); i++ {
		_, err = v.Write(parts[i])
	}
	return err == nil && controller.Flush() == nil
}

// unitVisit is a visit about a unit whose record the visitor may read.
type unitVisit struct {
	visit
	*sight
	client *control.Client
	unit   control.Status
}

func aboutUnit(serve func(unitVisit, context.Context) error) func(visit) {
	return func(v visit) {
		ctx, cancel := context.WithTimeout(v.request.Context(), readTimeout)
		defer cancel()
		client, f := v.sight(ctx)
		now := f.read(ctx)
		unit, err := now.view.Unit(v.request.PathValue("name"))
		if err == nil {
			err = serve(unitVisit{v, now, client, unit}, ctx)
		}
		if err == nil {
			return
		}
		status := http.StatusNotFound
		if errors.Is(err, control.ErrStale) {
			status = http.StatusConflict
		} else if v.request.Method == http.MethodPost {
			status = http.StatusForbidden
		}
		http.Error(v, err.Error(), status)
	}
}

func (v unitVisit) detail(ctx context.Context) error {
	inventory := control.Inventory{Objects: []control.Object{}, Unseen: []string{"its objects, since the cluster cannot be read"}}
	if v.outage == nil {
		inventory = v.client.Inventory(ctx, v.view, v.unit)
	}
	detail := v.view.Detail(v.unit, inventory)
	detail.Message, detail.Problems, detail.Notes = v.view.InContext(detail.Message), v.inContext(detail.Problems), v.inContext(detail.Notes)
	answer(v, detail)
	return nil
}

func (v unitVisit) inContext(texts []string) (all []string) {
	for _, text := range texts {
		all = append(all, v.view.InContext(text))
	}
	return all
}

func (v unitVisit) actions(ctx context.Context) error {
	all, err := v.client.Actions(ctx, v.view, v.unit.Name)
	if err != nil {
		return err
	}
	for i := range all {
		all[i].Refusal = cmp.Or(v.whyNotAct(v.request), all[i].Refusal)
	}
	answer(v, all)
	return nil
}

func (v unitVisit) act(ctx context.Context) error {
	if refusal := v.whyNotAct(v.request); refusal != "" {
		return errors.New(refusal)
	}
	var asked struct{ Token, Reason string }
	if err := json.NewDecoder(http.MaxBytesReader(v, v.request.Body, 8<<10)).Decode(&asked); err != nil {
		return errors.New("the request is not valid")
	}
	err := v.client.Act(ctx, v.view, v.unit.Name, v.request.PathValue("verb"), asked.Token, asked.Reason)
	if err == nil {
		v.WriteHeader(http.StatusNoContent)
	}
	return err
}

func (v unitVisit) manifest(ctx context.Context) error {
	query := v.request.URL.Query()
	text, err := v.client.Manifest(ctx, v.unit.Name, object.ID{Group: query.Get("group"), Kind: query.Get("kind"), Namespace: query.Get("namespace"), Name: query.Get("name")})
	if err == nil {
		answer(v, struct {
			Text string `json:"text"`
		}{text})
	}
	return err
}

// logs serves only a unit's own pods, since anyone on this machine can ask holdfast ui.
func (v unitVisit) logs(ctx context.Context) error {
	if v.outage != nil {
		return v.outage
	}
	objects := v.client.Inventory(ctx, v.view, v.unit).Objects
	logs, err := v.client.LogsOfPod(ctx, objects, v.request.PathValue("namespace"), v.request.PathValue("pod"), logLines)
	if err == nil {
		answer(v, logs)
	}
	return err
}

func (v unitVisit) followLog(ctx context.Context) error {
	objects, r := v.client.Inventory(ctx, v.view, v.unit).Objects, v.request
	following, cancel := context.WithTimeout(r.Context(), streamLife)
	defer cancel()
	stream, err := v.client.FollowLog(following, objects, r.PathValue("namespace"), r.PathValue("pod"), r.URL.Query().Get("container"), logLines) //nolint:contextcheck // It outlasts a read.
	if err != nil {
		return err
	}
	defer func() { _ = stream.Close() }()
	v.Header().Set("Content-Type", "text/plain; charset=utf-8")
	v.Header().Set("X-Accel-Buffering", "no")
	for chunk := make([]byte, 32<<10); err == nil; {
		var n int
		if n, err = stream.Read(chunk); !v.stands() || !v.send(chunk[:n]) {
			break
		}
	}
	return nil
}

func answer[T any](w http.ResponseWriter, value T) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value) // The page has gone.
}
