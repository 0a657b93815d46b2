package ignore

import (
	"encoding/json"
	"fmt"
	"iter"
	"strings"

	"github.com/itchyny/gojq"

	"github.com/holdfast-gitops/holdfast/internal/isolate"
)

const (
	maxQueryLength = 4096
	maxPaths       = 10_000
	maxPathBytes   = 1 << 20
)

// One line of jq can ask for any amount of memory, so it runs in a worker.
var findPaths = isolate.RegisterExpression("jq", runQueries)

// CheckQuery returns what is wrong with one of jq's path expressions.
func CheckQuery(expression string) error {
	if len(expression) > maxQueryLength {
		return fmt.Errorf("it has more than the limit of %d characters", maxQueryLength)
	}
	_, err := compile(expression)
	return err
}

func compile(expression string) (*gojq.Code, error) {
	query, err := gojq.Parse("path(" + expression + ")")
	if err != nil {
		return nil, err
	}
	return gojq.Compile(query)
}

// Find returns the paths that the rules' Queries have in an object. A query that fails on it finds no more.
// With an error it is not known which fields are others'.
func Find(breaker *isolate.Breaker, rules []Rule, live map[string]any) ([][]string, error) {
	var asked search
	for _, rule := range rules {
		asked.Queries = append(asked.Queries, rule.Queries...)
	}
	if len(asked.Queries) == 0 {
		return nil, nil
	}
	asked.Object, _ = json.Marshal(live) // It came from JSON.
	result, err := findPaths.Evaluate(breaker, asked)
	if err == nil && result.IsTooLarge {
		err = fmt.Errorf("they find more than the limit of %d paths or %d MiB", maxPaths, maxPathBytes>>20)
	}
	if err != nil {
		return nil, fmt.Errorf("its jq expressions: %w", err)
	}
	return result.Paths, nil
}

type search struct {
	Queries []string
	Object  []byte
}

type found struct {
	Paths      [][]string
	IsTooLarge bool
}

func runQueries(asked search) (all found) {
	// jq has no int64, which Kubernetes objects do.
	var plain any
	_ = json.Unmarshal(asked.Object, &plain) // The parent has encoded it.
	size := 0
	for _, expression := range asked.Queries {
		code, err := compile(expression)
		if err != nil {
			continue // CheckQuery has reported it.
		}
		for path := range pathsFrom(code.Run(plain)) {
			all.Paths = append(all.Paths, path)
			if size += len(strings.Join(path, "/")); size > maxPathBytes || len(all.Paths) > maxPaths {
				return found{IsTooLarge: true}
			}
		}
	}
	return all
}

func pathsFrom(results gojq.Iter) iter.Seq[[]string] {
	return func(yield func([]string) bool) {
		for {
			result, _ := results.Next()
			steps, _ := result.([]any)
			path := make([]string, len(steps))
			for i, step := range steps {
				path[i] = fmt.Sprint(step)
			}
			if len(path) == 0 || !yield(path) {
				return
			}
		}
	}
}
