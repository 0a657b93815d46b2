package desired

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/render/helm/release"
)

// Render is a complete set of objects for a unit. It is safe for concurrent use.
type Render struct {
	Revision  string
	Manifests []object.Manifest
	// Declarations are the manifests that declare further units. They are never applied.
	Declarations []Declaration
	// Namespace is for objects that name none. Empty means "default".
	Namespace string
	// Inputs are all that the objects depend on.
	Inputs json.RawMessage
	// Outside is what the render has found of its inputs that git does not declare.
	Outside Outside
	// NeedsNamespaces refuses an object that should have a namespace and names none.
	NeedsNamespaces bool
	// DeclaredInputs are the ConfigMaps and Secrets that it has taken from what units declare.
	DeclaredInputs []object.ID
	// Past marks an earlier render that is returned to. It runs no hook, and waits for no health.
	Past bool
	// Digest is the fingerprint of a render that comes from the inventory.
	Digest string
	// Release is the revision of the unit's chart, if revisions are counted for it.
	Release *release.Release
	// Chart is set if Helm has records of that.
	Chart release.Packed
	// Rerun is the newest request to run the hooks again.
	Rerun string
	// Mask, if set, hides the values that the render decrypted or read from a Secret.
	Mask func(text string) string
	// Locate is set while the files are at hand.
	Locate Locator

	summing, indexing    sync.Once
	fingerprint, objects string
	kinds                map[schema.GroupKind]bool
	index                map[object.ID]*object.Manifest
}

// Locator returns the place of a field of the object that is written at another.
type Locator func(id object.ID, at object.Position, field string) object.Position

// Fingerprint is the same for renders with the same objects, in any order, and the same revision. It is part
// of the store's format: with another value, an upgrade would run every hook again.
func (r *Render) Fingerprint() string {
	r.summing.Do(r.sum)
	return cmp.Or(r.Digest, r.fingerprint)
}

// ObjectsDigest is the same for renders with the same objects, whatever they declare and whichever revision they are.
func (r *Render) ObjectsDigest() string {
	r.summing.Do(r.sum)
	return r.objects
}

// Dropped returns a render of the objects that earlier ones have and this one lacks, or nil if there are none.
func (r *Render) Dropped(earlier ...*Render) *Render {
	var dropped []object.Manifest
	for _, other := range earlier {
		if other == nil {
			continue
		}
		for _, m := range other.Manifests {
			m.ID.Namespace = other.NamespaceOf(m.ID)
			if r.find(m.ID) == nil {
				dropped = append(dropped, m)
			}
		}
	}
	if len(dropped) == 0 {
		return nil
	}
	slices.SortStableFunc(dropped, func(a, b object.Manifest) int { return a.ID.Compare(b.ID) })
	return &Render{Manifests: slices.CompactFunc(dropped, func(a, b object.Manifest) bool { return a.ID == b.ID })}
}

// IsRecalled reports whether the render comes from the inventory, which has no hooks.
func (r *Render) IsRecalled() bool { return r.Digest != "" }

// Kinds returns the kinds of the objects. The result must not be changed.
func (r *Render) Kinds() map[schema.GroupKind]bool {
	r.summing.Do(r.sum)
	return r.kinds
}

func (r *Render) sum() {
	var total [4]uint64
	add := func(content []byte) {
		one := sha256.Sum256(content)
		for i := range total {
			total[i] += binary.BigEndian.Uint64(one[8*i:])
		}
	}
	r.kinds = map[schema.GroupKind]bool{}
	for _, m := range r.Manifests {
		r.kinds[m.ID.GroupKind()] = true
		add(m.JSON)
	}
	r.objects = manifest.Digest(fmt.Append(nil, r.Namespace, total))
	for _, d := range r.Declarations {
		add(append([]byte(d.ID.String()), d.JSON...))
	}
	r.fingerprint = manifest.Digest(fmt.Append(nil, r.Namespace, total, r.Release.Key(), r.Rerun))
}

// Declares reports where the render declares an object.
func (r *Render) Declares(id object.ID) (object.Position, bool) {
	if m := r.find(id); m != nil {
		return m.Position, true
	}
	return object.Position{}, false
}

// Manifest returns the one with which the render declares an object, or nil.
func (r *Render) Manifest(id object.ID) *object.Manifest { return r.find(id) }

// DeclaresOrdinary reports whether the render, which may be nil, declares an object that is no hook.
func (r *Render) DeclaresOrdinary(id object.ID) bool {
	return r != nil && r.find(id) != nil && manifest.IdentityOf(*r.find(id)).Hook == ""
}

// find needs no discovery: an ID without a namespace is cluster-scoped, and so matches whichever was written.
func (r *Render) find(id object.ID) *object.Manifest {
	r.indexing.Do(func() {
		r.index = make(map[object.ID]*object.Manifest, 2*len(r.Manifests))
		for i := range r.Manifests {
			m := &r.Manifests[i]
			namespaced, unscoped := m.ID, m.ID
			namespaced.Namespace = r.NamespaceOf(m.ID)
			unscoped.Namespace = ""
			// An ordinary object stands for the hooks of its name.
			if r.index[namespaced] != nil && manifest.IdentityOf(*m).Hook != "" {
				continue
			}
			r.index[namespaced], r.index[unscoped] = m, m
		}
	})
	return r.index[id]
}

// NamespaceOf returns the namespace of one of the render's objects, if its kind has any.
func (r *Render) NamespaceOf(written object.ID) string {
	return cmp.Or(written.Namespace, r.Namespace, "default")
}

// CanMask reports whether Mask knows the secret values of a manifest. The Render may be nil.
func (r *Render) CanMask(manifest json.RawMessage) bool {
	return r != nil && r.Mask != nil && slices.ContainsFunc(r.Manifests, func(m object.Manifest) bool { return bytes.Equal(m.JSON, manifest) })
}
