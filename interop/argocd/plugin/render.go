package plugin

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/apply/limits"
	"github.com/holdfast-gitops/holdfast/internal/files"
	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/render/parse"
	"github.com/holdfast-gitops/holdfast/render/space"
)

// Folder is one that a plugin may render.
type Folder struct {
	*render.Job
	// Root is its repository and Dir itself, in the job's space.
	Root, Dir string
	App       App
	Options   *Options
}

// Describe asks a plugin's sidecar.
func Describe(ctx context.Context, j *render.Job, name string) (d Description, err error) {
	encoded, err := j.DescribePlugin(ctx, name)
	if err == nil && json.Unmarshal(encoded, &d) != nil {
		err = fmt.Errorf("the sidecar of the plugin %s does not say what it runs", name)
	}
	d.Name = name
	return d, err
}

// Serves reports whether a sidecar may get a tenant's files. They can usually make it print any secret that it can reach.
func (d Description) Serves(tenant string) bool {
	name := tenant[strings.LastIndex(tenant, " ")+1:]
	return tenant == "" || slices.ContainsFunc(d.Tenants, func(glob string) bool { return limits.Glob(glob, name) })
}

// IsClaimedBy runs the plugin's command for discovery.
func (f Folder) IsClaimedBy(ctx context.Context, d Description) (bool, error) {
	output, err := f.call(ctx, d, discover)
	return len(bytes.TrimSuffix(output, []byte("\n"))) > 0, err
}

// RenderBy adds a plugin's output to the job.
func (f Folder) RenderBy(ctx context.Context, d Description) error {
	output, err := f.call(ctx, d, generate)
	if err != nil {
		return err
	}
	// The parser's errors can quote the text, whose secret parts are not known yet.
	manifests, isForeign, err := parse.Manifests(f.Dir, output, parse.AsWritten)
	if err != nil || isForeign {
		line := 1
		if fault, isPlaced := errors.AsType[*files.Error](err); isPlaced {
			line = fault.Position.Line
		}
		return f.fault(fmt.Errorf("the output of the plugin %s has no valid manifest at its line %d", d.Name, line))
	}
	for i, m := range manifests {
		manifests[i].Position = object.Position{File: f.Dir}
		if m.ID.Kind == render.KindSecret {
			f.Secrets.AddSecret(manifest.Parse(m.JSON).Object)
		}
	}
	return f.Add(manifests, render.FindRemarks(manifests))
}

func (f Folder) call(ctx context.Context, d Description, operation string) ([]byte, error) {
	if !d.Serves(f.Tenant) {
		return nil, f.fault(fmt.Errorf("the plugin %s does not serve %s; to allow that, name it in the sidecar's --tenants", d.Name, f.Tenant))
	}
	variables, err := f.variables(ctx)
	if err != nil {
		return nil, err
	}
	request, err := pack(f.Job, f.Root, order{Dir: space.Relative(f.Root, f.Dir), Variables: variables})
	if err != nil {
		return nil, err
	}
	output, err := f.Sidecars.Call(ctx, d.Name, operation, request)
	// A plugin may rest on a service, so the same files need not fail again.
	if f.Doubt(err) != nil {
		return nil, f.fault(err)
	}
	return output, f.Count(output)
}

func (f Folder) fault(err error) error {
	return &files.Error{Position: object.Position{File: f.Dir}, Err: err}
}

var releaseNumbers = regexp.MustCompile(`\d+\.\d+\.\d+`)

func (f Folder) variables(ctx context.Context) (map[string]string, error) {
	served, err := f.Capabilities(ctx)
	if err != nil {
		return nil, err
	}
	variables := f.App.Variables()
	variables["KUBE_VERSION"], variables["KUBE_API_VERSIONS"] = releaseNumbers.FindString(served.KubeVersion), strings.Join(served.APIVersions, ",")
	f.Options.addTo(variables)
	return variables, nil
}

// Read renders the folder of a unit that is no Application by the plugin that its settings name.
func Read(ctx context.Context, j *render.Job) error {
	u, options := j.Unit, &Options{}
	for _, name := range slices.Sorted(maps.Keys(u.Plugin.Env)) {
		options.Env = append(options.Env, Variable{Name: name, Value: u.Plugin.Env[name]})
	}
	if err := json.Unmarshal(u.Plugin.Parameters, &options.Parameters); err != nil {
		return err
	}
	f := Folder{Job: j, Root: ".", Dir: path.Clean(u.Path), Options: options, App: App{Name: u.Name, Namespace: u.Namespace, Path: u.Path, Revision: j.Commit()}}
	if _, isDir, err := j.Files.Resolve(f.Dir); !isDir {
		if err == nil || errors.Is(err, fs.ErrNotExist) {
			return f.fault(files.ErrNoFolder)
		}
		return err
	}
	d, err := Describe(ctx, j, u.Plugin.Name)
	if err != nil {
		return f.fault(err)
	}
	return f.RenderBy(ctx, d)
}
