package fields

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/merge"
	"sigs.k8s.io/structured-merge-diff/v6/typed"
	"sigs.k8s.io/structured-merge-diff/v6/value"
)

// Merge works out what an apply makes of a live object, with the server's own
// library. Unlike a dry run, it can tell for fields that are not claimed yet.
type Merge struct {
	owners     Owners
	live, body *typed.TypedValue
	// declared holds the body's fields, and all that leads to them.
	declared *Set
}

// Merge prepares the apply of a body. It fails if either object does not fit the types.
func (o Owners) Merge(types managedfields.TypeConverter, body *unstructured.Unstructured) (m Merge, err error) {
	live := o.live.DeepCopy()
	live.SetManagedFields(nil)
	m.owners = o
	m.live, err = types.ObjectToTyped(live, typed.AllowDuplicates)
	if err != nil {
		return m, err
	}
	m.body, err = types.ObjectToTyped(body)
	if err != nil {
		return m, err
	}
	declared, err := m.body.ToFieldSet()
	if err != nil {
		return m, err
	}
	m.declared = withParents(declared)
	return m, nil
}

// oneVersion stands for the API version of every owner. A field that is named
// otherwise in an owner's own version counts as unowned.
type oneVersion struct{}

func (oneVersion) Convert(obj *typed.TypedValue, _ fieldpath.APIVersion) (*typed.TypedValue, error) {
	return obj, nil
}

func (oneVersion) IsMissingVersionError(error) bool { return false }

func (m Merge) apply(claimed *Set) (*typed.TypedValue, error) {
	owners := fieldpath.ManagedFields{
		"ours":   fieldpath.NewVersionedSet(m.owners.Ours().Union(claimed), "", true),
		"others": fieldpath.NewVersionedSet(m.owners.Others().Difference(claimed), "", false),
	}
	builder := merge.UpdaterBuilder{Converter: oneVersion{}, ReturnInputOnNoop: true}
	result, _, err := builder.BuildUpdater().Apply(m.live, m.body, "", owners, "ours", true)
	return result, err
}

// Result returns the object as the server has it before defaults, admission and
// validation, if the agent first claims some fields. It must not be changed.
func (m Merge) Result(claimed *Set) (map[string]any, error) {
	result, err := m.apply(claimed)
	if err != nil {
		return nil, err
	}
	return untyped(result), nil
}

// LiveWithout returns the live object, with no apply, less some fields.
func (m Merge) LiveWithout(fields *Set) map[string]any { return untyped(m.live.RemoveItems(fields)) }

// SpeltOut returns the fields of the body that nobody has owned so far. If the live object
// has them, they were defaults.
func (m Merge) SpeltOut() *Set {
	spelt := fieldpath.NewSet()
	for path := range m.declared.Leaves().Difference(withParents(m.owners.Ours().Union(m.owners.Others()))).All() {
		if IsContent(path) && !isKeyOfItem(path) {
			spelt.Insert(path)
		}
	}
	return spelt
}

func untyped(obj *typed.TypedValue) map[string]any {
	fields, _ := obj.AsValue().Unstructured().(map[string]any)
	return fields
}

// Extra is a part of an object that an apply leaves in place, and of which the body
// declares nothing: a default, or what someone else has added.
type Extra struct {
	Path Path
	// Fields are those to claim, so that it goes.
	Fields *Set
	// Near is set if the apply changes something right beside it.
	Near bool
}

// Extras returns those outside of metadata and status.
func (m Merge) Extras(claimed *Set) ([]Extra, error) {
	result, err := m.apply(claimed)
	if err != nil {
		return nil, err
	}
	present, err := result.ToFieldSet()
	if err != nil {
		return nil, err
	}
	changes, err := m.live.Compare(result)
	if err != nil {
		return nil, err
	}
	changed := changes.Added.Union(changes.Modified).Union(changes.Removed).Union(m.SpeltOut())
	return extrasOf(withParents(present), m.declared, changed), nil
}

func extrasOf(present, declared, changed *Set) (extras []Extra) {
	changedParents := map[string]bool{}
	for path := range changed.All() {
		changedParents[path[:len(path)-1].String()] = true
	}
	for path := range present.Difference(declared).All() {
		parent := path[:len(path)-1]
		isTop := len(parent) == 0 || declared.Has(parent)
		if isTop && IsContent(path) && !isKeyOfItem(path) {
			extras = append(extras, Extra{Path: path.Copy(), Fields: within(present, path), Near: changedParents[parent.String()]})
		}
	}
	return extras
}

func isKeyOfItem(path Path) bool {
	name := path[len(path)-1].FieldName
	if len(path) < 2 || name == nil || path[len(path)-2].Key == nil {
		return false
	}
	return slices.ContainsFunc(*path[len(path)-2].Key, func(key value.Field) bool { return key.Name == *name })
}

// Parts returns the fields or items of an extra, or those of its only one, since that is as much as the whole.
func (e Extra) Parts() (parts []Extra) {
	for path := range e.Fields.All() {
		if len(path) == len(e.Path)+1 && !isKeyOfItem(path) {
			parts = append(parts, Extra{Path: path.Copy(), Fields: within(e.Fields, path)})
		}
	}
	if len(parts) == 1 {
		return parts[0].Parts()
	}
	return parts
}

// AllOf returns all fields of some extras.
func AllOf(extras []Extra) *Set {
	set := fieldpath.NewSet()
	for _, extra := range extras {
		set = set.Union(extra.Fields)
	}
	return set
}

// LiveFields returns the values of the live object, outside of metadata and status.
func (m Merge) LiveFields() (paths []Path, err error) {
	present, err := m.live.ToFieldSet()
	if err != nil {
		return nil, err
	}
	for path := range present.Leaves().All() {
		if IsContent(path) {
			paths = append(paths, path.Copy())
		}
	}
	return paths, nil
}
