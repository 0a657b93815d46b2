package ui

import (
	"fmt"
	"slices"
	"time"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/cmd/holdfast/control"
	"github.com/holdfast-gitops/holdfast/internal/schedule"
	"github.com/holdfast-gitops/holdfast/object"
)

const maxTimeline = 50

// overview is all that the page shows until a unit is opened.
type overview struct {
	Namespace string          `json:"namespace"`
	Agent     row             `json:"agent"`
	Settings  record.Settings `json:"settings"`
	setting
	// IsRefused is set for someone who may see no unit, and SourceFailed while git cannot be read.
	IsRefused    bool `json:"refused,omitempty"`
	SourceFailed bool `json:"sourceFailed,omitempty"`
	// Freezes has the units that are frozen, and "" if the whole agent is.
	Freezes []string      `json:"freezes"`
	Life    control.Life  `json:"life"`
	Scope   control.Scope `json:"scope,omitempty"`
	// Warning says why the rest may be out of date.
	Warning string   `json:"warning,omitempty"`
	Units   []row    `json:"units"`
	Held    []held   `json:"held"`
	Windows []window `json:"windows"`
	// Standing is the drift that has not been put right, and Drift the latest of all.
	Standing []drift `json:"standing"`
	Drift    []drift `json:"drift"`
}

type row struct {
	Name string `json:"name"`
	record.Summary
	DependsOn []string `json:"dependsOn,omitempty"`
	Parent    string   `json:"parent,omitempty"`
	Objects   int      `json:"objects"`
}

type held struct {
	Unit    string   `json:"unit"`
	Objects []string `json:"objects"`
	Command string   `json:"command"`
}

// window is the next change of the windows that some units share.
type window struct {
	Units []string `json:"units"`
	// Waiting are those of them with a change that it holds.
	Waiting []string `json:"waiting,omitempty"`
	Open    bool     `json:"open"`
	// Until is zero if no change is in sight.
	Until time.Time `json:"until,omitzero"`
}

type drift struct {
	Unit string `json:"unit"`
	object.Drift
}

func rowOf(s control.Status) row {
	r := row{Name: s.Name, Summary: s.Summary, DependsOn: s.Settings.DependsOn, Parent: s.Settings.Parent}
	for _, n := range s.Kinds {
		r.Objects += n
	}
	return r
}

func overviewOf(v control.View, now time.Time) overview {
	o := overview{
		Namespace: v.Namespace, Agent: rowOf(v.Agent), Settings: v.Agent.Settings, Life: v.Heartbeat.Life, Scope: v.Scope, Warning: v.Heartbeat.Why,
		Units: []row{}, Held: []held{}, Windows: windowsOf(v.Units, now),
	}
	o.SourceFailed, o.Freezes, o.Agent.Message = v.Agent.SourceFailed, []string{}, v.InContext(o.Agent.Message)
	if control.IsFrozen(v.Agent.Requests) {
		o.Freezes = append(o.Freezes, "")
	}
	for _, u := range v.Units {
		u.Message = v.InContext(u.Message)
		o.Units = append(o.Units, rowOf(u))
		if control.IsFrozen(u.Requests) {
			o.Freezes = append(o.Freezes, u.Name)
		}
		if u.HeldPrune != "" {
			o.Held = append(o.Held, held{Unit: u.Name, Objects: u.Held, Command: v.Command("approve " + u.Name)})
		}
	}
	if v.Scope == control.OwnRecords {
		o.Agent.Summary = worstOf(v.Units)
	}
	o.Standing = newestDrift(v.Units, func(u control.Status) []object.Drift { return u.Standing })
	o.Drift = newestDrift(v.Units, func(u control.Status) []object.Drift { return u.Drifts })
	return o
}

// worstOf sums up a team's units, as the agent's record does all.
func worstOf(units []control.Status) (worst record.Summary) {
	for i, u := range units {
		if i == 0 || u.State.Outranks(worst.State) {
			worst.State = u.State
		}
		if i == 0 || u.Health.WorseThan(worst.Health) {
			worst.Health = u.Health
		}
	}
	return worst
}

func newestDrift(units []control.Status, of func(control.Status) []object.Drift) []drift {
	all := []drift{}
	for _, u := range units {
		for _, d := range of(u) {
			all = append(all, drift{u.Name, d})
		}
	}
	slices.SortStableFunc(all, func(a, b drift) int { return b.Time.Compare(a.Time) })
	return all[:min(len(all), maxTimeline)]
}

func windowsOf(units []control.Status, now time.Time) []window {
	windows, places := []window{}, map[string]int{}
	for _, u := range units {
		if len(u.Settings.Windows) == 0 {
			continue
		}
		key := fmt.Sprint(u.Settings.Windows)
		if _, isKnown := places[key]; !isKnown {
			places[key] = len(windows)
			windows = append(windows, nextChange(u.Settings.Windows, now))
		}
		w := &windows[places[key]]
		w.Units = append(w.Units, u.Name)
		if u.Reason == record.ReasonWindow {
			w.Waiting = append(w.Waiting, u.Name)
		}
	}
	return windows
}

func nextChange(written []config.Window, now time.Time) window {
	windows, _, err := config.Unit{Windows: written}.Schedule()
	if err != nil {
		return window{}
	}
	if opens := schedule.Opens(windows, now); !opens.Equal(now) {
		return window{Until: opens}
	}
	return window{Open: true, Until: schedule.Closes(windows, now)}
}
