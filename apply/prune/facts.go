package prune

import "github.com/holdfast-gitops/holdfast/object/policy"

// Live is the state of the live object.
type Live int

// The values of Live.
const (
	Unread Live = iota
	Gone
	// Stranger is an object of that name that the inventory has no proof for.
	Stranger
	Terminating
	Paused
	Ours
)

// Question is something that only the cluster can tell of an object.
type Question int

// The questions.
const (
	// Presence is answered by Facts.Live and Facts.Option.
	Presence Question = iota
	// Alias finds the same object declared in another API group.
	Alias
	// AgentPart finds that the agent runs on the object.
	AgentPart
	// Dependant finds what the garbage collector would delete with it, and must stay.
	Dependant
	// Contents finds what a Namespace or CRD holds, and is not pruned too.
	Contents
	// Sheltered finds those of the contents that are marked never to be pruned.
	Sheltered
	// GoesFirst finds what the deletion has to wait for.
	GoesFirst
)

// Answer is what was found, or "" for nothing. With an error it may be incomplete.
type Answer struct {
	Found string
	Err   error
}

// Facts are what has been read of the cluster for one verdict. The zero value knows nothing.
type Facts struct {
	Live Live
	// Option is what the live object's own annotations ask for.
	Option policy.Prune
	// Outside is what OutsideOf says of the live object.
	Outside string
	Answers map[Question]Answer
}

// Decide puts a judge's questions to answer until there is a verdict. The judge has the
// last word, so no read lies between the verdict and what the caller does about it.
func Decide(facts Facts, judge func(Facts) Verdict, answer func(Question) Answer) Verdict {
	facts.Answers = map[Question]Answer{}
	for {
		verdict := judge(facts)
		if verdict.Action != Ask {
			return verdict
		}
		facts.Answers[verdict.Question] = answer(verdict.Question)
	}
}
