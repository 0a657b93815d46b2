package kube

import (
	"errors"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/operation"
	"k8s.io/apimachinery/pkg/api/validate"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// These replies came with Kubernetes 1.36, and so no older server can give them in a test.
// Their words are those of k8s.io/apiserver's mutating dispatcher and of apimachinery's validate.UpdatePointer.
func TestRepliesOfRecentServers(t *testing.T) {
	pod := schema.GroupResource{Resource: "pods"}
	for _, text := range []string{`policy 'defaults' with binding 'all' denied request: expression failed`, `policy "defaults" denied request: not configured`} {
		if err := apierrors.NewForbidden(pod, "web", errors.New(text)); !IsAdmission(err) {
			t.Errorf("%v is not taken for admission", err)
		}
	}
	set, path := "value", field.NewPath("spec", "group")
	update := operation.Operation{Type: operation.Update}
	for _, refusal := range []field.ErrorList{
		validate.UpdatePointer(t.Context(), update, path, &set, nil, validate.NoSet),
		validate.UpdatePointer(t.Context(), update, path, nil, &set, validate.NoUnset),
	} {
		if err := apierrors.NewInvalid(schema.GroupKind{Kind: "Pod"}, "web", refusal); len(ImmutableFields(err)) != 1 {
			t.Errorf("%v names no immutable field", err)
		}
	}
}
