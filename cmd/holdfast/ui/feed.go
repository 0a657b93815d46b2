package ui

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/holdfast-gitops/holdfast/cmd/holdfast/control"
)

const (
	// pace is the least time between two updates of a page. A large overview waits a second more for each paceBytes.
	pace      = 250 * time.Millisecond
	paceBytes = 1 << 20
	// ping tells a page that its silence means no news, and brings the windows up to date.
	ping = 3 * time.Second
)

// feed is an agent as some people may see it. It makes one overview for all their pages.
type feed struct {
	// setting is what the overview says beside the records.
	setting setting

	mu  sync.Mutex
	now *sight
}

type setting struct {
	HasFleet bool `json:"hasFleet,omitempty"`
	// Context and Server say which cluster this is.
	Context string `json:"context,omitempty"`
	Server  string `json:"server"`
}

// sight is the agent as it was last seen.
type sight struct {
	view control.View
	// outage is set while the cluster cannot be read.
	outage error
	// outdated is closed once there is a newer sight.
	outdated chan struct{}

	encoded   []byte
	encodedAt time.Time
}

var errUnread = errors.New("the records have not been read yet")

func newFeed(s setting, first control.View, outage error) *feed {
	return &feed{setting: s, now: &sight{view: first, outage: outage, outdated: make(chan struct{})}}
}

func (f *feed) current() *sight {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.now
}

func (f *feed) see(view control.View) { f.update(view.ForTeam(), nil) }

// lose keeps the last records through an outage. Whoever has lost the right to them loses them too.
func (f *feed) lose(err error) {
	view := f.current().view
	if apierrors.IsForbidden(err) {
		view = control.View{Namespace: view.Namespace, Agent: control.Status{Name: view.Agent.Name}, Scope: control.OwnRecords}
	}
	view.Heartbeat = control.Unfelt(err)
	f.update(view, err)
}

func (f *feed) update(view control.View, outage error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	close(f.now.outdated)
	f.now = &sight{view: view, outage: outage, outdated: make(chan struct{})}
}

// read waits for the first reading.
func (f *feed) read(ctx context.Context) *sight {
	now := f.current()
	if errors.Is(now.outage, errUnread) {
		select {
		case <-now.outdated:
		case <-ctx.Done():
		}
	}
	return f.current()
}

func (f *feed) overview() (encoded []byte, outdated <-chan struct{}) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if time.Since(f.now.encodedAt) >= ping {
		shown := overviewOf(f.now.view, time.Now())
		shown.setting, shown.IsRefused = f.setting, apierrors.IsForbidden(f.now.outage)
		f.now.encoded, _ = json.Marshal(shown) // The type always encodes.
		f.now.encodedAt = time.Now()
	}
	return f.now.encoded, f.now.outdated
}

// pause reports whether ctx has lasted.
func pause(ctx context.Context, span time.Duration) bool {
	select {
	case <-time.After(span):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
