package ui

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/holdfast-gitops/holdfast/agent/promotion/fleet"
	"github.com/holdfast-gitops/holdfast/cmd/holdfast/control"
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
	read     ReadFleet
	hasAgent bool

	mu       sync.Mutex
	last     fleet.Reading
	lastRead time.Time
}

// serve shows only the units that a view has, if it is given one and that is not of all records.
func (s *fleetServer) serve(w http.ResponseWriter, r *http.Request, view *control.View) {
	var units []string
	if view != nil && view.Scope != control.AllRecords {
		for _, u := range view.Units {
			units = append(units, u.Name)
		}
		if units == nil {
			http.Error(w, "you may see no unit", http.StatusForbidden)
			return
		}
	}
	reading := s.reading(r.Context())
	answer(w, fleetView{Matrix: reading.Matrix(units), Failure: reading.Failure, HasAgent: s.hasAgent})
}

func (s *fleetServer) reading(ctx context.Context) fleet.Reading {
	if s.read == nil {
		return fleet.Reading{Failure: "This page has no fleet. Start it with --url."}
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
