package health

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/interpreter"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/holdfast-gitops/holdfast/object"
)

// costLimit is the API server's own limit for one expression.
const costLimit = 1_000_000

// variables are the fields of an object that an expression can name.
var variables = []string{"apiVersion", "kind", "metadata", "spec", "status", "data"}

var environment = sync.OnceValues(func() (*cel.Env, error) {
	options := []cel.EnvOption{cel.OptionalTypes(), cel.CrossTypeNumericComparisons(true), cel.Variable("self", cel.DynType)}
	for _, name := range variables {
		options = append(options, cel.Variable(name, cel.DynType))
	}
	return cel.NewEnv(options...)
})

// Check judges a kind by CEL expressions.
type Check struct {
	rules []rule
}

type rule struct {
	program cel.Program
	health  object.Health
}

// NewCheck compiles a check. Only current is required.
func NewCheck(current, inProgress, failed string) (*Check, error) {
	if current == "" {
		return nil, errors.New("current is missing")
	}
	var check Check
	for _, r := range []struct {
		name, expression string
		health           object.Health
	}{
		{"inProgress", inProgress, progressing("its health check says that it is in progress")},
		{"failed", failed, degraded("its health check says that it has failed")},
		{"current", current, healthy},
	} {
		if r.expression == "" {
			continue
		}
		program, err := compile(r.expression)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", r.name, err)
		}
		check.rules = append(check.rules, rule{program, r.health})
	}
	return &check, nil
}

func compile(expression string) (cel.Program, error) {
	env, err := environment()
	if err != nil {
		return nil, err
	}
	ast, issues := env.Compile(expression)
	if issues.Err() != nil {
		problem, _, _ := strings.Cut(issues.Errors()[0].Message, " (in container")
		return nil, errors.New(problem)
	}
	if result := ast.OutputType(); !result.IsExactType(cel.BoolType) && !result.IsExactType(cel.DynType) {
		return nil, errors.New("it must be true or false")
	}
	return env.Program(ast, cel.CostLimit(costLimit))
}

// Of returns the health that the first true expression stands for. One that
// fails, as on a status that is not there yet, is not true.
func (c *Check) Of(live *unstructured.Unstructured) object.Health {
	if observed, found, _ := unstructured.NestedInt64(live.Object, "status", "observedGeneration"); found && observed < live.GetGeneration() {
		return progressing("its controller has not seen the latest change")
	}
	values := map[string]any{"self": live.Object}
	for _, name := range variables {
		if values[name] = live.Object[name]; values[name] == nil {
			values[name] = map[string]any{}
		}
	}
	for _, r := range c.rules {
		result, _, err := r.program.Eval(values)
		if _, tooCostly := errors.AsType[interpreter.EvalCancelledError](err); tooCostly {
			return object.Health{State: object.HealthUnknown, Reason: "its health check is over the cost limit"}
		}
		if result == types.True {
			return r.health
		}
	}
	return progressing("its health check is not yet current")
}
