package lifecycle

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/sources"
)

const pinLastHealthy = record.PinLastHealthy

var fullRevision = regexp.MustCompile(`^([0-9a-f]{40}|sha256:[0-9a-f]{64})$`)

// Pin holds one unit at another render than git's newest. The zero value does not.
type Pin struct {
	// Request is as it was written.
	Request string
	Job     *Job
	// Turning is set from a change of this pin, or of the branch's, until a sync has followed that.
	Turning bool
}

func (p Pin) needsRender() bool { return p.Job.needsRender() }

// PinOf returns the pin that a unit follows, its own or the branch's, as it was written.
func (m *Machine) PinOf(u *Unit) string {
	if u.Pin.Request == "" && m.isAtBranchPin(u) {
		return m.Board.Requests.Pin
	}
	return u.Pin.Request
}

func (m *Machine) isAtBranchPin(u *Unit) bool { return m.Branch.Pin != "" && !u.HasOwnFeed() }

// obeyAgentPin acts as if the branch had been reset to a pinned commit, or back.
// Until that has been read, no unit of the agent's repository has a target.
func (m *Machine) obeyAgentPin() {
	b, request := &m.Branch, m.Board.Requests.Pin
	if request != b.PinOfUnits {
		b.PinOfUnits = ""
	}
	pin := m.expand(request, m.units...)
	if b.PinOfUnits != "" || !fullRevision.MatchString(pin) {
		pin = ""
	}
	if pin == b.Pin {
		return
	}
	b.Pin, b.last, b.snapshot, b.TakenUp = pin, units.Commit{}, sources.Snapshot{}, m.now
	b.epoch++
	if b.Phase == Starting {
		m.do(Poll{})
		return
	}
	b.Phase = Switching
	for _, u := range m.units {
		if !u.HasOwnFeed() {
			m.unread(u)
			m.turn(u)
		}
	}
	m.do(Poll{})
}

// ownPinOf returns the pin that a unit is to follow by itself. A commit of the
// agent's repository means nothing to a unit with another source.
func (m *Machine) ownPinOf(u *Unit) string {
	agents := m.Board.Requests.Pin
	switch {
	case u.Board.Requests.Pin != "":
		return u.Board.Requests.Pin
	case agents == pinLastHealthy, m.Branch.Pin == "" && u.Spec.Source == nil:
		return agents
	default:
		return ""
	}
}

func (m *Machine) obeyPin(u *Unit) {
	request := m.ownPinOf(u)
	if request == u.Pin.Request {
		return
	}
	// Whatever is being rendered must not keep the new target waiting.
	if u.Work.IsRunning() {
		m.do(CancelRender{u.Name})
	}
	u.Pin = Pin{}
	if request != "" {
		u.Pin = Pin{Request: request, Job: m.pinJob(u, request)}
	}
	m.reopen(u)
	m.turn(u)
}

func (m *Machine) turn(u *Unit) {
	m.keepAdmitted(u)
	u.Pin.Turning, u.Began = true, m.now
	u.Result, u.Rollback = Result{}, Rollback{}
	m.touch(u)
	m.demand(u)
	m.do(Report{u.Name})
}

// pinJob finds the last healthy render at once, so that it is the one that was meant.
func (m *Machine) pinJob(u *Unit, request string) *Job {
	if request == pinLastHealthy {
		if healthy := u.book.LastHealthy(); healthy != nil {
			return &Job{Phase: Ready, Render: healthy}
		}
		return &Job{Phase: Refused, Err: errors.New("the unit has never been healthy")}
	}
	revision := m.expand(request, u)
	if !fullRevision.MatchString(revision) {
		return &Job{Phase: Refused, Err: fmt.Errorf("it must be %s or a commit's full hash", pinLastHealthy)}
	}
	return &Job{Phase: Rendering, snapshot: sources.Snapshot{Revision: revision}, past: true, rerun: u.Meta().Rerun}
}

// ErrNotMerged refuses a pin.
var ErrNotMerged = errors.New("that commit is not on the tracked ref, and holdfast.yaml has pins: merged")

// needsMergedPins also goes by the newest commit while an earlier one is followed, which may not say so.
func (m *Machine) needsMergedPins(u *Unit) bool {
	isListedSo := func(one *Unit) bool { return slices.Contains(m.Branch.merged, one.Name) }
	return u.Spec.Pins == config.PinsMerged || slices.ContainsFunc(append(m.ancestors(u), u), isListedSo)
}

func (m *Machine) mergedUnits() (names []string) {
	for _, u := range m.units {
		if m.needsMergedPins(u) {
			names = append(names, u.Name)
		}
	}
	return names
}

// vetPin refuses a commit that must be on the tracked ref and is not. It returns false until that can be told.
func (m *Machine) vetPin(u *Unit) bool {
	if !u.Pin.needsRender() || !m.needsMergedPins(u) {
		return true
	}
	j, feed := u.Pin.Job, u.Spec.Feed()
	newest := m.Branch.Attempted
	if u.HasSource() {
		newest = u.Source.Latest.Revision
	}
	isGitDown := m.FeedOf(u).Failure != "" || feed.IsOwn() && m.Branch.Fetches.Failing
	failure := m.Fleet.lineFailures[KeyOf(feed)]
	switch {
	case failure != "":
		j.Phase, j.Err = Refused, errors.New(failure)
	case isGitDown:
		j.Phase, j.Err = Refused, errors.New("git cannot be read, so it is not known to be on the tracked ref")
	case !m.HasLineTo(feed, newest):
		m.do(Poll{feed})
		m.do(Queue{Unit: u.Name, After: maxRetry})
		return false
	case m.Fleet.lines[KeyOf(feed)][j.snapshot.Revision] == 0:
		j.Phase, j.Err = Refused, ErrNotMerged
	}
	return true
}

// hasPinApplied reports whether the book holds all of the pinned commit. No sync may be running.
func (u *Unit) hasPinApplied() bool {
	meta := u.Meta()
	mayLackSome := meta.LeftOut > 0 || meta.Recalled || meta.Size == 0
	isWhole := meta.Whole && !meta.Outdated && !mayLackSome
	return isWhole && meta.Revision == u.Pin.Job.snapshot.Revision
}

// expand completes a short hash that status has shown.
func (m *Machine) expand(request string, units ...*Unit) string {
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

func pinError(request string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot follow %s %.40q: %w", object.AnnotationPin, request, err)
}
