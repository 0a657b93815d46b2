package cli

import (
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/holdfast-gitops/holdfast/internal/prose"
)

// progressPace keeps a thousand quick renders from writing a thousand lines.
const progressPace = 100 * time.Millisecond

// progress keeps one line on a terminal while units are rendered, and takes it away when none is.
type progress struct {
	terminal io.Writer

	mu sync.Mutex
	// running has the oldest first, which is the one that holds the command up.
	running []string
	done    int
	timer   *time.Timer
}

func newProgress(out *os.File) *progress {
	if !term.IsTerminal(int(out.Fd())) {
		return &progress{terminal: io.Discard}
	}
	return &progress{terminal: out}
}

const clearLine = "\r\x1b[K"

func (p *progress) begin(unit string) (end func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.running = append(p.running, unit); p.timer == nil {
		p.timer = time.AfterFunc(progressPace, p.show)
	}
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		i := slices.Index(p.running, unit)
		if p.running, p.done = slices.Delete(p.running, i, i+1), p.done+1; len(p.running) == 0 {
			_, _ = io.WriteString(p.terminal, clearLine)
		}
	}
}

func (p *progress) show() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.running) == 0 {
		p.timer = nil
		return
	}
	_, _ = fmt.Fprintf(p.terminal, "%s%d rendered; fetching or rendering %s", clearLine, p.done, prose.Line(p.running[0], 40))
	p.timer.Reset(progressPace)
}
