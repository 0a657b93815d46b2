package takeover

import (
	"context"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/apply/desired"

	"golang.org/x/sync/errgroup"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/units/declared"
	"github.com/holdfast-gitops/holdfast/apply/limits"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/interop/tool/live"
)

const (
	answerTimeout = 10 * time.Second
	askedAtOnce   = 8
)

// Answer returns one answer for each question.
func (t *Tools) Answer(ctx context.Context, questions []declared.Question) []declared.Answer {
	answers := make([]declared.Answer, len(questions))
	var group errgroup.Group
	group.SetLimit(askedAtOnce)
	for i, q := range questions {
		group.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, answerTimeout)
			defer cancel()
			var err error
			if answers[i], err = t.answer(ctx, q); err != nil {
				answers[i] = declared.Answer{Question: q, Failure: kube.Explain(err).Error()}
			}
			return nil
		})
	}
	_ = group.Wait() // No call returns an error.
	return answers
}

func (t *Tools) answer(ctx context.Context, q declared.Question) (a declared.Answer, err error) {
	switch a.Question = q; {
	case q.Account != "":
		a.IsGranted, err = t.mayImpersonate(ctx, q.Account, q.Impersonated)
	case limits.CheckWatched(t.options.Watched, q.Namespace) != nil:
		// An agent that is kept from the tool's namespace is held by its own rights.
	case q.Kind != "":
		a.Objects, err = t.identify(ctx, schema.ParseGroupKind(q.Kind), q.Namespace)
	default:
		i := slices.IndexFunc(liveTools, func(tool live.Tool) bool { return tool.Describe().Name == q.Tool })
		a.Objects, err = liveTools[i].Settings(ctx, t.cluster(), q.Namespace)
	}
	return a, err
}

func (t *Tools) mayImpersonate(ctx context.Context, account, other string) (bool, error) {
	client, err := t.ClientOf(config.User(account))
	if err != nil {
		return false, err
	}
	namespace, name, _ := strings.Cut(other, "/")
	asked := &authorizationv1.ResourceAttributes{Verb: "impersonate", Resource: "serviceaccounts", Namespace: namespace, Name: name}
	review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: asked}}
	review, err = client.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	return err == nil && review.Status.Allowed, err
}

func (t *Tools) identify(ctx context.Context, kind schema.GroupKind, namespace string) (all []desired.Declaration, err error) {
	found, err := t.cluster().List(ctx, kind, namespace, metav1.ListOptions{})
	for _, obj := range found {
		identity := live.Blank(obj)
		identity.SetUID(obj.GetUID())
		encoded, _ := identity.MarshalJSON() // It has only texts.
		all = append(all, desired.Declaration{ID: live.IDOf(obj), JSON: encoded})
	}
	return all, err
}
