package helm

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/ignore"

	"github.com/holdfast-gitops/holdfast/internal/address"
	"github.com/holdfast-gitops/holdfast/internal/files"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/render/helm/engine"
	"github.com/holdfast-gitops/holdfast/render/sops"
)

const (
	// ChartFile makes a folder a chart.
	ChartFile = "Chart.yaml"
	// maxChartSize is Helm's own limit.
	maxChartSize = 100 << 20
	// maxChartDepth stops links and dependencies that lead back to where they began.
	maxChartDepth = 30
)

// Chart is one that is ready to render.
type Chart struct {
	engine.Chart
	// Label is its folder, or its URL and version.
	Label string
	// digest is that which it was fetched by.
	digest string
}

// RemoteOf names a chart in a repository or a registry, or else by its URL.
func RemoteOf(repo, name, version string) render.Remote {
	switch {
	case repo == "":
		return render.Remote{Kind: render.RemoteChart, URL: name, Ref: version}
	case strings.HasPrefix(repo, "oci://"):
		return render.Remote{Kind: render.RemoteChart, URL: strings.TrimSuffix(repo, "/") + "/" + name, Ref: version}
	default:
		return render.Remote{Kind: render.RemoteChart, URL: repo, Chart: name, Ref: version}
	}
}

// Fetch fetches a packaged chart.
func Fetch(ctx context.Context, j *render.Job, remote render.Remote) (Chart, error) {
	fetched, err := j.Fetch(ctx, remote)
	if err != nil {
		return Chart{}, err
	}
	c := Chart{Label: strings.TrimSuffix(strings.TrimSuffix(address.Redact(remote.URL), "/")+"/"+remote.Chart, "/"), digest: fetched.Revision}
	name, err := render.OnlyFile(fetched.Tree)
	if err == nil {
		c.Archive, err = fetched.Tree.Read(name)
	}
	return c, j.Doubt(err)
}

// Load reads a chart's folder, and adds the dependencies that it lacks.
func Load(ctx context.Context, j *render.Job, dir string) (Chart, error) {
	l := &chartLoader{job: j, files: map[string][]byte{}}
	err := l.load(ctx, dir, "", 0)
	return Chart{Chart: engine.Chart{Files: l.files}, Label: dir}, err
}

type chartLoader struct {
	job   *render.Job
	files map[string][]byte
	size  int
}

// load adds the chart in dir to l.files, under prefix.
func (l *chartLoader) load(ctx context.Context, dir, prefix string, depth int) error {
	rules := ignore.Empty()
	name := path.Join(dir, ignore.HelmIgnore)
	content, err := l.job.Files.Read(name)
	if bytes.Count(content, []byte("\n")) > files.MaxPatterns {
		return files.Errorf(object.Position{File: name}, "it has more than the limit of %d lines", files.MaxPatterns)
	}
	if err == nil {
		if rules, err = ignore.Parse(bytes.NewReader(prose.Decode(content))); err != nil {
			return &files.Error{Position: object.Position{File: name}, Err: err}
		}
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	rules.AddDefaults()
	if err := l.walk(ctx, chartFolder{root: dir, prefix: prefix, rules: rules}, ".", depth); err != nil {
		return err
	}
	return l.addDependencies(ctx, dir, prefix, depth)
}

type chartFolder struct {
	root, prefix string
	rules        *ignore.Rules
}

// entryInfo has the one method that ignore rules call.
type entryInfo struct {
	fs.FileInfo
	isDir bool
}

func (e entryInfo) IsDir() bool { return e.isDir }

func (l *chartLoader) walk(ctx context.Context, c chartFolder, sub string, depth int) error {
	j, dir := l.job, path.Join(c.root, sub)
	if depth > maxChartDepth {
		return files.Errorf(object.Position{File: dir}, "the chart's links or dependencies form a loop")
	}
	entries, err := j.Files.List(dir)
	if err == nil && !j.Files.IsRemote(dir) && !slices.Contains(j.ChartFolders, dir) {
		j.ChartFolders = append(j.ChartFolders, dir)
	}
	for _, entry := range entries {
		inner := path.Join(sub, entry.Name)
		if entry.Name == ".git" || c.rules.Ignore(inner, entryInfo{isDir: entry.Mode.IsDir()}) {
			continue
		}
		_, isDir, err := j.Files.Resolve(path.Join(c.root, inner))
		switch {
		case err != nil:
		case !isDir:
			err = l.addFile(ctx, c, inner)
		case !c.rules.Ignore(inner, entryInfo{isDir: true}):
			err = l.walk(ctx, c, inner, depth+1)
		}
		if err != nil {
			return err
		}
	}
	return err
}

var (
	helmsOwn = regexp.MustCompile(`(^|/)(Chart|values|requirements)\.(yaml|lock|schema\.json)$|(^|/)(templates|crds)/`)
	utf8Mark = []byte("\ufeff")
)

func (l *chartLoader) addFile(ctx context.Context, c chartFolder, inner string) error {
	name := path.Join(c.root, inner)
	content, err := l.job.Read(ctx, name)
	if helmsOwn.MatchString(inner) {
		content = prose.Decode(content)
	} else if err != nil {
		// It may be another cluster's values. If a template uses it, its object is refused.
		if sealed, _ := l.job.Files.Read(name); sops.IsEncrypted(sealed) {
			content, err = sealed, nil
		}
	}
	if err != nil {
		return err
	}
	return l.add(name, c.prefix+inner, bytes.TrimPrefix(content, utf8Mark))
}

func (l *chartLoader) add(source, name string, content []byte) error {
	// Empty files cost something too.
	if l.files[name], l.size = content, l.size+len(content)+1<<10; l.size > maxChartSize {
		return files.Errorf(object.Position{File: source}, "the chart is larger than the limit of %d MiB", maxChartSize>>20)
	}
	return nil
}
