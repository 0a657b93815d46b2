package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/cmd/holdfast/control"
	"github.com/holdfast-gitops/holdfast/cmd/holdfast/migrate"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/interop/takeover"
	"github.com/holdfast-gitops/holdfast/interop/takeover/custody"
	"github.com/holdfast-gitops/holdfast/interop/tool/live"
	"github.com/holdfast-gitops/holdfast/object"
)

func migrateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "migrate",
		Short:   "Switch from another GitOps tool, or back to it",
		Example: "  holdfast migrate plan clusters/prod\n  holdfast migrate start shop\n  holdfast migrate back shop",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(migratePlanCommand(),
		switching(startSwitch, &cobra.Command{
			Use: "start [UNIT...]", Short: "Take over those units with all below them, or every unit",
			Example: "  holdfast migrate start shop\n  holdfast migrate start --yes",
		}),
		switching(switchBack, &cobra.Command{
			Use: "back [UNIT...]", Short: "Hand those units back with all below them, or every unit",
			Long:    "Back makes the old tool's objects say what runs now, and then lets it go on. It needs no agent that runs.",
			Example: "  holdfast migrate back shop\n  holdfast migrate back --yes",
		}),
		switching(finishSwitch, &cobra.Command{
			Use: "finish", Short: "Remove the old tool, and leave every workload running", Args: noArgs,
			Example: "  holdfast migrate finish",
		}))
	return cmd
}

// switchRequest is one run of a command that moves units between tools.
type switchRequest struct {
	*request
	names []string
	yes   bool
}

func switching(run func(context.Context, switchRequest) error, cmd *cobra.Command) *cobra.Command {
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask")
	cmd.Flags().Bool("wait", true, "wait until the agent has followed")
	if cmd.Args == nil {
		cmd.Args = cobra.ArbitraryArgs
	}
	return steering(cmd, first, func(ctx context.Context, r *request, names []string) error {
		return run(ctx, switchRequest{request: r, names: names, yes: *yes})
	})
}

func (r switchRequest) consent(ctx context.Context, question string) error {
	if !r.yes && !r.confirm(ctx, "\n"+question+" [y/N] ") {
		return badState{errors.New("nothing is changed; answer y, or give --yes")}
	}
	return nil
}

// askAll puts a request on the records of some units, and has their progress shown.
func (r switchRequest) askAll(ctx context.Context, names []string, request custody.Request) error {
	r.units = names
	for _, name := range names {
		if u, err := r.view.Unit(name); err != nil || u.Requests.Migrate == string(request) {
			continue // A unit without a record has no agent at work on it.
		}
		if err := r.Ask(ctx, name, control.Annotations{object.AnnotationMigrate: string(request)}); err != nil {
			return err
		}
	}
	return nil
}

// untilEach waits for an agent that has seen the requests, until nothing is awaited of any of the units.
func (r switchRequest) untilEach(ctx context.Context, names []string, awaited func(control.Status) string) error {
	return r.until(ctx, func(v control.View) (string, error) {
		for _, name := range names {
			u, gone := v.Unit(name)
			switch {
			case gone != nil, v.Heartbeat.IsDead():
			case u.Noted.Migrate != u.Requests.Migrate:
				return "the agent has not taken up the request for unit " + name, nil
			case awaited(u) != "":
				return "unit " + name + ": " + awaited(u), nil
			}
		}
		return "", nil
	})
}

func startSwitch(ctx context.Context, r switchRequest) error {
	switch {
	case r.view.Heartbeat.IsDead() && r.wait:
		return badState{errors.New(r.view.Heartbeat.Why)}
	case r.view.Agent.Requests.Suspend:
		return badState{fmt.Errorf("the agent is suspended; run %s, which applies nothing that another tool has", r.view.Command("resume"))}
	}
	all, err := migrate.Subtrees(r.view, r.names)
	if err != nil {
		return err
	}
	var names, lines []string
	for _, u := range all {
		// One that has failed, or is not rendered yet, may be the tool's too.
		if u.Reason == record.ReasonOtherTool || u.Requests.Migrate == string(custody.Back) || u.AppliedRevision == "" {
			names, lines = append(names, u.Name), append(lines, strings.TrimSuffix(u.Name+", "+u.Settings.Declared(), ", "))
		}
	}
	if len(names) == 0 {
		r.out.say("the agent has them already")
		return nil
	}
	r.out.section("The old tool's objects for these units are disarmed, and the agent applies them", lines)
	if err := r.consent(ctx, "Take them over?"); err != nil {
		return err
	}
	if err := r.askAll(ctx, names, custody.Start); err != nil || !r.wait {
		return err
	}
	return r.awaitTakeover(ctx, names)
}

func (r switchRequest) awaitTakeover(ctx context.Context, names []string) error {
	if err := r.untilEach(ctx, names, func(u control.Status) string {
		if u.State == record.Syncing || u.Reason == record.ReasonOtherTool {
			return cmp.Or(u.Message, string(u.State))
		}
		return ""
	}); err != nil {
		return err
	}
	view, err := r.Load(ctx, names...)
	if err != nil {
		return err
	}
	var failed []string
	for _, u := range view.Units {
		if slices.Contains(names, u.Name) && u.State == record.Failed {
			failed = append(failed, u.Name)
		}
	}
	switch {
	case view.Heartbeat.IsDead():
		return badState{errors.New(view.Heartbeat.Why)}
	case len(failed) > 0:
		return badState{fmt.Errorf("%s failed; one that cannot be rendered stays with the old tool until it can", prose.List(failed, 5))}
	}
	r.out.say("took over %s", prose.Count(len(names), "unit"))
	return nil
}

func switchBack(ctx context.Context, r switchRequest) error {
	way, err := r.planWayBack(ctx)
	if err != nil {
		return err
	}
	if len(way.Units) == 0 {
		r.out.say("the agent has none of these units from another tool")
		return nil
	}
	return r.handBack(ctx, way)
}

// handBackAll is for an uninstall, which asks nothing.
func handBackAll(cmd *cobra.Command, client *control.Client, timeout time.Duration) error {
	ctx := cmd.Context()
	view, err := client.Load(ctx)
	readsTool := len(view.Agent.Settings.Read) > 0 || slices.ContainsFunc(view.Units, func(u control.Status) bool { return u.Settings.Parent != "" })
	if err != nil || !readsTool {
		return nil //nolint:nilerr // The uninstall reads the records too, and says why it cannot.
	}
	r := switchRequest{request: &request{waiter: &waiter{Client: client, out: newOutput(cmd), timeout: timeout}, cmd: cmd, view: view}, yes: true}
	way, err := r.planWayBack(ctx)
	if err != nil {
		return fmt.Errorf("%w; --leave-disarmed uninstalls all the same", err)
	}
	if len(way.Units) == 0 {
		return nil
	}
	return r.handBack(ctx, way)
}

func (r switchRequest) planWayBack(ctx context.Context) (*takeover.WayBack, error) {
	way, err := migrate.PlanWayBack(ctx, r.Client, r.view, r.names)
	if err != nil {
		return nil, err
	}
	if refusals := migrate.Refusals(r.view, way); len(refusals) > 0 {
		r.out.section("The old tool would do what the agent holds back", refusals)
		return nil, badState{errors.New("nothing is handed back")}
	}
	return way, nil
}

func (r switchRequest) handBack(ctx context.Context, way *takeover.WayBack) (err error) {
	var names, lines []string
	for _, u := range way.Units {
		names, lines = append(names, u.Spec.Name), append(lines, u.Spec.Name+", to "+u.Title())
	}
	r.out.section("These units go back as they run now, and the agent leaves them alone", lines)
	if err := r.consent(ctx, "Hand them back?"); err != nil {
		return err
	}
	if err := r.askAll(ctx, names, custody.Back); err != nil {
		return err
	}
	if err := r.untilEach(ctx, names, func(u control.Status) string {
		if u.Reason != record.ReasonOtherTool && u.State != record.Suspended && u.State != record.Failed {
			return "the agent has not let go of it"
		}
		return ""
	}); err != nil {
		return err
	}
	// The agent may have applied more meanwhile.
	if way, err = r.planWayBack(ctx); err != nil {
		return err
	}
	if err := way.Run(ctx, r.out.say); err != nil {
		return err
	}
	r.out.say("handed back %s; if the old tool is scaled down, start it now", prose.Count(len(names), "unit"))
	return nil
}

func finishSwitch(ctx context.Context, r switchRequest) error {
	var unfinished []string
	var declarations []object.ID
	for _, u := range r.view.Units {
		if u.Reason == record.ReasonOtherTool || u.State == record.Failed && u.AppliedRevision == "" {
			unfinished = append(unfinished, "unit "+u.Name+": "+u.Message)
		}
		by := u.Settings.DeclaredBy
		declarations = append(declarations, object.ID{Group: path.Dir(by.APIVersion), Kind: by.Kind, Namespace: by.Namespace, Name: by.Name})
	}
	all, err := r.OtherTools(r.view.Agent.Settings.Namespaces).PlanRetirements(ctx, declarations)
	if err != nil {
		return err
	}
	if len(all) == 0 {
		r.out.say("nothing is left of any other tool")
		return nil
	}
	for _, retirement := range all {
		for _, id := range retirement.Armed {
			unfinished = append(unfinished, id.String()+" has not been taken over; commit it, or delete it yourself")
		}
	}
	if len(unfinished) > 0 {
		r.out.section("The old tool is still needed", unfinished)
		return badState{fmt.Errorf("nothing is removed; run %s first", r.view.Command("migrate start"))}
	}
	return r.retire(ctx, all)
}

func (r switchRequest) retire(ctx context.Context, all []*takeover.Retirement) error {
	for _, retirement := range all {
		var lines []string
		for _, obj := range slices.Concat(retirement.Workloads, retirement.Objects, retirement.Parts) {
			lines = append(lines, live.IDOf(obj).String())
		}
		r.out.section("Of "+retirement.Title+", these are deleted", lines)
		r.out.say("\nits namespace, Secrets and ConfigMaps stay, and all that it has applied")
		if retirement.Spares != "" {
			r.out.say("so does the rest of it, since %s", retirement.Spares)
		}
	}
	if err := r.consent(ctx, "Delete these? There is no way back from here."); err != nil {
		return err
	}
	ctx, cancel := withTimeout(ctx, r.timeout)
	defer cancel()
	for _, retirement := range all {
		if err := retirement.Run(ctx, r.out.say); err != nil {
			return err
		}
		r.out.say("%s is retired", retirement.Title)
	}
	return nil
}
