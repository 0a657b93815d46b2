// Package diff is the report of holdfast diff, and its forms for people.
package diff

import (
	"slices"

	"github.com/holdfast-gitops/holdfast/agent/plans"
	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/object"
)

// Report is the differences between two states.
type Report struct {
	// Drift is what the agent has found unlike git, and does not repair.
	Drift   []string `json:"drift,omitempty"`
	Changes []Change `json:"changes"`
	// Problems would fail the sync, and Skipped says what was not compared.
	Problems []string `json:"problems,omitempty"`
	Skipped  []string `json:"skipped,omitempty"`
	// Notices are about the comparison, or the tool that the agent takes over from.
	Notices []string `json:"notices,omitempty"`
	// Highlights and Plans are for a comparison of two renders.
	Highlights []Highlight `json:"highlights,omitempty"`
	Plans      []Plan      `json:"plans,omitempty"`
}

// HasNews reports whether there is anything to look at.
func (r Report) HasNews() bool {
	return len(r.Changes)+len(r.Problems)+len(r.Drift)+len(r.Highlights) > 0 || slices.ContainsFunc(r.Plans, func(p Plan) bool { return !p.IsClear() })
}

// Change is what happens to one object.
type Change struct {
	Unit   string    `json:"unit"`
	Action string    `json:"action"`
	Object object.ID `json:"object"`
	Why    string    `json:"why,omitempty"`
	// WaitsFor is the reason for which the agent would not do it at once, if there is one.
	WaitsFor record.Reason `json:"waitsFor,omitempty"`
	// Diff is the hunks of a unified diff.
	Diff string `json:"diff,omitempty"`
	// Brief is Diff without version labels and a CRD's descriptions, if it has any.
	Brief *string `json:"-"`
}

// Topic is what a Highlight is about.
type Topic string

// The topics, in the order in which they are shown.
const (
	Setting Topic = "setting"
	Chart   Topic = "chart"
	Image   Topic = "image"
	Schema  Topic = "schema"
	Rights  Topic = "rbac"
	Restart Topic = "restart"
)

// Highlight is something that a reviewer must not miss.
type Highlight struct {
	Topic Topic  `json:"topic"`
	Unit  string `json:"unit"`
	// Subject is the object, if it is about one.
	Subject string `json:"subject,omitempty"`
	Text    string `json:"text"`
}

// Plan is one cluster's answer, or why there is none.
type Plan struct {
	Cluster string `json:"cluster"`
	Missing string `json:"missing,omitempty"`
	plans.Plan
}
