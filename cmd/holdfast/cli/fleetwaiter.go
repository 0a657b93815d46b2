package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/holdfast-gitops/holdfast/agent/promotion/fleet"
	"github.com/holdfast-gitops/holdfast/cmd/holdfast/control"
)

// fleetPoll is the time between two readings.
const fleetPoll = 2 * time.Second

// fleetWaiter follows the reports, and prints each change.
type fleetWaiter struct {
	goal        *fleet.Goal
	out         output
	keepWaiting bool
	shown       map[string]string
}

func (w *fleetWaiter) run(cmd *cobra.Command, t *target, access *fleetAccess, timeout time.Duration) error {
	url, err := access.locate(cmd, t)
	if err != nil {
		return err
	}
	read, done, err := access.open(url, w.goal.Clusters)
	if err != nil {
		return err
	}
	defer done()
	ctx := cmd.Context()
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = withTimeout(ctx, timeout)
		defer cancel()
	}
	if err := w.until(ctx, read); err != nil {
		return err
	}
	reached := describeReached(control.Goal{Revision: w.goal.Revision, Healthy: w.goal.Healthy}, w.goal.Revision)
	reached += " in " + strings.Join(w.goal.Clusters, ", ")
	if !w.goal.Exact {
		reached += ", itself or within a later commit"
	}
	w.out.say("%s", reached)
	return nil
}

func (w *fleetWaiter) until(ctx context.Context, read func(context.Context) fleet.Reading) error {
	awaited := "the reports have not been read"
	for {
		reading := read(ctx)
		if ctx.Err() != nil {
			return badState{fmt.Errorf("%w: %s", context.Cause(ctx), awaited)}
		}
		var failure error
		awaited, failure = w.judge(reading)
		if awaited == "" || failure != nil {
			return failure
		}
		select {
		case <-time.After(fleetPoll):
		case <-ctx.Done():
		}
	}
}

func (w *fleetWaiter) judge(reading fleet.Reading) (awaited string, failure error) {
	for _, s := range w.goal.Judge(reading) {
		line := s.Cluster + ": " + cmp.Or(s.Awaited, "done")
		if line != w.shown[s.Cluster] {
			w.out.say("%s", line)
		}
		w.shown[s.Cluster] = line
		if s.Awaited != "" {
			awaited = cmp.Or(awaited, line)
		}
		if s.IsFailure && !w.keepWaiting {
			failure = badState{errors.New(line)}
		}
	}
	return awaited, failure
}
