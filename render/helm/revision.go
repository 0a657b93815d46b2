package helm

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/render/helm/generated"
	"github.com/holdfast-gitops/holdfast/render/helm/release"
	"github.com/holdfast-gitops/holdfast/render/parse"
)

// RenderRemote renders the chart that the unit's settings name.
func RenderRemote(ctx context.Context, j *render.Job) error {
	h := j.Unit.Helm
	c, err := Fetch(ctx, j, RemoteOf(h.Repo, h.Chart, h.Version))
	if err != nil {
		return err
	}
	return RenderOwn(ctx, j, c)
}

// RenderOwn renders the unit's own chart as the next revision of its release.
func RenderOwn(ctx context.Context, j *render.Job, c Chart) (err error) {
	h := cmp.Or(j.Unit.Helm, &render.Helm{})
	c.Release, c.Namespace = cmp.Or(h.ReleaseName, j.Unit.Name, "release-name"), cmp.Or(j.Unit.Namespace, "default")
	asked := j.Unit.Derived.Chart
	j.HasChart, c.SkipHooks, c.SkipCRDs, c.SkipSchema = true, h.SkipHooks, h.SkipCRDs, asked.SkipSchema
	if asked.DigestInVersion {
		c.VersionSuffix = fmt.Sprintf("%.12s", strings.TrimPrefix(c.digest, "sha256:"))
	}
	if c.Defaults, err = chartDefaults(ctx, j, c); err != nil {
		return err
	}
	if c.Values, err = unitValues(ctx, j, *h); err != nil {
		return err
	}
	c.Untyped = j.Untyped
	return RenderRelease(ctx, j, c, *h)
}

// RenderRelease takes a chart that has its values.
func RenderRelease(ctx context.Context, j *render.Job, c Chart, h render.Helm) (err error) {
	asked := j.Unit.Derived.Chart
	c.Wanted = &release.Release{
		Name: c.Release, Namespace: c.Namespace, IsNamed: h.ReleaseName != "", AsTemplate: h.AsTemplate,
		Source: j.Files.Display(c.Label), Time: time.Now().Unix(), Rerun: j.History.Rerun,
	}
	if c.Wanted.Content, err = contentOf(ctx, j, c); err != nil {
		return err
	}
	if storage := cmp.Or(asked.StorageNamespace, c.Namespace); j.History.Last != nil {
		c.Last, err = j.History.Last(ctx, release.Address{Name: c.Release, Namespace: c.Namespace, Storage: storage})
		// A tool that renders as helm template does has never kept a record true.
		c.Packs = (asked.IsHelmRelease || c.Last.Storage != "") && !j.Unit.Derived.IsBlind()
		if c.Wanted.HasNoRecord = !c.Packs; c.Packs {
			c.Wanted.Storage = storage
		}
	}
	if j.Doubt(err) != nil {
		return err
	}
	r := newRendering(j, c)
	manifests, err := r.run(ctx)
	if err != nil {
		return err
	}
	j.Release = new(r.last.Release)
	j.Release.Names, j.Release.CertifiedAt = r.names, r.certifiedAt
	if h.CreateCRDs {
		r.createCRDsOnce(manifests)
	}
	manifests = withoutHooksOn(asked.SkippedHooks, manifests)
	return j.Add(manifests, render.FindRemarks(manifests))
}

// besideChart matches what people keep in a chart's folder, and templates hardly read: notes, and other clusters' values.
var besideChart = regexp.MustCompile(`\.md$|(^|/)[^/]*values[^/]*(/.*)?\.ya?ml$`)

// contentOf is a digest of what makes a new revision, beside the values.
func contentOf(ctx context.Context, j *render.Job, c Chart) (string, error) {
	patches, err := j.Patches(ctx, j.Unit.Patches)
	overlay, _ := json.Marshal([]any{patches, j.Unit.TargetNamespace, j.Unit.Components, j.Unit.Derived.Chart.PostRenderers, c.Defaults}) // These types always encode.
	sum := sha256.New()
	// A hash never fails to write.
	_, _ = fmt.Fprintf(sum, "%q %t %t\n", overlay, c.SkipHooks, c.Wanted.AsTemplate)
	_, _ = sum.Write(c.Archive)
	readsFiles := slices.ContainsFunc(slices.Collect(maps.Values(c.Files)), func(content []byte) bool { return bytes.Contains(content, []byte(".Files")) })
	for _, name := range slices.Sorted(maps.Keys(c.Files)) {
		isPart := helmsOwn.MatchString(name) || path.Ext(name) == ".tgz" || readsFiles && !besideChart.MatchString(name)
		if isPart {
			_, _ = fmt.Fprintf(sum, "%q %d\n%s", name, len(c.Files[name]), c.Files[name])
		}
	}
	return fmt.Sprintf("%.16x", sum.Sum(nil)), err
}

// keepNames gives the objects with generated names those that they have had since their
// revision began, in the samples too. Otherwise each render would start another Job.
func (r *rendering) keepNames(renders generated.Renders) {
	actual, steady := r.namesByKey(renders.Real), r.namesByKey(renders.Steady)
	isFixed := func(name string) bool {
		return slices.Contains(slices.Collect(maps.Values(actual)), name) && slices.Contains(slices.Collect(maps.Values(steady)), name)
	}
	for key, name := range actual {
		if steady[key] != "" && steady[key] != name && !isFixed(name) {
			r.names[key] = cmp.Or(r.names[key], r.last.Release.Names[key], name)
		}
	}
	for _, manifests := range [][]object.Manifest{renders.Real, renders.Steady, renders.A, renders.B} {
		kept := map[string]string{}
		for key, name := range r.namesByKey(manifests) {
			if r.names[key] != "" && !isFixed(name) {
				kept[name] = r.names[key]
			}
		}
		parse.Rename(manifests, kept)
	}
}

func (r *rendering) namesByKey(manifests []object.Manifest) map[string]string {
	names, namer := map[string]string{}, release.Namer{}
	for _, m := range manifests {
		names[namer.NameKey(strings.TrimPrefix(m.Position.File, r.Label+"/"), m.ID.Kind)] = m.ID.Name
	}
	return names
}

func (r *rendering) createCRDsOnce(manifests []object.Manifest) {
	for i, m := range manifests {
		if release.IsInCRDs(r.Label, m.Position.File) {
			manifests[i].JSON = parse.WithMetadata(m, nil, map[string]string{object.AnnotationApply: "once"})
		}
	}
}

// withoutHooksOn takes events, such as upgrade, off the hooks, and drops those that have no other.
func withoutHooksOn(events []string, manifests []object.Manifest) (kept []object.Manifest) {
	if len(events) == 0 {
		return manifests
	}
	const key = "helm.sh/hook"
	for _, m := range manifests {
		own := strings.Split(strings.ReplaceAll(manifest.Parse(m.JSON).GetAnnotations()[key], " ", ""), ",")
		left := slices.DeleteFunc(slices.Clone(own), func(event string) bool {
			return slices.Contains(events, strings.TrimPrefix(strings.TrimPrefix(event, "pre-"), "post-"))
		})
		if len(left) < len(own) {
			m.JSON = parse.WithMetadata(m, nil, map[string]string{key: strings.Join(left, ",")})
		}
		if len(left) > 0 {
			kept = append(kept, m)
		}
	}
	return kept
}
