package isolate

import (
	"bytes"
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

// idleLife is how long a child waits for another call before its memory is given
// back. The last one stays, since starting takes longer than a small call.
const idleLife = 10 * time.Second

// Pool starts children on demand and reuses them. It is safe for concurrent use.
type Pool struct {
	slots *semaphore.Weighted

	mu   sync.Mutex
	idle []*child
}

// NewPool returns a Pool that runs so many calls at once. It has no children yet.
func NewPool(size int) *Pool { return &Pool{slots: semaphore.NewWeighted(int64(size))} }

// use lends a child for one conversation.
func (p *Pool) use(ctx context.Context, limits Limits, converse func(*pipe) (isSpent bool, err error)) error {
	if err := p.slots.Acquire(ctx, 1); err != nil {
		return fmt.Errorf("%w: %w", ErrAborted, err)
	}
	defer p.slots.Release(1)
	c, err := p.take()
	if err != nil {
		return fmt.Errorf("%w: cannot start a worker: %w", ErrAborted, err)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, limits.Time, fmt.Errorf("%w of %s", ErrTime, limits.Time))
	defer cancel()
	spare := context.AfterFunc(ctx, c.kill)
	isSpent, err := converse(c.pipe)
	if spare() && err == nil && !isSpent {
		p.put(c)
		return nil
	}
	switch code := c.stop(); {
	case err == nil:
		return nil
	case code == exitOutOfMemory, c.stderr.isOutOfMemory:
		return fmt.Errorf("%w: %w of %d MiB", ErrAborted, ErrMemory, limits.Memory>>20)
	case code == exitOutOfTime:
		return fmt.Errorf("%w: %w of %s", ErrAborted, ErrTime, limits.CPU)
	default:
		return fmt.Errorf("%w: %w", ErrAborted, cmp.Or(context.Cause(ctx), errors.New("its worker crashed")))
	}
}

func (p *Pool) take() (*child, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == 0 {
		return start()
	}
	c := p.idle[len(p.idle)-1]
	p.idle = p.idle[:len(p.idle)-1]
	c.expiry.Stop()
	return c, nil
}
func (p *Pool) put(c *child) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, c)
	c.expiry = time.AfterFunc(idleLife, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if i := slices.Index(p.idle, c); i >= 0 && len(p.idle) > 1 {
			p.idle = slices.Delete(p.idle, i, i+1)
			c.stop()
		}
	})
}

// Close ends the idle children.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range p.idle {
		c.expiry.Stop()
		c.stop()
	}
	p.idle = nil
}

// child is the parent's end of a process.
type child struct {
	cmd    *exec.Cmd
	pipe   *pipe
	stderr *lastWords
	expiry *time.Timer
}

// lastWords drops all that a child prints, which can quote Secrets. It only notes whether the runtime has died for want of memory.
type lastWords struct{ isOutOfMemory bool }

func (w *lastWords) Write(text []byte) (int, error) {
	if bytes.Contains(text, []byte("out of memory")) || bytes.Contains(text, []byte("cannot allocate memory")) {
		w.isOutOfMemory = true
	}
	return len(text), nil
}

func start() (*child, error) {
	if os.Getenv(childVariable) != "" {
		return nil, errors.New("main does not call ServeIfChild")
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(self) //nolint:noctx // It runs itself, and outlives any one context.
	// Without PATH kustomize finds no git. Each thread's stack and C arena would count against the ceiling.
	cmd.Env = []string{childVariable + "=1", "GOMAXPROCS=2", "MALLOC_ARENA_MAX=1"}
	stderr := &lastWords{}
	cmd.Stderr = stderr
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	return &child{cmd: cmd, stderr: stderr, pipe: &pipe{encoder: gob.NewEncoder(stdin), decoder: gob.NewDecoder(stdout)}}, cmd.Start()
}

func (c *child) kill() { _ = c.cmd.Process.Kill() }

func (c *child) stop() (exitCode int) {
	c.kill()
	_ = c.cmd.Wait() // Its only news is the exit code.
	return c.cmd.ProcessState.ExitCode()
}
