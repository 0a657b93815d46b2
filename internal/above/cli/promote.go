package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/holdfast-gitops/holdfast/internal/above/control"
	"github.com/holdfast-gitops/holdfast/internal/below/prose"
	"github.com/holdfast-gitops/holdfast/object"
)

func promoteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "promote UNIT [COMMIT]",
		Short:   "Show a change that waits for approval or a window, and let it through",
		Long:    "Promote lets exactly one render through. A later change needs its own. With COMMIT it fails unless that is the one that waits.",
		Example: "  holdfast promote web\n  holdfast promote web 4f2a9c1 --yes",
		Args: cobra.MatchAll(cobra.MaximumNArgs(2), func(cmd *cobra.Command, args []string) error {
			return oneArg("a unit; holdfast status lists them")(cmd, args[:min(len(args), 1)])
		}),
	}
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask")
	cmd.Flags().Bool("wait", true, "wait for the outcome")
	return steering(cmd, first, func(ctx context.Context, r *request, args []string) error {
		u, commit := r.status, first(args[1:])
		switch {
		case u.Gated.Token == "":
			return badState{fmt.Errorf("unit %s is %s, and has no change that waits for approval or a window", u.Name, u.State)}
		case commit != "" && !prose.IsRevision(commit, u.AttemptedRevision):
			return badState{fmt.Errorf("what waits in unit %s is from %s, and not from %s", u.Name, revision(u.AttemptedRevision), commit)}
		}
		r.out.say("%s", u.Message)
		r.out.section("Unit "+u.Name+" will", u.Gated.Changes)
		if more := u.Gated.Count - len(u.Gated.Changes); more > 0 {
			r.out.say("and %d more, which holdfast diff shows", more)
		}
		if !*yes && !r.confirm(ctx, "\nLet this through? [y/N] ") {
			return badState{errors.New("nothing is promoted; answer y, or give --yes")}
		}
		err := r.ask(ctx, control.Annotations{object.AnnotationPromote: u.Gated.Token}, "is promoted to "+revision(u.AttemptedRevision))
		if err != nil || !r.wait {
			return err
		}
		return r.until(ctx, r.promoted)
	})
}

func (r *request) promoted(v control.View) (string, error) {
	u, gone := v.Unit(r.unit)
	switch {
	case gone != nil:
		return "", nil //nolint:nilerr // Its removal was the change.
	case u.Gated.Token == r.status.Gated.Token:
		return "the agent has not taken it up", nil
	case u.Gated.Token != "":
		return "", fmt.Errorf("a newer change waits in unit %s now, and needs its own promotion", u.Name)
	default:
		return r.outcome(u)
	}
}
