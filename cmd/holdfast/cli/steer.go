package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/cmd/holdfast/control"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/object"
)

// request is one run of a command that asks something of the agent or of a unit.
type request struct {
	*waiter
	cmd  *cobra.Command
	view control.View
	// unit is empty for the agent, and status is whichever of them is meant.
	unit   string
	status control.Status
	// wait says whether to stay for the outcome.
	wait bool
}

// steering fills in what those commands share. unitIn says which argument is a unit.
func steering(cmd *cobra.Command, unitIn func(args []string) string, run func(context.Context, *request, []string) error) *cobra.Command {
	var t target
	timeout := 5 * time.Minute
	if cmd.ValidArgsFunction = t.completeUnit; cmd.Args == nil {
		cmd.Args = cobra.MaximumNArgs(1)
	}
	if cmd.Flags().Lookup("wait") != nil {
		cmd.Flags().DurationVar(&timeout, "timeout", timeout, "how long to wait")
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		client, view, status, err := t.load(cmd, unitIn(args))
		if err != nil {
			return err
		}
		if unitIn(args) == "" && view.HidesAgent() {
			return fmt.Errorf("you have no rights on the whole agent, so name a unit; %s lists yours", view.Command("status"))
		}
		r := &request{waiter: &waiter{Client: client, out: newOutput(cmd)}, cmd: cmd, view: view, unit: unitIn(args), status: status}
		r.wait, _ = cmd.Flags().GetBool("wait")
		if r.unit != "" {
			r.unit, r.units = status.Name, []string{status.Name}
		}
		r.timeout = timeout
		return run(cmd.Context(), r, args)
	}
	t.addFlags(cmd)
	return cmd
}

func (r *request) subject() string {
	if r.unit == "" {
		return "every unit of agent " + r.Agent
	}
	return "unit " + r.unit
}

func (r *request) ask(ctx context.Context, requests control.Annotations, outcome string) error {
	err := r.Ask(ctx, r.unit, requests)
	if err == nil {
		r.out.say("%s %s", r.subject(), outcome)
	}
	return err
}

func syncCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "sync [UNIT]",
		Short:   "Poll git now, and retry what has failed or been rolled back",
		Example: "  holdfast sync --wait\n  holdfast sync web\n  holdfast sync web --force\n  holdfast sync --no-retry",
	}
	noRetry := cmd.Flags().Bool("no-retry", false, "only poll, and leave what was rolled back")
	force := cmd.Flags().Bool("force", false, "also undo the drift that the unit only reports")
	cmd.MarkFlagsMutuallyExclusive("force", "no-retry")
	cmd.Flags().Bool("wait", false, "wait for the outcome, and exit 1 unless git is applied")
	return steering(cmd, first, func(ctx context.Context, r *request, _ []string) error {
		retries := control.WithRetries
		switch {
		case *force && r.unit == "":
			return errors.New("--force needs a unit; holdfast status lists them")
		case *force && r.status.State == record.Suspended:
			return badState{fmt.Errorf("unit %s is suspended, and so nothing is written", r.unit)}
		case *force:
			retries = control.WithForce
		case *noRetry:
			retries = control.WithoutRetries
		}
		if !*noRetry {
			r.nameRetries()
		}
		if r.wait {
			return r.sync(ctx, r.unit, retries)
		}
		_, err := r.RequestSync(ctx, r.unit, retries)
		if err == nil {
			r.out.say("a sync is requested for %s", r.subject())
		}
		return err
	})
}

// nameRetries says what a sync will deploy again, since that has done harm once.
func (r *request) nameRetries() {
	for _, u := range r.view.Units {
		if u.State == record.RolledBack && (r.unit == "" || r.unit == u.Name) {
			r.out.say("unit %s was rolled back from %s, and is deployed again; --no-retry would leave it", u.Name, revision(u.AttemptedRevision))
		}
	}
}

func rerunCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "rerun UNIT",
		Short:   "Run a unit's hooks again; for a chart, as a new revision",
		Example: "  holdfast rerun db --wait",
		Args:    oneArg("a unit; holdfast status lists them"),
	}
	cmd.Flags().Bool("wait", false, "wait for the outcome, and exit 1 unless the hooks succeed")
	return steering(cmd, first, func(ctx context.Context, r *request, _ []string) error {
		if r.view.IsSetAside(r.status) {
			return badState{fmt.Errorf("unit %s is suspended or pinned, and so runs no hook", r.unit)}
		}
		err := r.ask(ctx, control.Annotations{object.AnnotationRerunRequested: time.Now().UTC().Format(time.RFC3339Nano)}, "is asked to run its hooks again")
		if err != nil || !r.wait {
			return err
		}
		return r.sync(ctx, r.unit, control.WithRetries)
	})
}

func suspendCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "suspend [UNIT]",
		Short:   "Stop applying, pruning and repairing",
		Example: "  holdfast suspend web --reason 'database migration'\n  holdfast suspend   # all units",
	}
	reason := cmd.Flags().String("reason", "", "why, for whoever looks next")
	return steering(cmd, first, func(ctx context.Context, r *request, _ []string) error {
		return r.ask(ctx, control.Annotations{object.AnnotationSuspend: "true", object.AnnotationSuspendReason: prose.Line(*reason, 500)},
			"is suspended until "+r.view.Command(strings.TrimSpace("resume "+r.unit)))
	})
}

func resumeCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "resume [UNIT]", Short: "End a suspension", Example: "  holdfast resume web\n  holdfast resume"}
	return steering(cmd, first, func(ctx context.Context, r *request, _ []string) error {
		return r.withdraw(ctx, "resume", "suspended", func(s control.Status) bool { return s.Requests.Suspend },
			control.Annotations{object.AnnotationSuspend: "", object.AnnotationSuspendReason: ""})
	})
}

func unpinCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "unpin [UNIT]", Short: "Follow git again after a pin or a rollback", Example: "  holdfast unpin web"}
	return steering(cmd, first, func(ctx context.Context, r *request, _ []string) error {
		return r.withdraw(ctx, "unpin", "pinned", func(s control.Status) bool { return s.Requests.Pin != "" }, control.Annotations{object.AnnotationPin: ""})
	})
}

// withdraw takes a request off one record, and says which others still have it.
func (r *request) withdraw(ctx context.Context, verb, state string, has func(control.Status) bool, removal control.Annotations) error {
	if err := r.Ask(ctx, r.unit, removal); err != nil {
		return err
	}
	if r.unit != "" && has(r.view.Agent) {
		return badState{fmt.Errorf("%s stays %s, since the whole agent is; run %s", r.subject(), state, r.view.Command(verb))}
	}
	r.out.say("%s is not %s now", cmp.Or(r.unit, r.Agent), state)
	for _, u := range r.view.Units {
		if r.unit == "" && has(u) {
			r.out.say("unit %s stays %s; run %s", u.Name, state, r.view.Command(verb+" "+u.Name))
		}
	}
	return nil
}

func rollbackCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rollback UNIT",
		Short: "Go back to a unit's last healthy render, and stay there",
		Long: "Rollback pins a unit to its last healthy render. That comes from the store, so it works while git is down. " +
			"If the unit is at that render and is ill now, it pins the commit of the healthy render before.",
		Example: "  holdfast rollback web\n  holdfast rollback web --previous\n  holdfast unpin web   # once git has the fix",
		Args:    oneArg("a unit; holdfast status lists them"),
	}
	previous := cmd.Flags().Bool("previous", false, "go to the healthy render before the present one, even if that is healthy")
	cmd.Flags().Bool("wait", true, "wait for the outcome")
	return steering(cmd, first, func(ctx context.Context, r *request, _ []string) error {
		pin, err := r.status.WayBack(*previous)
		if err != nil {
			return badState{fmt.Errorf("unit %s cannot go back, since %w; choose a commit with %s", r.unit, err, r.view.Command("pin "+r.unit+" COMMIT"))}
		}
		if pin == control.PinLastHealthy && r.status.HealthyRevision == r.status.AttemptedRevision && !r.status.Unproven {
			r.out.say("its last healthy render is its newest; for the one before, give --previous")
		}
		return r.pin(ctx, pin)
	})
}

var revisionForm = regexp.MustCompile(`^(sha256:)?[0-9a-fA-F]{7,64}$`)

func pinCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "pin [UNIT] COMMIT",
		Short:   "Go to a commit at once, and stay there",
		Example: "  holdfast pin web 4f2a9c1\n  holdfast pin $(git rev-parse HEAD~1)   # all units",
		Args: func(cmd *cobra.Command, args []string) error {
			if n := len(args); n == 0 || n > 2 || !revisionForm.MatchString(args[n-1]) && args[n-1] != control.PinLastHealthy {
				return fmt.Errorf("pin needs a commit's hash last; see %s --help", cmd.CommandPath())
			}
			return nil
		},
	}
	cmd.Flags().Bool("wait", true, "wait for the outcome")
	unitIn := func(args []string) string { return first(args[:len(args)-1]) }
	return steering(cmd, unitIn, func(ctx context.Context, r *request, args []string) error {
		commit, known := args[len(args)-1], slices.Clone(r.view.Agent.Commits)
		for _, s := range r.view.History(r.unit) {
			known = append(known, s.Revision)
		}
		// The agent may have forgotten a short one by its next start.
		if i := slices.IndexFunc(known, func(full string) bool { return prose.IsRevision(commit, full) }); i >= 0 {
			commit = known[i]
		} else if len(commit) < 40 && commit != control.PinLastHealthy {
			return fmt.Errorf("%s is not in the history; give its full hash", commit)
		}
		return r.pin(ctx, commit)
	})
}

func (r *request) pin(ctx context.Context, value string) error {
	err := r.ask(ctx, control.Annotations{object.AnnotationPin: value}, "is pinned at "+value+" until "+r.view.Command(strings.TrimSpace("unpin "+r.unit)))
	if err != nil || !r.wait {
		return err
	}
	return r.until(ctx, func(v control.View) (string, error) { return v.JudgePin(r.unit, value) })
}
