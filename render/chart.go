package render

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
	"github.com/holdfast-gitops/holdfast/render/sops"
	"github.com/holdfast-gitops/holdfast/render/worker"
)

const (
	chartFile = "Chart.yaml"
	// maxChartSize is Helm's own limit.
	maxChartSize = 100 << 20
	// maxChartDepth stops links and dependencies that lead back to where they began.
	maxChartDepth = 30
)

// chart is one that is ready to render.
type chart struct {
	worker.Chart
	// label is its folder, or its URL and version.
	label string
	// digest is that which it was fetched by.
	digest string
	// isBlind has its lookups find nothing, as under helm template.
	isBlind bool
}

func chartRemote(repo, name, version string) Remote {
	switch {
	case repo == "":
		return Remote{Kind: remoteChart, URL: name, Ref: version}
	case strings.HasPrefix(repo, "oci://"):
		return Remote{Kind: remoteChart, URL: strings.TrimSuffix(repo, "/") + "/" + name, Ref: version}
	default:
		return Remote{Kind: remoteChart, URL: repo, Chart: name, Ref: version}
	}
}

func (j *job) fetchChart(ctx context.Context, remote Remote) (chart, error) {
	fetched, err := j.fetch(ctx, remote)
	if err != nil {
		return chart{}, err
	}
	c := chart{label: strings.TrimSuffix(strings.TrimSuffix(address.Redact(remote.URL), "/")+"/"+remote.Chart, "/"), digest: fetched.Revision}
	name, err := onlyFile(fetched.Tree)
	if err == nil {
		c.Archive, err = fetched.Tree.Read(name)
	}
	return c, j.doubt(err)
}

// loadChart reads a chart's folder, and adds the dependencies that it lacks.
func (j *job) loadChart(ctx context.Context, dir string) (chart, error) {
	l := &chartLoader{job: j, files: map[string][]byte{}}
	err := l.load(ctx, dir, "", 0)
	return chart{Chart: worker.Chart{Files: l.files}, label: dir}, err
}

type chartLoader struct {
	job   *job
	files map[string][]byte
	size  int
}

// load adds the chart in dir to l.files, under prefix.
func (l *chartLoader) load(ctx context.Context, dir, prefix string, depth int) error {
	rules := ignore.Empty()
	name := path.Join(dir, ignore.HelmIgnore)
	content, err := l.job.files.Read(name)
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
	entries, err := j.files.List(dir)
	if err == nil && !j.files.isRemote(dir) && !slices.Contains(j.chartFolders, dir) {
		j.chartFolders = append(j.chartFolders, dir)
	}
	for _, entry := range entries {
		inner := path.Join(sub, entry.Name)
		if entry.Name == ".git" || c.rules.Ignore(inner, entryInfo{isDir: entry.Mode.IsDir()}) {
			continue
		}
		_, isDir, err := j.files.Resolve(path.Join(c.root, inner))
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
	content, err := l.job.read(ctx, name)
	if helmsOwn.MatchString(inner) {
		content = prose.Decode(content)
	} else if err != nil {
		// It may be another cluster's values. If a template uses it, its object is refused.
		if sealed, _ := l.job.files.Read(name); sops.IsEncrypted(sealed) {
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
