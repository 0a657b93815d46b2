// Package write makes one live object what its manifest means: it creates, adopts, updates,
// recreates, repairs, releases or deletes it. It knows nothing of units, of order, or of
// whether an object may be pruned.
package write

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/holdfast-gitops/holdfast/apply/fields"
	"github.com/holdfast-gitops/holdfast/apply/ignore"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/apply/observed"
	"github.com/holdfast-gitops/holdfast/internal/isolate"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/redact"
	"github.com/holdfast-gitops/holdfast/interop/tool"
	"github.com/holdfast-gitops/holdfast/object"
)

// ErrHalted is the error of a write that was not sent, because its owner no longer wants it.
var ErrHalted = errors.New("the unit is suspended, or has another target")

// Client writes objects with one identity. It is safe for concurrent use.
type Client struct {
	*kube.Client
	Kinds    *kube.Kinds
	Schemas  *kube.Schemas
	Managers fields.Managers
	// Agent is the agent's name, which every object gets as a label. Namespace is the agent's own.
	Agent, Namespace string
}

// Options say how objects are written.
type Options struct {
	// Label is the value of the label that says whose an object is.
	Label string
	// CreateNamespace is a namespace to create when an object needs it. It is not managed.
	CreateNamespace string
	// LabelsNamespace gives it its name as the label "name".
	LabelsNamespace bool
	// ReportDrift and Recreate hold for every object, as the annotations of those names do for one.
	ReportDrift, Recreate bool
	IgnoreFields          []ignore.Fields
	Ignore                []ignore.Rule
	// KeepsAdditions leaves the fields that people add.
	KeepsAdditions bool
	// Queries is for the jq expressions of those rules.
	Queries *isolate.Breaker
	// Predecessors are the tools that keep their marks, and whatever they still reconcile.
	Predecessors []tool.Tool
}

// Request asks for one operation on one object. The caller allows one at a time for each object.
type Request struct {
	// Entry is what the inventory has of the object, which may be only its ID.
	Entry inventory.Entry
	// Version is the manifest to hold the object to.
	Version *inventory.Version
	Options *Options
	Owner   Owner
	// Since is the oldest that discovery may be, if the object's kind is not known.
	Since time.Time
	// IsFirstSync is set if there is no earlier render that a rollback could return to.
	IsFirstSync bool
	// IsForced has drift repaired whatever the Options and the manifest say.
	IsForced bool
	// IsOfNewChart has the object recreated for an immutable field, whatever the Options and the manifest say.
	IsOfNewChart bool
	// ComparesRemovals has Compare also find the fields that earlier tools have set, and the manifest lacks.
	ComparesRemovals bool
	// RenewsJob has a Job created although it has run with this very manifest.
	RenewsJob bool
	// GoesBack is set if the version is that of a rollback or a pin.
	GoesBack bool
	// IsOfAdoptedRelease is set if the version is of a revision that Helm itself has installed.
	IsOfAdoptedRelease bool
	// MayDelete is asked just before each deletion. Without it nothing is deleted.
	MayDelete func() bool
	// CheckDisposable says why the live object must not be deleted in order to create it again.
	CheckDisposable func(context.Context, Live) error
}

// Owner is whoever an object is written for. It keeps what is known between operations.
type Owner interface {
	// These reach the inventory. Save makes its changes outlast the process.
	Entry(object.ID) (inventory.Entry, bool)
	Update(object.ID, func(*inventory.Entry))
	Save(context.Context) error
	// Manages reports whether the agent has an entry for the object, under any owner.
	Manages(object.ID) bool

	// These reach the observed state. Accepted is Conclude for an object that now holds its version.
	Observed(object.ID) observed.Object
	Amend(object.ID, func(*observed.Object))
	See(object.Observation) observed.State
	Conclude(object.ID, observed.Conclusion)
	Accepted(object.ID, observed.Conclusion)

	// Changed says that the status may differ, or that the inventory needs saving.
	Changed()
	// IsSuspended is asked just before each write.
	IsSuspended() bool
	// Mask hides these secrets in a text, and those of the versions.
	Mask(text string, secrets redact.Values, versions ...*inventory.Version) string
}

func (o *operation) see(live *unstructured.Unstructured) observed.State {
	return o.asked.Owner.See(object.Observation{ID: o.entry.ID, Resource: o.resource, ResourceVersion: live.GetResourceVersion(), Object: live})
}

// Body returns the request's version as it would be created.
func (c *Client) Body(resource object.Resource, r Request) *unstructured.Unstructured {
	o := c.beginOn(resource, r)
	o.mark(o.manifest)
	return o.manifest
}
