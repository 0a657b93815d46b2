package units

import (
	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/units/declared"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/interop/argocd"
	"github.com/holdfast-gitops/holdfast/interop/flux"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/object/policy"
)

// translator is what the catalog asks of the package for another tool.
type translator struct {
	declaresUnit func(object.ID) bool
	translate    func(declared.Request) (declared.Unit, error)
	// take returns what a unit keeps of one of the tool's objects, and a notice if it has no effect.
	take func(desired.Declaration) (kept []desired.Declaration, notice string)
	// bootstrap returns the declarations that stand for a listed unit's own folder, if there are any.
	bootstrap func(config.Unit, declared.Home, []desired.Declaration) declared.Bootstrap
}

// translators are by the tools' names.
var translators = map[string]translator{
	policy.Flux:   {declaresUnit: flux.DeclaresUnit, translate: flux.Translate, take: flux.Take, bootstrap: flux.Bootstrap},
	policy.ArgoCD: {declaresUnit: argocd.DeclaresUnit, translate: argocd.Translate, take: argocd.Take, bootstrap: argocd.Bootstrap},
}

// ToolOf names the tool for which an object stands for a unit, or returns "".
func ToolOf(id object.ID) string {
	for _, name := range policy.Tools {
		if translators[name].declaresUnit(id) {
			return name
		}
	}
	return ""
}

func declaresUnit(id object.ID) bool {
	return id.GroupKind() == kinds.Unit || id.GroupKind() == kinds.Folder || ToolOf(id) != ""
}
