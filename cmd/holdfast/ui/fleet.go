package ui

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/holdfast-gitops/holdfast/agent/promotion/fleet"
)

// fleetPace is the least time between two readings, however many pages are open.
const fleetPace = 2 * time.Second

// fleetView is all that the fleet's page shows.
type fleetView struct {
	fleet.Matrix
	// Failure says why nothing is known.
	Failure  string `json:"failure,omitempty"`
	HasAgent bool   `json:"hasAgent"`
}

type fleetServer struct {
	read     func(context.Context) fleet.Reading
	hasAgent bool

	mu       sync.Mutex
	last     fleet.Reading
	lastRead time.Time
}

func (s *fleetServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	reading := s.reading(r.Context())
	answer(w, fleetView{Matrix: reading.Matrix(nil), Failure: reading.Failure, HasAgent: s.hasAgent})
}

func (s *fleetServer) reading(ctx context.Context) fleet.Reading {
	if s.read == nil {
		return fleet.Reading{Failure: "The agent has no fleet. Start holdfast ui with --url."}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.lastRead) >= fleetPace {
		// Other pages share the reading, so this one's end must not cut it short.
		s.last = s.read(context.WithoutCancel(ctx))
		s.lastRead = time.Now()
	}
	return s.last
}
