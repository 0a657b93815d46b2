// Package worker runs kustomize, Helm and other tools' generators in child processes of the running
// binary. None can be stopped from within. kustomize also keeps a
// process-wide schema, has paths that exit or overflow the stack, and reaches
// for the network and for git. A child confines all that: it reads files and
// the cluster through its parent, and can be killed.
package worker

import (
	"encoding/json"
	"errors"

	"github.com/holdfast-gitops/holdfast/render/helm/engine"
)

// childVariable marks a process as a worker. Its value is the memory limit.
const childVariable = "HOLDFAST_RENDER_WORKER"

// exitOutOfMemory is the exit code of a child that passed its memory limit.
const exitOutOfMemory = 3

// MaxOutput is the most that one build may return, in bytes.
const MaxOutput = 256 << 20

// AnnotationUnnamed marks an object whose generateName stands in for a name
// while kustomize has it.
const AnnotationUnnamed = "internal.holdfast.dev/unnamed"

// toChild starts a build, or answers the child's last question.
type toChild struct {
	Chart     *engine.Chart
	Generator json.RawMessage
	Found     Found
	Name      string
	IsDir     bool
	Content   []byte
	Err       string
}

func (reply toChild) err() error {
	if reply.Err == "" {
		return nil
	}
	return errors.New(reply.Err)
}

// toParent is a question, or the build's outcome.
type toParent struct {
	Op     operation
	Name   string
	Query  engine.Query
	Search Search
	engine.Rendered
	Err string
	// Spent is set when the build changed state that later builds would inherit.
	Spent bool
}

type operation int

const (
	opResolve operation = iota + 1
	opRead
	opLookup
	opSearch
	opDone
)
