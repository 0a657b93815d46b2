package health

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// report is an object's status, read as leniently as operators write it.
type report struct {
	fields map[string]any
	// conditions has the last of each type. parts are those of its listeners, parents and the like.
	conditions, parts []condition
	// isBehind is set if it is about an earlier generation of the object.
	isBehind bool
	// unreadable names a field that has a form that nobody uses.
	unreadable string
}

type condition struct {
	kind, status, reason, message, severity string
	// generation is zero if the condition does not say which it is about.
	generation int64
	fields     map[string]any
}

func statusOf(live *unstructured.Unstructured) (r report) {
	fields, isMap := live.Object["status"].(map[string]any)
	if !isMap && live.Object["status"] != nil {
		r.unreadable = "status is not a mapping"
	}
	r.fields = fields
	conditions, unreadable := readConditions(fields["conditions"])
	r.conditions, r.unreadable = conditions, cmp.Or(r.unreadable, unreadable)
	for _, key := range partLists {
		items, _ := fields[key].([]any)
		for _, item := range items {
			part, _ := item.(map[string]any)
			conditions, unreadable := readConditions(part["conditions"])
			r.parts = append(r.parts, conditions...)
			if unreadable != "" && r.unreadable == "" {
				r.unreadable = "the conditions in status." + key + " cannot be read"
			}
		}
	}
	observed, hasObserved := number(fields["observedGeneration"])
	if !hasObserved && text(fields["observedGeneration"]) != "" {
		r.unreadable = "status.observedGeneration is not a number"
	}
	r.isBehind = hasObserved && observed < live.GetGeneration() || r.areConditionsBehind(live.GetGeneration(), hasObserved)
	// What a controller said of an earlier generation may never be taken back.
	r.parts = slices.DeleteFunc(r.parts, func(c condition) bool { return c.isBefore(live.GetGeneration()) })
	return r
}

// partLists are where the Gateway API, and those who follow it, keep conditions for each attachment.
var partLists = []string{"parents", "ancestors", "listeners", "ingress"}

func (c condition) isBefore(generation int64) bool {
	return c.generation != 0 && c.generation < generation
}

// areConditionsBehind asks Ready, or else the newest: some are only written when they change.
func (r report) areConditionsBehind(generation int64, hasObserved bool) bool {
	if ready := r.find("Ready"); ready.generation != 0 {
		return ready.isBefore(generation)
	}
	var newest condition
	for _, c := range slices.Concat(r.conditions, r.parts) {
		newest.generation = max(newest.generation, c.generation)
	}
	return !hasObserved && newest.isBefore(generation)
}

func readConditions(value any) (conditions []condition, unreadable string) {
	items, isList := value.([]any)
	byType, isMap := value.(map[string]any)
	if !isList && !isMap && value != nil {
		return nil, "status.conditions is not a list"
	}
	for _, key := range slices.Sorted(maps.Keys(byType)) {
		item := byType[key]
		if fields, ok := item.(map[string]any); ok && fields["type"] == nil {
			fields = maps.Clone(fields)
			fields["type"], item = key, fields
		}
		items = append(items, item)
	}
	for i, item := range items {
		fields, ok := item.(map[string]any)
		if !ok {
			return conditions, fmt.Sprintf("status.conditions[%d] is not a mapping", i)
		}
		c := condition{kind: text(fields["type"]), status: text(fields["status"]), reason: text(fields["reason"]), message: text(fields["message"]), severity: text(fields["severity"])}
		if c.status != "" {
			c.status = strings.ToUpper(c.status[:1]) + strings.ToLower(c.status[1:])
		}
		if c.kind == "ready" {
			c.kind = "Ready"
		}
		c.generation, _ = number(fields["observedGeneration"])
		c.fields = maps.Clone(fields)
		c.fields["status"], c.fields["reason"], c.fields["message"] = c.status, c.reason, c.message
		conditions = append(slices.DeleteFunc(conditions, func(earlier condition) bool { return earlier.kind == c.kind }), c)
	}
	return conditions, ""
}

func text(value any) string {
	if value == nil {
		return ""
	}
	return fmt.Sprint(value)
}

// number also reads one that is written as text.
func number(value any) (n int64, ok bool) {
	if fraction, isFloat := value.(float64); isFloat {
		return int64(fraction), true
	}
	n, err := strconv.ParseInt(text(value), 10, 64)
	return n, err == nil
}

// find returns the zero condition for a type that is absent.
func (r report) find(kind string) condition {
	i := slices.IndexFunc(r.conditions, func(c condition) bool { return c.kind == kind })
	if i < 0 {
		return condition{}
	}
	return r.conditions[i]
}

// Condition reports whether a status condition is True, and its message.
func Condition(live *unstructured.Unstructured, name string) (bool, string) {
	c := statusOf(live).find(name)
	return c.status == "True", c.message
}

// describe quotes the condition's message, or else says what little it has.
func (c condition) describe() string {
	return cmp.Or(c.message, because(c.kind+" is "+c.status, c.reason))
}
