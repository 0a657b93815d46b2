package facts

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/apply/prune"
	"github.com/holdfast-gitops/holdfast/apply/write"
	"github.com/holdfast-gitops/holdfast/object/policy"
)

// Object answers the questions about one live object.
type Object struct {
	reader *Reader
	entry  inventory.Entry
	// live is nil if there is none.
	live   *unstructured.Unstructured
	handle write.Live
	// asked is the live object's own request about pruning.
	asked policy.Prune
	// PauseLeft is how long the object stays paused, if that ends by itself.
	PauseLeft time.Duration
}

// About makes no request.
func (s *Reader) About(live write.Live) *Object {
	return &Object{reader: s, entry: live.Entry(), live: live.Object(), handle: live}
}

// Decide answers a judge's questions until it has a verdict.
func (i *Object) Decide(ctx context.Context, judge func(prune.Facts) prune.Verdict) prune.Verdict {
	known := prune.Facts{Live: i.presence(), Option: i.asked}
	if i.live != nil {
		known.Outside = prune.OutsideOf(i.live)
	}
	return prune.Decide(known, judge, func(question prune.Question) prune.Answer {
		found, err := i.answer(ctx, question)
		return prune.Answer{Found: found, Err: i.handle.Explain(err)}
	})
}

func (i *Object) answer(ctx context.Context, question prune.Question) (found string, err error) {
	switch question {
	case prune.Alias:
		return textIf(i.HasAlias(), "in another API group"), nil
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

func (i *Object) presence() prune.Live {
	if i.live == nil {
		return prune.Gone
	}
	options, _ := policy.Of(i.live) // What does not parse is no consent.
	i.asked = pruneOption(i.reader.unit, i.entry, options)
	if !i.handle.IsOurs() {
		return prune.Stranger
	}
	if i.live.GetDeletionTimestamp() != nil {
		return prune.Terminating
	}
	isPaused, left := i.handle.NotePause()
	if isPaused {
		i.PauseLeft = left
		return prune.Paused
	}
	return prune.Ours
}

// HasAlias catches a kind that two API groups serve, so that a changed apiVersion
// gives the same object a new identity.
func (i *Object) HasAlias() bool {
	id := i.entry.ID
	return slices.ContainsFunc(i.reader.Kinds.Cached().Groups(id.Kind), func(group string) bool {
		alias := id
		alias.Group = group
		owner := i.reader.unit.Applier().Owner(alias)
		if owner == nil || alias == id {
			return false
		}
		e, _ := owner.Inventory().Get(alias)
		return !e.IsLeaving() && (e.UID == i.live.GetUID() || e.UID == "")
	})
}
