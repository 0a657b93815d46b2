// Package interop lists the other GitOps tools whose objects Holdfast reads. Each tool has
// one folder below this one, and no code outside this folder names a tool.
package interop

import (
	"slices"

	"github.com/holdfast-gitops/holdfast/interop/argocd"
	"github.com/holdfast-gitops/holdfast/interop/flux"
	"github.com/holdfast-gitops/holdfast/interop/tool"
)

// Tools are all that the setting read takes.
var Tools = []tool.Tool{flux.Tool, argocd.Tool}

// Collect joins one list of every tool.
func Collect[T any](list func(tool.Tool) []T) (all []T) {
	for _, t := range Tools {
		all = append(all, list(t)...)
	}
	return all
}

// Names returns the tools' names in the setting read.
func Names() []string { return Collect(func(t tool.Tool) []string { return []string{t.Name} }) }

// Toolset is the setting read, in a form that compares.
type Toolset uint8

// ToolsetOf passes over a name that it does not know.
func ToolsetOf(names []string) (set Toolset) {
	for i, t := range Tools {
		if slices.Contains(names, t.Name) {
			set |= 1 << i
		}
	}
	return set
}

// Tools returns those in the set.
func (set Toolset) Tools() (members []tool.Tool) {
	for i, t := range Tools {
		if set&(1<<i) != 0 {
			members = append(members, t)
		}
	}
	return members
}

// Scanner returns the tool that scans folders.
func Scanner() tool.Tool {
	return Tools[slices.IndexFunc(Tools, func(t tool.Tool) bool { return t.ScansFolders })]
}
