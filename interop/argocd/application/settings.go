package application

import (
	"bytes"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/apply/limits"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/render/parse"
)

// Filter is an item of Argo CD's resource.exclusions or resource.inclusions. An empty list stands for all.
type Filter struct {
	APIGroups []string `json:"apiGroups,omitempty"`
	Kinds     []string `json:"kinds,omitempty"`
	Clusters  []string `json:"clusters,omitempty"`
}

func isIn(globs []string, text string) bool {
	return len(globs) == 0 || slices.ContainsFunc(globs, func(glob string) bool { return limits.Glob(glob, text) })
}

// IsFor reports whether it holds in the cluster with that server.
func (f Filter) IsFor(server string) bool { return isIn(f.Clusters, server) }

func (app Application) excludes(id object.ID) bool {
	matches := func(f Filter) bool { return isIn(f.APIGroups, id.Group) && isIn(f.Kinds, id.Kind) }
	return slices.ContainsFunc(app.Excluded, matches) || len(app.Included) > 0 && !slices.ContainsFunc(app.Included, matches)
}

// placeholder is the form in which the plugin argocd-vault-plugin is told what to fill in.
var placeholder = regexp.MustCompile(`(<|\\u003c)path:[^#"]+#[^"]*(>|\\u003e)|"avp\.kubernetes\.io/path"`)

func hasPlaceholder(m object.Manifest) bool {
	var secret struct {
		Data map[string][]byte `json:"data"`
	}
	if m.ID.GroupKind() == kinds.Secret {
		_ = json.Unmarshal(m.JSON, &secret) // This goes on past a value that is no base64, which the server refuses.
	}
	return placeholder.Match(m.JSON) || slices.ContainsFunc(slices.Collect(maps.Values(secret.Data)), placeholder.Match)
}

// AsLabel shortens an Application's name to a label's value, which must end in a letter or a digit.
func AsLabel(instance string) string {
	return strings.TrimRight(instance[:min(len(instance), 63)], "-_.")
}

// NamespaceSource stands for the file of a namespace that an Application gives metadata.
const NamespaceSource = "managedNamespaceMetadata"

// heedSettings does to each object what Argo CD's own settings ask for. byPlugin has the folders that a sidecar has rendered.
func heedSettings(j *render.Job, app Application, byPlugin []string) error {
	tracking := map[string]string{app.TrackingLabel: AsLabel(app.Instance)}
	for i, m := range j.Manifests {
		switch {
		case hasPlaceholder(m) && m.ID.GroupKind() != kinds.CRD && !bytes.Contains(m.JSON, []byte(pluginsOwn)) && !slices.Contains(byPlugin, m.Position.File):
			return app.refusePlaceholder(m)
		case app.excludes(m.ID):
			j.Notice("%s: %s is of a kind that Argo CD's settings exclude, so it is neither applied nor pruned", m.Position, m.ID)
			m.JSON = parse.WithMetadata(m, nil, map[string]string{object.AnnotationApply: "skip"})
		case app.TrackingLabel != "" && m.ID.GroupKind() != kinds.CRD:
			m.JSON = parse.WithMetadata(m, tracking, nil)
		}
		if err := j.Replace(i, m); err != nil {
			return err
		}
	}
	return nil
}

// pluginsOwn is the annotation with which that plugin leaves an object as it is.
const pluginsOwn = `"avp.kubernetes.io/ignore":"true"`
