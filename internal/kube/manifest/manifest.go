// Package manifest reads the JSON of a rendered object.
package manifest

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/object/policy"
)

// Parse decodes a manifest, which render has checked to be a JSON object.
func Parse(manifest json.RawMessage) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{Object: map[string]any{}}
	_ = kjson.Unmarshal(manifest, &obj.Object) // What does not decode is empty, and the server refuses it.
	return obj
}

// Normalize returns a manifest as it is sent, but for the agent's marks, and
// what it asks for. An error is a fault that needs no cluster to be seen.
func Normalize(id object.ID, manifest json.RawMessage) (*unstructured.Unstructured, policy.Policy, error) {
	obj := Parse(manifest)
	obj.SetNamespace(id.Namespace)
	// A manifest that was exported from a cluster carries these.
	for _, field := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp", "managedFields", "selfLink"} {
		unstructured.RemoveNestedField(obj.Object, "metadata", field)
	}
	// Applied from git, a pause would keep off the very commit that lifts it.
	unstructured.RemoveNestedField(obj.Object, "metadata", "annotations", object.AnnotationPauseUntil)
	options, err := policy.Of(obj)
	if err == nil && id.GroupKind() == kinds.Secret {
		err = foldStringData(obj.Object)
	}
	return obj, options, cmp.Or(err, DropRepeats(id, obj))
}

// foldStringData moves stringData into data. The server does not track who owns
// it, so a key removed from git would stay and an edit would go unseen.
func foldStringData(secret map[string]any) error {
	// A slip of syntax turns a value into a key, so a strange key is never quoted.
	known := []string{"apiVersion", "kind", "metadata", "type", "immutable", "data", "stringData"}
	for _, field := range slices.Sorted(maps.Keys(secret)) {
		if nearest, edits := prose.Nearest(field, known); edits > 2 {
			return errors.New("it has a field that a Secret cannot have; is a value's next line not indented?")
		} else if nearest != field {
			return fmt.Errorf("%s is not a field; did you mean %s?", field, nearest)
		}
	}
	data := map[string]any{}
	for _, field := range []string{"data", "stringData"} {
		values, ok := secret[field].(map[string]any)
		if !ok && secret[field] != nil {
			return fmt.Errorf("%s must be a mapping", field)
		}
		for _, key := range slices.Sorted(maps.Keys(values)) {
			if len(validation.IsConfigMapKey(key)) > 0 {
				return fmt.Errorf("a key in %s has more than letters, digits, '-', '_' and '.'; is a value not quoted?", field)
			}
			text, ok := values[key].(string)
			if !ok && values[key] != nil {
				return fmt.Errorf("%s.%s must be text; put it in quotes", field, key)
			}
			if field == "stringData" {
				text = base64.StdEncoding.EncodeToString([]byte(text))
			} else if _, err := base64.StdEncoding.DecodeString(text); err != nil {
				return fmt.Errorf("data.%s is not base64; plain text belongs in stringData", key)
			}
			data[key] = text
		}
		delete(secret, field)
	}
	if len(data) > 0 {
		secret["data"] = data
	}
	return nil
}

// Definition returns the kind that a CRD defines, and whether it is namespaced.
func Definition(crd *unstructured.Unstructured) (kind schema.GroupKind, namespaced bool) {
	kind.Group, _, _ = unstructured.NestedString(crd.Object, "spec", "group")
	kind.Kind, _, _ = unstructured.NestedString(crd.Object, "spec", "names", "kind")
	scope, _, _ := unstructured.NestedString(crd.Object, "spec", "scope")
	return kind, scope != "Cluster"
}

// PodTemplates are where workloads keep their pod template.
var PodTemplates = []string{"/spec/template", "/spec/jobTemplate/spec/template"}

// PodTemplate returns an object's pod template, or nil.
func PodTemplate(obj *unstructured.Unstructured) map[string]any {
	for _, path := range [][]string{{"spec", "template"}, {"spec", "jobTemplate", "spec", "template"}} {
		value, _, _ := unstructured.NestedFieldNoCopy(obj.Object, path...)
		if template, ok := value.(map[string]any); ok {
			return template
		}
	}
	return nil
}

// configKinds maps the keys under which a pod refers to configuration to its kind.
var configKinds = map[string]string{
	"configMap": "ConfigMap", "configMapRef": "ConfigMap", "configMapKeyRef": "ConfigMap",
	"secret": "Secret", "secretRef": "Secret", "secretKeyRef": "Secret", "nodePublishSecretRef": "Secret", "imagePullSecrets": "Secret",
}

// ConfigUsed returns the ConfigMaps and Secrets that a pod template refers to.
func ConfigUsed(template map[string]any, namespace string) []object.ID {
	var used []object.ID
	var walk func(key string, value any)
	walk = func(key string, value any) {
		switch value := value.(type) {
		case []any:
			for _, item := range value {
				walk(key, item)
			}
		case map[string]any:
			for field, item := range value {
				if name, ok := item.(string); ok && configKinds[key] != "" && (field == "name" || field == "secretName") {
					used = append(used, object.ID{Kind: configKinds[key], Namespace: namespace, Name: name})
				}
				walk(field, item)
			}
		}
	}
	walk("", template)
	return used
}

// Digest identifies some content. Stores and live objects hold its values.
func Digest(content []byte) string {
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:16])
}

// Built is one object that kustomize or a template has made.
type Built struct {
	JSON []byte
	// Origin is the file that declares it, or the kustomization that generates it.
	Origin string
}
