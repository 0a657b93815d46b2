package apply

import (
	"sync"

	"github.com/holdfast-gitops/holdfast/object"
)

// objectLocks allows one operation at a time on each object. Unlike a hashed
// set of mutexes, it never makes one object wait for another.
type objectLocks struct {
	mu   sync.Mutex
	held map[object.ID]chan struct{}
}

func (l *objectLocks) lock(id object.ID) (unlock func()) {
	for {
		l.mu.Lock()
		released, busy := l.held[id]
		if !busy {
			break
		}
		l.mu.Unlock()
		<-released
	}
	defer l.mu.Unlock()
	if l.held == nil {
		l.held = map[object.ID]chan struct{}{}
	}
	released := make(chan struct{})
	l.held[id] = released
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.held, id)
		close(released)
	}
}
