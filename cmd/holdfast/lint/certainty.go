package lint

import (
	"bytes"
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/object/policy"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/render/sops"
)

// hasRealValues reports whether the cluster would get the object as it is here. Otherwise only the names of its fields are judged.
func (i item) hasRealValues() bool {
	substitutes := i.unit.Vars != nil || len(i.unit.VarsFrom) > 0 || i.unit.IsDeclared()
	if substitutes && bytes.Contains(i.JSON, []byte("${")) || bytes.Contains(i.JSON, []byte(sops.Placeholder)) {
		return false
	}
	return !slices.ContainsFunc(i.unit.Notices, func(notice string) bool {
		return render.IsAboutStandIn(notice) && (!strings.HasSuffix(notice, render.NotDecrypted) || strings.HasPrefix(notice, i.Position.File+":"))
	})
}

// isFromChart is true of an object that a template has made, which may have gone by the APIs that it was offered.
func (i item) isFromChart() bool {
	return i.unit.Helm != nil || strings.Contains(i.Position.File, "/templates/")
}

// isSkipped is true of an object that is never sent to the server.
func isSkipped(m object.Manifest) bool {
	if !slices.ContainsFunc(policy.SteeringWords, func(word string) bool { return bytes.Contains(m.JSON, []byte(word)) }) && !bytes.Contains(m.JSON, []byte(object.AnnotationApply)) {
		return false
	}
	options, _ := policy.Of(manifest.Parse(m.JSON)) // The caller reports what does not parse.
	return options.Apply == policy.ApplySkip
}
