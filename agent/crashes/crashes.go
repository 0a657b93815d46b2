// Package crashes notes which units are in work, in files that outlast the process. So an agent that one
// unit kills, by whatever means, sets that unit aside and does not die at every start.
package crashes

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"
)

// maxDeaths is how many deaths running set a unit aside.
const maxDeaths = 2

// turnTimeout bounds how long one suspect waits for the others.
const turnTimeout = 5 * time.Second

const (
	workingSuffix = ".working"
	asideSuffix   = ".aside"
)

// note is the content of a file.
type note struct {
	// Deaths counts those running in which the unit was in work.
	Deaths int `json:"deaths"`
	// Inputs stands for what it was working on. It is known only for a suspect.
	Inputs string `json:"inputs,omitempty"`
}

// Journal is safe for concurrent use. It is a last net, so no unit fails for a file that cannot be written.
type Journal struct {
	dir string
	// turn has suspects work one at a time, so that the next death names only its cause.
	turn chan struct{}

	mu sync.Mutex
	// notes has the suspects, which were in work at the last death, and the units that are set aside.
	notes map[string]note
}

// Open reads what earlier processes have left in a folder. With an error, the Journal notes nothing.
func Open(dir string) (*Journal, error) {
	j := &Journal{dir: dir, turn: make(chan struct{}, 1), notes: map[string]note{}}
	err := os.MkdirAll(dir, 0o700)
	found, _ := os.ReadDir(dir) // Without the folder there is nothing to read.
	for _, file := range found {
		suffix := filepath.Ext(file.Name())
		unit := strings.TrimSuffix(file.Name(), suffix)
		var n note
		content, _ := os.ReadFile(j.file(unit, suffix))
		_ = json.Unmarshal(content, &n) // A file that was cut short still says that the unit was in work.
		if suffix == workingSuffix {
			n.Deaths++
			j.remove(unit, workingSuffix)
		}
		if n.Deaths >= maxDeaths {
			j.write(unit, asideSuffix, n)
		}
		j.notes[unit] = n
	}
	return j, err
}

func (j *Journal) file(unit, suffix string) string { return filepath.Join(j.dir, unit+suffix) }

func (j *Journal) write(unit, suffix string, n note) {
	encoded, _ := json.Marshal(n)                          // The type always encodes.
	_ = os.WriteFile(j.file(unit, suffix), encoded, 0o600) // Without the journal a crash is only not counted.
}

func (j *Journal) remove(unit, suffix string) { _ = os.Remove(j.file(unit, suffix)) }

func (j *Journal) noteOf(unit string) note {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.notes[unit]
}

// IsSuspect reports whether a unit was in work at the last death, or is set aside.
func (j *Journal) IsSuspect(unit string) bool { return j.noteOf(unit).Deaths > 0 }

// Check returns an error for a unit that is set aside.
func (j *Journal) Check(unit string) error {
	if j.noteOf(unit).Deaths < maxDeaths {
		return nil
	}
	return fmt.Errorf("unit %s is set aside, since the agent died twice running while it worked on it; it is tried again when its files or settings change, or on holdfast rerun", unit)
}

// NoteInputs takes in what a suspect is about to render. Other inputs than it has died on give a unit another chance.
func (j *Journal) NoteInputs(unit, inputs string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	n := j.notes[unit]
	if n.Deaths >= maxDeaths && n.Inputs != inputs {
		n.Deaths = maxDeaths - 1
		j.remove(unit, asideSuffix)
	}
	n.Inputs = inputs
	j.notes[unit] = n
}

// Begin notes that a unit is in work, until end is called.
func (j *Journal) Begin(ctx context.Context, unit string) (end func()) {
	n, hasTurn := j.noteOf(unit), false
	if n.Deaths > 0 {
		select {
		case j.turn <- struct{}{}:
			hasTurn = true
		case <-time.After(turnTimeout):
			n.Deaths-- // A death would be that of the unit which has the turn.
		case <-ctx.Done():
		}
	}
	j.write(unit, workingSuffix, n)
	return func() {
		j.remove(unit, workingSuffix)
		if hasTurn {
			<-j.turn
		}
	}
}

// Clear is for a unit that has come through a sync.
func (j *Journal) Clear(unit string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.notes[unit].Deaths >= maxDeaths {
		j.remove(unit, asideSuffix)
	}
	delete(j.notes, unit)
}
