package translate

import (
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/internal/files"
	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/interop/argocd"
	"github.com/holdfast-gitops/holdfast/interop/tool"
	"github.com/holdfast-gitops/holdfast/render"
)

// advise says where Argo CD would read a folder otherwise than a unit that is no Application does.
func advise(tree render.Tree, unit config.Unit, read render.Inputs, fault error) (notices []string, advised error) {
	below := subfolderOf(unit, read)
	placed, isPlaced := fault.(*files.Error) //nolint:errorlint // Only the outermost place leads the text.
	switch {
	case isPlaced && below != "":
		return nil, files.Errorf(placed.Position, "%w (%s)", placed.Err, recursionAdvice)
	case fault != nil:
		return nil, fault
	case below != "":
		notices = append(notices, below+" is read too: "+recursionAdvice)
	}
	return append(notices, unreadOverrides(tree, unit)...), nil
}

const recursionAdvice = `a unit reads its subfolders, as Argo CD does only with recurse; if they are not meant, give it exclude: ["*/"] in holdfast.yaml`

// subfolderOf names one that a listed unit has read, if that stands for an Application of Argo CD's.
func subfolderOf(unit config.Unit, in render.Inputs) string {
	dir := path.Clean(unit.Path)
	if unit.IsDeclared() || !slices.Contains(unit.Read, argocd.Name) || len(unit.Exclude) > 0 || !slices.Contains(in.Folders, dir) {
		return ""
	}
	for _, name := range in.Files {
		if below := path.Dir(name); path.Dir(below) == dir && below != dir {
			return below
		}
	}
	return ""
}

// unreadOverrides names the files with which Argo CD would render a unit's folder differently.
func unreadOverrides(tree render.Tree, unit config.Unit) (notices []string) {
	if unit.Derived.Project != nil || unit.Path == "" || unit.IsFanOut() {
		return nil
	}
	names, _ := tree.List(unit.Path) // The render has read it.
	for _, name := range names {
		if strings.HasPrefix(name, ".argocd-source") {
			notices = append(notices, path.Join(unit.Path, name)+" is passed over, since only an Application has parameters; declare this folder as one, with read: [argocd]")
		}
	}
	return notices
}

// helpers are the programs beside Argo CD that annotations steer, by the start of their keys.
var helpers = []struct{ prefix, code, advice string }{
	{"notifications.argoproj.io/subscribe", "Notification", "subscribes to notifications, which are no longer sent; use notifications in holdfast.yaml"},
	{"argocd-image-updater.argoproj.io/image-list", "ImageAutomation", "has Image Updater raise its images, which then stay as git has them; let Renovate commit new tags"},
}

// ImageUpdater is the kind of a program beside Argo CD.
var ImageUpdater = schema.GroupKind{Group: "argocd-image-updater.argoproj.io", Kind: "ImageUpdater"}

func losses(d desired.Declaration) (all []tool.Finding) {
	switch {
	case IsSetting(d.ID):
		return lossesInSettings(d)
	case d.ID.GroupKind() == ImageUpdater:
		return []tool.Finding{{Level: tool.Lost, Code: "ImageAutomation", Text: d.ID.String() + " raises images that then stay as git has them; let Renovate commit new tags"}}
	}
	keys := slices.Collect(maps.Keys(manifest.Parse(d.JSON).GetAnnotations()))
	for _, helper := range helpers {
		if slices.ContainsFunc(keys, func(key string) bool { return strings.HasPrefix(key, helper.prefix) }) {
			all = append(all, tool.Finding{Level: tool.Lost, Code: helper.code, Text: d.ID.String() + " " + helper.advice})
		}
	}
	return all
}

func noticeOfLosses(d desired.Declaration) string {
	var texts []string
	for _, loss := range losses(d) {
		texts = append(texts, loss.Text)
	}
	if len(texts) == 0 {
		return ""
	}
	return d.At.String() + ": " + strings.Join(texts, "; and ")
}

// lossesInSettings is for a ConfigMap beside Argo CD.
func lossesInSettings(d desired.Declaration) (all []tool.Finding) {
	var c configMap
	_ = json.Unmarshal(d.JSON, &c) // One that does not decode has no settings.
	lose := func(code, text string) {
		all = append(all, tool.Finding{Level: tool.Lost, Code: code, Text: d.ID.String() + " " + text})
	}
	for _, key := range slices.Sorted(maps.Keys(c.Data)) {
		switch plugin, isPlugin := pluginIn(c.Data[key]); {
		case isPlugin:
			lose("Plugin", "has the plugin "+plugin.Metadata.Name+", which is not run; commit what it renders")
		case d.ID.Name == "argocd-notifications-cm" && key == "subscriptions":
			lose("Notification", "subscribes all Applications to notifications, which are no longer sent; use notifications in holdfast.yaml")
		case d.ID.Name == mainSettings && isHealthScript(key, c.Data[key]):
			lose("HealthCheck", "has "+key+", whose Lua is not run; write it in CEL under healthChecks, unless the kind's health is built in")
		}
	}
	return all
}

// isHealthScript leaves out that for Applications, whose meaning is kept.
func isHealthScript(key, text string) bool {
	if key == customizations {
		return strings.Count(text, "health.lua:") > strings.Count(text, argocd.Group+"/Application:")
	}
	return strings.HasPrefix(key, customizations+".health.") && !strings.HasSuffix(key, "_Application")
}
