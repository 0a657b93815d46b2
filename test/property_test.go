package test

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"

	"pgregory.net/rapid"
)

// model is what the cluster must hold, given all that has happened.
type model struct {
	*world
	// declared is the newest commit's ConfigMaps, applied the last good commit's that the agent saw.
	declared, applied map[string]string
	// fault is a file that breaks the newest commit.
	fault string
	// uids are those of the objects that nobody has had a reason to delete.
	uids map[string]string
}

var modelNames = rapid.SampledFrom([]string{"a", "b", "c", "d"})

// seedRapid fixes the search. Flags on the command line win, for a longer one or another seed.
var seedRapid = sync.OnceFunc(func() {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "6", "rapid.steps": "15", "rapid.nofailfile": "true"} {
		if f := flag.Lookup(name); f.Value.String() == f.DefValue {
			must(0, f.Value.Set(value))
		}
	}
})

func TestRandomHistoriesMatchAModel(t *testing.T) {
	t.Parallel()
	seedRapid()
	rapid.Check(t, func(t *rapid.T) {
		m := &model{world: sharedWorld(t), declared: map[string]string{}, applied: map[string]string{}, uids: map[string]string{}}
		m.create(configMap("bystander", "1"))
		m.deploy(files{"kept.yaml": kept})
		survived := m.survivors("ConfigMap/bystander", "ConfigMap/kept")
		t.Repeat(map[string]func(*rapid.T){
			"commit":           func(t *rapid.T) { m.change(t); m.sync(); m.observe() },
			"commit and crash": m.changeAndCrash,
			"break or mend":    m.breakOrMend,
			"git down or up":   func(*rapid.T) { m.gitDown.Store(!m.gitDown.Load()); m.sync(); m.observe() },
			"hand edit":        m.handEdit,
			"edit while down":  func(t *rapid.T) { m.restart(func() { m.handEdit(t) }) },
			"":                 func(*rapid.T) { m.check(); survived() },
		})
	})
}

func (m *model) change(t *rapid.T) {
	m.declared = rapid.MapOf(modelNames, rapid.SampledFrom([]string{"1", "2"})).Draw(t, "declared")
	manifests := []string{"# objects"}
	for _, name := range slices.Sorted(maps.Keys(m.declared)) {
		manifests = append(manifests, configMap(name, m.declared[name]))
	}
	m.commit(files{"objects.yaml": documents(manifests...)})
}

func (m *model) changeAndCrash(t *rapid.T) {
	m.change(t)
	m.ask("", "sync-requested", fmt.Sprint("crash", m.requests))
	m.restart(nil)
	m.observe()
}

func (m *model) breakOrMend(t *rapid.T) {
	m.fault = rapid.SampledFrom([]string{"", "", "kind: [", service("invalid", "ports: [{port: 0}]")}).Draw(t, "fault")
	m.commit(files{"fault.yaml": m.fault})
	m.sync()
	m.observe()
}

func (m *model) handEdit(t *rapid.T) {
	name, patch := modelNames.Draw(t, "name"), rapid.SampledFrom([]string{"", "{data: {key: edited}}", "{data: {added: x}}", "{metadata: {labels: null}}"}).Draw(t, "patch")
	switch _, exists := m.applied[name]; {
	case !exists:
	case patch == "":
		m.delete("ConfigMap/" + name)
		delete(m.uids, name)
	default:
		m.edit("ConfigMap/"+name, patch)
	}
}

// observe updates the model after a poll.
func (m *model) observe() {
	if m.fault == "" && !m.gitDown.Load() {
		m.applied = m.declared
		maps.DeleteFunc(m.uids, func(name, _ string) bool { return m.applied[name] == "" })
	}
}

func (m *model) check() {
	want := map[string]string{"kept": "map[key:1]"}
	for name, value := range m.applied {
		want[name] = "map[key:" + value + "]"
	}
	m.eventually(func() string {
		have := map[string]string{}
		for _, live := range m.list("ConfigMap", "$NS", "holdfast.dev/agent") {
			have[live.GetName()] = fmt.Sprint(live.Object["data"])
		}
		return unless(maps.Equal(have, want), "the cluster has %v, want %v", have, want)
	})
	for name := range m.applied {
		uid := m.uid("ConfigMap/" + name)
		if before, ok := m.uids[name]; ok && before != uid {
			m.t.Fatalf("%s was deleted although git declared it throughout", name)
		}
		m.uids[name] = uid
	}
}
