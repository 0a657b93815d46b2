package custody

import "testing"

func TestWhoHasAUnit(t *testing.T) {
	rendered, applied := Ward{Progress: Rendered}, Ward{Progress: Applied}
	asked := func(w Ward, r Request) Ward {
		w.Request = r
		return w
	}
	running, down := Sight{Exists: true, Controller: Runs}, Sight{Exists: true, Controller: IsDown}
	marked := func(m Mark) Sight { return Sight{Exists: true, Mark: m, Controller: IsDown} }
	for name, c := range map[string]struct {
		ward  Ward
		sight Sight
		above State
		want  Verdict
	}{
		"no tool has it":                     {rendered, Sight{}, Free, GoOn},
		"the tool is about to make it":       {rendered, Sight{}, Theirs, LeaveToParent},
		"the tool runs":                      {rendered, running, Free, Leave},
		"the tool may run":                   {rendered, Sight{Exists: true}, Free, Leave},
		"the tool is down":                   {rendered, down, Free, Take},
		"the agent is suspended":             {Ward{Progress: Rendered, IsSuspended: true}, down, Free, Leave},
		"its declaration is faulty":          {Ward{Request: Start}, down, Free, Leave},
		"a person asks":                      {asked(rendered, Start), running, Theirs, Take},
		"it cannot be rendered":              {Ward{Progress: Unrendered, Request: Start}, running, Free, Leave},
		"its parent is taken":                {rendered, running, Taken, Take},
		"a person has only suspended it":     {rendered, Sight{Exists: true, Controller: Runs, IsPaused: true}, Free, Leave},
		"a person has offered it":            {rendered, Sight{Exists: true, Controller: Runs, IsPaused: true, IsOffered: true}, Theirs, Take},
		"an earlier release has taken it":    {applied, Sight{Exists: true, Controller: Runs, IsPaused: true}, Free, Take},
		"the tool is in the middle of it":    {asked(rendered, Start), Sight{Exists: true, Controller: Runs, IsAtWork: true}, Free, TakeLater},
		"another agent has it":               {rendered, marked(TakenByAnother), Taken, LeaveToAgent},
		"it is on its way back":              {asked(applied, Back), marked(TakenByUs), Taken, LeaveReturning},
		"it is back, and the tool is down":   {rendered, marked(HandedBack), Free, Forget},
		"its parent is back":                 {applied, down, Returned, Forget},
		"it is asked for before it is void":  {asked(applied, Start), marked(HandedBack), Free, Forget},
		"it is asked for after the way back": {asked(rendered, Start), marked(HandedBack), Free, Take},
	} {
		if have := Decide(c.ward, c.sight, c.above); have != c.want {
			t.Errorf("%s: verdict %d, want %d", name, have, c.want)
		}
	}
}
