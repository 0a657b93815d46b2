package application

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/render/sops"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/holdfast-gitops/holdfast/internal/files"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/render/helm"
	"github.com/holdfast-gitops/holdfast/render/helm/engine"
)

func (p *part) renderPackagedChart(ctx context.Context) error {
	remote := helm.RemoteOf(p.ChartRepository(), p.Chart, p.TargetRevision)
	if err := p.CheckAllowed(strings.TrimSuffix(p.ChartRepository(), "/") + "/" + p.Chart); err != nil {
		return err
	}
	c, err := helm.Fetch(ctx, p.Job, remote)
	if err != nil {
		return err
	}
	return p.renderChart(ctx, c)
}

func (p *part) renderFolderChart(ctx context.Context) error {
	c, err := helm.Load(ctx, p.Job, p.dir)
	if err != nil {
		return err
	}
	return p.renderChart(ctx, c)
}

// renderChart makes the first chart the unit's release.
func (p *part) renderChart(ctx context.Context, c helm.Chart) (err error) {
	h := p.Helm
	c.Release, c.Namespace = cmp.Or(h.ReleaseName, p.app.Name), cmp.Or(h.Namespace, p.Unit.Namespace)
	c.KubeVersion, c.APIVersions, c.SkipCRDs, c.SkipSchema = h.KubeVersion, h.APIVersions, h.SkipCRDs, h.SkipSchemaValidation
	if c.Values, err = p.values(ctx); err != nil {
		return err
	}
	if p.Release == nil {
		return helm.RenderRelease(ctx, p.Job, c, render.Helm{ReleaseName: c.Release, AsTemplate: true})
	}
	manifests, err := helm.Render(ctx, p.Job, c)
	return cmp.Or(err, p.Add(manifests, nil))
}

// values are in the order of Helm's flags: files, the Application's own, --set, --set-string and --set-file.
func (p *part) values(ctx context.Context) (values []engine.Value, err error) {
	h := p.Helm
	valueFiles, err := p.valueFiles(ctx)
	if err != nil {
		return nil, err
	}
	for _, file := range valueFiles {
		more, err := p.valuesIn(ctx, file)
		if err != nil {
			return nil, err
		}
		values = append(values, more...)
	}
	own := []byte(h.Values)
	if len(h.ValuesObject) > 0 && string(h.ValuesObject) != "null" {
		own = h.ValuesObject
	}
	documents, err := helm.ParseValues(p.Job, "helm.values of Application "+p.app.Name, own, nil)
	if err != nil {
		return nil, err
	}
	values = slices.Concat(values, helm.AsValues(documents), p.parameters())
	for _, parameter := range h.FileParameters {
		written, _ := sops.WithoutScheme(parameter.Path)
		name, err := p.locate(ctx, written)
		if err == nil && name == "" {
			err = fmt.Errorf("fileParameters: %s is not read from a packaged chart; put it in a source with a ref", parameter.Path)
		}
		if err != nil {
			return nil, err
		}
		content, err := p.Read(ctx, name)
		if err != nil {
			return nil, err
		}
		values = append(values, engine.Value{Path: parameter.Name, Text: string(content)})
	}
	return values, nil
}

func (p *part) parameters() []engine.Value {
	var typed, texts []engine.Value
	for _, parameter := range p.Helm.Parameters {
		argument := parameter.Name + "=" + escapeCommas(p.expand(parameter.Value))
		if parameter.ForceString {
			texts = append(texts, engine.Value{SetString: argument})
		} else {
			typed = append(typed, engine.Value{Set: argument})
		}
	}
	return append(typed, texts...)
}

// escapeCommas leaves a list in braces as it is.
func escapeCommas(value string) string {
	if strings.HasPrefix(value, "{") && strings.HasSuffix(value, "}") {
		return value
	}
	return strings.NewReplacer(`\,`, `\,`, ",", `\,`).Replace(value)
}

// valueFile is one in the job's space, or else in a packaged chart.
type valueFile struct {
	name       string
	isPackaged bool
	isOptional bool
}

// valueFiles has each file once: where it is first named, or else where a glob first matches it.
func (p *part) valueFiles(ctx context.Context) (all []valueFile, err error) {
	named := make([]valueFile, len(p.Helm.ValueFiles))
	for i, written := range p.Helm.ValueFiles {
		written, named[i].isOptional = sops.WithoutScheme(written)
		if named[i].name, err = p.locate(ctx, written); err != nil {
			return nil, err
		}
		if named[i].name == "" {
			named[i].name, named[i].isPackaged = path.Join(".", p.expand(written)), true
		}
	}
	for _, file := range named {
		found, err := p.filesOf(file, named)
		if err != nil {
			return nil, err
		}
		all = append(all, slices.DeleteFunc(found, func(f valueFile) bool { return slices.Contains(all, f) })...)
	}
	return all, nil
}

// filesOf returns a file itself, or if it is a glob its matches that are not named.
func (p *part) filesOf(file valueFile, named []valueFile) (found []valueFile, err error) {
	if file.isPackaged || !files.IsGlob(file.name) {
		return []valueFile{file}, nil
	}
	names, err := p.matches(file.name)
	if err == nil && len(names) == 0 && !p.Helm.IgnoreMissingValueFiles {
		err = files.Errorf(object.Position{File: file.name}, "it matches no file of values")
	}
	for _, name := range names {
		if match := (valueFile{name: name}); !slices.Contains(named, match) {
			found = append(found, match)
		}
	}
	return found, err
}

func (p *part) valuesIn(ctx context.Context, file valueFile) ([]engine.Value, error) {
	isOptional := p.Helm.IgnoreMissingValueFiles || file.isOptional
	if file.isPackaged {
		return []engine.Value{{File: file.name, IsOptional: isOptional}}, nil
	}
	documents, err := helm.ReadValues(ctx, p.Job, file.name, nil)
	if isOptional && errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return helm.AsValues(documents), err
}

// matches returns the files that match a glob.
func (p *part) matches(name string) (names []string, err error) {
	if err := files.CheckPattern(name); err != nil {
		return nil, err
	}
	base, _ := doublestar.SplitPattern(name)
	err = p.Walk(base, func(found string, isDir bool) (bool, error) {
		if isMatch, _ := doublestar.Match(name, found); isMatch && !isDir {
			names = append(names, found)
		}
		return true, nil
	})
	return names, err
}

// locate returns a file's name in the job's space, or "" for one in a packaged chart.
func (p *part) locate(ctx context.Context, written string) (string, error) {
	first, rest, _ := strings.Cut(written, "/")
	for _, lender := range p.app.Sources {
		if lender.Ref == "" || first != "$"+lender.Ref {
			continue
		}
		root, err := p.app.Own.Locate(ctx, p.Job, lender.RepoURL, lender.TargetRevision)
		if err != nil {
			return "", err
		}
		return p.Files.Join(root, path.Join(".", p.expand(rest)))
	}
	name := p.expand(written)
	switch {
	case strings.HasPrefix(first, "$") && !strings.Contains(first, "ARGOCD_"):
		return "", fmt.Errorf("%s: no source has the ref %s", written, first[1:])
	case CheckValueFile(name) != nil:
		return "", CheckValueFile(name)
	case render.IsURL(name):
		return p.MountFile(ctx, render.Remote{Kind: render.RemoteFile, URL: name})
	case p.dir == "":
		return "", nil
	case path.IsAbs(name):
		return p.Files.Join(p.root, path.Join(".", name))
	default:
		return p.Files.Join(p.dir, name)
	}
}

// CheckValueFile refuses a name that no render could read.
func CheckValueFile(name string) error {
	name, _ = sops.WithoutScheme(name)
	if scheme, _, hasScheme := strings.Cut(name, "://"); hasScheme && scheme != "http" && scheme != "https" {
		return fmt.Errorf("a file of values with the scheme %q needs a Helm plugin, and none is run; of helm-secrets, only files that sops encrypted are read", scheme)
	}
	return nil
}
