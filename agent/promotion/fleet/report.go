// Package fleet is how clusters tell each other what they run: each pushes one
// report to its own branch of a git repository, and reads those that it needs.
package fleet

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"time"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/holdfast-gitops/holdfast/agent/promotion/proof"
	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/object"
)

const (
	// Version is that of the format. A field that an earlier release may pass over needs no new one.
	Version = 2

	branchPrefix = "status/"
	fileName     = "report.json"
)

// Limits on a report, which is input from outside.
const (
	MaxSeen    = 30
	MaxRemoved = 500
	MaxText    = 300
	MaxRunning = 50
	MaxGone    = 20
	maxStays   = 10_000
	maxSize    = 64 << 20
	maxUnits   = 20_000
	maxCommits = 1000
	maxSources = 64
	maxGlobs   = 20_000
)

// Report is what one cluster says.
type Report struct {
	Version int    `json:"version"`
	Cluster string `json:"cluster"`
	// AgentVersion is that of the program, and Version that of the format.
	AgentVersion string `json:"agentVersion,omitempty"`
	// Time is when it was made, and Next when another is due, by the reporter's clock.
	Time time.Time `json:"time"`
	Next time.Time `json:"next"`
	// After are the names and globs of the clusters that its gates name.
	After []string `json:"after,omitempty"`
	// IsContested is set if something else has lately pushed to the cluster's branch.
	IsContested bool `json:"contested,omitempty"`
	// Fault says why the cluster cannot use its repository, if so.
	Fault record.Reason `json:"fault,omitempty"`
	// Seen are the latest commits that it has followed, and Commits those that the newest contains. Both are newest first.
	Seen    []string        `json:"seen,omitempty"`
	Commits []string        `json:"commits,omitempty"`
	Units   map[string]Unit `json:"units"`
	// Removed says when the latest units went.
	Removed map[string]time.Time `json:"removed,omitempty"`
	Gone    []Gone               `json:"gone,omitempty"`
	// Holds are those on the agent's own record.
	Holds inventory.Holds `json:"holds,omitzero"`
}

// Gone is a unit that has been removed, with what it has proved.
type Gone struct {
	Name string `json:"name"`
	Origin
	Timeline proof.Timeline `json:"timeline"`
}

// Unit is what a report says of one.
type Unit struct {
	State  record.State       `json:"state"`
	Health object.HealthState `json:"health"`
	Reason record.Reason      `json:"reason,omitempty"`
	// Waits completes "waits for".
	Waits string `json:"waits,omitempty"`
	// IsStopped is set if those that it waits for have found the change bad.
	IsStopped bool `json:"stopped,omitempty"`
	IsPinned  bool `json:"pinned,omitempty"`
	// Attempted and Applied are as in its record. Reached are the newest commit
	// of the agent's repository that is known to give what it has applied.
	Attempted string `json:"attempted,omitempty"`
	Applied   string `json:"applied,omitempty"`
	Reached   string `json:"reached,omitempty"`
	// Cause is Kubernetes' word for why it is ill or was rolled back, such as ImagePullBackOff.
	Cause string `json:"cause,omitempty"`
	// Running are its images and charts, as in "image shop:1.4.2".
	Running []string     `json:"running,omitempty"`
	Offers  proof.Offers `json:"offers,omitempty"`
	Origin
	Testimony
	Memory Memory `json:"memory,omitzero"`
}

// Testimony is what a report proves of a unit.
type Testimony struct {
	Timeline proof.Timeline `json:"timeline,omitzero"`
	Pending  *proof.Pending `json:"pending,omitempty"`
	// IsWell is set while the Timeline's clock runs.
	IsWell bool `json:"well,omitempty"`
}

// Memory is what an empty cluster of the same name starts a unit from.
type Memory struct {
	// Revisions and Versions give the render that the unit has.
	Revisions proof.Revisions `json:"revisions,omitempty"`
	Versions  proof.Versions  `json:"versions,omitempty"`
	Holds     inventory.Holds `json:"holds,omitzero"`
	// Rejected are the parts of the render that was rolled back, if any.
	Rejected []proof.Part `json:"rejected,omitempty"`
}

// Origin is blank for a listed unit. A declared one's name depends on what else the cluster had when it came.
type Origin struct {
	DeclaredBy  string `json:"declaredBy,omitempty"`
	WrittenName string `json:"writtenName,omitempty"`
}

var namePattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,252}$`)

// CheckName returns why a cluster cannot report under a name.
func CheckName(name string) error {
	if name == "" {
		return errors.New("this cluster has no name, and so pushes no report; set cluster.name in holdfast.yaml, or give --cluster")
	}
	if !namePattern.MatchString(name) || plumbing.NewBranchReferenceName(branchPrefix+name).Validate() != nil {
		return fmt.Errorf("%.60q cannot be the name of a branch, so no report is pushed; use letters, digits, dots and hyphens", name)
	}
	return nil
}

// Parse reads the report on a cluster's branch. Its error completes "its report".
func Parse(cluster string, content []byte) (Report, error) {
	if len(content) > maxSize {
		return Report{}, fmt.Errorf("is larger than the limit of %d MiB", maxSize>>20)
	}
	// Three bytes of JSON can ask for a struct of a hundred.
	if bytes.Count(content, []byte("{")) > maxUnits*proof.MaxRuns*4 {
		return Report{}, errTooMuch
	}
	var r Report
	err := json.Unmarshal(content, &r)
	switch {
	case r.Version > Version:
		return Report{}, fmt.Errorf("has the format %d, which only a later release can read", r.Version)
	case err != nil || r.Version < 1 || r.Time.IsZero():
		return Report{}, errors.New("is not one that an agent writes")
	case r.Cluster != cluster:
		return Report{}, fmt.Errorf("is that of the cluster %.60q", r.Cluster)
	case !r.isBounded():
		return Report{}, errTooMuch
	default:
		return r, nil
	}
}

var errTooMuch = errors.New("has more entries or longer texts than an agent writes")

func (r Report) isBounded() bool {
	for name, u := range r.Units {
		words := len(name) + len(u.State) + len(u.Health) + len(u.Reason) + len(u.Attempted) + len(u.Applied) + len(u.Reached) + len(u.Cause)
		if words > 2*MaxText || len(u.Waits) > 4*MaxText || len(u.Running) > MaxRunning || len(u.Offers) > proof.MaxOffers || !isBounded(u.Timeline) {
			return false
		}
	}
	if len(r.Gone) > MaxGone || slices.ContainsFunc(r.Gone, func(g Gone) bool { return !isBounded(g.Timeline) }) {
		return false
	}
	return len(r.Units) <= maxUnits && len(r.Seen) <= MaxSeen && len(r.After) <= maxGlobs && len(r.Commits) <= maxCommits && len(r.Removed) <= MaxRemoved && len(r.Fault)+len(r.AgentVersion) <= MaxText
}

func isBounded(t proof.Timeline) bool {
	hasManySources := slices.ContainsFunc(t.Runs, func(run proof.Run) bool { return len(run.From)+len(run.To) > maxSources })
	return !hasManySources && len(t.Runs) <= proof.MaxRuns && len(t.Voids) <= proof.MaxVoids && len(t.Stays) <= maxStays
}

// hasSameNews reports whether two reports differ only by the passing of time.
func (r Report) hasSameNews(other Report) bool {
	return reflect.DeepEqual(r.timeless(), other.timeless())
}

func (r Report) timeless() Report {
	r.Time, r.Next, r.Units = time.Time{}, time.Time{}, maps.Clone(r.Units)
	for name, u := range r.Units {
		u.Timeline.Clock = 0
		r.Units[name] = u
	}
	return r
}

// condition says in a word or two how a unit stands, unless all seems well.
func (u Unit) condition() string {
	switch {
	case u.IsPinned:
		return "pinned"
	case u.State == record.Synced && u.Health == object.Healthy:
		return ""
	case u.State == record.Held && u.Health == object.Healthy:
		return "holding a deletion"
	case u.State == record.Synced || u.State == record.Held:
		return string(u.Health)
	case u.State == record.RolledBack:
		return "rolled back"
	case u.Health == object.Degraded:
		return string(u.State) + " and Degraded"
	default:
		return string(u.State)
	}
}
