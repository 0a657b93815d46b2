package worker

import (
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/render/helm/engine"
)

// idleLife is how long a child waits for another build before its memory is given
// back. The last one stays, since starting takes longer than a small build.
const idleLife = 10 * time.Second

// slowBuild is how long a build may take before its next run counts as slow.
const slowBuild = 5 * time.Second

// ErrAborted is wrapped by the error of a build that did not run to its end.
var ErrAborted = errors.New("the build was aborted")

// Limits bounds one build. Zero values mean two minutes and 1 GiB.
type Limits struct {
	Time   time.Duration
	Memory int64
}

// Files is what a build may read. Names are relative to the repository's root.
type Files interface {
	Resolve(name string) (resolved string, isDir bool, err error)
	Read(name string) ([]byte, error)
}

// Pool starts children on demand and reuses them.
type Pool struct {
	limits Limits
	slots  chan struct{}
	// slowSlots has one fewer, so that slow builds always leave a worker to the others.
	slowSlots chan struct{}

	mu   sync.Mutex
	idle []*child
	// slow has the builds whose last run was.
	slow map[string]bool
}

// NewPool returns a Pool without children.
func NewPool(limits Limits) *Pool {
	limits.Time = cmp.Or(limits.Time, 2*time.Minute)
	limits.Memory = cmp.Or(limits.Memory, 1<<30)
	// At least two, so that one endless build does not stop all others.
	workers := min(max(runtime.GOMAXPROCS(0), 2), 4)
	return &Pool{limits: limits, slots: make(chan struct{}, workers), slowSlots: make(chan struct{}, workers-1), slow: map[string]bool{}}
}

// Kustomize builds the kustomization in dir.
func (p *Pool) Kustomize(ctx context.Context, dir string, files Files) ([]manifest.Built, error) {
	built, err := p.run(ctx, "kustomization "+dir, toChild{Name: dir}, func(question toParent) (reply toChild, err error) {
		if question.Op == opResolve {
			reply.Name, reply.IsDir, err = files.Resolve(question.Name)
		} else {
			reply.Content, err = files.Read(question.Name)
		}
		return reply, err
	})
	return built.Objects, err
}

// Helm renders a chart. lookup returns an object or a list as JSON, or nothing.
// With an error, the result still says which APIs the chart asked about.
func (p *Pool) Helm(ctx context.Context, chart engine.Chart, lookup func(engine.Query) ([]byte, error)) (engine.Rendered, error) {
	return p.run(ctx, "release "+chart.Namespace+"/"+chart.Release, toChild{Chart: &chart}, func(question toParent) (reply toChild, err error) {
		reply.Content, err = lookup(question.Query)
		return reply, err
	})
}

type answerer func(question toParent) (toChild, error)

// enter waits for a worker, and notes on leaving whether the build was slow.
func (p *Pool) enter(ctx context.Context, build string) (leave func(), err error) {
	needed := []chan struct{}{p.slots}
	p.mu.Lock()
	if p.slow[build] {
		needed = []chan struct{}{p.slowSlots, p.slots}
	}
	p.mu.Unlock()
	for i, slots := range needed {
		select {
		case slots <- struct{}{}:
		case <-ctx.Done():
			free(needed[:i])
			return nil, ctx.Err()
		}
	}
	began := time.Now()
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if time.Since(began) > slowBuild {
			p.slow[build] = true
		} else if ctx.Err() == nil {
			delete(p.slow, build)
		}
		free(needed)
	}, nil
}

func free(taken []chan struct{}) {
	for _, slots := range taken {
		<-slots
	}
}

func (p *Pool) run(ctx context.Context, build string, first toChild, answer answerer) (engine.Rendered, error) {
	leave, err := p.enter(ctx, build)
	if err != nil {
		return engine.Rendered{}, fmt.Errorf("%w: %w", ErrAborted, err)
	}
	defer leave()
	c, err := p.take()
	if err != nil {
		return engine.Rendered{}, fmt.Errorf("%w: cannot start a worker: %w", ErrAborted, err)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, p.limits.Time, fmt.Errorf("it took longer than the limit of %s", p.limits.Time))
	defer cancel()
	spare := context.AfterFunc(ctx, c.kill)
	outcome, err := c.build(first, answer)
	if spare() && err == nil && !outcome.Spent {
		p.put(c)
	} else {
		c.stop()
	}
	switch {
	case err != nil && c.cmd.ProcessState.ExitCode() == exitOutOfMemory:
		return engine.Rendered{}, fmt.Errorf("%w: it needed more than the limit of %d MiB of memory", ErrAborted, p.limits.Memory>>20)
	case err != nil:
		return engine.Rendered{}, fmt.Errorf("%w: %w", ErrAborted, cmp.Or(context.Cause(ctx), errors.New("its worker crashed")))
	case outcome.Err == ErrRemote.Error():
		return engine.Rendered{}, ErrRemote
	case outcome.Err != "":
		return outcome.Rendered, errors.New(outcome.Err)
	}
	return outcome.Rendered, nil
}

func (p *Pool) take() (*child, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == 0 {
		return start(p.limits.Memory)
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

// child is the parent's end of a worker process.
type child struct {
	cmd    *exec.Cmd
	send   *gob.Encoder
	listen *gob.Decoder
	expiry *time.Timer
}

func start(memory int64) (*child, error) {
	if os.Getenv(childVariable) != "" {
		return nil, errors.New("main does not call pipeline.ServeIfWorker")
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(self) //nolint:noctx // It runs itself, and outlives any one context.
	// Without PATH kustomize finds no git. Stderr is dropped: it can quote Secrets.
	cmd.Env = []string{fmt.Sprintf("%s=%d", childVariable, memory)}
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	return &child{cmd: cmd, send: gob.NewEncoder(stdin), listen: gob.NewDecoder(stdout)}, cmd.Start()
}

func (c *child) build(message toChild, answer answerer) (toParent, error) {
	for {
		var reply toParent
		if err := c.send.Encode(message); err != nil {
			return reply, err
		}
		err := c.listen.Decode(&reply)
		if err != nil || reply.Op == opDone {
			return reply, err
		}
		if message, err = answer(reply); err != nil {
			message.Err = err.Error()
		}
	}
}

func (c *child) kill() { _ = c.cmd.Process.Kill() }

func (c *child) stop() {
	c.kill()
	_ = c.cmd.Wait() // Its only news is the exit status, which stays in cmd.
}
