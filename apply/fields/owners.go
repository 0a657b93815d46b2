package fields

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// Set is a set of fields.
type Set = fieldpath.Set

// Owners is a live object's managedFields, parsed.
type Owners struct {
	managers Managers
	live     *unstructured.Unstructured
	entries  []owner
}

type owner struct {
	metav1.ManagedFieldsEntry
	set *Set
}

// Owners parses a live object's managedFields.
func (m Managers) Owners(live *unstructured.Unstructured) (Owners, error) {
	o := Owners{managers: m, live: live}
	for _, e := range live.GetManagedFields() {
		var raw []byte
		if e.FieldsV1 != nil {
			raw = e.FieldsV1.GetRawBytes()
		}
		set, err := ParseSet(raw)
		if err != nil {
			return o, fmt.Errorf("the managedFields entry of %s is unreadable: %w", e.Manager, err)
		}
		o.entries = append(o.entries, owner{e, set})
	}
	return o, nil
}

// ParseSet reads a set in the form that managedFields uses.
func ParseSet(raw json.RawMessage) (*Set, error) {
	set := fieldpath.NewSet()
	if len(raw) == 0 {
		return set, nil
	}
	return set, set.FromJSON(bytes.NewReader(raw))
}

func (o Owners) union(match func(metav1.ManagedFieldsEntry) bool) *Set {
	set := fieldpath.NewSet()
	for _, e := range o.entries {
		if match(e.ManagedFieldsEntry) {
			set = set.Union(e.set)
		}
	}
	return set
}

// Ours returns the fields that the agent owns.
func (o Owners) Ours() *Set { return o.union(o.managers.isOurs) }

// Others returns the fields that anyone else owns.
func (o Owners) Others() *Set {
	return o.union(func(e metav1.ManagedFieldsEntry) bool { return !o.managers.isOurs(e) })
}

// Insisted returns the fields that other controllers apply, and so mean to keep.
func (o Owners) Insisted() *Set {
	return o.union(func(e metav1.ManagedFieldsEntry) bool { return !o.managers.isOurs(e) && !o.yields(e) })
}

// ByHand returns the fields that only interactive managers own.
func (o Owners) ByHand() *Set {
	return o.union(o.managers.isInteractive).Difference(o.union(func(e metav1.ManagedFieldsEntry) bool {
		return !o.managers.isInteractive(e)
	}))
}

// ByControllers returns the fields of all but the agent, people and earlier tools.
func (o Owners) ByControllers() *Set {
	return o.union(func(e metav1.ManagedFieldsEntry) bool {
		return !o.managers.isOurs(e) && !o.managers.isInteractive(e) && !o.managers.isPredecessor(e)
	})
}

// Inherited returns the fields that earlier tools own.
func (o Owners) Inherited() *Set { return o.union(o.managers.isPredecessor) }

// OwnsPartOf reports whether the agent owns a field, or anything in it.
func (o Owners) OwnsPartOf(path Path) bool { return !within(o.Ours(), path).Empty() }

// Dropped returns what one manifest has and the next lacks, where someone else owns it
// with the manifest's value. A list item is taken whole, and a map key by key.
func (o Owners) Dropped(before, after, live map[string]any) *Set {
	dropped, theirs := fieldpath.NewSet(), o.union(o.yields)
	leaves := theirs.Leaves()
	for path := range theirs.All() {
		declared := At(before, path)
		isDropped := declared != nil && At(after, path) == nil
		isWhole := leaves.Has(path) || path[len(path)-1].FieldName == nil
		if isDropped && isWhole && isAsDeclared(At(live, path), declared) {
			dropped = dropped.Union(within(theirs, path))
		}
	}
	return dropped
}

// isAsDeclared allows for defaults in a value, but not for what someone has filled it with.
func isAsDeclared(live, declared any) bool {
	switch declared := declared.(type) {
	case []any:
		items, _ := live.([]any)
		return len(items) == len(declared) && Includes(live, declared)
	case map[string]any:
		return len(declared) > 0 && Includes(live, declared)
	default:
		return Equal(live, declared)
	}
}

// Shared returns the agent's fields that would outlive their removal from git,
// because someone who set them earlier still owns them too. Another controller
// that applies them means to keep them.
func (o Owners) Shared() *Set {
	return o.Ours().Intersection(o.union(o.yields))
}

// yields reports whether an entry gives up a field that the agent claims.
func (o Owners) yields(e metav1.ManagedFieldsEntry) bool {
	return o.managers.isPredecessor(e) || o.managers.isInteractive(e) ||
		e.Subresource == "" && e.Operation == metav1.ManagedFieldsOperationUpdate
}

// Names returns the other managers that own any of the fields.
func (o Owners) Names(fields *Set) []string {
	var names []string
	for _, e := range o.entries {
		if !o.managers.isOurs(e.ManagedFieldsEntry) && !e.set.Intersection(fields).Empty() && !slices.Contains(names, e.Manager) {
			names = append(names, e.Manager)
		}
	}
	return names
}

// Below returns a field that the object has, with all that anyone owns inside it.
func (o Owners) Below(names ...string) *Set {
	if _, found, _ := unstructured.NestedFieldNoCopy(o.live.Object, names...); !found {
		return fieldpath.NewSet()
	}
	path := make(fieldpath.Path, len(names))
	for i := range names {
		path[i].FieldName = &names[i]
	}
	return within(o.Others(), path).Union(fieldpath.NewSet(path))
}

// Except returns fields without those that keep selects, and without the
// parents and list keys that these, and any other owned field, need to stay.
func (o Owners) Except(fields *Set, keep func(fieldpath.Path) bool) *Set {
	staying := o.Others().Difference(fields)
	for path := range fields.All() {
		if keep(path) {
			staying.Insert(path)
		}
	}
	needed := fieldpath.NewSet()
	for path := range staying.All() {
		for i, element := range path {
			needed.Insert(path[:i+1])
			for j := 0; element.Key != nil && j < len(*element.Key); j++ {
				needed.Insert(append(path[:i+1:i+1], fieldpath.PathElement{FieldName: &(*element.Key)[j].Name}))
			}
		}
	}
	return fields.Difference(needed)
}

// Claim returns managedFields in which the agent alone owns the given fields,
// so that its next apply removes those that it does not declare. With retire,
// what earlier tools still own passes to one entry that stands in for them.
func (o Owners) Claim(fields *Set, retire bool) ([]metav1.ManagedFieldsEntry, error) {
	owners := []owner{o.applier(o.managers.Ours, o.Ours().Union(fields))}
	if retire {
		owners = append(owners, o.applier(inherited, o.Inherited().Difference(fields)))
	}
	for _, e := range o.entries {
		if !o.managers.isOurs(e.ManagedFieldsEntry) && (!retire || !o.managers.isPredecessor(e.ManagedFieldsEntry)) {
			owners = append(owners, owner{e.ManagedFieldsEntry, e.set.Difference(fields)})
		}
	}
	return encode(owners)
}

// After returns the owners as they are once the agent has claimed some fields.
func (o Owners) After(claimed *Set) Owners {
	after := Owners{managers: o.managers, live: o.live, entries: []owner{o.applier(o.managers.Ours, claimed)}}
	for _, e := range o.entries {
		after.entries = append(after.entries, owner{e.ManagedFieldsEntry, e.set.Difference(claimed)})
	}
	return after
}

// Release returns managedFields without the agent. Its fields stay owned, so
// that whoever takes the object over can remove them.
func (o Owners) Release() ([]metav1.ManagedFieldsEntry, error) {
	gives := func(e metav1.ManagedFieldsEntry) bool { return o.managers.isOurs(e) || e.Manager == inherited }
	owners := slices.DeleteFunc(slices.Clone(o.entries), func(e owner) bool { return gives(e.ManagedFieldsEntry) })
	return encode(append(owners, o.applier(inherited, o.union(gives))))
}

func (o Owners) applier(manager string, set *Set) owner {
	now := metav1.Now()
	return owner{set: set, ManagedFieldsEntry: metav1.ManagedFieldsEntry{
		Manager: manager, Operation: metav1.ManagedFieldsOperationApply,
		APIVersion: o.live.GetAPIVersion(), Time: &now, FieldsType: "FieldsV1",
	}}
}

func encode(owners []owner) ([]metav1.ManagedFieldsEntry, error) {
	var entries []metav1.ManagedFieldsEntry
	for _, e := range owners {
		if e.set.Empty() {
			continue
		}
		raw, err := e.set.ToJSON()
		if err != nil {
			return nil, err
		}
		e.FieldsV1 = &metav1.FieldsV1{}
		e.FieldsV1.SetRawBytes(raw)
		entries = append(entries, e.ManagedFieldsEntry)
	}
	return entries, nil
}

// HandTo returns managedFields in which another tool has applied all that the agent has, so that it can remove those
// fields. Its own marks are left out: they are no part of any manifest.
func (o Owners) HandTo(manager string, marks []Pointer) ([]metav1.ManagedFieldsEntry, error) {
	gives := func(e metav1.ManagedFieldsEntry) bool {
		isTheirs := e.Manager == manager && e.Operation == metav1.ManagedFieldsOperationApply
		return e.Subresource == "" && (e.Manager == o.managers.Ours || e.Manager == inherited || isTheirs)
	}
	given := fieldpath.NewSet()
	for path := range o.union(gives).All() {
		if !o.Covers(marks, path) {
			given.Insert(path)
		}
	}
	owners := slices.DeleteFunc(slices.Clone(o.entries), func(e owner) bool { return gives(e.ManagedFieldsEntry) })
	return encode(append(owners, o.applier(manager, given)))
}
