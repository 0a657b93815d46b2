package cli

import (
	"cmp"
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
	// width keeps the line from wrapping, which would leave rows behind.
	width int

	mu sync.Mutex
	// running has the oldest first, which is the one that holds the command up.
	running []string
	done    int
	timer   *time.Timer
}

func newProgress(out *os.File) *progress {
	width, _, err := term.GetSize(int(out.Fd()))
	if err != nil {
		return &progress{terminal: io.Discard}
	}
	return &progress{terminal: out, width: cmp.Or(width, 80)}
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
	line := fmt.Sprintf("%d rendered; now %s", p.done, prose.Line(p.running[0], 100))
	_, _ = fmt.Fprintf(p.terminal, "%s%.*s", clearLine, max(p.width-1, 0), line)
	p.timer.Reset(progressPace)
}
