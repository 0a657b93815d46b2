package manifest

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/holdfast-gitops/holdfast/object"
)

// The annotation holdfast.dev/generated has a word for each field that a chart made
// up: a hash of the field's path, "=", and its recipe.

// Short returns the hash that stands for a path or a recipe there.
func Short(text string) string { return fmt.Sprintf("%.4x", sha256.Sum256([]byte(text))) }

// Recipes reads that annotation, by the hash of each path.
func Recipes(annotation string) map[string]string {
	recipes := map[string]string{}
	for pair := range strings.FieldsSeq(annotation) {
		path, recipe, _ := strings.Cut(pair, "=")
		recipes[path] = recipe
	}
	return recipes
}

// Credentials returns the recipes of a normalized Secret's keys that a chart made up, and
// could not make again. A certificate and its key can be, so they are none.
func Credentials(secret *unstructured.Unstructured) map[string]string {
	recipes := Recipes(secret.GetAnnotations()[object.AnnotationGenerated])
	data, _, _ := unstructured.NestedStringMap(secret.Object, "data")
	credentials, isCertified := map[string]string{}, false
	var armored []string
	for key, value := range data {
		recipe := recipes[Short("data."+key)]
		if recipe == "" {
			continue
		}
		credentials[key] = recipe
		plain, _ := base64.StdEncoding.DecodeString(value) // Normalize has checked it.
		if strings.HasPrefix(string(plain), "-----BEGIN ") {
			armored = append(armored, key)
			isCertified = isCertified || strings.Contains(string(plain), "-----BEGIN CERTIFICATE")
		}
	}
	maps.DeleteFunc(credentials, func(key, _ string) bool { return isCertified && slices.Contains(armored, key) })
	return credentials
}
