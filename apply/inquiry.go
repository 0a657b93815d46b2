package apply

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/holdfast-gitops/holdfast/apply/prune"
	"github.com/holdfast-gitops/holdfast/object/policy"
)

// inquiry reads what the guards ask about one live object. It decides nothing.
type inquiry struct {
	*operation
	survey *survey
	facts  prune.Facts
	// pauseLeft is how long the object stays paused, if that ends by itself.
	pauseLeft time.Duration
}

// conduct answers the judge's questions until it has a verdict. The judge has the
// last word, so no read lies between that and what the caller does about it.
func (i *inquiry) conduct(ctx context.Context, judge func(prune.Facts) prune.Verdict) prune.Verdict {
	i.facts.Answers = map[prune.Question]prune.Answer{}
	for {
		verdict := judge(i.facts)
		if verdict.Action != prune.Ask {
			return verdict
		}
		found, err := i.answer(ctx, verdict.Question)
		i.facts.Answers[verdict.Question] = prune.Answer{Found: found, Err: i.explain(err)}
	}
}

func (i *inquiry) answer(ctx context.Context, question prune.Question) (found string, err error) {
	switch question {
	case prune.Presence:
		i.notePresence()
		return "", nil
	case prune.Alias:
		return textIf(i.hasAlias(), "in another API group"), nil
	case prune.AgentPart:
		needed, err := i.isAgentPart(ctx)
		return textIf(needed, "it"), err
	case prune.Dependant:
		return i.dependant(ctx)
	case prune.Contents:
		return i.stayingContents(ctx)
	case prune.Sheltered:
		return i.shelteredContents(ctx)
	case prune.GoesFirst:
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
		i.facts.Live = prune.Gone
		return
	case !i.isOurs():
		i.facts.Live = prune.Stranger
	case i.live.GetDeletionTimestamp() != nil:
		i.facts.Live = prune.Terminating
	default:
		i.facts.Live = prune.Ours
		if paused, left := i.notePause(); paused {
			i.facts.Live, i.pauseLeft = prune.Paused, left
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
