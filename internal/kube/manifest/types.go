package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	strictjson "sigs.k8s.io/json"

	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/object"
)

// Misfit is a field that its kind's type cannot hold.
type Misfit struct {
	Field, Text string
	// IsUnknown is set if the type has no such field at all.
	IsUnknown bool
	// Siblings are the fields that it has in that place.
	Siblings []string
}

// Misfits holds an object of a built-in kind against its Go type.
func Misfits(m object.Manifest) (misfits []Misfit) {
	var head metav1.TypeMeta
	// A Secret has its own check, which quotes no key.
	if kinds.IsCustom(m.ID) || m.ID.GroupKind() == kinds.Secret || json.Unmarshal(m.JSON, &head) != nil {
		return nil
	}
	typed, err := scheme.Scheme.New(head.GroupVersionKind())
	if err != nil {
		return nil
	}
	unknown, err := strictjson.UnmarshalStrict(m.JSON, typed, strictjson.DisallowUnknownFields)
	// Without its keys, a value that was encrypted is a placeholder of any type.
	if err != nil && !m.Sensitive {
		return []Misfit{mistyped(err)}
	}
	for _, fault := range unknown {
		if field, ok := errors.AsType[strictjson.FieldError](fault); ok {
			misfits = append(misfits, Misfit{Field: field.FieldPath(), IsUnknown: true, Siblings: siblingsOf(reflect.TypeOf(typed), field.FieldPath()), Text: fmt.Sprintf("a %s has no field %s", m.ID.Kind, field.FieldPath())})
		}
	}
	return misfits
}

// embeddedType is the name of a Go type in a path, which no manifest has there.
var embeddedType = regexp.MustCompile(`(^|\.)(?:[A-Z]\w*\.)+`)

func mistyped(err error) Misfit {
	wrong, ok := errors.AsType[*json.UnmarshalTypeError](err)
	if !ok {
		return Misfit{Text: "a value does not fit its field: " + err.Error()}
	}
	given, _, _ := strings.Cut(wrong.Value, " ")
	field := embeddedType.ReplaceAllString(wrong.Field, "$1")
	return Misfit{Field: field, Text: fmt.Sprintf("%s has a value of the type %s, and takes %s", field, given, wrong.Type)}
}

func siblingsOf(t reflect.Type, path string) []string {
	keys := strings.Split(path, ".")
	for _, key := range keys[:len(keys)-1] {
		name, _, _ := strings.Cut(key, "[")
		if t = fieldsOf(t)[name]; t == nil {
			return nil
		}
	}
	return slices.Sorted(maps.Keys(fieldsOf(t)))
}

// fieldsOf looks through pointers, lists and embedded types.
func fieldsOf(t reflect.Type) map[string]reflect.Type {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	all := map[string]reflect.Type{}
	for i := 0; t.Kind() == reflect.Struct && i < t.NumField(); i++ {
		if name, _, _ := strings.Cut(t.Field(i).Tag.Get("json"), ","); name != "" {
			all[name] = t.Field(i).Type
		} else if t.Field(i).Anonymous {
			maps.Copy(all, fieldsOf(t.Field(i).Type))
		}
	}
	return all
}
