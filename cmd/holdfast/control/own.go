package control

import (
	"context"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/holdfast-gitops/holdfast/agent/status/record"
)

// Scope says which records a view has.
type Scope string

// The scopes. OwnRecords is for a user with rights on some records by name, and none to list them.
const (
	AllRecords Scope = ""
	OwnRecords Scope = "OwnRecords"
)

// ownRecords returns the units whose records the user's roles name, and those named, which other authorizers may allow.
func (c *Client) ownRecords(ctx context.Context, named []string) []string {
	units := sets.New("")
	for _, name := range named {
		if len(validation.IsDNS1123Label(name)) == 0 {
			units.Insert(name)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	question := &authorizationv1.SelfSubjectRulesReview{Spec: authorizationv1.SelfSubjectRulesReviewSpec{Namespace: c.Namespace}}
	review, err := c.AuthorizationV1().SelfSubjectRulesReviews().Create(ctx, question, metav1.CreateOptions{})
	if err != nil {
		return sets.List(units)
	}
	for _, rule := range review.Status.ResourceRules {
		for _, name := range rule.ResourceNames {
			if unit, isRecord := record.UnitOf(c.Agent, name); isRecord {
				units.Insert(unit)
			}
		}
	}
	return sets.List(units)
}

// readOwn gets the records one by one. If the user may get none, the refusal to list them stands.
func (c *Client) readOwn(ctx context.Context, units []string, refusal error) (records, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, readTimeout, errNoAnswer)
	defer cancel()
	r, mayGetAny := records{}, false
	for _, unit := range units {
		found, err := c.CoreV1().ConfigMaps(c.Namespace).Get(ctx, record.Name(c.Agent, unit), metav1.GetOptions{})
		switch {
		case err == nil:
			r.see(c.Agent, found, false)
			mayGetAny = true
		case apierrors.IsNotFound(err):
			mayGetAny = true
		case !apierrors.IsForbidden(err):
			return nil, c.explain(err, "get")
		}
	}
	if !mayGetAny {
		return nil, refusal
	}
	return r, nil
}

// MaySeeAll reports whether the user may list the records and get the Lease.
func (c *Client) MaySeeAll(ctx context.Context) (bool, error) {
	for _, asked := range []authorizationv1.ResourceAttributes{
		{Namespace: c.Namespace, Verb: "list", Resource: "configmaps"},
		{Namespace: c.Namespace, Verb: "watch", Resource: "configmaps"},
		{Namespace: c.Namespace, Verb: "get", Group: "coordination.k8s.io", Resource: "leases", Name: c.Agent},
	} {
		question := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &asked}}
		review, err := c.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, question, metav1.CreateOptions{})
		if err != nil || !review.Status.Allowed {
			return false, c.explain(err, "list")
		}
	}
	return true, nil
}
