package rollout

import (
	"bytes"
	"slices"
	"time"

	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/internal/schedule"
	"github.com/holdfast-gitops/holdfast/object/policy"
)

// Gate is one reason for which a render is not applied yet.
type Gate struct {
	Name string
	// Check says whether the gate is closed, and if so, what the unit waits for.
	Check func(Situation, *Candidate) (closed Choice, isClosed bool)
	// Unless are the candidates that pass whatever Check says.
	Unless []Exemption
	// OnlyOrders is set if the render is the unit's target all the same, and only comes later.
	// Any other gate keeps the unit as it is, so that none of its objects moves to another unit.
	OnlyOrders bool
	// IsAbsolute is set if nothing but another commit opens the gate.
	IsAbsolute bool
}

// Exemption reports whether a candidate passes a gate that may be closed.
type Exemption func(Situation, *Candidate) bool

// Gates are all gates, in the order in which they count.
var Gates = []Gate{
	{Name: "Rollback", Check: checkRollback, Unless: []Exemption{goesBack}},
	{Name: "Settings", Check: checkSettings, Unless: []Exemption{goesBack}, IsAbsolute: true},
	{Name: "Promotion", Check: checkPromotion, Unless: []Exemption{goesBack, isPromoted, changesNothing}},
	{Name: "Approval", Check: checkApproval, Unless: []Exemption{isUnderWay, hasGoneBack, isRebuilt, isPromoted, changesNothing}},
	{Name: "Freeze", Check: checkFreeze, Unless: []Exemption{goesBack, isUnderWay, isRebuilt, isPromoted, wasAdmitted, isOverridden, changesNothing}},
	{Name: "Window", Check: checkWindow, Unless: []Exemption{goesBack, isUnderWay, isRebuilt, isPromoted, wasAdmitted, isOverridden, changesNothing}},
	{Name: "Parent", Check: checkParent, Unless: []Exemption{isUnderWay, changesNothing}, OnlyOrders: true},
	{Name: "Dependency", Check: checkDependency, Unless: []Exemption{isUnderWay, changesNothing}, OnlyOrders: true},
}

// checkRollback keeps out the render that was rolled back, unless it has proved itself since, under a pin.
func checkRollback(s Situation, c *Candidate) (Choice, bool) {
	hasProved := s.Applied.HasBegun(c.Render) && s.Applied.IsProven()
	return Choice{}, s.Applied.Rejected.Is(c.Render) && !hasProved
}

func checkSettings(s Situation, _ *Candidate) (Choice, bool) {
	return Choice{Fault: record.ReasonConfigInvalid, Err: s.Blocked}, s.Blocked != nil
}

func checkPromotion(s Situation, c *Candidate) (Choice, bool) {
	if !slices.Contains(s.Unproved, c) {
		return Choice{}, false
	}
	// The removals of the commit that the unit is at were proved with that commit.
	mayPrune := s.IsCurrent && s.Listing != Removed && s.Applied.IsGitsWord() && s.isOpenNow(c)
	return Choice{Wait: Wait{Reason: record.ReasonPromotion}, Current: mayPrune}, true
}

func (s Situation) isOpenNow(c *Candidate) bool {
	_, isFrozen := checkFreeze(s, c)
	_, isOutsideWindow := checkWindow(s, c)
	return isOverridden(s, c) || !isFrozen && !isOutsideWindow
}

func checkApproval(s Situation, _ *Candidate) (Choice, bool) {
	return Choice{Wait: Wait{Reason: record.ReasonApproval}}, s.Settings.NeedsApproval()
}

func checkFreeze(s Situation, _ *Candidate) (Choice, bool) {
	by, left := freeze(s.Now, s.Freezers()...)
	wait := Wait{Reason: record.ReasonFrozen}
	if left > 0 {
		wait.Opens = s.Now.Add(left).Round(time.Second)
	}
	return Choice{Wait: wait}, by != nil
}

// freeze returns the requests that freeze a unit longest, if any, and for how much longer if that ends by itself.
func freeze(now time.Time, all ...*record.Requests) (by *record.Requests, left time.Duration) {
	for _, requests := range all {
		isFrozen, rest := policy.Pause(requests.FreezeUntil).At(now)
		switch {
		case isFrozen && rest == 0:
			return requests, 0
		case isFrozen && rest > left:
			by, left = requests, rest
		}
	}
	return by, left
}

// checkWindow takes windows that cannot be read for closed.
func checkWindow(s Situation, _ *Candidate) (Choice, bool) {
	closed := Choice{Wait: Wait{Reason: record.ReasonWindow}}
	windows, _, err := s.Settings.Schedule()
	if err != nil {
		return closed, true
	}
	closed.Wait.Opens = schedule.Opens(windows, s.Now)
	return closed, !closed.Wait.Opens.Equal(s.Now)
}

func checkParent(s Situation, _ *Candidate) (Choice, bool) {
	wait := s.ParentWait()
	return Choice{Wait: wait}, wait.Reason != ""
}

func checkDependency(s Situation, _ *Candidate) (Choice, bool) {
	wait := s.DependencyWait()
	return Choice{Wait: wait}, wait.Reason != ""
}

// goesBack is for the commit that a pin of the whole agent has gone back to.
func goesBack(_ Situation, c *Candidate) bool { return c.Render.Past }

// hasGoneBack is goesBack once a person has let that through. Such a pin is not about any one unit, so it approves nothing.
func hasGoneBack(s Situation, c *Candidate) bool {
	return c.Render.Past && s.Applied.HasBegun(c.Render)
}

// isUnderWay lets a render be finished that has begun, whatever has closed since, unless it is to start over.
func isUnderWay(s Situation, c *Candidate) bool {
	startsOver := s.IsRetried && s.Applied.HasFailedHook()
	return !c.Render.Past && s.Applied.HasBegun(c.Render) && !startsOver
}

// isRebuilt is for the render that had passed the gates before the cluster was lost.
func isRebuilt(_ Situation, c *Candidate) bool { return c.IsRebuilt }

// isPromoted is for the render that a person has let through with holdfast promote.
func isPromoted(s Situation, c *Candidate) bool {
	return s.Own.Promote != "" && s.Own.Promote == s.token(c.Render)
}

// wasAdmitted is for the very render that a pin took the unit from.
func wasAdmitted(s Situation, c *Candidate) bool {
	before := s.Applied.Admitted
	return !s.Settings.NeedsApproval() && before != nil && before.Inputs != nil && bytes.Equal(before.Inputs, c.Render.Inputs)
}

// isOverridden is for a commit that a person has named in order to let it past the windows.
func isOverridden(s Situation, _ *Candidate) bool {
	return slices.ContainsFunc(s.Commits[:], func(commit string) bool {
		return prose.IsRevision(s.Own.OverrideWindow, commit) || prose.IsRevision(s.Agents.OverrideWindow, commit)
	})
}

// changesNothing is for the adoption of what another tool has already applied.
func changesNothing(s Situation, c *Candidate) bool {
	return c.Adoption == ChangesNothing && desired.AreSame(s.AsLive, c.Render.Declarations)
}
