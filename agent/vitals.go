package agent

import (
	"fmt"
	"net/http"
	"sync"
	"time"
)

// Each of these is far above the timeouts of all that the step may wait for, so
// that neither git nor a unit can use it up.
const (
	lockTimeout   = time.Minute
	recordTimeout = 10 * time.Minute
	pollTimeout   = time.Hour
)

// vitals knows which steps of the agent's loops are overdue.
type vitals struct {
	mu      sync.Mutex
	running map[*step]bool
}

type step struct {
	name     string
	deadline time.Time
}

func (v *vitals) begin(name string, timeout time.Duration) (end func()) {
	s := &step{name, time.Now().Add(timeout)}
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.running == nil {
		v.running = map[*step]bool{}
	}
	v.running[s] = true
	return func() {
		v.mu.Lock()
		defer v.mu.Unlock()
		delete(v.running, s)
	}
}

func (v *vitals) check() error {
	v.mu.Lock()
	defer v.mu.Unlock()
	for s := range v.running {
		if time.Now().After(s.deadline) {
			return fmt.Errorf("stuck: %s is overdue by %s", s.name, time.Since(s.deadline).Round(time.Second))
		}
	}
	return nil
}

func (a *agent) serveLiveness(w http.ResponseWriter, _ *http.Request) {
	if err := a.vitals.check(); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	// Every loop passes through this lock. A probe that waits here fails too.
	end := a.vitals.begin("taking the state's lock", lockTimeout)
	if s := a.leading.Load(); s != nil {
		s.requestsOf("")
	}
	end()
	_, _ = fmt.Fprintln(w, "ok")
}
