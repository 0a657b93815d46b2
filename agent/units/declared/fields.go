package declared

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	strictjson "sigs.k8s.io/json"

	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/object"
)

// Fate is what becomes of a field of another tool's object.
type Fate string

// The fates.
const (
	Translated Fate = "translated"
	NoBearing  Fate = "no bearing"
	// Unrecorded is translated from its tool's documentation. No release that has it could be run beside Holdfast.
	Unrecorded Fate = "read, not compared"
	// Noticed is not honoured, and changes nothing that is applied.
	Noticed Fate = "notice"
	// Refused would change what is applied, or who may apply it.
	Refused Fate = "fails the unit"
)

// Field gives the fate of some fields below spec, and of all that is in them.
type Field struct {
	// Paths are separated by spaces, and pass through lists.
	Paths string
	Fate  Fate
	// Unless are the values, separated by spaces, that ask for nothing. So do false, zero and empty.
	Unless string
	// Note says what stands in its place.
	Note string
	// Scenario names one of test/parity that holds a field which is honoured to what the tool does.
	Scenario string
}

// AnyOther is the Paths of a Field that gives the fate of those which are not listed.
const AnyOther = "*"

// Fields are all those of one kind.
type Fields []Field

// Below returns the same fields, as parts of another.
func (all Fields) Below(parent string) Fields {
	below := slices.Clone(all)
	for i, f := range below {
		below[i].Paths = parent + "." + strings.ReplaceAll(f.Paths, " ", " "+parent+".")
	}
	return below
}

// Review names the fields of a manifest that are not honoured. By default, one that is unknown is refused.
func (all Fields) Review(manifest json.RawMessage) (notices []string, err error) {
	var obj struct{ Spec any }
	if err := json.Unmarshal(manifest, &obj); err != nil {
		return nil, err
	}
	var faults []error
	all.walk("", obj.Spec, func(path string, f Field) {
		switch f.Fate {
		case Noticed:
			notices = append(notices, fmt.Sprintf("spec.%s is not honoured: %s", path, f.Note))
		case Refused:
			faults = append(faults, fmt.Errorf("spec.%s %w: %s", path, ErrRefused, f.Note))
		case Translated, NoBearing, Unrecorded:
		}
	})
	if len(faults) > 0 {
		return nil, faults[0]
	}
	return slices.Compact(notices), nil
}

func (all Fields) walk(path string, value any, visit func(path string, f Field)) {
	field, isListed := all.find(path)
	switch fields, isMapping := value.(map[string]any); {
	case value == nil:
	case isListed:
		if !asksNothing(value) && !slices.Contains(strings.Fields(field.Unless), fmt.Sprint(value)) {
			visit(path, field)
		}
	case path != "" && !all.hasBelow(path):
		unknown, _ := all.find(AnyOther)
		visit(path, cmp.Or(unknown, Field{Fate: Refused, Note: "this release does not know the field"}))
	case isMapping:
		for _, key := range slices.Sorted(maps.Keys(fields)) {
			all.walk(strings.TrimPrefix(path+"."+key, "."), fields[key], visit)
		}
	default:
		items, _ := value.([]any) // Decoding reports any other type.
		for _, item := range items {
			all.walk(path, item, visit)
		}
	}
}

func asksNothing(value any) bool {
	v := reflect.ValueOf(value)
	isCollection := v.Kind() == reflect.Map || v.Kind() == reflect.Slice
	return v.IsZero() || isCollection && v.Len() == 0
}

func (all Fields) find(path string) (Field, bool) {
	i := slices.IndexFunc(all, func(f Field) bool { return slices.Contains(strings.Fields(f.Paths), path) })
	if i < 0 {
		return Field{}, false
	}
	return all[i], true
}

func (all Fields) hasBelow(path string) bool {
	return slices.ContainsFunc(all, func(f Field) bool { return strings.Contains(" "+f.Paths, " "+path+".") })
}

// Table returns the rows of the manual's table.
func (all Fields) Table() string {
	table := "| Field | Fate | | Scenario |\n|---|---|---|---|\n"
	for _, f := range all {
		fate := string(f.Fate)
		if f.Unless != "" {
			fate += ", unless `" + strings.Join(strings.Fields(f.Unless), "` or `") + "`"
		}
		table += fmt.Sprintf("| `%s` | %s | %s | %s |\n", strings.Join(strings.Fields(f.Paths), "`, `"), fate, f.Note, f.Scenario)
	}
	return table
}

// Decode reads a declaration for the unit that another, own, may stand for. It notes there what the fields ask for in vain.
func Decode[T any](into *Unit, own object.ID, d desired.Declaration, fates Fields) (spec T, err error) {
	notices, reviewErr := fates.Review(d.JSON)
	spec, err = Spec[T](d.JSON)
	subject := ""
	if d.ID != own {
		subject = d.ID.String() + ": "
		into.Needs = append(into.Needs, d.ID)
	}
	for _, notice := range notices {
		into.Notices = append(into.Notices, subject+notice)
	}
	err = cmp.Or(err, reviewErr)
	if err != nil && d.ID != own {
		err = fmt.Errorf("%s at %s: %w", d.ID, d.At, err)
	}
	return spec, err
}

// Spec decodes a manifest's spec. Its error quotes no value, which may be a secret.
func Spec[T any](manifest json.RawMessage) (T, error) {
	var obj struct {
		Spec T `json:"spec"`
	}
	// To the API server, a key in another letter case is another key.
	err := strictjson.UnmarshalCaseSensitivePreserveInts(manifest, &obj)
	if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		kind, _, _ := strings.Cut(mistyped.Value, " ")
		err = fmt.Errorf("%s cannot be a %s", mistyped.Field, kind)
	}
	return obj.Spec, err
}
