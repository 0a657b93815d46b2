package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/object/policy"
)

// Step is a part of a wave of a phase. Each wave is healthy before the next begins.
type Step struct {
	Phase policy.Phase
	Wave  int
	Part  Part
	// Weight orders the hooks of a Prelude, and Turn those that run one at a time.
	Weight, Turn int
}

// Part divides the wave with which a chart begins.
type Part int

// The parts, in order.
const (
	// Ahead has the chart's crds folders and the unit's other manifests, which the Prelude may need.
	Ahead Part = iota - 2
	// Prelude has the hooks that run before the chart's objects.
	Prelude
	Main
)

// Compare orders steps.
func (s Step) Compare(other Step) int {
	return cmp.Or(cmp.Compare(s.Phase, other.Phase), cmp.Compare(s.Wave, other.Wave),
		cmp.Compare(s.Part, other.Part), cmp.Compare(s.Weight, other.Weight), cmp.Compare(s.Turn, other.Turn))
}

// IsInWaveOf reports whether two steps are parts of one wave.
func (s Step) IsInWaveOf(other Step) bool { return s.Phase == other.Phase && s.Wave == other.Wave }

// StepOfHook returns the step of a hook that runs together with the others of its wave.
func (p Plan) StepOfHook(c Change, phase policy.Phase) Step {
	if phase != policy.PreSync || !p.Release.Declares(c.At.File) {
		return Step{Phase: phase, Wave: c.Version.Wave}
	}
	first := 0
	for _, d := range p.Declared {
		if p.Release.Declares(d.At.File) {
			first = min(first, d.Wave)
		}
	}
	return Step{Wave: first, Part: Prelude, Weight: c.Version.Wave}
}

// HookRun says in which step a hook's object is created.
type HookRun struct {
	ID   object.ID
	Step Step
}

// Batch is the changes of one step.
type Batch struct {
	Step    Step
	Changes []Change
}

// Batches returns the steps that have a change or a hook, in order.
func (p Plan) Batches(hooks []HookRun) []Batch {
	changes := map[Step][]Change{}
	for _, h := range hooks {
		changes[h.Step] = nil
	}
	all := p.changesAndTwins()
	steps := p.stepsOf(all, hooks)
	for _, c := range all {
		changes[steps[c.ID]] = append(changes[steps[c.ID]], c)
	}
	var batches []Batch
	for _, step := range slices.SortedFunc(maps.Keys(changes), Step.Compare) {
		batches = append(batches, Batch{Step: step, Changes: changes[step]})
	}
	return batches
}

func (p Plan) changesAndTwins() []Change {
	all := slices.Clip(p.Changes)
	for _, twin := range p.Twins {
		if !slices.ContainsFunc(p.Changes, func(c Change) bool { return c.ID == twin.ID }) && !p.LeavesOut(twin.ID) {
			all = append(all, twin)
		}
	}
	return all
}

// goesAhead leaves with the chart what needs a kind that its templates define, or waits for health.
func (p Plan) goesAhead(c Change, defined map[schema.GroupKind]object.ID) bool {
	if p.Release.Declares(c.At.File) {
		return p.Release.Shares(c.At.File)
	}
	_, needsKind := defined[c.ID.GroupKind()]
	isExtension := c.ID.Group == kinds.AdmissionGroup || c.ID.GroupKind() == kinds.APIService
	return !needsKind && !isExtension && len(c.Version.DependsOn) == 0
}

// stepsOf puts each change in its wave, and a Namespace or CRD no later than
// the first object that needs it.
func (p Plan) stepsOf(changes []Change, hooks []HookRun) map[object.ID]Step {
	steps, containers := map[object.ID]Step{}, map[schema.GroupKind]object.ID{}
	// With a single step nothing can move, and CRDs are costly to parse.
	several := len(hooks) > 0 || slices.ContainsFunc(changes, func(c Change) bool { return c.Version.Wave != 0 })
	for _, c := range changes {
		steps[c.ID] = Step{Wave: c.Version.Wave}
		if several && c.ID.GroupKind() == kinds.CRD {
			kind, _ := manifest.Definition(manifest.Parse(c.Version.Manifest))
			containers[kind] = c.ID
		}
	}
	if i := slices.IndexFunc(hooks, func(h HookRun) bool { return h.Step.Part == Prelude }); i >= 0 {
		for _, c := range changes {
			isDue := c.Version.Wave == hooks[i].Step.Wave || p.Release.Shares(c.At.File)
			if isDue && p.goesAhead(c, containers) {
				steps[c.ID] = Step{Wave: hooks[i].Step.Wave, Part: Ahead}
			}
		}
	}
	hoist := func(id object.ID, needed Step) {
		for _, container := range []object.ID{{Kind: kinds.Namespace.Kind, Name: id.Namespace}, containers[id.GroupKind()]} {
			if at, ok := steps[container]; ok && needed.Compare(at) < 0 {
				steps[container] = needed
			}
		}
	}
	for _, c := range changes {
		hoist(c.ID, steps[c.ID])
	}
	for _, h := range hooks {
		hoist(h.ID, h.Step)
	}
	return steps
}

// checkDependencies refuses a depends-on that could never be met within the unit.
func checkDependencies(all []Declaration) []Problem {
	if !slices.ContainsFunc(all, func(d Declaration) bool { return len(d.DependsOn) > 0 }) {
		return nil
	}
	byID := make(map[object.ID]Declaration, len(all))
	for _, d := range all {
		byID[d.ID] = d
	}
	var problems []Problem
	for _, d := range all {
		seen := map[object.ID]bool{}
		for queue := slices.Clone(d.DependsOn); len(queue) > 0; queue = queue[1:] {
			other, ok := byID[queue[0]]
			if !ok || seen[other.ID] {
				continue
			}
			if other.ID == d.ID {
				problems = append(problems, Invalid(d.ID, d.At, fmt.Errorf("its depends-on forms a cycle through %s", d.DependsOn[0])))
				break
			}
			if other.Wave > d.Wave {
				problems = append(problems, Invalid(d.ID, d.At, fmt.Errorf("it depends on %s, which is in a later wave", other.ID)))
				break
			}
			seen[other.ID], queue = true, append(queue, other.DependsOn...)
		}
	}
	return problems
}
