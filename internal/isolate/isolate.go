// Package isolate runs functions in child processes of the running binary, under limits on time and
// memory. It is for whatever evaluates a user's text and cannot be stopped from within.
//
// A program that calls such a function must call [ServeIfChild] first in main.
package isolate

import (
	"context"
	"encoding/gob"
	"errors"
	"time"
)

// ErrAborted is wrapped by the error of a call that did not run to its end.
var ErrAborted = errors.New("its worker was stopped")

// These are wrapped too, by the error of a call that has passed a limit.
var (
	ErrTime   = errors.New("it took longer than the limit")
	ErrMemory = errors.New("it needed more memory than the limit")
)

// Limits bound one call.
type Limits struct {
	// Time is by the clock. CPU, if set, counts only the child's own work, and so does not depend on the machine's load.
	Time, CPU time.Duration
	Memory    int64
}

// Function can be called in a child. Its arguments and results travel by package gob.
type Function[In, Out any] struct{ name string }

// servers has, by its name, what serves one call of each Function.
var servers = map[string]func(*pipe){}

// Register makes a Function. It is for package-level variables, which parent and child both have.
func Register[In, Out any](name string, run func(*Parent[In, Out], In) Out) Function[In, Out] {
	servers[name] = func(p *pipe) {
		parent := &Parent[In, Out]{pipe: p}
		result := run(parent, parent.receive())
		exitIf(p.send(header{IsResult: true, IsSpent: parent.isSpent}, result))
	}
	return Function[In, Out]{name}
}

// Call runs the function in one of a pool's children. answer replies to its questions, and may be nil if it asks none.
func (f Function[In, Out]) Call(ctx context.Context, pool *Pool, limits Limits, in In, answer func(question Out) In) (Out, error) {
	var result Out
	err := pool.use(ctx, limits, func(p *pipe) (isSpent bool, err error) {
		for err = p.send(header{Function: f.name, Limits: limits}, in); err == nil; {
			var head header
			var out Out
			if err = p.receive(&head, &out); err != nil || head.IsResult {
				result = out
				return head.IsSpent, err
			}
			err = p.send(answer(out))
		}
		return true, err
	})
	return result, err
}

// header goes before a call's argument, and before each question and result.
type header struct {
	Function string
	Limits   Limits
	IsResult bool
	IsSpent  bool
}

// pipe is one end of a conversation.
type pipe struct {
	encoder *gob.Encoder
	decoder *gob.Decoder
}

func (p *pipe) send(values ...any) error {
	for _, value := range values {
		if err := p.encoder.Encode(value); err != nil {
			return err
		}
	}
	return nil
}

func (p *pipe) receive(into ...any) error {
	for _, value := range into {
		if err := p.decoder.Decode(value); err != nil {
			return err
		}
	}
	return nil
}
