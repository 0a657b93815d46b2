package apply

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/internal/below/cluster"
	"github.com/holdfast-gitops/holdfast/object"
)

// Render is a complete set of objects for a unit.
type Render struct {
	Revision  string
	Manifests []object.Manifest
	// Namespace is for objects that name none. Empty means "default".
	Namespace string
	// Inputs is kept once all is applied, for Unit.Progress to return.
	Inputs json.RawMessage
	// Past marks an earlier render that is returned to. It runs no hook, waits
	// for no health, and leaves out what other units own by now.
	Past bool

	digest  string
	kindSet map[schema.GroupKind]bool
}

// fingerprint is the same for renders with the same objects, in any order. It is part
// of the store's format: with another value, an upgrade would run every hook again.
func (r *Render) fingerprint() string {
	if r.digest == "" {
		var sum [4]uint64
		for _, m := range r.Manifests {
			one := sha256.Sum256(m.JSON)
			for i := range sum {
				sum[i] += binary.BigEndian.Uint64(one[8*i:])
			}
		}
		r.digest = digestOf(fmt.Append(nil, r.Namespace, sum))
	}
	return r.digest
}

func (r *Render) kinds() map[schema.GroupKind]bool {
	if r.kindSet == nil {
		r.kindSet = map[schema.GroupKind]bool{}
		for _, m := range r.Manifests {
			r.kindSet[m.ID.GroupKind()] = true
		}
	}
	return r.kindSet
}

func digestOf(content []byte) string {
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:16])
}

// Request says what a Sync is to do.
type Request struct {
	// Render is nil to finish what earlier syncs left.
	Render *Render
	// Current says that the render, or else the applied one, is what git has
	// now. Without that nothing is deleted.
	Current bool
	// Approval is a token from Status. It releases the deletions that it stands for.
	Approval string
	// Restore creates again the objects whose disappearance was only reported,
	// and runs again the hooks that failed.
	Restore bool
	// NoHooks is for a unit that cannot know which of its hooks have run.
	NoHooks bool
}

// Outcome is what a Sync did.
type Outcome struct {
	// Applied is set when every object of the render has been applied.
	Applied bool
	// Waiting says what the rest of the render waits for.
	Waiting string
	// Undecided is set when removals wait for a sibling to be rendered.
	Undecided bool
	// Skipped lists the hooks that are never run.
	Skipped []Reason
	// Written, Deleted and Released list the objects that this Sync changed.
	// A released object is no longer managed, and still exists.
	Written, Deleted []object.ID
	Released         []Reason
	Problems         []Problem
	// Approval says what became of the request's token.
	Approval Approval
	// Again, if not zero, asks for another Sync after that time.
	Again time.Duration
}

// Approval is what became of a token.
type Approval int

// The values of Approval.
const (
	// ApprovalUnread means that there was none, or that the Sync did not get to pruning.
	ApprovalUnread Approval = iota
	ApprovalUsed
	// ApprovalStale means that it stood for other deletions than those now held.
	ApprovalStale
)

// Reason says why something was or was not done to an object.
type Reason struct {
	ID  object.ID
	Why string
}

// String returns the object with the reason in brackets.
func (r Reason) String() string { return r.ID.String() + " (" + r.Why + ")" }

// Problem is a failure with one object. Its text holds no value of a Secret.
type Problem struct {
	ID       object.ID
	Position object.Position
	Text     string
	// Invalid is set when the object is wrong in itself, so that trying again
	// is unlikely to help.
	Invalid bool
	// Unserved is set when the cluster lacks the object's kind so far.
	Unserved bool

	takenByTenant bool
}

// String names the place, the object and the cause.
func (p Problem) String() string {
	if p.Position.File == "" {
		return p.ID.String() + ": " + p.Text
	}
	return p.Position.String() + ": " + p.ID.String() + ": " + p.Text
}

func invalid(id object.ID, at object.Position, err error) Problem {
	return Problem{ID: id, Position: at, Text: err.Error(), Invalid: true}
}

func problem(id object.ID, at object.Position, err error) Problem {
	return Problem{ID: id, Position: at, Text: err.Error(), Invalid: cluster.IsInvalid(err), Unserved: errors.Is(err, cluster.ErrUnserved),
		takenByTenant: errors.Is(err, errTenants)}
}
