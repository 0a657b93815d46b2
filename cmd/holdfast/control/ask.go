package control

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/object"
)

// Annotations is a merge patch for them. An empty value removes its key.
type Annotations map[string]string

// Patch returns the patch's body.
func (a Annotations) Patch() []byte { return a.patchAt("") }

func (a Annotations) patchAt(version string) []byte {
	changes := map[string]*string{}
	for key, value := range a {
		if changes[key] = nil; value != "" {
			changes[key] = &value
		}
	}
	type metadata struct {
		Annotations     map[string]*string `json:"annotations"`
		ResourceVersion string             `json:"resourceVersion,omitempty"`
	}
	patch, _ := json.Marshal(map[string]metadata{"metadata": {changes, version}}) // The type always encodes.
	return patch
}

// Ask signs requests and puts them on a unit's record, or on the agent's for an empty name.
func (c *Client) Ask(ctx context.Context, unit string, requests Annotations) error {
	return c.explain(c.ask(ctx, unit, requests, "", nil), "patch")
}

// ask takes the version that the record must still have, if any.
func (c *Client) ask(ctx context.Context, unit string, requests Annotations, version string, dryRun []string) error {
	signed := maps.Clone(requests)
	signed[object.AnnotationRequestedBy] = c.user(ctx)
	signed[record.AnnotationSigned] = stamp() + " " + strings.Join(slices.Sorted(maps.Keys(requests)), " ")
	_, err := c.CoreV1().ConfigMaps(c.Namespace).Patch(ctx, record.Name(c.Agent, unit), types.MergePatchType, signed.patchAt(version), metav1.PatchOptions{FieldManager: FieldManager, DryRun: dryRun})
	return err
}

// user returns the name that the API server knows the user by, or "" if it does not say.
func (c *Client) user(ctx context.Context) string {
	if known := c.username.Load(); known != nil {
		return *known
	}
	review, err := c.AuthenticationV1().SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err != nil {
		return ""
	}
	c.username.Store(&review.Status.UserInfo.Username)
	return review.Status.UserInfo.Username
}

// stamp returns values of which later ones sort later.
func stamp() string { return time.Now().UTC().Format("2006-01-02T15:04:05.000000000Z") }

// Retries says whether a sync tries again what has failed or been rolled back.
type Retries int

// The values of Retries.
const (
	WithRetries Retries = iota
	WithoutRetries
	// WithForce also undoes the drift that a unit only reports.
	WithForce
)

// RequestSync returns what tells from a record whether that sync has ended.
func (c *Client) RequestSync(ctx context.Context, unit string, retries Retries) (isHandled func(Status) bool, err error) {
	value := stamp()
	// Someone else's later request answers this one too.
	if retries == WithoutRetries {
		isHandled = func(s Status) bool { return s.PollHandled == value || s.PollHandled == s.Requests.PollRequested }
		return isHandled, c.Ask(ctx, unit, Annotations{object.AnnotationPollRequested: value})
	}
	isHandled = func(s Status) bool { return s.SyncHandled == value || s.SyncHandled == s.Requests.SyncRequested }
	requests := Annotations{object.AnnotationSyncRequested: value}
	if retries == WithForce {
		requests[object.AnnotationForceRequested] = value
	}
	return isHandled, c.Ask(ctx, unit, requests)
}
