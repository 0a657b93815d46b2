package rollout

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"time"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
)

// Situation is all that the choice of a unit's target depends on, beside its candidates.
type Situation struct {
	Now time.Time
	// Applied is a snapshot of the unit's inventory.
	Applied inventory.Meta
	Listing Listing
	// Settings are those of git's newest commit, with their Digest. Blocked says why they allow no change.
	Settings *config.Unit
	Digest   string
	Blocked  error
	// Commits are the one that last changed the unit, and the newest of its source.
	Commits [2]string
	// IsCurrent is set if git is known to have nothing newer.
	IsCurrent bool

	// Own and Agents are the requests on the unit's record and on the agent's.
	Own, Agents *record.Requests
	// Freezers are those and the requests on the records of the units above it.
	Freezers func() []*record.Requests
	// Pin is the one that the unit follows, if any, and PinFailure says why the agent's cannot be read.
	Pin, PinFailure string
	// IsRetried is set if someone has asked to try again what has failed. IsReturning is as in a Unit.
	IsRetried, IsReturning bool

	// AsLive are declarations that another tool's objects already agree with.
	AsLive []desired.Declaration
	// Unproved are the candidates that wait for other clusters.
	Unproved []*Candidate
	// These name the unit that goes first, if any. They are functions because they look at other units, which few choices need.
	ParentWait, DependencyWait func() Wait
}

func (s Situation) orderWait() Wait {
	if wait := s.ParentWait(); wait.Reason != "" {
		return wait
	}
	return s.DependencyWait()
}

func (s Situation) isInMidRender(c *Candidate) bool {
	hasEnded := s.Applied.Whole || s.Applied.HasFailedHook()
	return s.Applied.HasBegun(c.Render) && !hasEnded
}

// token is what holdfast promote names a render by. It is void once any render has begun.
func (s Situation) token(render *desired.Render) string {
	sum := sha256.Sum256(fmt.Append(nil, s.Applied.Render, s.Applied.Began, render.Fingerprint(), s.Digest))
	return hex.EncodeToString(sum[:8])
}

func (s *State) situationOf(u *Unit) Situation {
	now := Situation{
		Now: s.Now, Applied: u.Meta(), Listing: u.Listing, Settings: &u.Spec.Unit, Digest: u.Digest, Blocked: u.Blocked,
		Commits: [2]string{u.Attempted, u.Source.Latest.Revision}, IsCurrent: s.IsCurrent(u), AsLive: u.Custody.AsLive,
		Own: &u.Requests.InForce, Agents: &s.Requests.InForce, Pin: s.PinOf(u), IsRetried: u.Asked.Retry != NotAsked, IsReturning: u.IsReturning,
		Freezers:   func() []*record.Requests { return s.freezersOf(u) },
		ParentWait: func() Wait { return s.ParentWait(u) }, DependencyWait: func() Wait { return s.dependencyWait(u) },
	}
	// A unit that has reached the agent's pin before does without reading it again.
	hasReachedPin := !u.IsTurning && u.Result.Failure == ""
	if s.Branch.Fault == record.ReasonPinFailed && !u.HasOwnFeed() && !hasReachedPin {
		now.PinFailure = s.Branch.Failure
	}
	for _, c := range []*Candidate{u.Newest, u.Proved} {
		if c != nil && s.Promotion.Holds(u, c) {
			now.Unproved = append(now.Unproved, c)
		}
	}
	return now
}

// Choose returns a unit's target as things stand.
func (s *State) Choose(u *Unit) Choice { return Choose(u.Candidates, s.Gates, s.situationOf(u)) }

// ChooseFromGit returns what the target would be with no pin and no way back.
func (s *State) ChooseFromGit(u *Unit) Choice {
	return chooseFromGit(u.Candidates, s.Gates, s.situationOf(u))
}

// Freeze returns the requests that freeze a unit at a time, if any, and for how much longer if that ends by itself.
func (s *State) Freeze(u *Unit, now time.Time) (by *record.Requests, left time.Duration) {
	return freeze(now, s.freezersOf(u)...)
}

func (s *State) freezersOf(u *Unit) []*record.Requests {
	all := []*record.Requests{&u.Requests.InForce, &s.Requests.InForce}
	for _, above := range s.Ancestors(u) {
		all = append(all, &above.Requests.InForce)
	}
	return all
}

// TokenFor returns the token with which holdfast promote lets a candidate through, or "" if that would not help. The candidate may be nil.
func (s *State) TokenFor(u *Unit, c *Candidate) string {
	if !c.IsReady() || u.Pinned != nil {
		return ""
	}
	now := s.situationOf(u)
	if !admit(c, s.Gates, now).Wait.IsForPeople() {
		return ""
	}
	return now.token(c.Render)
}

// NextInTurn returns the commit that the unit goes to once its other gates open.
func (u *Unit) NextInTurn() string {
	if u.Proved.IsReady() {
		return u.Proved.Snapshot.Revision
	}
	return u.Attempted
}

// IsFrozen reports whether a freeze of the unit, of one above it or of the agent is in force.
func (s *State) IsFrozen(u *Unit, now time.Time) bool {
	by, _ := freeze(now, s.freezersOf(u)...)
	return by != nil
}
