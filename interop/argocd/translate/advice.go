package translate

import (
	"path"
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"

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

// updatedImages is the annotation that steers Image Updater.
const updatedImages = "argocd-image-updater.argoproj.io/image-list"

// ImageUpdater is the kind of a program beside Argo CD.
var ImageUpdater = schema.GroupKind{Group: "argocd-image-updater.argoproj.io", Kind: "ImageUpdater"}

func losses(d desired.Declaration) []tool.Finding {
	const advice = "which then stay as git has them; let Renovate commit new tags"
	switch {
	case IsSetting(d.ID):
		return sidecarsFor(d)
	case d.ID.GroupKind() == kinds.Secret:
		return unhonouredKeys(d)
	case d.ID.GroupKind() == ImageUpdater:
		return []tool.Finding{{Level: tool.Lost, Code: "ImageAutomation", Text: d.ID.String() + " raises images, " + advice}}
	case d.ID.Group == argocd.Group && manifest.Parse(d.JSON).GetAnnotations()[updatedImages] != "":
		return []tool.Finding{{Level: tool.Lost, Code: "ImageAutomation", Text: d.ID.String() + " has Image Updater raise its images, " + advice}}
	default:
		return nil
	}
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
