package rollout

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
)

// Requests are the requests on one record.
type Requests struct {
	// InForce are those that count now.
	InForce record.Requests
	// A sync request is first taken up by a poll, and then handled.
	Taken, Handled Ticket
	// Answered is a token that has been acted on, and is still to be cleared.
	Answered string
	// Owed are the holds that went with a deleted record, and are still to be put back.
	Owed inventory.Holds

	// AuditTrail is what people have asked for, and Noted the requests that those account for.
	AuditTrail []record.Act
	Noted      record.Requests

	// Record is the UID of the record that they were read from.
	Record types.UID
	// Restored is that of a lost cluster's record, once its holds have been taken over. A hold that
	// somebody has ended since must not come back from the same report after a restart.
	Restored types.UID
	// SyncedBy has signed the latest request to sync.
	SyncedBy string
}

// Ticket is the values of the two requests for a poll. Only Sync retries.
type Ticket struct{ Sync, Poll string }

// Ticket keeps a value whose annotation has gone, since that asks for nothing.
func (q *Requests) Ticket() Ticket {
	return Ticket{Sync: cmp.Or(q.InForce.SyncRequested, q.Taken.Sync), Poll: cmp.Or(q.InForce.PollRequested, q.Taken.Poll)}
}

// HasSyncRequest reports whether a request waits for its poll.
func (q *Requests) HasSyncRequest() bool { return q.Ticket() != q.Taken }

// Holds returns the requests that keep units from following git.
func (q *Requests) Holds() inventory.Holds {
	r := q.InForce
	holds := inventory.Holds{Record: q.Record, Suspend: r.Suspend, SuspendReason: r.SuspendReason, Pin: r.Pin, FreezeUntil: r.FreezeUntil, FreezeReason: r.FreezeReason}
	if holds.IsEmpty() {
		return inventory.Holds{}
	}
	return holds
}

// Read takes in a record, which may be nil. Deleting a record is not taken for a
// wish to resume or unpin: people do it to clear a status, and tools to tidy up.
func (q *Requests) Read(c *corev1.ConfigMap) {
	var uid types.UID
	if c != nil {
		uid = c.UID
	}
	if uid != q.Record && q.Owed.IsEmpty() {
		q.Owed = q.Holds()
	}
	q.InForce, q.Record = record.ReadRequests(c), uid
	if q.InForce.Suspend {
		q.Owed.Suspend, q.Owed.SuspendReason = false, ""
	}
	if q.InForce.Pin != "" {
		q.Owed.Pin = ""
	}
	if q.InForce.FreezeUntil != "" {
		q.Owed.FreezeUntil, q.Owed.FreezeReason = "", ""
	}
	if q.Owed.IsEmpty() {
		return
	}
	// The store goes on naming the record that had them, until this one does.
	q.Record = q.Owed.Record
	q.InForce.Suspend = q.InForce.Suspend || q.Owed.Suspend
	q.InForce.SuspendReason = cmp.Or(q.InForce.SuspendReason, q.Owed.SuspendReason)
	q.InForce.Pin = cmp.Or(q.InForce.Pin, q.Owed.Pin)
	q.InForce.FreezeUntil = cmp.Or(q.InForce.FreezeUntil, q.Owed.FreezeUntil)
	q.InForce.FreezeReason = cmp.Or(q.InForce.FreezeReason, q.Owed.FreezeReason)
}

// Owe puts a lost record's holds in force, and has them written on this one. Holds that name no record are only a part.
func (q *Requests) Owe(holds inventory.Holds, c *corev1.ConfigMap) {
	q.Restored = cmp.Or(holds.Record, q.Restored)
	q.Owed, q.Owed.Record = holds, cmp.Or(holds.Record, q.Record)
	q.Read(c)
}
