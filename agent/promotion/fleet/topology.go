package fleet

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/internal/files"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/object"
)

// Cluster is one as a repository describes it.
type Cluster struct {
	// Name is empty if only a flag can give it, and File is its holdfast.yaml.
	Name, File string
	// Reports is set if it has a fleet, and URL is that one's.
	Reports bool
	URL     string
	// Units has each unit's gate. MayHaveMore is set if a unit that could declare others has not been rendered.
	Units       map[string]Gate
	MayHaveMore bool
}

// Gate is a unit's after, which may be nil, with its place.
type Gate struct {
	*config.After
	At         object.Position
	IsDeclared bool
}

// Topology is all clusters of a repository.
type Topology []Cluster

// stage is one unit of one cluster.
type stage struct {
	cluster int
	unit    string
}

// Check returns the gates of the first clusters that can never open, and notices about those of which that cannot be told.
func (t Topology) Check(first int) (problems []error, notices []string) {
	closed := t.closed()
	for i, c := range t[:first] {
		j := slices.IndexFunc(t, func(other Cluster) bool { return other.Name == c.Name && other.Reports && other.File != c.File })
		if c.Reports && c.Name != "" && j >= 0 {
			problems = append(problems, files.Errorf(object.Position{File: c.File, Line: 1}, "two clusters report as %s, this and that of %s", c.Name, t[j].File))
		}
		// Declared units inherit a fault, which is said once, where it is written.
		said := map[string]bool{}
		for _, unit := range c.gated() {
			problem, notice := t.judge(stage{i, unit}, closed)
			gate := c.Units[unit]
			switch {
			case gate.IsDeclared && said[problem+notice]:
			case problem != "":
				problems = append(problems, files.Errorf(gate.At, "after can never open: %s", problem))
			case notice != "":
				notices = append(notices, fmt.Sprintf("%s: after: %s", gate.At, notice))
			}
			said[problem+notice] = true
		}
	}
	return problems, notices
}

// gated returns the units that have a gate, the listed ones first.
func (c Cluster) gated() []string {
	var listed, declared []string
	for _, unit := range slices.Sorted(maps.Keys(c.Units)) {
		switch gate := c.Units[unit]; {
		case gate.After == nil:
		case gate.IsDeclared:
			declared = append(declared, unit)
		default:
			listed = append(listed, unit)
		}
	}
	return append(listed, declared...)
}

func (t Topology) judge(s stage, closed map[stage]bool) (problem, notice string) {
	if t.isInDoubt(s) {
		return "", "no holdfast.yaml names a cluster " + t.unmatched(s) + "; that is right only if an agent has it from --cluster"
	}
	if fault := t.fault(s); fault != "" {
		return fault, ""
	}
	if cycle := t.cycleThrough(s, closed); closed[s] && cycle != "" {
		return "it forms a cycle: " + cycle, ""
	}
	for _, up := range t.upstream(s) {
		if other := t[up.cluster]; other.Reports && other.URL != t[s.cluster].URL {
			return "", fmt.Sprintf("the cluster %s reports to %s; that is right only if it is this cluster's fleet by another URL", other.Name, other.URL)
		}
	}
	return "", ""
}

func (t Topology) gate(s stage) Gate { return t[s.cluster].Units[s.unit] }

// upstream returns the stages that one waits for, whether they exist or not.
func (t Topology) upstream(s stage) (stages []stage) {
	gate := t.gate(s)
	for i, c := range t {
		if gate.After != nil && i != s.cluster && c.Name != "" && config.Selects(gate.Clusters, c.Name) {
			unit := cmp.Or(gate.Unit, s.unit)
			if _, has := c.Units[unit]; !has && gate.IsDeclared && gate.Unit == "" {
				unit = Counterpart(unit, t[s.cluster].Name, c.Name)
			}
			stages = append(stages, stage{i, unit})
		}
	}
	return stages
}

func (t Topology) unmatched(s stage) string {
	for _, glob := range t.gate(s).Clusters {
		if !slices.ContainsFunc(t.upstream(s), func(up stage) bool { return config.Selects([]string{glob}, t[up.cluster].Name) }) {
			return glob
		}
	}
	return ""
}

// isInDoubt reports whether a gate may name a cluster whose name the repository does not have.
func (t Topology) isInDoubt(s stage) bool {
	hasNameless := slices.ContainsFunc(t, func(c Cluster) bool { return c.Reports && c.Name == "" })
	return t.unmatched(s) != "" && (hasNameless || len(t) == 1)
}

// lack says why a stage can prove nothing, whatever its own gate.
func (t Topology) lack(s stage) string {
	c := t[s.cluster]
	_, hasUnit := c.Units[s.unit]
	switch {
	case !c.Reports:
		return fmt.Sprintf("the cluster %s has no fleet in %s, and so does not report", c.Name, c.File)
	case !hasUnit && !c.MayHaveMore:
		return fmt.Sprintf("the cluster %s has no unit %s", c.Name, s.unit)
	default:
		return ""
	}
}

// fault says what is wrong with a gate itself.
func (t Topology) fault(s stage) string {
	if glob := t.unmatched(s); glob != "" {
		var names []string
		for i, c := range t {
			if i != s.cluster && c.Name != "" {
				names = append(names, c.Name)
			}
		}
		return fmt.Sprintf("no other cluster matches %q (others: %s)", glob, cmp.Or(prose.List(names, 5), "none"))
	}
	upstream, able, lack := t.upstream(s), 0, ""
	for _, up := range upstream {
		if t.lack(up) == "" {
			able++
		}
		lack = cmp.Or(lack, t.lack(up))
	}
	needed := t.gate(s).Quorum.Of(len(upstream))
	mayHaveMore := slices.ContainsFunc(t, func(c Cluster) bool { return c.Reports && c.Name == "" })
	if able >= needed || lack == "" && mayHaveMore {
		return ""
	}
	switch {
	case !strings.Contains(lack, " has no unit "):
	case t.gate(s).IsDeclared:
		lack += "; give the two declarations one name, but for each cluster's own name in it, or declare this one below a unit without after"
	default:
		lack += "; set after.unit, or clusters: []"
	}
	return cmp.Or(lack, fmt.Sprintf("its quorum is %d, and it names only %s", needed, prose.Count(able, "cluster")))
}

// closed returns the stages that a change can never pass, even if those with faults of their own are mended.
func (t Topology) closed() map[stage]bool {
	closed := map[stage]bool{}
	for i, c := range t {
		for unit, gate := range c.Units {
			closed[stage{i, unit}] = gate.After != nil
		}
	}
	for hasOpened := true; hasOpened; {
		hasOpened = false
		for s, isClosed := range closed {
			if !isClosed {
				continue
			}
			upstream := t.upstream(s)
			open := slices.DeleteFunc(slices.Clone(upstream), func(up stage) bool { return closed[up] })
			if len(open) >= min(t.gate(s).Quorum.Of(len(upstream)), len(upstream)) {
				closed[s], hasOpened = false, true
			}
		}
	}
	return closed
}

// cycleThrough returns a way from a stage back to itself along closed ones, if there is one.
func (t Topology) cycleThrough(start stage, closed map[stage]bool) string {
	ways := map[stage][]string{start: {t[start.cluster].Name}}
	for queue := []stage{start}; len(queue) > 0; queue = queue[1:] {
		for _, up := range t.upstream(queue[0]) {
			way := append(slices.Clip(ways[queue[0]]), t[up.cluster].Name)
			if up == start {
				return strings.Join(way, " -> ")
			}
			if closed[up] && ways[up] == nil {
				ways[up], queue = way, append(queue, up)
			}
		}
	}
	return ""
}
