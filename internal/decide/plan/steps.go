package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/internal/below/kinds"
	"github.com/holdfast-gitops/holdfast/internal/below/manifest"
	"github.com/holdfast-gitops/holdfast/internal/below/policy"
	"github.com/holdfast-gitops/holdfast/object"
)

// Step is a wave of a phase. Each is healthy before the next begins.
type Step struct {
	Phase policy.Phase
	Wave  int
}

// Compare orders steps.
func (s Step) Compare(other Step) int {
	return cmp.Or(cmp.Compare(s.Phase, other.Phase), cmp.Compare(s.Wave, other.Wave))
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
	steps := stepsOf(p.Changes, hooks)
	for _, c := range p.Changes {
		changes[steps[c.ID]] = append(changes[steps[c.ID]], c)
	}
	var batches []Batch
	for _, step := range slices.SortedFunc(maps.Keys(changes), Step.Compare) {
		batches = append(batches, Batch{Step: step, Changes: changes[step]})
	}
	return batches
}

// stepsOf puts each change in its wave, and a Namespace or CRD no later than
// the first object that needs it.
func stepsOf(changes []Change, hooks []HookRun) map[object.ID]Step {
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
