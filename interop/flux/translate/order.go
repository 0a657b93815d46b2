package translate

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/interop/flux"
	"github.com/holdfast-gitops/holdfast/object"
)

// dependency is an item of dependsOn.
type dependency struct {
	reference
	ReadyExpr string `json:"readyExpr"`
}

func (t *translation) takeDependencies(all []dependency) {
	for _, d := range all {
		id := object.ID{Group: t.ID.Group, Kind: t.ID.Kind, Namespace: cmp.Or(d.Namespace, t.ID.Namespace), Name: d.Name}
		if _, root := t.lockdown.instance.syncedBy(); id == root && !t.isDeclared(id) {
			id = Root
		}
		if t.unit.After = append(t.unit.After, id); d.ReadyExpr != "" {
			t.takeReadyExpr(id, d.ReadyExpr)
		}
	}
}

var statusField = regexp.MustCompile(`\bstatus\.(\w+)`)

// takeReadyExpr has the expression asked of both objects as git has them, with the status that they have once the dependency is ready.
func (t *translation) takeReadyExpr(id object.ID, expression string) {
	for _, match := range statusField.FindAllStringSubmatch(expression, -1) {
		if !slices.Contains([]string{"conditions", "observedGeneration"}, match[1]) {
			t.unit.Notices = append(t.unit.Notices, "spec.dependsOn.readyExpr is not honoured, since only Flux knows status."+match[1]+"; the dependency must be ready")
			return
		}
	}
	// One that nothing declares is waited for anyway.
	if other, isDeclared := t.Find(id); isDeclared {
		both := map[string]any{"dep": asReady(other), "self": asReady(t.Declaration)}
		given, _ := json.Marshal(map[string]any{"apiVersion": id.Group + "/v1", "kind": id.Kind, "data": both}) // They came from JSON.
		// A list of one is CEL's way to give a value a name.
		expression = "[data.dep].all(dep, [data.self].all(self,\n" + expression + "\n))"
		t.unit.DependsOnObjects = append(t.unit.DependsOnObjects, config.Dependency{
			APIVersion: id.Group + "/v1", Kind: id.Kind, Namespace: id.Namespace, Name: id.Name, Ready: expression, Given: given,
		})
	}
}

func asReady(d desired.Declaration) map[string]any {
	obj := manifest.Parse(d.JSON)
	obj.SetNamespace(d.ID.Namespace)
	obj.SetGeneration(1)
	obj.Object["status"] = json.RawMessage(`{"observedGeneration": 1, "conditions": [{"type": "Ready", "status": "True", "observedGeneration": 1}]}`)
	return obj.Object
}

// healthCheck names any object.
type healthCheck struct {
	reference
	APIVersion string `json:"apiVersion"`
}

// takeHealthChecks takes Flux's own objects for the units that they declare, since they are never applied.
func (t *translation) takeHealthChecks(all []healthCheck) {
	derived := &t.unit.Derived
	for _, check := range all {
		// As in Flux, one without an apiVersion is a workload.
		apiVersion := cmp.Or(check.APIVersion, "apps/v1")
		id := object.ID{Group: schema.FromAPIVersionAndKind(apiVersion, "").Group, Kind: check.Kind, Namespace: cmp.Or(check.Namespace, t.ID.Namespace), Name: check.Name}
		switch {
		case DeclaresUnit(id):
			derived.AwaitedUnits = append(derived.AwaitedUnits, id)
		case !isOfInstallation(id):
			derived.Awaits = append(derived.Awaits, config.Dependency{APIVersion: apiVersion, Kind: id.Kind, Namespace: id.Namespace, Name: id.Name})
		}
	}
}

// isOfInstallation is for Flux's other objects and its controllers, which nothing keeps healthy here.
func isOfInstallation(id object.ID) bool {
	isItsController := id == Controller(id.Name) && strings.HasSuffix(id.Name, "-controller")
	return flux.IsGroup(id.Group) || isItsController || id == Controller(flux.Operator)
}
