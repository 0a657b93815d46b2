package cli

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/holdfast-gitops/holdfast/agent/promotion/fleet"
	"github.com/holdfast-gitops/holdfast/cmd/holdfast/control"
)

func waitCommand() *cobra.Command {
	var t target
	var goal control.Goal
	var keepWaiting bool
	var access fleetAccess
	var clusters []string
	w := &waiter{}
	cmd := &cobra.Command{
		Use:   "wait --revision COMMIT",
		Short: "Wait until a commit is applied, for a pipeline",
		Long:  "Wait exits 0 once the commit, or a later one that contains it, is applied, and 1 if that fails or takes too long.",
		Example: "  holdfast wait --revision $(git rev-parse HEAD) --healthy\n  holdfast wait --revision 4f2a9c1 --unit 'shop-*' --timeout 10m\n" +
			"  holdfast wait --revision 4f2a9c1 --healthy --clusters 'prod-*' --url ssh://git@example.com/fleet-status.git --timeout 3h",
		Args: noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !revisionForm.MatchString(goal.Revision) {
				return errors.New("--revision must be a commit's hash, as git rev-parse HEAD prints it")
			}
			if len(clusters) > 0 {
				waiter := &fleetWaiter{out: newOutput(cmd), keepWaiting: keepWaiting, shown: map[string]string{}}
				waiter.goal = &fleet.Goal{Revision: goal.Revision, Healthy: goal.Healthy, Exact: goal.Exact, Clusters: clusters, Units: goal.Units}
				return waiter.run(cmd, &t, &access, w.timeout)
			}
			if access.url != "" {
				return errors.New("--url needs --clusters, the names or globs of those to wait for")
			}
			client, view, _, err := t.load(cmd, "", goal.Units...)
			if err != nil {
				return err
			}
			for i, name := range goal.Units {
				if unit, err := view.Unit(name); err == nil && name != "" {
					goal.Units[i] = unit.Name
				}
			}
			w.Client, w.out, w.units = client, newOutput(cmd), goal.Units
			var reached string
			err = w.until(cmd.Context(), func(v control.View) (string, error) {
				reached, view = goal.MetBy(v), v
				awaited, failure := goal.Judge(v)
				if keepWaiting && failure != nil {
					awaited, failure = failure.Error(), nil
				}
				return awaited, failure
			})
			if err == nil {
				w.out.say("%s", describeReached(goal, reached))
				w.showDrift(view)
			}
			return err
		},
	}
	f := cmd.Flags()
	f.StringVar(&goal.Revision, "revision", "", "the commit (required)")
	f.BoolVar(&goal.Healthy, "healthy", false, "wait for health too")
	f.BoolVar(&goal.Exact, "exact", false, "want that commit's own render, and not a later one")
	f.StringSliceVar(&goal.Units, "unit", nil, "only the units with these names or globs")
	f.BoolVar(&keepWaiting, "keep-waiting", false, "outlast failures, which the agent retries")
	f.DurationVar(&w.timeout, "timeout", 10*time.Minute, "how long to wait")
	f.StringSliceVar(&clusters, "clusters", nil, "wait for the clusters with these names or globs, by their reports")
	access.addFlags(cmd)
	t.addFlags(cmd)
	_ = cmd.RegisterFlagCompletionFunc("unit", t.completeUnit) // The flag exists.
	return cmd
}

func describeReached(goal control.Goal, reached string) string {
	state := "applied"
	if goal.Healthy {
		state = "applied and healthy"
	}
	if reached == goal.Revision {
		return fmt.Sprintf("%s is %s", revision(reached), state)
	}
	return fmt.Sprintf("%s is %s; it comes after %s, and may have undone it (--exact tells)", revision(reached), state, revision(goal.Revision))
}
