package lifecycle

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/promotion"
	"github.com/holdfast-gitops/holdfast/agent/promotion/proof"
	"github.com/holdfast-gitops/holdfast/agent/rollout"
	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/sources"
)

var fullRevision = regexp.MustCompile(`^([0-9a-f]{40}|sha256:[0-9a-f]{64})$`)

// obeyAgentPin acts as if the branch had been reset to a pinned commit, or back.
// Until that has been read, no unit of the agent's repository has a target.
func (m *Machine) obeyAgentPin() {
	b, request := &m.Branch, m.Requests.InForce.Pin
	pin := m.expand(request, m.Units()...)
	if !fullRevision.MatchString(pin) {
		pin = ""
	}
	if pin == b.Pin {
		return
	}
	b.Pin, b.Last, b.Snapshot, b.TakenUp = pin, units.Commit{}, sources.Snapshot{}, m.Now
	b.Epoch++
	if b.Phase == rollout.Starting {
		m.do(Poll{})
		return
	}
	b.Phase = rollout.Switching
	for _, u := range m.Units() {
		if !u.HasOwnFeed() {
			m.unread(u)
			m.turn(u)
		}
	}
	m.do(Poll{})
}

// ownPinOf returns the pin that a unit is to follow by itself. A commit of the
// agent's repository means nothing to a unit with another source.
func (m *Machine) ownPinOf(u *rollout.Unit) string {
	agents := m.Requests.InForce.Pin
	switch {
	case u.Requests.InForce.Pin != "":
		return u.Requests.InForce.Pin
	case agents == record.PinLastHealthy, m.Branch.Pin == "" && u.Spec.Source == nil:
		return agents
	default:
		return ""
	}
}

func (m *Machine) obeyPin(u *rollout.Unit) {
	request := m.ownPinOf(u)
	if request == u.Pin {
		return
	}
	// Whatever is being rendered must not keep the new target waiting.
	if u.Work.IsRunning() {
		m.do(CancelRender{u.Name})
	}
	u.Pin, u.Pinned = request, nil
	if request != "" {
		u.Pinned = m.pinCandidate(u, request)
	}
	m.reopen(u)
	m.turn(u)
}

func (m *Machine) turn(u *rollout.Unit) {
	m.keepAdmitted(u)
	u.IsTurning, u.Began = true, m.Now
	u.Result, u.LastHealthy, u.IsReturning = rollout.Result{}, nil, false
	m.touch(u)
	m.demand(u)
	m.do(Report{u.Name})
}

// pinCandidate finds the last healthy render at once, so that it is the one that was meant.
func (m *Machine) pinCandidate(u *rollout.Unit, request string) *rollout.Candidate {
	if request == record.PinLastHealthy {
		if healthy := u.Inventory.LastHealthy(); healthy != nil {
			return rollout.Rendered(healthy)
		}
		return &rollout.Candidate{Phase: rollout.Refused, Err: errors.New("the unit has never been healthy")}
	}
	revision := m.expand(request, u)
	if !fullRevision.MatchString(revision) {
		return &rollout.Candidate{Phase: rollout.Refused, Err: fmt.Errorf("it must be %s or a commit's full hash", record.PinLastHealthy)}
	}
	return &rollout.Candidate{Phase: rollout.Rendering, Snapshot: sources.Snapshot{Revision: revision}, Past: true, Rerun: u.Meta().Rerun}
}

// ErrNotMerged refuses a pin.
var ErrNotMerged = errors.New("that commit is not on the tracked ref, and holdfast.yaml has pins: merged")

// needsMergedPins also goes by the newest commit while an earlier one is followed, which may not say so.
func (m *Machine) needsMergedPins(u *rollout.Unit) bool {
	isListedSo := func(one *rollout.Unit) bool { return slices.Contains(m.Branch.Merged, one.Name) }
	return u.Spec.Pins == config.PinsMerged || slices.ContainsFunc(append(m.Ancestors(u), u), isListedSo)
}

func (m *Machine) mergedUnits() (names []string) {
	for _, u := range m.Units() {
		if m.needsMergedPins(u) {
			names = append(names, u.Name)
		}
	}
	return names
}

// vetPin refuses a commit that must be on the tracked ref and is not. It returns false until that can be told.
func (m *Machine) vetPin(u *rollout.Unit) bool {
	if !u.Pinned.NeedsRender() || !m.needsMergedPins(u) {
		return true
	}
	c, feed := u.Pinned, u.Spec.Feed()
	newest := m.Branch.Attempted
	if u.HasSource() {
		newest = u.Source.Latest.Revision
	}
	isGitDown := m.FeedOf(u).Failure != "" || feed.IsOwn() && m.Branch.Fetches.Failing
	history, failure := m.Promoter.History(feed)
	switch {
	case failure != "":
		c.Phase, c.Err = rollout.Refused, errors.New(failure)
	case isGitDown:
		c.Phase, c.Err = rollout.Refused, errors.New("git cannot be read, so it is not known to be on the tracked ref")
	case !m.Promoter.HasHistoryTo(feed, newest):
		m.do(Poll{feed})
		m.do(Queue{Unit: u.Name, After: maxRetry})
		return false
	case history[c.Snapshot.Revision] == 0:
		c.Phase, c.Err = rollout.Refused, ErrNotMerged
	}
	return true
}

// expand completes a short hash that status has shown.
func (m *Machine) expand(request string, units ...*rollout.Unit) string {
	known := append(slices.Clone(m.Branch.Commits), m.Branch.Applied)
	for _, u := range units {
		known = append(known, u.Source.Latest.Revision)
		for _, past := range u.Diary.History {
			known = append(known, past.Revision)
		}
	}
	if i := slices.IndexFunc(known, func(full string) bool { return prose.IsRevision(request, full) }); i >= 0 {
		return known[i]
	}
	return strings.ToLower(request)
}

// keepAdmitted notes what a unit had when a pin took it away.
func (m *Machine) keepAdmitted(u *rollout.Unit) {
	meta := u.Meta()
	if m.PinOf(u) == "" || meta.Admitted != nil || meta.Past || meta.Revision == "" {
		return
	}
	admitted := &inventory.Admitted{Revision: meta.Revision, Inputs: meta.Inputs}
	m.Amend(u, func(meta *inventory.Meta) { meta.Admitted = admitted })
}

// keepBeforePin has that render made again once the pin has gone, for as long as gates hold all newer ones.
func (m *Machine) keepBeforePin(u *rollout.Unit) {
	meta := u.Meta()
	isAway := meta.Admitted != nil && (meta.Revision != meta.Admitted.Revision || !meta.Whole)
	// The render that it had may be the very cause of the pin, and approval is a promise that a person decides.
	isFree := m.PinOf(u) == "" && meta.Rejected == nil && !u.Spec.NeedsApproval()
	switch {
	case !isAway || !isFree:
		u.BeforePin = nil
	case u.BeforePin == nil && m.ChooseFromGit(u).Wait.IsForPeople():
		wanted := proof.Proof{Versions: promotion.VersionsOf(units.DecodeInputs(meta.Admitted.Inputs))}
		u.BeforePin = &rollout.Candidate{Phase: rollout.Rendering, Snapshot: sources.Snapshot{Revision: meta.Admitted.Revision}, Proof: wanted, Past: true, Rerun: meta.Rerun}
		m.demand(u)
	}
}
