package ui

import (
	"fmt"
	"slices"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/above/config"
	"github.com/holdfast-gitops/holdfast/internal/above/control"
	"github.com/holdfast-gitops/holdfast/internal/above/record"
	"github.com/holdfast-gitops/holdfast/internal/below/schedule"
	"github.com/holdfast-gitops/holdfast/object"
)

const maxTimeline = 50

// overview is all that the page shows until a unit is opened.
type overview struct {
	Namespace string          `json:"namespace"`
	Agent     row             `json:"agent"`
	Settings  record.Settings `json:"settings"`
	HasFleet  bool            `json:"hasFleet,omitempty"`
	// Warning says why the rest may be out of date.
	Warning string   `json:"warning,omitempty"`
	Units   []row    `json:"units"`
	Held    []held   `json:"held"`
	Windows []window `json:"windows"`
	Drift   []drift  `json:"drift"`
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
	Open  bool     `json:"open"`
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

func overviewOf(v control.View, warning string, now time.Time) overview {
	o := overview{Namespace: v.Namespace, Agent: rowOf(v.Agent), Settings: v.Agent.Settings, Warning: warning, Units: []row{}, Held: []held{}, Windows: []window{}, Drift: []drift{}}
	shared := map[string]int{}
	for _, u := range v.Units {
		if o.Units = append(o.Units, rowOf(u)); u.HeldPrune != "" {
			o.Held = append(o.Held, held{Unit: u.Name, Objects: u.Held, Command: v.Command("approve " + u.Name)})
		}
		for _, d := range u.Drifts {
			o.Drift = append(o.Drift, drift{u.Name, d})
		}
		if key := fmt.Sprint(u.Settings.Windows); len(u.Settings.Windows) > 0 {
			if _, known := shared[key]; !known {
				shared[key], o.Windows = len(o.Windows), append(o.Windows, nextChange(u.Settings.Windows, now))
			}
			o.Windows[shared[key]].Units = append(o.Windows[shared[key]].Units, u.Name)
		}
	}
	slices.SortStableFunc(o.Drift, func(a, b drift) int { return b.Time.Compare(a.Time) })
	o.Drift = o.Drift[:min(len(o.Drift), maxTimeline)]
	return o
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
