package fields

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

var managers = Managers{Ours: AgentManager("system", "agent"), Interactive: UsualInteractive}

// owned returns a ConfigMap whose keys each have owners, written as "manager/Operation".
func owned(t *testing.T, keys map[string][]string) Owners {
	t.Helper()
	data, byOwner := map[string]any{}, map[string][]string{}
	for key, owners := range keys {
		data[key] = "value"
		for _, owner := range owners {
			byOwner[owner] = append(byOwner[owner], fmt.Sprintf(`"f:%s":{}`, key))
		}
	}
	live := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "ConfigMap", "data": data}}
	var entries []metav1.ManagedFieldsEntry
	for owner, fields := range byOwner {
		manager, operation := path.Split(owner)
		entries = append(entries, metav1.ManagedFieldsEntry{
			Manager: path.Clean(manager), Operation: metav1.ManagedFieldsOperationType(operation), APIVersion: "v1", FieldsType: "FieldsV1",
			FieldsV1: metav1.NewFieldsV1(`{"f:data":{` + strings.Join(fields, ",") + `}}`),
		})
	}
	live.SetManagedFields(entries)
	owners, err := managers.Owners(live)
	if err != nil {
		t.Fatal(err)
	}
	return owners
}

func keysOf(set *Set) string {
	var keys []string
	for path := range set.Leaves().All() {
		keys = append(keys, *path[len(path)-1].FieldName)
	}
	slices.Sort(keys)
	return strings.Join(keys, " ")
}

func TestWhoOwnsWhat(t *testing.T) {
	ours := managers.Ours + "/Apply"
	o := owned(t, map[string][]string{
		"ours": {ours}, "edited": {"kubectl-edit/Update"}, "helms": {"helm/Update"}, "operators": {"operator/Update"},
		"alsoHelms": {ours, "helm/Update"}, "alsoApplied": {ours, "operator/Apply"},
	})
	for name, c := range map[string]struct {
		set  *Set
		want string
	}{
		"the agent":                   {o.Ours(), "alsoApplied alsoHelms ours"},
		"people alone":                {o.ByHand(), "edited"},
		"an earlier tool":             {o.Inherited(), "alsoHelms helms"},
		"controllers":                 {o.ByControllers(), "alsoApplied operators"},
		"controllers that insist":     {o.Insisted(), "alsoApplied"},
		"what would outlive its drop": {o.Shared(), "alsoHelms"},
		"the agent after a claim":     {o.After(o.ByHand()).Ours(), "alsoApplied alsoHelms edited ours"},
	} {
		if have := keysOf(c.set); have != c.want {
			t.Errorf("%s: have %q, want %q", name, have, c.want)
		}
	}
}

func TestAFieldIsYieldedWithoutBeingReset(t *testing.T) {
	for name, c := range map[string]struct {
		owner string
		want  any
	}{
		"the agent alone has it, so its live value is sent": {managers.Ours + "/Apply", "value"},
		"another has it, so it is left out":                 {"operator/Update", nil},
	} {
		data := map[string]any{"key": "from git", "other": "from git"}
		owned(t, map[string][]string{"key": {c.owner}}).Yield(map[string]any{"data": data}, Pointers("/data/key"))
		if data["key"] != c.want || data["other"] != "from git" {
			t.Errorf("%s: have %v", name, data)
		}
	}
}

func TestLiveValuesThatIncludeAManifests(t *testing.T) {
	for _, c := range []struct {
		live, declared string
		want           bool
	}{
		{`{"a": 1, "default": 2}`, `{"a": 1.0}`, true},
		{`{"a": 1}`, `{"a": 2}`, false},
		{`{}`, `{"a": ""}`, true},
		{`{"list": [1, 9, 2]}`, `{"list": [1, 2]}`, true},
		{`{"list": [2, 1]}`, `{"list": [1, 2]}`, false},
	} {
		var live, declared any
		if err := cmp.Or(json.Unmarshal([]byte(c.live), &live), json.Unmarshal([]byte(c.declared), &declared)); err != nil || Includes(live, declared) != c.want {
			t.Errorf("%+v: %v", c, err)
		}
	}
}
