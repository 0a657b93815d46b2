package isolate

import (
	"encoding/gob"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"syscall"
	"time"
)

// childVariable marks a process as a child.
const childVariable = "HOLDFAST_RENDER_WORKER"

// These are the exit codes of a child that has passed a limit.
const (
	exitOutOfMemory = 3
	exitOutOfTime   = 4
)

// guardInterval is short, since a process can fill some megabytes in each millisecond.
const guardInterval = 5 * time.Millisecond

// ServeIfChild returns at once in an ordinary process. In one that a Pool has started, it calls prepare, serves calls and exits.
func ServeIfChild(prepare func()) {
	if os.Getenv(childVariable) == "" {
		return
	}
	p := &pipe{decoder: gob.NewDecoder(os.Stdin), encoder: gob.NewEncoder(os.Stdout)}
	os.Stdout = os.Stderr // A stray print must not corrupt the protocol.
	debug.SetMaxStack(32 << 20)
	prepare()
	for parentID := os.Getppid(); ; {
		var call header
		shrink := time.AfterFunc(idleLife, debug.FreeOSMemory)
		exitIf(p.receive(&call))
		shrink.Stop()
		debug.SetMemoryLimit(call.Limits.Memory / 4 * 3)
		// What is mapped also holds garbage, gaps and the stacks of threads.
		setCeiling(call.Limits.Memory + 48<<20)
		done := make(chan struct{})
		go guard(call.Limits, parentID, done)
		servers[call.Function](p)
		close(done)
	}
}

// guard ends a child whose call outgrows its limits or outlives its parent.
func guard(limits Limits, parentID int, done <-chan struct{}) {
	began := cpuTime()
	heap := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	for tick := time.Tick(guardInterval); ; {
		select {
		case <-done:
			return
		case <-tick:
		}
		switch metrics.Read(heap); {
		case float64(heap[0].Value.Uint64()) > float64(limits.Memory):
			os.Exit(exitOutOfMemory)
		case limits.CPU > 0 && cpuTime()-began > limits.CPU:
			os.Exit(exitOutOfTime)
		case os.Getppid() != parentID:
			os.Exit(0)
		}
	}
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // It fails only for wrong arguments.
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// exitIf ends a child whose conversation has ended.
func exitIf(err error) {
	if err != nil {
		os.Exit(0)
	}
}

// Parent is a Function's way back to its caller.
type Parent[In, Out any] struct {
	pipe    *pipe
	isSpent bool
}

// Ask sends a question, in the type of a result, and returns the answer, in the type of an argument.
func (p *Parent[In, Out]) Ask(question Out) In {
	exitIf(p.pipe.send(header{}, question))
	return p.receive()
}

// Retire ends the child after this call, which has changed state that later ones would inherit.
func (p *Parent[In, Out]) Retire() { p.isSpent = true }

func (p *Parent[In, Out]) receive() (in In) {
	exitIf(p.pipe.receive(&in))
	return in
}
