package test

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

var (
	pairSeed     = flag.Uint64("pair-seed", 1, "the seed of the differential test's manifests")
	pairsPerKind = flag.Int("pairs", 16, "how many pairs of manifests the differential test takes of each kind")
)

// pair is two valid manifests of one object.
type pair struct {
	kind, name    string
	before, after string
}

// unit has few enough objects for its record to list every problem.
func (p pair) unit() string { return p.name[:len(p.name)-1] + "x" }

func TestAChangedObjectEqualsANewOne(t *testing.T) {
	w := newWorld(t)
	w.create(namespace("$NS-new"))
	random := rand.New(rand.NewPCG(*pairSeed, 0))
	var pairs []pair
	before, after := files{"holdfast.yaml": units("{path: 'units/*', namespace: $NS, onError: continue}")}, files{}
	for _, kind := range slices.Sorted(maps.Keys(forms)) {
		for i := range *pairsPerKind {
			p := w.drawPair(random, kind, fmt.Sprintf("%s-%03d", strings.ToLower(kind), i))
			file := "units/" + p.unit() + "/" + p.name + ".yaml"
			pairs, before[file], after[file] = append(pairs, p), p.before, p.after
		}
	}
	w.deploy(before)
	w.push(after)

	var refused int
	for _, p := range pairs {
		if problem := w.problemOf(p); problem != "" {
			refused++
			if !strings.Contains(problem, " is immutable") || !w.isImmutable(p) {
				t.Errorf("from %s\nto   %s\ngave %s", p.before, p.after, problem)
			}
			continue
		}
		fresh, err := w.createdFrom(p.after)
		w.must(err)
		if have, want := meaningOf(w.get(p.kind+"/"+p.name)), meaningOf(fresh); have != want {
			t.Errorf("from %s\nto   %s\nhave %s\nwant %s", p.before, p.after, have, want)
		}
	}
	if refused == 0 || refused > len(pairs)/4 {
		t.Errorf("%d of %d changes were refused", refused, len(pairs))
	}
}

func (w *world) drawPair(random *rand.Rand, kind, name string) pair {
	f := forms[kind]
	for range 100 {
		first := f.draw(random)
		p := pair{kind: kind, name: name, before: f.manifest(name, first), after: f.manifest(name, f.vary(random, first))}
		_, beforeErr := w.createdFrom(p.before)
		_, afterErr := w.createdFrom(p.after)
		if beforeErr == nil && afterErr == nil && p.before != p.after {
			return p
		}
	}
	w.t.Fatalf("the form of %s gives no valid manifests", kind)
	return pair{}
}

// createdFrom is the oracle: what the server makes of a manifest in a plain create.
func (w *world) createdFrom(manifest string) (*unstructured.Unstructured, error) {
	obj, _ := w.parse(manifest)
	return w.api(obj.GroupVersionKind(), w.name+"-new").Create(w.t.Context(), obj, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
}

// isImmutable reports whether the server also keeps a plain update from giving a new object's content.
func (w *world) isImmutable(p pair) bool {
	live := w.get(p.kind + "/" + p.name)
	obj, _ := w.parse(p.after)
	obj.SetResourceVersion(live.GetResourceVersion())
	if p.kind == "Job" {
		for _, assigned := range [][]string{{"spec", "selector"}, {"spec", "template", "metadata", "labels"}} {
			value, _, _ := unstructured.NestedMap(live.Object, assigned...)
			w.must(unstructured.SetNestedMap(obj.Object, value, assigned...))
		}
	}
	updated, err := w.api(obj.GroupVersionKind(), w.name).Update(w.t.Context(), obj, metav1.UpdateOptions{DryRun: []string{metav1.DryRunAll}})
	fresh, _ := w.createdFrom(p.after)
	return err != nil || meaningOf(updated) != meaningOf(fresh)
}

func (w *world) problemOf(p pair) string {
	var problems []string
	if listed := w.status(p.unit()).fields["data.problems"]; listed != "" {
		w.must(json.Unmarshal([]byte(listed), &problems))
	}
	for _, problem := range problems {
		if strings.Contains(problem, "/"+p.name+":") {
			return problem
		}
	}
	return ""
}

// meaningOf returns an object's content without what the server assigns.
func meaningOf(obj *unstructured.Unstructured) string {
	delete(obj.Object, "metadata")
	delete(obj.Object, "status")
	spec, _ := obj.Object["spec"].(map[string]any)
	switch obj.GetKind() {
	case "Job":
		delete(spec, "selector")
		unstructured.RemoveNestedField(spec, "template", "metadata", "labels")
	case "Service":
		assign := func(fields map[string]any, key string) {
			if fields[key] != nil && !strings.Contains(fmt.Sprint(fields[key]), "None") {
				fields[key] = "assigned"
			}
		}
		for _, key := range []string{"clusterIP", "clusterIPs", "healthCheckNodePort"} {
			assign(spec, key)
		}
		// The server also keeps the node ports of a load balancer that no longer asks for any.
		ports, _ := spec["ports"].([]any)
		for _, port := range ports {
			delete(port.(map[string]any), "nodePort")
		}
	}
	encoded, _ := json.Marshal(obj.Object) // It came from JSON.
	return string(encoded)
}
