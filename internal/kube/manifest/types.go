package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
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
			misfits = append(misfits, Misfit{Field: field.FieldPath(), IsUnknown: true, Text: fmt.Sprintf("a %s has no field %s", m.ID.Kind, field.FieldPath())})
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
