// Package worker runs kustomize in child processes of the running binary.
// kustomize takes no context, keeps a process-wide schema, has paths that exit
// or overflow the stack, and reaches for the network and for git. A child
// confines all that: it reads files through its parent, and can be killed.
package worker

// childVariable marks a process as a worker. Its value is the memory limit.
const childVariable = "HOLDFAST_RENDER_WORKER"

// exitOutOfMemory is the exit code of a child that passed its memory limit.
const exitOutOfMemory = 3

// Object is one object that a build made.
type Object struct {
	JSON []byte
	// Origin is the file that declares it, or the kustomization that generates it.
	Origin string
}

// toChild starts a build, or answers the child's last question.
type toChild struct {
	Name    string
	IsDir   bool
	Content []byte
	Err     string
}

// toParent is a question about a file, or the build's outcome.
type toParent struct {
	Op      operation
	Name    string
	Objects []Object
	Err     string
	// Spent is set when the build changed state that later builds would inherit.
	Spent bool
}

type operation int

const (
	opResolve operation = iota + 1
	opRead
	opDone
)
