package upgrade

import (
	"context"
	"fmt"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/object"
)

// Records rewrites the records of earlier releases. The agent's own goes last, so that a start which is cut short does it all again.
func Records(ctx context.Context, records *record.Client) error {
	pin := pinOfUnits(records.Get(""))
	for _, name := range append(records.Units(), "") {
		if err := migrate(ctx, records, name, pin); err != nil {
			return fmt.Errorf("cannot upgrade the record %s: %w", records.Get(name).GetName(), kube.Explain(err))
		}
	}
	return nil
}

// hasNoReasons reports whether 0a7d3ba wrote a record.
func hasNoReasons(r record.Record) bool { return r.State != "" && r.Reason == "" }

// pinOfUnits returns the agent's pin of a commit, if 0a7d3ba began it. There each unit followed it
// by itself. Following it as a whole could write objects, so it becomes a pin of each of those units.
func pinOfUnits(c *corev1.ConfigMap) string {
	pin := record.ReadRequests(c).Pin
	if pin == "" || pin == record.PinLastHealthy {
		return ""
	}
	// 89b2d90 went on with such a pin, and noted that.
	if hasNoReasons(record.Read(c)) || c.Data["pinOfUnits"] == strconv.Quote(pin) {
		return pin
	}
	return ""
}

func migrate(ctx context.Context, records *record.Client, name, pin string) (err error) {
	c := records.Get(name)
	r := record.Read(c)
	movesPin := pin != "" && (name == "" || r.State != "" && r.Settings.Source == "" && record.ReadRequests(c).Pin == "")
	switch {
	case movesPin && name == "":
		err = records.Clear(ctx, name, object.AnnotationPin, c.Annotations[object.AnnotationPin])
	case movesPin:
		err = records.Annotate(ctx, name, map[string]string{object.AnnotationPin: pin})
	case !hasNoReasons(r):
		return nil
	}
	if err != nil {
		return err
	}
	// The requests may be of any age, so none is news for the audit trail.
	r.Noted = record.ReadRequests(records.Get(name)).Notable()
	if hasNoReasons(r) {
		addReasons(&r)
	}
	return records.Write(ctx, name, r)
}

var usualReasons = map[record.State]record.Reason{
	record.Synced: record.ReasonApplied, record.Syncing: record.ReasonApplying, record.Suspended: record.ReasonSuspended, record.Held: record.ReasonPruneHeld,
	record.RolledBack: record.ReasonRolledBack, record.Failed: record.ReasonApplyFailed, record.Waiting: record.ReasonUnfinished,
}

// addReasons fills in what 0a7d3ba did not write.
func addReasons(r *record.Record) {
	r.Reason, r.HeldCount = usualReasons[r.State], len(r.Held)
	for i, past := range r.History {
		r.History[i].Healthy = past.State == record.Synced && past.Revision == r.HealthyRevision
	}
}
