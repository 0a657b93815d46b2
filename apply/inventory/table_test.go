package inventory

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/object"
)

func id(i int) object.ID { return object.ID{Kind: "ConfigMap", Namespace: "n", Name: fmt.Sprint(i)} }

func TestIndexesAgreeWithAWalk(t *testing.T) {
	s, random := New("unit"), rand.New(rand.NewPCG(1, 0))
	changes := []func(*Entry){
		func(e *Entry) { e.Pending = &Version{APIVersion: "v2"} },
		func(e *Entry) { *e = Entry{ID: e.ID, Applied: &Version{APIVersion: "v1"}} },
		func(e *Entry) { *e = Entry{ID: e.ID, Healthy: e.Healthy} },
		func(e *Entry) { e.Applied = &Version{APIVersion: "v1", Hook: true}; e.Healthy = e.Applied },
		func(e *Entry) { e.Healthy = e.Applied },
		func(e *Entry) { e.Removal = &Removal{} },
		func(e *Entry) { e.Pause = "forever" },
		func(e *Entry) { e.Provisional = true },
	}
	eventful := func(e Entry) bool {
		return e.Pending != nil || e.Removal != nil || e.Pause != "" || e.Provisional || e.Newest().Hook
	}
	for step := range 5000 {
		s.Update(id(random.IntN(5)), changes[random.IntN(len(changes))])
		kinds := map[schema.GroupVersionKind]int{}
		s.Each(func(e *Entry) { kinds[e.Kind()]++ })
		if !maps.Equal(s.Kinds(), kinds) || s.Len() != len(s.Entries()) || !reflect.DeepEqual(s.SelectEventful(eventful), s.Select(eventful)) {
			t.Fatalf("after step %d the indexes differ from %v", step, s.Entries())
		}
	}
}
