package preview

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/rollout"
	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/apply/cluster"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/apply/write"
	"github.com/holdfast-gitops/holdfast/cmd/holdfast/diff"
	"github.com/holdfast-gitops/holdfast/internal/files"
	"github.com/holdfast-gitops/holdfast/internal/kube/masked"
	"github.com/holdfast-gitops/holdfast/interop/takeover/custody"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/sources"
)

// takeEffects turns what the dry run has found into changes.
func (p *preview) takeEffects() {
	for _, e := range p.dryRun.TakeEffects() {
		secrets, departs := p.renders[e.Unit].Secrets, masked.Departing(e.Before, e.After)
		c := diff.Change{Unit: e.Unit, Action: string(e.Verb), Object: e.ID, Why: secrets.MaskText(e.Why), WaitsFor: p.waitOf(e.Unit)}
		c.Diff = masked.Diff(e.Before, e.After, func(value string) bool { return secrets.Holds(value) || e.WasSensitive && departs(value) })
		if e.Verb == cluster.VerbRun && p.engine.Unit(e.Unit).Listing == rollout.Removed {
			c.Why, c.WaitsFor = "it is a delete hook, and runs once no deletion is held", ""
		}
		p.changes = append(p.changes, c)
	}
}

func (p *preview) waitOf(name string) record.Reason {
	u := p.engine.Unit(name)
	if p.records.isAgentPinned && !u.HasSource() {
		return record.ReasonPinned
	}
	// A unit that waited for nothing has got its change from one above it, or else from a peer.
	for _, one := range append([]*rollout.Unit{u}, p.engine.Ancestors(u)...) {
		if reason := p.waits[one.Name]; reason != "" {
			return reason
		}
	}
	// The dry run takes every object for healthy, and the agent does not.
	if slices.ContainsFunc(p.engine.Dependencies(u), func(first *rollout.Unit) bool { return first.InForce().Waits() && !p.before[first.Name].IsProven() }) {
		return record.ReasonDependency
	}
	if p.isPastFirstStage {
		return record.ReasonSiblings
	}
	return ""
}

func (p *preview) noteHolds(u *rollout.Unit) {
	for _, held := range u.Health.Held {
		p.changes = append(p.changes, diff.Change{Unit: u.Name, Action: string(cluster.VerbHold), Object: held.ID, Why: held.Why})
	}
}

// sortedChanges has the last thing that happens to an object, but a hold and not the deletion that follows it. A hook's run is another matter.
func (p *preview) sortedChanges() []diff.Change {
	isRun := func(c diff.Change) int { return flag(c.Action == string(cluster.VerbRun)) }
	compare := func(a, b diff.Change) int {
		return cmp.Or(strings.Compare(a.Unit, b.Unit), a.Object.Compare(b.Object), isRun(a)-isRun(b))
	}
	changes := append([]diff.Change{}, p.changes...)
	slices.Reverse(changes)
	isHold := func(c diff.Change) int { return flag(c.Action == string(cluster.VerbHold)) }
	slices.SortStableFunc(changes, func(a, b diff.Change) int { return cmp.Or(compare(a, b), isHold(b)-isHold(a)) })
	return slices.CompactFunc(changes, func(a, b diff.Change) bool { return compare(a, b) == 0 })
}

func flag(isSet bool) int {
	if isSet {
		return 1
	}
	return 0
}

// judgeUnits says what has failed or could not be compared, and notes the removals that are put off.
func (p *preview) judgeUnits(ctx context.Context) (report diff.Report, err error) {
	patterns := slices.Clone(p.Units)
	for _, u := range p.engine.Units() {
		p.seen.Insert(u.Name)
		patterns = slices.DeleteFunc(patterns, record.DeclarationOf(u.Spec.Origin).Is)
		problems, skipped := p.judge(u)
		// The agent would find those problems before its first hook.
		if len(u.Result.Problems) > 0 && u.InForce().OnError != "continue" {
			p.changes = slices.DeleteFunc(p.changes, func(c diff.Change) bool { return c.Unit == u.Name && c.Action == string(cluster.VerbRun) })
		}
		report.Problems = append(report.Problems, problems...)
		if skipped != "" {
			report.Skipped = append(report.Skipped, "unit "+u.Name+": "+skipped)
		} else if p.isCompared(u.Name) {
			p.notePostponed(u)
		}
	}
	slices.Sort(p.failedRepairs)
	report.Problems = append(report.Problems, p.failedRepairs...)
	report.Notices = p.takeoverNotices(ctx)
	return report, config.CheckGlobs(patterns, sets.List(p.seen))
}

func (p *preview) judge(u *rollout.Unit) (problems []string, skipped string) {
	faults := slices.Clone(u.Faults)
	switch unread := p.unread[u.Name]; {
	case errors.Is(u.Newest.Err, render.ErrNoSidecar):
		skipped = u.Newest.Err.Error()
	case u.Newest.Err != nil:
		faults = append(faults, u.Newest.Err)
	case u.Blocked != nil:
		faults = append(faults, u.Blocked)
	case !u.FollowsGit():
	case errors.Is(unread, errOwnSource), sources.IsOutOfReach(unread):
		skipped = unread.Error()
	case unread != nil:
		faults = append(faults, unread)
	case u.Spec.Origin.Suspended:
		skipped = "git has it suspended"
	case !u.HasSnapshot() || u.Listing == rollout.Remembered || u.Newest.Phase == rollout.Rendering:
		skipped = "what unit " + u.Spec.Origin.Parent + " declares is not known"
	}
	for _, name := range u.Declaration.Missing {
		faults = append(faults, files.Errorf(u.Declaration.At, "%s depends on %s, which nothing declares", u.Spec.Origin.ID, name))
	}
	for _, fault := range faults {
		problems = append(problems, "unit "+u.Name+": "+fault.Error())
	}
	if skipped == "" && u.Newest.Err == nil && p.isCompared(u.Name) {
		problems = append(problems, u.Result.Problems...)
	}
	return problems, skipped
}

func (p *preview) notePostponed(u *rollout.Unit) {
	guards := p.engine.Applier.Unit(u.Name).Guards()
	for _, e := range u.Inventory.SelectEventful(inventory.Entry.IsLeaving) {
		c := diff.Change{Unit: u.Name, Action: string(write.VerbPostpone), Object: e.ID}
		switch {
		case e.IsHeld():
			continue
		case e.Pause != "":
			c.Why = "it has left git, and is paused " + e.Pause.String()
		case u.Result.Wait.Reason == record.ReasonSiblings && !e.Newest().Hook && guards.Drops(e):
			c.Why = "it has left this unit, and may move to one that is not compared"
		default:
			continue
		}
		p.changes = append(p.changes, c)
	}
}

// takeoverNotices say what stands between the units and the tool that they come from.
func (p *preview) takeoverNotices(ctx context.Context) (notices []string) {
	tools, stillApplies := p.otherTools(), ""
	survey := tools.Foresee(ctx, p.wardsAsBefore(), p.engine.Home())
	for _, u := range p.engine.Units() {
		if u.Newest.Render == nil || !u.FollowsGit() || u.Spec.Origin.Suspended || !p.isSelected(u) {
			continue
		}
		if p.before[u.Name].Revision == "" {
			notices = append(notices, tools.Strays(ctx, u.Spec, p.renders[u.Name])...)
		}
		finding := survey.Findings[u.Name]
		if finding.IsHeldByHand {
			notices = append(notices, "unit "+u.Name+" has been stopped by hand in the tool that it comes from, and so is suspended at the takeover")
		}
		if stillApplies == "" && finding.State.IsTools() {
			stillApplies = finding.Why
			notices = append(notices, stillApplies)
		}
	}
	return append(notices, survey.OnlyInCluster...)
}

// wardsAsBefore leaves out what the dry run has applied.
func (p *preview) wardsAsBefore() []custody.Ward {
	wards := p.engine.Wards()
	for i, w := range wards {
		if w.Progress == custody.Applied && p.before[w.Spec.Name].Began == 0 {
			wards[i].Progress = custody.Rendered
		}
	}
	return wards
}
