package record

import (
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/object"
)

// Verb says what a person has asked for. It is also the reason of the Event.
type Verb string

// The verbs.
const (
	Suspension     Verb = "Suspended"
	Resumption     Verb = "Resumed"
	Pinning        Verb = "Pinned"
	Rollback       Verb = "RollbackRequested"
	Unpinning      Verb = "Unpinned"
	Freeze         Verb = "Frozen"
	Thaw           Verb = "Unfrozen"
	Approval       Verb = "Approved"
	Promotion      Verb = "Promoted"
	WindowOverride Verb = "WindowOverridden"
	Rerun          Verb = "RerunRequested"
	Restart        Verb = "Restarted"
	Retry          Verb = "Retried"
	Force          Verb = "Forced"
	Migration      Verb = "MigrationRequested"
)

// Act is one thing that a person has asked for.
type Act struct {
	Time    string `json:"time"`
	Verb    Verb   `json:"verb"`
	Summary string `json:"summary"`
	// By is as claimed, and empty if nobody has signed. The proof is in the API server's audit log.
	By string `json:"by,omitempty"`
}

func (a Act) String() string {
	if a.By == "" {
		return a.Summary + ", by an annotation that names nobody"
	}
	return a.Summary + ", by " + a.By
}

// maxActText bounds what a person's words add to a record.
const maxActText = 200

// Notable returns the requests that acts are made of, cut to a size that a record can repeat.
func (r Requests) Notable() Requests {
	r.SyncRequested, r.ForceRequested, r.PollRequested = "", "", ""
	texts := []*string{&r.SuspendReason, &r.RerunRequested, &r.Restarted, &r.ApprovePrune, &r.Pin, &r.Promote, &r.OverrideWindow, &r.FreezeUntil, &r.FreezeReason, &r.Migrate, &r.By, &r.Signed}
	for _, text := range texts {
		*text = prose.Line(*text, maxActText)
	}
	return r
}

// Signer returns who claims to have changed one annotation since an earlier look, or "".
func (r Requests) Signer(before Requests, annotation string) string {
	isSignedByCommand := r.Signed != before.Signed && slices.Contains(strings.Fields(r.Signed), annotation)
	isSignedByHand := r.Signed == before.Signed && r.By != before.By
	if isSignedByCommand || isSignedByHand {
		return r.By
	}
	return ""
}

// ActsSince returns what has been asked for between two looks at a record, which says what a token stands for.
func (r Requests) ActsSince(before Requests, shown Record) (acts []Act) {
	add := func(annotation string, verb Verb, summary string) {
		acts = append(acts, Act{Verb: verb, Summary: summary, By: r.Signer(before, annotation)})
	}
	switch {
	case r.Suspend == before.Suspend:
	case r.Suspend:
		add(object.AnnotationSuspend, Suspension, withReason("suspended", r.SuspendReason))
	default:
		add(object.AnnotationSuspend, Resumption, "resumed")
	}
	switch r.Pin {
	case before.Pin:
	case "":
		add(object.AnnotationPin, Unpinning, "unpinned")
	case PinLastHealthy:
		add(object.AnnotationPin, Rollback, "sent back to the last healthy render")
	default:
		add(object.AnnotationPin, Pinning, "pinned at "+prose.Revision(r.Pin))
	}
	switch r.FreezeUntil {
	case before.FreezeUntil:
	case "":
		add(object.AnnotationFreezeUntil, Thaw, "unfrozen")
	case "forever":
		add(object.AnnotationFreezeUntil, Freeze, withReason("frozen", r.FreezeReason))
	default:
		add(object.AnnotationFreezeUntil, Freeze, withReason("frozen until "+r.FreezeUntil, r.FreezeReason))
	}
	isNew := func(now, before string) bool { return now != "" && now != before }
	if isNew(r.ApprovePrune, before.ApprovePrune) {
		add(object.AnnotationApprovePrune, Approval, shown.approval(r.ApprovePrune))
	}
	if isNew(r.Promote, before.Promote) {
		add(object.AnnotationPromote, Promotion, shown.promotion(r.Promote))
	}
	if isNew(r.OverrideWindow, before.OverrideWindow) {
		add(object.AnnotationOverrideWindow, WindowOverride, "let "+prose.Revision(r.OverrideWindow)+" past the window")
	}
	if isNew(r.RerunRequested, before.RerunRequested) {
		add(object.AnnotationRerunRequested, Rerun, "asked to run the hooks again")
	}
	if isNew(r.Restarted, before.Restarted) {
		add(object.AnnotationRestarted, Restart, "restarted the pods")
	}
	if isNew(r.Migrate, before.Migrate) {
		add(object.AnnotationMigrate, Migration, "asked to migrate "+r.Migrate)
	}
	return acts
}

func withReason(text, reason string) string {
	if reason == "" {
		return text
	}
	return text + " (" + reason + ")"
}

func (r Record) approval(token string) string {
	if token != r.HeldPrune || len(r.Held) == 0 {
		return "approved the deletions of the token " + token
	}
	return "approved " + prose.Count(max(r.HeldCount, len(r.Held)), "deletion") + ": " + prose.Line(prose.List(r.Held, 3), maxActText)
}

func (r Record) promotion(token string) string {
	for _, gated := range []Gated{r.Gated, r.GatedEarlier} {
		if gated.Token == token {
			return "promoted " + prose.Revision(gated.Revision)
		}
	}
	return "promoted the render of the token " + token
}
