// Package translators lists what turns each of the other tools' objects into units.
package translators

import (
	"slices"

	"github.com/holdfast-gitops/holdfast/agent/units/declared"
	"github.com/holdfast-gitops/holdfast/interop"
	"github.com/holdfast-gitops/holdfast/interop/argocd"
	argocdtranslate "github.com/holdfast-gitops/holdfast/interop/argocd/translate"
	"github.com/holdfast-gitops/holdfast/interop/flux"
	fluxtranslate "github.com/holdfast-gitops/holdfast/interop/flux/translate"
	"github.com/holdfast-gitops/holdfast/interop/tool"
	"github.com/holdfast-gitops/holdfast/object"
)

// ByTool has each tool's translator by its name in the setting read.
var ByTool = map[string]declared.Translator{flux.Name: fluxtranslate.Translator, argocd.Name: argocdtranslate.Translator}

// All are in the order of interop.Tools.
var All = interop.Collect(func(t tool.Tool) []declared.Translator { return []declared.Translator{ByTool[t.Name]} })

// ToolOf names the tool for which an object stands for a unit, or returns "".
func ToolOf(id object.ID) string {
	for name, translator := range ByTool {
		if translator.DeclaresUnit(id) {
			return name
		}
	}
	return ""
}

// IsRoot reports whether the unit root stands in for an object.
func IsRoot(id object.ID) bool {
	return slices.ContainsFunc(All, func(t declared.Translator) bool { return t.Root == id })
}

// OfGroup returns the translator whose Group that is, if there is one.
func OfGroup(group string) (declared.Translator, bool) {
	i := slices.IndexFunc(All, func(t declared.Translator) bool { return t.Group != "" && t.Group == group })
	if i < 0 {
		return declared.Translator{}, false
	}
	return All[i], true
}
