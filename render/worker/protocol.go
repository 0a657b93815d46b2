// Package worker runs kustomize, Helm, envsubst and all other templates in child processes of the running
// binary. None can be stopped from within. kustomize also keeps a
// process-wide schema, has paths that exit or overflow the stack, and reaches
// for the network and for git. A child confines all that: it reads files and
// the cluster through its parent, and can be killed.
package worker

import (
	"errors"

	"github.com/holdfast-gitops/holdfast/render/helm/engine"
	"github.com/holdfast-gitops/holdfast/render/vars"
)

// AnnotationUnnamed marks an object whose generateName stands in for a name
// while kustomize has it.
const AnnotationUnnamed = "internal.holdfast.dev/unnamed"

// toChild starts a build, or answers the child's last question.
type toChild struct {
	Chart *engine.Chart
	// Evaluator has its input as the Content.
	Evaluator    string
	Substitution *substitution
	// MaxOutput bounds the outcome, in bytes.
	MaxOutput int
	IsLarge   bool

	Name    string
	IsDir   bool
	Content []byte
	Err     string
}

type substitution struct {
	Set       vars.Set
	Documents [][]byte
}

func (reply toChild) err() error {
	if reply.Err == "" {
		return nil
	}
	return errors.New(reply.Err)
}

// toParent is a question, or the build's outcome.
type toParent struct {
	Op       operation
	Name     string
	Query    engine.Query
	Question []byte
	engine.Rendered
	Substituted []vars.Substituted
	Err         string
	// IsTooLarge stands in place of an outcome that has passed MaxOutput.
	IsTooLarge bool
}

type operation int

const (
	opResolve operation = iota + 1
	opRead
	opLookup
	opEvaluator
)
