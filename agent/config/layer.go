package config

import (
	"maps"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/holdfast-gitops/holdfast/internal/yamldoc"
	"github.com/holdfast-gitops/holdfast/object"
)

// layer holds the settings that some part of a file gives a unit. Each field of
// helm is a setting of its own, as "helm.version", so that they merge one by one.
type layer map[string]setting

type setting struct {
	value any
	at    object.Position
	// node lets an error point at an item of a list.
	node *yaml.Node
}

const helmPrefix = "helm."

func newLayer(d yamldoc.Document, node *yaml.Node, value any) layer {
	fields, _ := value.(map[string]any)
	settings := layer{}
	for key, value := range fields {
		if value != nil {
			settings[key] = setting{value: value, at: d.At(yamldoc.FindKey(node, key)), node: yamldoc.Find(node, key)}
		}
	}
	if helm, ok := settings["helm"]; ok {
		for key, s := range newLayer(d, helm.node, helm.value) {
			settings[helmPrefix+key] = s
		}
	}
	return settings
}

func (l layer) text(key string) string {
	text, _ := l[key].value.(string)
	return text
}

// item returns the place of a list's item.
func (s setting) item(i int) object.Position {
	if s.node == nil {
		return s.at
	}
	return object.Position{File: s.at.File, Line: itemNode(s.node, i).Line}
}

// merge lays other over l. Variables, metadata, after and a chart's values merge key by key.
func (l layer) merge(other layer) {
	for key, s := range other {
		if slices.Contains([]string{"vars", "labels", "annotations", "after", helmPrefix + "values"}, key) {
			s.value = merged(l[key].value, s.value)
		}
		l[key] = s
	}
}

func merged(below, above any) any {
	old, isMap := below.(map[string]any)
	fields, bothMaps := above.(map[string]any)
	if !isMap || !bothMaps {
		return above
	}
	all := maps.Clone(old)
	for key, value := range fields {
		all[key] = merged(old[key], value)
	}
	return all
}

// without returns l without the given keys, or any field of theirs.
func (l layer) without(keys ...string) layer {
	rest := maps.Clone(l)
	maps.DeleteFunc(rest, func(key string, _ setting) bool {
		parent, _, _ := strings.Cut(key, ".")
		return slices.Contains(keys, parent)
	})
	return rest
}

// values returns the settings as they would be written in one place.
func (l layer) values() map[string]any {
	values, helm := map[string]any{}, map[string]any{}
	for key, s := range l {
		if field, ok := strings.CutPrefix(key, helmPrefix); ok {
			helm[field] = s.value
		} else {
			values[key] = s.value
		}
	}
	if _, ok := values["helm"]; ok {
		values["helm"] = helm
	}
	return values
}

// file returns the name in the unit's repository of a file that a setting names.
func (l layer) file(key, name string) string {
	if _, elsewhere := l["source"]; elsewhere || path.IsAbs(name) {
		return path.Join(".", name)
	}
	return path.Join(path.Dir(l[key].at.File), name)
}

// keepAsText has variables, metadata and versions read as they are spelt: 004, yes, 1.10.
func keepAsText(root *yaml.Node) {
	for _, texts := range slices.Concat(yamldoc.Select(root, "cluster", "labels"), yamldoc.Select(root, "cluster", "annotations")) {
		quote(texts, func(string) bool { return true })
	}
	for _, unit := range slices.Concat(yamldoc.Select(root, "defaults"), yamldoc.Select(root, "units")) {
		for _, texts := range slices.Concat(yamldoc.Select(unit, "vars"), yamldoc.Select(unit, "labels"), yamldoc.Select(unit, "annotations"), yamldoc.Select(unit, "plugin", "env")) {
			quote(texts, func(string) bool { return true })
		}
		for _, helm := range yamldoc.Select(unit, "helm") {
			quote(helm, func(key string) bool { return key == "version" })
		}
	}
}

func quote(mapping *yaml.Node, wanted func(key string) bool) {
	for i := 1; mapping.Kind == yaml.MappingNode && i < len(mapping.Content); i += 2 {
		// A copy, since an anchor may be used elsewhere too.
		if value := *yamldoc.Deref(mapping.Content[i]); value.Kind == yaml.ScalarNode && value.ShortTag() != "!!null" && wanted(mapping.Content[i-1].Value) {
			value.Tag, value.Style = "!!str", yaml.DoubleQuotedStyle
			mapping.Content[i] = &value
		}
	}
}
