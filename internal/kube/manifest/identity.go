package manifest

import (
	"bytes"

	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/object/policy"
)

// Identity tells the manifests of a render apart. A hook may have the name of an
// ordinary object, or of another phase's hook.
type Identity struct {
	object.ID
	// Hook is the value of the annotation that makes it one.
	Hook string
}

// IdentityOf returns a manifest's Identity.
func IdentityOf(m object.Manifest) Identity {
	identity := Identity{ID: m.ID}
	if !bytes.Contains(m.JSON, []byte(`/hook":`)) {
		return identity
	}
	obj := Parse(m.JSON)
	if options, _ := policy.Of(obj); options.IsHook { // Planning refuses a faulty one.
		annotations := obj.GetAnnotations()
		for _, key := range policy.HookKeys {
			identity.Hook += annotations[key]
		}
	}
	return identity
}
