package worker

import (
	"context"
	"errors"

	"github.com/holdfast-gitops/holdfast/internal/foreign"
	"github.com/holdfast-gitops/holdfast/interop/argocd/appset"
)

// ApplicationSet returns the Applications that a set generates.
func (p *Pool) ApplicationSet(ctx context.Context, name string, set foreign.Set, search func(appset.Search) (appset.Found, error)) ([]Object, error) {
	built, err := p.run(ctx, "ApplicationSet "+name, toChild{Set: &set}, func(question toParent) (reply toChild, err error) {
		reply.Found, err = search(question.Search)
		return reply, err
	})
	return built.Objects, err
}

func evaluate(p *parent, set foreign.Set) toParent {
	applications, err := appset.Evaluate(set, func(search appset.Search) (appset.Found, error) {
		reply := p.ask(toParent{Op: opSearch, Search: search})
		if reply.Err != "" {
			return nil, errors.New(reply.Err)
		}
		return reply.Found, nil
	})
	if err != nil {
		return toParent{Op: opDone, Err: err.Error()}
	}
	outcome := toParent{Op: opDone}
	for _, application := range applications {
		outcome.Objects = append(outcome.Objects, Object{JSON: application})
	}
	return outcome
}
