package test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"
)

// layout is a commit of three units. All objects but "passing" are in every commit.
type layout struct {
	// units has each folder's unit, and homes each object's folder.
	units, homes, values map[string]string
	// broken fails to render, and closed has a closed window.
	broken, closed string
}

func (l layout) clone() layout {
	l.units, l.homes, l.values = maps.Clone(l.units), maps.Clone(l.homes), maps.Clone(l.values)
	return l
}

func (l layout) files() files {
	all := files{}
	var list []string
	for _, folder := range slices.Sorted(maps.Keys(l.units)) {
		more := map[string]string{"b": "dependsOn: [" + l.units["a"] + "],"}[folder]
		if folder == l.closed {
			more += freeze(time.Now().Add(time.Hour))
		}
		list = append(list, fmt.Sprintf("{path: %s, name: %s, %s}", folder, l.units[folder], more))
		all[folder+"/bad.yaml"] = map[string]string{l.broken: "kind: ["}[folder]
		for name, value := range l.values {
			all[folder+"/"+name+".yaml"] = map[string]string{l.homes[name]: configMap(name, value)}[folder]
		}
	}
	all["holdfast.yaml"] = units(strings.Join(list, ", "))
	return all
}

// history disturbs an agent without waiting for it.
type history struct {
	*world
	now, before layout
	head        string
	// reached are the commits at which the cluster has equalled git.
	reached []string
}

var (
	anyFolder = rapid.SampledFrom([]string{"a", "b", "c"})
	anyRecord = rapid.SampledFrom([]string{"", "a", "b", "c"})
)

func TestRandomHistoriesOfSeveralUnitsKeepEveryUID(t *testing.T) {
	t.Parallel()
	seedRapid()
	rapid.Check(t, func(t *rapid.T) {
		h := &history{world: sharedWorld(t), now: layout{
			units:  map[string]string{"a": "a", "b": "b", "c": "c"},
			homes:  map[string]string{"a": "a", "b": "b", "c": "c", "x": "a", "z": "b", "passing": "c"},
			values: map[string]string{"a": "1", "b": "1", "c": "1", "x": "1", "z": "1", "passing": "1"},
		}}
		h.start(fastPolls)
		h.converge()
		survived := h.survivors("ConfigMap/a", "ConfigMap/b", "ConfigMap/c", "ConfigMap/x", "ConfigMap/z")
		t.Repeat(map[string]func(*rapid.T){
			"move":     h.move,
			"move too": h.move,
			"rename":   h.rename,
			"change":   h.change,
			"revert":   func(*rapid.T) { h.publish(h.before) },
			"break":    func(t *rapid.T) { h.edit(func(l *layout) { l.broken = anyFolder.Draw(t, "broken") }) },
			"close":    func(t *rapid.T) { h.edit(func(l *layout) { l.closed = anyFolder.Draw(t, "closed") }) },
			"pin": func(t *rapid.T) {
				h.request(t, "pin", h.reached[rapid.IntRange(0, len(h.reached)-1).Draw(t, "commit")])
			},
			"roll back": func(t *rapid.T) { h.request(t, "pin", "last-healthy") },
			"suspend":   func(t *rapid.T) { h.request(t, "suspend", "true") },
			"crash":     func(*rapid.T) { h.agent.Kill(); h.start(fastPolls) },
			"converge":  func(*rapid.T) { h.converge() },
			"":          func(*rapid.T) { h.awaitPolls(1); survived() },
		})
		h.converge()
		survived()
	})
}

func (h *history) publish(next layout) {
	h.before, h.now = h.now, next
	h.head = h.commit(next.files())
}

func (h *history) edit(change func(*layout)) {
	next := h.now.clone()
	change(&next)
	h.publish(next)
}

func (h *history) move(t *rapid.T) {
	h.edit(func(l *layout) {
		l.homes[rapid.SampledFrom([]string{"x", "z"}).Draw(t, "object")] = anyFolder.Draw(t, "to")
	})
}

func (h *history) rename(t *rapid.T) {
	folder := anyFolder.Draw(t, "folder")
	h.edit(func(l *layout) {
		l.units[folder] = folder + rapid.SampledFrom([]string{"", "-renamed"}).Draw(t, "suffix")
	})
}

func (h *history) change(t *rapid.T) {
	h.edit(func(l *layout) {
		l.values[anyFolder.Draw(t, "object")], l.homes["passing"] = fmt.Sprint(rapid.IntRange(1, 3).Draw(t, "value")), anyRecord.Draw(t, "passing")
	})
}

func (h *history) request(t *rapid.T, key, value string) {
	h.patchRecord(strings.TrimSuffix(h.name+"."+h.now.units[anyRecord.Draw(t, "record")], "."), fmt.Sprintf(`"holdfast.dev/%s": %q`, key, value))
}

// patchRecord passes over a record that has gone, or is still to come.
func (h *history) patchRecord(name, annotations string) {
	patch := `{"metadata": {"annotations": {` + annotations + `}}}`
	_, err := h.cluster.Client.CoreV1().ConfigMaps(h.system()).Patch(h.t.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	if !apierrors.IsNotFound(err) {
		h.must(err)
	}
}

// converge takes everything out of the agent's way. Once it says Synced, that must be true.
func (h *history) converge() {
	h.edit(func(l *layout) { l.broken, l.closed = "", "" })
	h.eventually(func() string {
		for _, record := range h.list("ConfigMap", "$NS-system", "holdfast.dev/record") {
			h.patchRecord(record.GetName(), `"holdfast.dev/pin": null, "holdfast.dev/suspend": null`)
		}
		s := h.sync().fields
		if s["state"] == "Held" && s["applied-revision"] == h.head {
			h.approve("")
		}
		return unless(s["state"] == "Synced" && s["applied-revision"] == h.head && s["message"] == "", "the agent has %q", s)
	})
	want, have := map[string]string{}, map[string]string{}
	for name, folder := range h.now.homes {
		if folder != "" {
			want[name] = h.now.units[folder] + " map[key:" + h.now.values[name] + "]"
		}
	}
	for _, live := range h.list("ConfigMap", "$NS", "holdfast.dev/agent") {
		have[live.GetName()] = fmt.Sprint(live.GetLabels()["holdfast.dev/unit"], " ", live.Object["data"])
	}
	if !maps.Equal(have, want) {
		h.t.Fatalf("the agent is Synced, but the cluster has %v and git %v", have, want)
	}
	h.reached = append(h.reached, h.head)
}
