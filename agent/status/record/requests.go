package record

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/holdfast-gitops/holdfast/object"
)

const (
	annotationPollHandled = object.Prefix + "poll-handled"
	// AnnotationSigned has a time and the annotations that requested-by was written with. Without it,
	// a later edit by hand would pass for one by whoever used the command line last.
	AnnotationSigned = object.Prefix + "requested-with"
)

// PinLastHealthy is the pin for a unit's last healthy render.
const PinLastHealthy = "last-healthy"

// Requests is what people have asked for by annotating a record.
type Requests struct {
	Suspend        bool   `json:"suspend,omitempty"`
	SuspendReason  string `json:"suspendReason,omitempty"`
	SyncRequested  string `json:"syncRequested,omitempty"`
	ForceRequested string `json:"forceRequested,omitempty"`
	PollRequested  string `json:"pollRequested,omitempty"`
	RerunRequested string `json:"rerunRequested,omitempty"`
	Restarted      string `json:"restarted,omitempty"`
	ApprovePrune   string `json:"approvePrune,omitempty"`
	Pin            string `json:"pin,omitempty"`
	Promote        string `json:"promote,omitempty"`
	OverrideWindow string `json:"overrideWindow,omitempty"`
	FreezeUntil    string `json:"freezeUntil,omitempty"`
	FreezeReason   string `json:"freezeReason,omitempty"`
	Migrate        string `json:"migrate,omitempty"`
	// By and Signed are AnnotationRequestedBy and AnnotationSigned.
	By     string `json:"requestedBy,omitempty"`
	Signed string `json:"signed,omitempty"`
}

// ReadRequests returns the requests on a ConfigMap, which may be nil.
func ReadRequests(c *corev1.ConfigMap) Requests {
	if c == nil {
		return Requests{}
	}
	suspend := strings.ToLower(strings.TrimSpace(c.Annotations[object.AnnotationSuspend]))
	return Requests{
		// Whoever writes "yes" wants it stopped too.
		Suspend:        !slices.Contains([]string{"", "false", "no", "off", "0"}, suspend),
		SuspendReason:  c.Annotations[object.AnnotationSuspendReason],
		SyncRequested:  c.Annotations[object.AnnotationSyncRequested],
		ForceRequested: c.Annotations[object.AnnotationForceRequested],
		PollRequested:  c.Annotations[object.AnnotationPollRequested],
		RerunRequested: c.Annotations[object.AnnotationRerunRequested],
		Restarted:      c.Annotations[object.AnnotationRestarted],
		ApprovePrune:   strings.TrimSpace(c.Annotations[object.AnnotationApprovePrune]),
		Pin:            strings.TrimSpace(c.Annotations[object.AnnotationPin]),
		Promote:        strings.TrimSpace(c.Annotations[object.AnnotationPromote]),
		OverrideWindow: strings.TrimSpace(c.Annotations[object.AnnotationOverrideWindow]),
		FreezeUntil:    strings.TrimSpace(c.Annotations[object.AnnotationFreezeUntil]),
		FreezeReason:   c.Annotations[object.AnnotationFreezeReason],
		Migrate:        strings.TrimSpace(c.Annotations[object.AnnotationMigrate]),
		By:             c.Annotations[object.AnnotationRequestedBy],
		Signed:         c.Annotations[AnnotationSigned],
	}
}
