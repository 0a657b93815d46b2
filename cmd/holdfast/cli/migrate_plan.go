package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/agent/units/declared"
	"github.com/holdfast-gitops/holdfast/cmd/holdfast/control"
	"github.com/holdfast-gitops/holdfast/cmd/holdfast/migrate"
	"github.com/holdfast-gitops/holdfast/cmd/holdfast/preview"
	"github.com/holdfast-gitops/holdfast/internal/address"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/interop"
	"github.com/holdfast-gitops/holdfast/interop/takeover/custody"
	"github.com/holdfast-gitops/holdfast/interop/tool"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/sources"
)

type planOptions struct {
	target
	standIns
	format
	offline bool
}

func migratePlanCommand() *cobra.Command {
	var o planOptions
	cmd := &cobra.Command{
		Use:     "plan [DIR]",
		Short:   "Say what blocks a switch, what would be lost, and what would differ",
		Long:    "Plan reads the folder that the old tool is pointed at, and the tool in the cluster. It changes nothing, and exits 1 if anything blocks.",
		Example: "  holdfast migrate plan clusters/prod\n  holdfast migrate plan clusters/prod --offline -o json",
		Args:    cobra.MaximumNArgs(1),
		RunE:    func(cmd *cobra.Command, args []string) error { return o.run(cmd, cmp.Or(first(args), ".")) },
	}
	cmd.Flags().BoolVar(&o.offline, "offline", false, "read only the checkout, and fetch nothing")
	o.standIns.addFlags(cmd.Flags())
	o.addFlag(cmd)
	o.target.addFlags(cmd)
	return cmd
}

func (o *planOptions) run(cmd *cobra.Command, dir string) error {
	ctx := cmd.Context()
	at, err := o.locate(dir)
	if err != nil {
		return err
	}
	var client *control.Client
	if !o.offline {
		if client, err = o.client(); err != nil {
			return fmt.Errorf("%w; --offline reads only the checkout", err)
		}
	}
	if o.read, err = o.toolsToRead(ctx, client, at); err != nil {
		return err
	}
	w, err := newWorkspace(ctx, o.standIns)
	if err != nil {
		return err
	}
	defer w.close()
	w.agent = o.target.name
	var plan migrate.Plan
	if at, err = switchReview(ctx, &plan, w, at, client); err != nil {
		return err
	}
	plan.Complete(fmt.Sprintf("http://%s-webhook.%s.svc:80", o.target.name, o.namespace))
	findings := plan.Sorted()
	if err := show(cmd, o.format, findings, func(out output) { printPlan(out, findings, o.installCommand(w.homeAt(at), findings)) }); err != nil {
		return err
	}
	if len(findings) > 0 && findings[0].Level == tool.Blocks {
		return badState{errors.New("the switch is blocked")}
	}
	return nil
}

// toolsToRead takes --read, or else the tools whose objects the folder has, or else those that the cluster has.
func (o *planOptions) toolsToRead(ctx context.Context, client *control.Client, at place) (names []string, err error) {
	if len(o.read) > 0 {
		return o.read, nil
	}
	if names = migrate.ToolsIn(sources.Folder(at.root), at.path); len(names) == 0 && client != nil {
		names, err = client.OtherTools(nil).Installed(ctx)
	}
	if len(names) == 0 && err == nil {
		err = fmt.Errorf("found no object of another tool's; give its folder, or --read with one of %s", strings.Join(interop.Names(), ", "))
	}
	return names, err
}

// switchReview returns the place as far as it had to be widened. The client is nil without a cluster.
func switchReview(ctx context.Context, plan *migrate.Plan, w *workspace, at place, client *control.Client) (place, error) {
	w.offline.Placeholders, w.offline.OwnKeys, w.isOffNetwork = true, false, client == nil
	if client != nil {
		tools := client.OtherTools(nil)
		w.answer = func(questions []declared.Question) []declared.Answer { return tools.Answer(ctx, questions) }
	}
	found, at := w.surveyDisk(ctx, at, w.allUnits)
	for _, fault := range found.faults {
		plan.Add(migrate.Problem("", object.Position{}, fault))
	}
	var wards []custody.Ward
	for _, u := range found.units {
		if plan.AddUnit(u.Unit, client != nil); custody.Concerns(u.Spec) {
			wards = append(wards, migrate.WardOf(u.Unit))
		}
	}
	if client == nil {
		plan.Add(tool.Finding{Level: tool.Differs, Code: "NotChecked", Text: "the cluster is not read, with the tool's settings, suspensions and objects outside git; look again without --offline"})
	}
	if client == nil || len(found.faults) > 0 {
		return at, nil
	}
	tree, home := sources.Folder(at.root), w.homeAt(at)
	report, err := preview.Run(ctx, preview.Options{Client: client, Agent: record.Settings{Read: w.read}, Tree: tree, Home: home, Poll: w.poll, Render: w.renderTree})
	if err != nil {
		report.Skipped = []string{err.Error()}
	}
	loaded, _ := units.Load(tree, home) // The survey has read it.
	home.Cluster = loaded.Cluster
	plan.Add(client.OtherTools(nil).Review(ctx, wards, home)...)
	plan.AddDryRun(report)
	return at, ctx.Err()
}

func (o *planOptions) installCommand(home declared.Home, findings []tool.Finding) string {
	words := []string{"install", "--repo", "URL", "--path", home.Path, "--read", strings.Join(o.read, ",")}
	if home.URL != "" {
		words[2] = address.Redact(home.URL)
	}
	// The branch that is checked out is the one that has been looked at.
	if branch := first(home.Refs[len(declared.UsualRefs):]); branch != "" && branch != declared.Head {
		words = append(words, "--ref", branch)
	}
	if o.cluster != "" {
		words = append(words, "--cluster", o.cluster)
	}
	if slices.ContainsFunc(findings, func(f tool.Finding) bool { return f.Code == tool.CodeWebhook }) {
		words = append(words, "--webhook")
	}
	for i, word := range words {
		words[i] = prose.ShellWord(word)
	}
	return strings.TrimSpace(record.Command(o.namespace, o.target.name, strings.Join(words, " ")) + " " + o.flags())
}

var levelTitles = map[tool.Level]string{tool.Blocks: "Blocks the switch", tool.Lost: "Would be lost", tool.Differs: "Would differ"}

const unchecked = "Not looked at"

func titleOf(f tool.Finding) string {
	if f.Code == "NotChecked" {
		return unchecked
	}
	return levelTitles[f.Level]
}

func printPlan(o output, findings []tool.Finding, install string) {
	byTitle, counts := map[string][]string{}, map[string]int{}
	for _, f := range findings {
		counts[titleOf(f)]++
	}
	for _, f := range migrate.Abridged(findings) {
		title, line := titleOf(f), f.Text
		if f.File != "" {
			line = object.Position{File: f.File, Line: f.Line}.String() + ": " + line
		}
		if f.Unit != "" {
			line = "unit " + f.Unit + ": " + line
		}
		byTitle[title] = append(byTitle[title], line)
	}
	var totals []string
	for _, title := range []string{levelTitles[tool.Blocks], levelTitles[tool.Lost], levelTitles[tool.Differs], unchecked} {
		o.section(title, byTitle[title])
		totals = append(totals, fmt.Sprintf("%s: %d", title, counts[title]))
	}
	isSidecars := func(f tool.Finding) bool { return f.Code == tool.CodePlugin }
	printManifests(o, "To commit", slices.DeleteFunc(slices.Clone(findings), isSidecars))
	printManifests(o, "Sidecars to add to the agent's Deployment", slices.DeleteFunc(slices.Clone(findings), func(f tool.Finding) bool { return !isSidecars(f) }))
	o.section("In all", totals)
	o.section("The agent applies nothing that the old tool still does. To install it", []string{install, "for a private repository, add --identity-file or --password-file"})
}

func printManifests(o output, title string, findings []tool.Finding) {
	for i, f := range slices.DeleteFunc(findings, func(f tool.Finding) bool { return f.Manifest == "" }) {
		if i == 0 {
			o.heading(title)
		}
		o.put("---\n" + strings.TrimSuffix(string(prose.EscapeControls([]byte(f.Manifest))), "\n"))
	}
}
