package control

import (
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/internal/treewalk"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/object/policy"
)

// Status is one record.
type Status struct {
	// Name is the unit's, or the agent's.
	Name string `json:"name"`
	record.Record
	Requests record.Requests `json:"requests,omitzero"`
}

// View is an agent with its units, by name.
type View struct {
	Namespace string   `json:"namespace"`
	Agent     Status   `json:"agent"`
	Units     []Status `json:"units"`
	// Heartbeat says whether anything keeps the records true.
	Heartbeat Heartbeat `json:"pulse"`
	Scope     Scope     `json:"scope,omitempty"`

	hasAgentRecord bool
	flags          string
}

// Unit returns the unit with a name or a declaration's KIND/NAMESPACE/NAME, or the agent for an empty name.
func (v View) Unit(name string) (Status, error) {
	if name == "" {
		return v.Agent, nil
	}
	var names []string
	for _, u := range v.Units {
		if names = append(names, u.Name); u.Name == name || u.Settings.DeclaredBy.Is(name) {
			return u, nil
		}
	}
	if v.Scope == OwnRecords {
		return Status{}, fmt.Errorf("there is no unit %q whose record you may read; %s lists those", name, v.Command("status"))
	}
	if nearest, edits := prose.Nearest(name, names); nearest != "" && edits <= max(2, len(name)/3) {
		return Status{}, fmt.Errorf("there is no unit %q; did you mean %s?", name, nearest)
	}
	return Status{}, fmt.Errorf("there is no unit %q; holdfast status lists them", name)
}

// children returns the names of the units that one declares.
func (v View) children(parent string) (names []string) {
	for _, u := range v.Units {
		if u.Settings.Parent == parent {
			names = append(names, u.Name)
		}
	}
	return names
}

// ByParent yields each unit below its parent, with its depth.
func (v View) ByParent() iter.Seq2[int, Status] {
	return treewalk.Walk(v.Units, func(u Status) (name, parent string) { return u.Name, u.Settings.Parent })
}

// Command returns a command line about this agent, in this cluster.
func (v View) Command(words string) string {
	return strings.TrimSpace(record.Command(v.Namespace, v.Agent.Name, words) + " " + v.flags)
}

// HidesAgent reports whether the user may not read the agent's own record.
func (v View) HidesAgent() bool { return v.Scope == OwnRecords && !v.hasAgentRecord }

// Unanswered names a unit whose record still tells of a suspension or a pin that has ended, if any.
func (v View) Unanswered() string {
	for _, u := range v.Units {
		// A request that is out of sight may stand.
		maySuspend := u.Requests.Suspend || v.Agent.Requests.Suspend || u.Settings.IsSuspended || v.HidesAgent() && !u.Noted.Suspend
		mayPin := u.Requests.Pin != "" || v.Agent.Requests.Pin != "" || v.HidesAgent() && u.Noted.Pin == ""
		if u.State == record.Suspended && !maySuspend || u.Pin != "" && !mayPin {
			return "the agent has not yet taken up the last request for unit " + u.Name
		}
	}
	return ""
}

// Advice returns the commands that a person most likely wants next for a unit.
func (v View) Advice(u Status) (commands []string) {
	add := func(verb, unit string) { commands = append(commands, v.Command(verb+" "+unit)) }
	withdraw := func(verb string, stands func(record.Requests) bool) {
		if stands(u.Requests) {
			add(verb, u.Name)
		}
		if stands(v.Agent.Requests) {
			add(verb, "")
		}
	}
	isIll := u.Health == object.Degraded || u.Health == object.Progressing && u.Unproven
	if isIll || u.State == record.Failed && u.Reason == record.ReasonApplyFailed {
		add("logs", u.Name)
	}
	if _, err := u.WayBack(false); err == nil && isIll && !v.IsSetAside(u) && u.State != record.RolledBack {
		add("rollback", u.Name)
	}
	if u.State == record.Failed || u.State == record.RolledBack {
		add("sync", u.Name)
	}
	if u.HeldPrune != "" {
		add("approve", u.Name)
	}
	if u.Gated.Token != "" && !u.Gated.IsStopped || u.GatedEarlier.Token != "" {
		add("promote", u.Name)
	}
	withdraw("resume", func(r record.Requests) bool { return r.Suspend })
	withdraw("unpin", func(r record.Requests) bool { return r.Pin != "" })
	withdraw("unfreeze", IsFrozen)
	return commands
}

// IsFrozen reports whether requests have a freeze that is in force.
func IsFrozen(r record.Requests) bool {
	isInForce, _ := policy.Pause(r.FreezeUntil).At(time.Now())
	return isInForce
}

var commandInText = regexp.MustCompile(`\bholdfast (approve|promote|sync|resume|unpin|unfreeze|unpause|rollback|logs|get|diff|migrate \w+)\b`)

// InContext gives the commands in a record's text the flags that reach this cluster.
func (v View) InContext(text string) string {
	if v.flags == "" {
		return text
	}
	return commandInText.ReplaceAllStringFunc(text, func(command string) string { return command + " " + v.flags })
}

// ForTeam takes out of the agent's own record what tells of other units, for someone who may not list them.
func (v View) ForTeam() View {
	if v.Scope != OwnRecords {
		return v
	}
	whole := v.Agent
	v.Agent = Status{Name: whole.Name, Requests: whole.Requests}
	v.Agent.Settings, v.Agent.HasHeartbeat = whole.Settings, whole.HasHeartbeat
	v.Agent.SourceFailed = whole.SourceFailed || slices.ContainsFunc(v.Units, func(u Status) bool { return u.SourceFailed })
	v.Agent.Acts = slices.DeleteFunc(slices.Clone(whole.Acts), func(a record.Act) bool { return a.Verb == record.Migration || a.Verb == record.Approval })
	v.Agent.Requests.Migrate = ""
	return v
}
