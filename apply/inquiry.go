package apply

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/below/policy"
	"github.com/holdfast-gitops/holdfast/internal/decide/guard"
)

// inquiry reads what the guards ask about one live object. It decides nothing.
type inquiry struct {
	*operation
	survey *survey
	facts  guard.Facts
	// pauseLeft is how long the object stays paused, if that ends by itself.
	pauseLeft time.Duration
}

// conduct answers the judge's questions until it has a verdict. The judge has the
// last word, so no read lies between that and what the caller does about it.
func (i *inquiry) conduct(ctx context.Context, judge func(guard.Facts) guard.Verdict) guard.Verdict {
	i.facts.Answers = map[guard.Question]guard.Answer{}
	for {
		verdict := judge(i.facts)
		if verdict.Action != guard.Ask {
			return verdict
		}
		found, err := i.answer(ctx, verdict.Question)
		i.facts.Answers[verdict.Question] = guard.Answer{Found: found, Err: i.explain(err)}
	}
}

func (i *inquiry) answer(ctx context.Context, question guard.Question) (found string, err error) {
	switch question {
	case guard.Presence:
		i.notePresence()
		return "", nil
	case guard.Alias:
		return textIf(i.hasAlias(), "in another API group"), nil
	case guard.AgentPart:
		needed, err := i.isAgentPart(ctx)
		return textIf(needed, "it"), err
	case guard.Dependant:
		return i.dependant(ctx)
	case guard.Contents:
		return i.stayingContents(ctx)
	case guard.Sheltered:
		return i.shelteredContents(ctx)
	case guard.GoesFirst:
		return i.goesFirst(ctx)
	default:
		return "", fmt.Errorf("question %d has no answer", question)
	}
}

func textIf(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

func (i *inquiry) notePresence() {
	switch {
	case i.live == nil:
		i.facts.Live = guard.Gone
		return
	case !i.isOurs():
		i.facts.Live = guard.Stranger
	case i.live.GetDeletionTimestamp() != nil:
		i.facts.Live = guard.Terminating
	default:
		i.facts.Live = guard.Ours
		if paused, left := i.notePause(); paused {
			i.facts.Live, i.pauseLeft = guard.Paused, left
		}
	}
	wishes, _ := policy.Of(i.live) // What does not parse is no consent.
	i.facts.Wish = i.unit.pruneWish(i.entry, wishes)
}

// hasAlias catches a kind that two API groups serve, so that a changed apiVersion
// gives the same object a new identity.
func (i *inquiry) hasAlias() bool {
	a, id := i.unit.applier, i.entry.ID
	return slices.ContainsFunc(a.kinds.Cached().Groups(id.Kind), func(group string) bool {
		alias := id
		alias.Group = group
		book := a.ledger.Owner(alias)
		if book == nil || alias == id {
			return false
		}
		e, _ := book.Get(alias)
		return !e.IsLeaving() && (e.UID == i.live.GetUID() || e.UID == "")
	})
}
