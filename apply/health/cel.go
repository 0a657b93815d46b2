package health

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/google/cel-go/cel"
	celast "github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/interpreter"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// costLimit is the API server's own limit for one expression.
const costLimit = 1_000_000

const (
	maxExpressionLength = 8192
	maxWrappers         = 48
)

// objectFields are the fields of an object that an expression can name.
var objectFields = []string{"apiVersion", "kind", "metadata", "spec", "status", "data"}

var environment = sync.OnceValues(func() (*cel.Env, error) {
	options := []cel.EnvOption{cel.OptionalTypes(), cel.CrossTypeNumericComparisons(true), cel.ParserExpressionSizeLimit(maxExpressionLength)}
	for _, name := range append([]string{"self", "conditions"}, objectFields...) {
		options = append(options, cel.Variable(name, cel.DynType))
	}
	return cel.NewEnv(options...)
})

// programs are a check's expressions, compiled.
type programs struct {
	// tests are in the order of their evaluation.
	tests   []test
	message cel.Program
}

type test struct {
	name    string
	program cel.Program
	// verdict is what it stands for, with the reason to give if the object gives none.
	verdict Verdict
}

func (c Check) compile() (*programs, error) {
	if c.Current == "" {
		return nil, errors.New("current is missing")
	}
	var p programs
	for _, t := range []struct {
		name, expression string
		verdict          Verdict
	}{
		{"paused", c.Paused, paused("it is paused")},
		{"inProgress", c.InProgress, progressing("its health check says that it is in progress")},
		{"failed", c.Failed, degraded("its health check says that it has failed")},
		{"current", c.Current, healthy},
	} {
		if t.expression == "" {
			continue
		}
		program, err := compile(t.expression, cel.BoolType, "true or false")
		if err != nil {
			return nil, fmt.Errorf("%s: %w", t.name, err)
		}
		p.tests = append(p.tests, test{t.name, program, t.verdict})
	}
	if c.Message == "" {
		return &p, nil
	}
	message, err := compile(c.Message, cel.StringType, "text")
	if err != nil {
		return nil, fmt.Errorf("message: %w", err)
	}
	p.message = message
	return &p, nil
}

func compile(expression string, want *cel.Type, described string) (cel.Program, error) {
	env, err := environment()
	if err != nil {
		return nil, err
	}
	ast, issues := env.Parse(expression)
	if issues.Err() == nil {
		if err := checkTypeSize(ast); err != nil {
			return nil, err
		}
		ast, issues = env.Check(ast)
	}
	if issues.Err() != nil {
		problem, _, _ := strings.Cut(issues.Errors()[0].Message, " (in container")
		return nil, errors.New(problem)
	}
	if result := ast.OutputType(); !result.IsExactType(want) && !result.IsExactType(cel.DynType) {
		return nil, errors.New("it must be " + described)
	}
	return env.Program(ast, cel.CostLimit(costLimit))
}

// checkTypeSize bounds the types in an expression, on whose size the time to check it depends.
// Each step that wraps a value can add a level, and a computed key doubles the type.
func checkTypeSize(parsed *cel.Ast) (err error) {
	wrappers := 0
	celast.PostOrderVisit(parsed.NativeRep().Expr(), celast.NewExprVisitor(func(e celast.Expr) {
		if e.Kind() == celast.ListKind || e.Kind() == celast.MapKind || slices.Contains(wrappingFunctions, e.AsCall().FunctionName()) {
			wrappers++
		}
		for _, entry := range e.AsMap().Entries() {
			if entry.AsMapEntry().Key().Kind() != celast.LiteralKind {
				err = errors.New("the keys of a map that it builds must be constants")
			}
		}
	}))
	if err == nil && wrappers > maxWrappers {
		return fmt.Errorf("it builds more than the limit of %d lists, maps and optional values", maxWrappers)
	}
	return err
}

var wrappingFunctions = []string{"of", "ofNonZeroValue", "type"}

func variablesOf(live *unstructured.Unstructured, r report) map[string]any {
	conditions := map[string]any{}
	for _, c := range r.conditions {
		conditions[c.kind] = c.fields
	}
	variables := map[string]any{"self": live.Object, "conditions": conditions}
	for _, name := range objectFields {
		variables[name] = live.Object[name]
		if variables[name] == nil {
			variables[name] = map[string]any{}
		}
	}
	return variables
}

// decide returns what the first true expression stands for. One that fails, as on a
// status that is not there yet, is not true.
func (p *programs) decide(variables map[string]any) (verdict Verdict, decided bool) {
	for _, t := range p.tests {
		result, _, err := t.program.Eval(variables)
		if _, tooCostly := errors.AsType[interpreter.EvalCancelledError](err); tooCostly {
			return unknown("the expression " + t.name + " of its health check is over the cost limit"), true
		}
		if result == types.True {
			return t.verdict, true
		}
	}
	return progressing("its health check is not yet current"), false
}

// say returns the check's message, or nothing if it has none or that fails.
func (p *programs) say(variables map[string]any) string {
	if p.message == nil {
		return ""
	}
	result, _, _ := p.message.Eval(variables) // The state stands without its message.
	message, _ := result.(types.String)
	return string(message)
}
