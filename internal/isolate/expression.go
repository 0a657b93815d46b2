package isolate

import (
	"context"
	"errors"
	"sync"
	"time"
)

// expressionLimits are for one evaluation on one object. The time by the clock only ends a child that hangs.
var expressionLimits = Limits{CPU: time.Second, Time: time.Minute, Memory: 64 << 20}

// evaluators serve all expressions of the process, so that none waits for a build.
var evaluators = NewPool(2)

// tenantsTurn leaves one of the evaluators to the platform.
var tenantsTurn sync.Mutex

// Expression is a Function that evaluates a user's short program on one object.
type Expression[In, Out any] struct{ function Function[In, Out] }

// RegisterExpression is Register for an Expression.
func RegisterExpression[In, Out any](name string, run func(In) Out) Expression[In, Out] {
	return Expression[In, Out]{Register(name, func(_ *Parent[In, Out], in In) Out { return run(in) })}
}

// Evaluate runs the expression, unless the breaker is open.
func (e Expression[In, Out]) Evaluate(breaker *Breaker, in In) (out Out, err error) {
	// One at a time, so that all its objects together cost the others one worker, and the limit is passed only once.
	breaker.mu.Lock()
	defer breaker.mu.Unlock()
	if time.Now().Before(breaker.until) {
		return out, breaker.cause
	}
	if breaker.IsOfTenant {
		tenantsTurn.Lock()
		defer tenantsTurn.Unlock()
	}
	call := func() (Out, error) {
		return e.function.Call(context.Background(), evaluators, expressionLimits, in, nil)
	}
	// An idle child may have been killed, which says nothing about the expression.
	if out, err = call(); err != nil && !errors.Is(err, ErrTime) && !errors.Is(err, ErrMemory) {
		out, err = call()
	}
	if errors.Is(err, ErrAborted) {
		breaker.cause, breaker.until = err, time.Now().Add(breakTime)
	}
	return out, err
}

const breakTime = time.Minute

// Breaker stands for one user's expressions. Once one has passed a limit, all fail at once for a minute. The zero value is ready.
type Breaker struct {
	IsOfTenant bool

	mu    sync.Mutex
	cause error
	until time.Time
}
