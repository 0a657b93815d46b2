package lint

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/holdfast-gitops/holdfast/agent/explore"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/internal/yamldoc"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/render/kustomize"
	"github.com/holdfast-gitops/holdfast/render/sops"
)

func isYAML(name string) bool { return path.Ext(name) == ".yaml" || path.Ext(name) == ".yml" }

// filesOf returns the names in the cluster's own tree that a unit's render has looked for.
func filesOf(u *explore.Unit) []string {
	if u.Source != nil || u.Inputs.IsComposed {
		return nil
	}
	return u.Inputs.Files
}

// checkEncrypted finds a Secret whose values are written out in its file, in a unit that has keys.
func (c Cluster) checkEncrypted(i item) []flaw {
	if i.ID.GroupKind() != kinds.Secret || i.unit.Decryption == nil || i.unit.Source != nil || i.isFromChart() || kustomize.IsKustomization(i.Position.File) {
		return nil
	}
	var secret struct{ Data, StringData map[string]string }
	content, err := c.Tree.Read(i.Position.File)
	if err != nil || sops.IsEncrypted(content) || json.Unmarshal(i.JSON, &secret) != nil {
		return nil
	}
	values := slices.AppendSeq(slices.Collect(maps.Values(secret.Data)), maps.Values(secret.StringData))
	if !slices.ContainsFunc(values, func(value string) bool {
		return value != "" && !strings.Contains(value, "${") && bytes.Contains(content, []byte(strings.SplitN(value, "\n", 2)[0]))
	}) {
		return nil
	}
	return []flaw{{Notice, "kind", "it is in plain text, in a unit that uses SOPS; encrypt it, and change its values if they have been pushed"}}
}

// LeftOut finds the manifests beside a kustomization that neither it names nor any unit reads. A name in a comment counts as a choice.
func LeftOut(tree render.Tree, units []*explore.Unit) (findings []Finding) {
	read, failed := sets.New[string](), sets.New[string]()
	for _, u := range units {
		if read.Insert(filesOf(u)...); u.Skipped != "" || u.Err != nil {
			// Its render may have ended before it got to a patch.
			for _, file := range append(slices.Clip(filesOf(u)), u.Path+"/.") {
				failed.Insert(path.Dir(file))
			}
		}
	}
	for _, kustomization := range sets.List(read) {
		dir := path.Dir(kustomization)
		if !kustomize.IsKustomization(kustomization) || failed.Has(dir) {
			continue
		}
		listing, err := tree.Read(kustomization)
		if err != nil {
			continue // The render looked for this spelling in vain.
		}
		names, _ := tree.List(dir) // The render has read the folder.
		for _, name := range names {
			if file := path.Join(dir, name); isYAML(name) && !read.Has(file) && !bytes.Contains(listing, []byte(name)) && hasObject(tree, file) {
				findings = append(findings, Finding{At: object.Position{File: file, Line: 1}, Unit: object.Position{File: kustomization}, Text: fmt.Sprintf("%s leaves it out, so it is not applied", kustomization)})
			}
		}
	}
	return findings
}

func documentsOf(tree render.Tree, file string) []yamldoc.Document {
	content, _ := tree.Read(file)
	documents, _ := yamldoc.Parse(file, content) // A file that cannot be read has nothing to find.
	return documents
}

func hasObject(tree render.Tree, file string) bool {
	return slices.ContainsFunc(documentsOf(tree, file), func(d yamldoc.Document) bool {
		return !slices.ContainsFunc([]string{"apiVersion", "kind", "metadata.name"}, func(field string) bool {
			_, isThere := yamldoc.Follow(d.Root, field)
			return !isThere
		})
	})
}

// unreadValues looks for each value in the unit's declaration, and then in the files that its render has read.
func (c Cluster) unreadValues(u *explore.Unit) (findings []Finding) {
	declaration := c.declarationOf(u)
	for _, value := range u.UnreadValues {
		f := Finding{At: declaration, Unit: declaration, Text: u.Result.Secrets.MaskText("unit " + u.Name + ": " + value.String())}
	search:
		for _, file := range append([]string{declaration.File}, filesOf(u)...) {
			if !isYAML(file) || strings.Contains(file, "/templates/") {
				continue
			}
			for _, d := range documentsOf(c.Tree, file) {
				if key := findKeys(d.Root, value.Keys); key != nil && (file != declaration.File || key.Line >= declaration.Line) {
					f.At = d.At(key)
					break search
				}
			}
		}
		findings = append(findings, f)
	}
	return findings
}

// findKeys returns the last key of the first path at any depth that has these keys.
func findKeys(node *yaml.Node, keys []string) *yaml.Node {
	at := node
	for i, name := range keys {
		key := yamldoc.FindKey(at, name)
		if key == at {
			break
		}
		if at = yamldoc.Find(at, name); i == len(keys)-1 {
			return key
		}
	}
	for _, child := range node.Content {
		if key := findKeys(child, keys); key != nil {
			return key
		}
	}
	return nil
}
