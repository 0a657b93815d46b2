// Package install puts an agent into a cluster, from the manifests in deploy/, and takes it out.
package install

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/holdfast-gitops/holdfast/deploy"
)

// The optional parts, as in deploy/components.
const (
	HA         = "ha"
	Webhook    = "webhook"
	Monitoring = "monitoring"
	Policy     = "policy"
	Page       = "page"
)

// Components are all of those.
var Components = []string{HA, Webhook, Monitoring, Policy, Page}

// AnnotationSettings keeps an installation's Settings on its Deployment, for the next install.
const AnnotationSettings = "install.holdfast.dev/settings"

// Settings is one installation.
type Settings struct {
	Name      string `json:"-"`
	Namespace string `json:"-"`
	Image     string `json:"image"`
	// Flags are those of "holdfast run", by name.
	Flags      map[string]string `json:"flags"`
	Components []string          `json:"components,omitempty"`
	// Page has the PageFlags that were given.
	Page map[string]string `json:"page,omitempty"`
}

func (s Settings) confinedTo() []string {
	return slices.Compact(slices.Sorted(strings.FieldsFuncSeq(s.Flags["watch-namespaces"], func(r rune) bool { return r == ',' })))
}

// The manifests are built with these in place of the default name and namespace.
// The real ones, which YAML might take for numbers, go into the finished objects.
const nameMark, namespaceMark = "agent-name-mark", "agent-namespace-mark"

var ownName = regexp.MustCompile(`((?:[ {]name|serviceAccountName|/instance|value): |job="|\[0] == '|` + namespaceMark + `\.)holdfast\b`)

func marked(manifest []byte) []byte {
	return ownName.ReplaceAll(bytes.ReplaceAll(manifest, []byte("holdfast-system"), []byte(namespaceMark)), []byte("${1}"+nameMark))
}

// Manifests returns the installation's objects, in the order to apply them.
func (s Settings) Manifests() ([]*unstructured.Unstructured, error) {
	files := filesys.MakeFsInMemory()
	err := fs.WalkDir(deploy.Manifests, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, _ := deploy.Manifests.ReadFile(name) // It is embedded.
		return files.WriteFile("/deploy/"+name, marked(content))
	})
	if err == nil {
		err = s.writeOverlay(files)
	}
	if err != nil {
		return nil, err
	}
	options := krusty.MakeDefaultOptions()
	options.Reorder = krusty.ReorderOptionLegacy
	built, err := krusty.MakeKustomizer(options).Run(files, "/overlay")
	if err != nil {
		return nil, err
	}
	objects := make([]*unstructured.Unstructured, built.Size())
	for i, resource := range built.Resources() {
		encoded, err := resource.MarshalJSON()
		encoded = []byte(strings.NewReplacer(nameMark, s.Name, namespaceMark, s.Namespace).Replace(string(encoded)))
		if objects[i] = new(unstructured.Unstructured); err != nil || objects[i].UnmarshalJSON(encoded) != nil {
			return nil, fmt.Errorf("cannot encode %s", resource.CurId())
		}
	}
	return objects, nil
}

func (s Settings) writeOverlay(files filesys.FileSystem) error {
	k := types.Kustomization{Resources: []string{"../deploy"}, Patches: []types.Patch{{Patch: s.patch()}}}
	for _, component := range s.Components {
		// The page brings the policy.
		if component != Policy || !slices.Contains(s.Components, Page) {
			k.Components = append(k.Components, "../deploy/components/"+component)
		}
	}
	if slices.Contains(s.Components, Page) {
		k.Patches = append(k.Patches, types.Patch{Patch: s.pagePatch()})
	}
	grant, _ := files.ReadFile("/deploy/confined/grant.yaml") // It has just been written.
	for _, namespace := range s.confinedTo() {
		k.Resources = append(k.Resources, namespace+".yaml")
		k.Resources[0] = "../deploy/confined"
		if err := files.WriteFile("/overlay/"+namespace+".yaml", []byte(strings.Replace(string(grant), "watched-namespace", `"`+namespace+`"`, 1))); err != nil {
			return err
		}
	}
	return files.WriteFile("/overlay/kustomization.yaml", []byte(encode(k)))
}

func (s Settings) patch() string {
	env := []map[string]string{}
	for _, flag := range slices.Sorted(maps.Keys(s.Flags)) {
		// The kubelet expands $(NAME).
		env = append(env, map[string]string{"name": Variable(flag), "value": strings.ReplaceAll(s.Flags[flag], "$", "$$")})
	}
	return fmt.Sprintf(`{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": %q, "namespace": %q, "annotations": {%q: %s}},
"spec": {"template": {"spec": {"containers": [{"name": "agent", "image": %s, "env": %s}]}}}}`,
		nameMark, namespaceMark, AnnotationSettings, encode(encode(s)), encode(s.Image), encode(env))
}

// Variable returns the environment variable that stands for a flag.
func Variable(flag string) string {
	return "HOLDFAST_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

func encode[T any](value T) string {
	encoded, _ := json.Marshal(value) // These types always encode.
	return string(encoded)
}

// Flags are those of "holdfast run" that an install passes on.
var Flags = []string{"repo", "ref", "path", "read", "cluster", "interval", "resync", "secret", "verify-secret", "verify-identity", "provider", "watch-namespaces"}
