package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/cmd/holdfast/control"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/object"
)

func promoteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "promote UNIT [COMMIT]",
		Short:   "Show a change that waits at a gate, and let it through",
		Long:    "Promote lets exactly one render past approval, other clusters, a window or a freeze. A later change needs its own. With COMMIT it fails unless that is the one that waits.",
		Example: "  holdfast promote web\n  holdfast promote web 4f2a9c1 --yes\n  holdfast promote --all",
	}
	all := cmd.Flags().Bool("all", false, "list every change that waits, and let them all through")
	cmd.Args = cobra.MatchAll(cobra.MaximumNArgs(2), func(cmd *cobra.Command, args []string) error {
		if *all {
			return noArgs(cmd, args)
		}
		return oneArg("a unit; holdfast status lists them")(cmd, args[:min(len(args), 1)])
	})
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask")
	cmd.Flags().Bool("wait", true, "wait for the outcome")
	return steering(cmd, first, func(ctx context.Context, r *request, args []string) error {
		if *all {
			return r.promoteAll(ctx, *yes)
		}
		u := r.status
		gated, err := chooseGated(u, first(args[1:]))
		if err != nil {
			return badState{err}
		}
		r.out.say("%s", u.Message)
		r.out.section("Unit "+u.Name+" will", changesOf(gated))
		if !*yes && !r.confirm(ctx, "\nLet "+revision(gated.Revision)+" through? [y/N] ") {
			return badState{errors.New("nothing is promoted; answer y, or give --yes")}
		}
		err = r.ask(ctx, control.Annotations{object.AnnotationPromote: gated.Token}, "is promoted to "+revision(gated.Revision))
		if err != nil || !r.wait {
			return err
		}
		return r.until(ctx, func(v control.View) (string, error) { return r.promoted(v, gated) })
	})
}

// promoteAll leaves out what the clusters that go first have found bad, since that takes a decision of its own.
func (r *request) promoteAll(ctx context.Context, yes bool) error {
	type change struct {
		unit  control.Status
		gated record.Gated
	}
	var waiting []change
	for _, u := range r.view.Units {
		switch gated, none := chooseGated(u, ""); {
		case none != nil:
		case gated.IsStopped:
			r.out.say("Unit %s is left out: %s", u.Name, u.Message)
		default:
			r.out.section("Unit "+u.Name+" will, at "+revision(gated.Revision), changesOf(gated))
			waiting = append(waiting, change{u, gated})
		}
	}
	if len(waiting) == 0 {
		return badState{errors.New("no change is promoted, since none waits at a gate that --all opens")}
	}
	if !yes && !r.confirm(ctx, "\nLet the changes of "+prose.Count(len(waiting), "unit")+" through? [y/N] ") {
		return badState{errors.New("nothing is promoted; answer y, or give --yes")}
	}
	// All are asked for first, since one may wait for another.
	var outcomes []verdict
	for _, c := range waiting {
		one, gated := *r, c.gated
		one.unit, one.status = c.unit.Name, c.unit
		if err := one.ask(ctx, control.Annotations{object.AnnotationPromote: gated.Token}, "is promoted to "+revision(gated.Revision)); err != nil {
			return err
		}
		outcomes = append(outcomes, func(v control.View) (string, error) { return one.promoted(v, gated) })
	}
	for i := 0; r.wait && i < len(outcomes); i++ {
		if err := r.until(ctx, outcomes[i]); err != nil {
			return err
		}
	}
	return nil
}

// chooseGated takes a commit that other clusters have proved before a newer one that they have not.
func chooseGated(u control.Status, commit string) (record.Gated, error) {
	var waiting []string
	for _, gated := range []record.Gated{u.GatedEarlier, u.Gated} {
		if gated.Token == "" {
			continue
		}
		if commit == "" || prose.IsRevision(commit, gated.Revision) {
			return gated, nil
		}
		waiting = append(waiting, revision(gated.Revision))
	}
	if len(waiting) == 0 {
		return record.Gated{}, fmt.Errorf("unit %s is %s, and has no change that waits at a gate", u.Name, u.State)
	}
	return record.Gated{}, fmt.Errorf("what waits in unit %s is from %s, and not from %s", u.Name, strings.Join(waiting, " and "), commit)
}

func (r *request) promoted(v control.View, gated record.Gated) (string, error) {
	u, gone := v.Unit(r.unit)
	isEarlier := gated.Token == r.status.GatedEarlier.Token
	switch {
	case gone != nil:
		return "", nil //nolint:nilerr // Its removal was the change.
	case u.Gated.Token == gated.Token || u.GatedEarlier.Token == gated.Token:
		return "the agent has not taken it up", nil
	case isEarlier && u.AppliedRevision == gated.Revision:
		r.out.say("%s is at %s", u.Name, revision(gated.Revision))
		return "", nil
	case !isEarlier && u.Gated.Token != "":
		return "", fmt.Errorf("a newer change waits in unit %s now, and needs its own promotion", u.Name)
	default:
		return r.outcome(u)
	}
}
