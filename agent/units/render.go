package units

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/units/declared"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/internal/files"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/interop"
	"github.com/holdfast-gitops/holdfast/interop/tool"
	"github.com/holdfast-gitops/holdfast/interop/translators"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/render/pipeline"
)

// Rendered is a unit's render, with the declarations taken out of its manifests.
type Rendered struct {
	render.Result
	Declarations []desired.Declaration
	Locate       desired.Locator
	// Commit is nil unless the tree is one.
	Commit files.Commit
}

// Render renders a unit. With an error the result is as the Renderer's.
func Render(ctx context.Context, r *pipeline.Renderer, tree render.Tree, unit config.Unit, home declared.Home, env render.Environment) (Rendered, error) {
	if unit.IsLimited() {
		tree, env = limit(ctx, tree, unit, home, env)
	}
	env.Tenant, env.NeedsPins = unit.Tenant(), isVerified(unit, home)
	for _, name := range unit.Read {
		if asRoot := translators.ByTool[name].AsRoot; asRoot != nil && !unit.IsDeclared() && !unit.IsLimited() {
			asRoot(home, &env)
		}
	}
	rendered, err := renderAndSplit(ctx, r, tree, unit, home, env)
	findLines(tree, rendered.Declarations)
	rendered.Locate = locatorIn(tree)
	rendered.Commit, _ = tree.(files.Commit)
	return rendered, err
}

// Survey returns the inputs of a unit as far as they can be told without a render.
func Survey(ctx context.Context, r *pipeline.Renderer, tree render.Tree, unit config.Unit, cluster render.Cluster, earlier Inputs) render.Inputs {
	if unit.IsLimited() {
		tree = withoutSubmodules(tree)
	}
	return r.Survey(ctx, tree, unit.Render(), render.Environment{Cluster: cluster, Tenant: unit.Tenant()}, earlier.Render)
}

// isVerified reports whether the unit's source must be signed.
func isVerified(unit config.Unit, home declared.Home) bool {
	if unit.Source == nil {
		return home.IsVerified
	}
	return unit.Source.Verification() != nil
}

func renderAndSplit(ctx context.Context, r *pipeline.Renderer, tree render.Tree, unit config.Unit, home declared.Home, env render.Environment) (Rendered, error) {
	result, err := r.Render(ctx, tree, unit.Render(), env)
	if mayBeMendedByBootstrap(unit, err) {
		env.Skims, env.Memo = true, nil
		skimmed, skimErr := r.Render(ctx, tree, unit.Render(), env)
		// A part of the folder's declarations must not be taken for all.
		if b := bootstrapOf(unit, home, split(unit, skimmed, nil)); skimErr == nil && b.Kept != nil && !b.NeedsOthers {
			return onlyDeclaring(b, skimmed), nil
		}
	}
	if err == nil && unit.IsFanOut() && len(result.Manifests) == 0 && !unit.Optional {
		err = files.Errorf(object.Position{File: unit.Path}, "it matches no folder; if it may, give the unit optional: true")
	}
	spared, unknown := sparedIn(ctx, unit, &result, env.Cluster)
	if unknown != nil {
		return Rendered{}, unknown
	}
	rendered := split(unit, result, spared)
	if b := bootstrapOf(unit, home, rendered); err == nil && b.Kept != nil {
		return onlyDeclaring(b, result), nil
	}
	advice, err := advise(tree, unit, result.Inputs, cmp.Or(err, checkDeclarations(unit, rendered.Declarations)))
	if err != nil {
		return Rendered{Result: render.Result{Inputs: result.Inputs}}, err
	}
	rendered.Notices = slices.Concat(rendered.Notices, advice, passedOver(tree, unit))
	return rendered, nil
}

// mayBeMendedByBootstrap reports whether a fault may not matter to a declaration that stands for the unit's folder.
func mayBeMendedByBootstrap(unit config.Unit, fault error) bool {
	if unit.IsDeclared() || fault == nil {
		return false
	}
	return slices.ContainsFunc(unit.Read, func(name string) bool { return translators.ByTool[name].MayMend(fault) })
}

func advise(tree render.Tree, unit config.Unit, read render.Inputs, fault error) (all []string, advised error) {
	for _, translator := range translators.All {
		if translator.Advise != nil {
			var notices []string
			notices, fault = translator.Advise(tree, unit, read, fault)
			all = append(all, notices...)
		}
	}
	return all, fault
}

// checkDeclarations holds a unit's declarations to its limits, as if they were applied.
func checkDeclarations(unit config.Unit, all []desired.Declaration) error {
	allowed := unit.Limits()
	for _, d := range all {
		err := allowed.Check(d.ID)
		if _, carriesLimits := translators.OfGroup(d.ID.Group); allowed != nil && !carriesLimits {
			err = fmt.Errorf("%s has limits, and it would have none", allowed.Name)
		}
		if err != nil {
			return files.Errorf(d.At, "%s: %w", d.ID, err)
		}
	}
	return nil
}

func bootstrapOf(unit config.Unit, home declared.Home, all Rendered) declared.Bootstrap {
	if unit.IsDeclared() {
		return declared.Bootstrap{}
	}
	for _, name := range unit.Read {
		if b := translators.ByTool[name].Bootstrap(unit, home, all.Declarations); b.Kept != nil {
			return b
		}
	}
	return declared.Bootstrap{}
}

func onlyDeclaring(b declared.Bootstrap, from render.Result) Rendered {
	return Rendered{Result: render.Result{Inputs: from.Inputs, Secrets: from.Secrets}, Declarations: b.Kept}
}

// sparedIn returns the tools' objects that are applied all the same. It adds to the result what it has asked the cluster.
func sparedIn(ctx context.Context, unit config.Unit, result *render.Result, cluster render.Cluster) (all sets.Set[object.ID], err error) {
	var serves func(apis ...string) (bool, error)
	if cluster != nil {
		serves = func(apis ...string) (bool, error) { return result.Inputs.Serves(ctx, cluster, apis) }
	}
	all = sets.New[object.ID]()
	for _, name := range unit.Read {
		if spared := translators.ByTool[name].Spared; spared != nil {
			ids, err := spared(result.Manifests, serves)
			if err != nil {
				return nil, err
			}
			all.Insert(ids...)
		}
	}
	return all, nil
}

func split(unit config.Unit, result render.Result, spared sets.Set[object.ID]) Rendered {
	out, tools := Rendered{Result: result}, interop.ToolsetOf(unit.Read).Tools()
	out.Manifests = slices.DeleteFunc(slices.Clone(result.Manifests), func(m object.Manifest) bool {
		if m.ID.GroupKind() == kinds.Unit || unit.IsFanOut() {
			out.Declarations = append(out.Declarations, declarationOf(unit, m, result.Secrets))
			return true
		}
		// The word spares most manifests a parse.
		i := slices.IndexFunc(tools, func(t tool.Tool) bool {
			return bytes.Contains(m.JSON, []byte(t.Word)) && t.Owns(m.ID, manifest.Parse(m.JSON))
		})
		if i < 0 {
			out.Declarations = append(out.Declarations, settingsIn(unit, m, result.Secrets)...)
			return false
		}
		kept, notice := translators.ByTool[tools[i].Name].Take(declarationOf(unit, m, result.Secrets))
		if isSetting := translators.ByTool[tools[i].Name].IsSetting; isSetting == nil || !isSetting(m.ID) || unit.Limits() == nil {
			out.Declarations = append(out.Declarations, kept...)
		}
		if spared.Has(m.ID) {
			return false
		}
		if notice != "" && !slices.Contains(out.Notices, notice) {
			out.Notices = append(out.Notices, notice)
		}
		return true
	})
	for _, t := range tools {
		if complete := translators.ByTool[t.Name].Complete; complete != nil {
			out.Declarations = complete(out.Declarations, out.Manifests)
		}
	}
	return out
}

// settingsIn is for an ordinary object.
func settingsIn(unit config.Unit, m object.Manifest, secrets render.Secrets) (kept []desired.Declaration) {
	for _, name := range unit.Read {
		if t := translators.ByTool[name]; t.HasSettings != nil && t.HasSettings(m) && unit.Limits() == nil {
			kept, _ = t.Take(declarationOf(unit, m, secrets)) // Its notice is for what is not applied.
		}
	}
	return kept
}

func declarationOf(unit config.Unit, m object.Manifest, secrets render.Secrets) desired.Declaration {
	d := desired.Declaration{ID: m.ID, At: m.Position, JSON: m.JSON}
	d.ID.Namespace = cmp.Or(d.ID.Namespace, unit.TargetNamespace, unit.Namespace)
	// People apply such files with kubectl -n, and the tool's namespace.
	translator, hasNamespace := translators.OfGroup(m.ID.Group)
	if hasNamespace && m.ID.Namespace == "" && !unit.IsDeclared() && d.ID.Namespace == config.Default().Namespace {
		d.ID.Namespace = translator.Namespace
	}
	if unit.IsFanOut() {
		d.ID.Namespace = unit.Name
	}
	if m.Sensitive {
		var fields struct{ Spec any }
		_ = json.Unmarshal(m.JSON, &fields) // A render made it.
		d.Secrets = secretsIn(fields.Spec, secrets)
		slices.Sort(d.Secrets)
	}
	return d
}

func secretsIn(value any, secrets render.Secrets) (found []string) {
	switch value := value.(type) {
	case map[string]any:
		return secretsIn(slices.Collect(maps.Values(value)), secrets)
	case []any:
		for _, item := range value {
			found = append(found, secretsIn(item, secrets)...)
		}
	default:
		if text := fmt.Sprint(value); secrets.Holds(text) {
			found = append(found, text)
		}
	}
	return found
}

// passedOver names a holdfast.yaml in the folder of a unit that a team may take for its own agent's.
func passedOver(tree render.Tree, unit config.Unit) []string {
	if unit.Source == nil && !unit.IsConfined() || unit.Path == "" || unit.IsFanOut() {
		return nil
	}
	name := path.Join(unit.Path, config.FileName)
	content, err := tree.Read(name)
	isAgents := unit.Source == nil && unit.Name == config.RootUnit
	if err != nil || isAgents || !bytes.Contains(content, []byte("Config")) {
		return nil
	}
	return []string{fmt.Sprintf("%s is passed over, since only the agent's own lists units; unit %s can declare more with manifests of the kind Unit", name, unit.Name)}
}
