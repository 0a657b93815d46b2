package helm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"path"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/holdfast-gitops/holdfast/internal/address"
	"github.com/holdfast-gitops/holdfast/internal/yamldoc"
	"github.com/holdfast-gitops/holdfast/render"
)

// gitPrefix begins a repository for the Helm plugin helm-git: git+URL@FOLDER?ref=REF.
const gitPrefix = "git+"

// parseGitRepository takes the first @ of the path for the start of the folder.
func parseGitRepository(written string) (render.Target, error) {
	location, rawQuery, _ := strings.Cut(strings.TrimPrefix(written, gitPrefix), "?")
	query, _ := url.ParseQuery(rawQuery) // The plugin, too, passes over a malformed one.
	scheme, rest, _ := strings.Cut(location, "://")
	host, inner, _ := strings.Cut(rest, "/")
	repository, folder, _ := strings.Cut(inner, "@")
	remote := render.Remote{Kind: render.RemoteGit, URL: scheme + "://" + host + "/" + repository, Ref: query.Get("ref")}
	if a, err := address.Parse(remote.URL); err != nil || a.IsLocal() || a.Scheme == address.OCI {
		return render.Target{}, errors.New("a repository in git must be git+https://, git+http:// or git+ssh://")
	}
	return render.Target{Repository: remote, Folder: path.Join(".", folder)}, nil
}

// findInGit returns the folder of a dependency: that which its repository names, or one right below.
func findInGit(ctx context.Context, j *render.Job, d dependency) (string, error) {
	target, err := parseGitRepository(d.repository)
	if err != nil {
		return "", err
	}
	top, err := j.MountTarget(ctx, target)
	if err != nil {
		return "", err
	}
	entries, err := j.Files.List(top)
	if err != nil {
		return "", err
	}
	folders := []string{top}
	for _, entry := range entries {
		if entry.Mode.IsDir() {
			folders = append(folders, path.Join(top, entry.Name))
		}
	}
	for _, folder := range folders {
		var chart struct{ Name, Version string }
		content, _ := j.Files.Read(path.Join(folder, ChartFile)) // Without one it is no chart.
		if yamldoc.CheckSize(folder, content) == nil && yaml.Unmarshal(content, &chart) == nil && chart.Name == d.name && satisfies(chart.Version, d.version) {
			return folder, nil
		}
	}
	return "", fmt.Errorf("%s has no chart %s of the version %s", top, d.name, cmp.Or(d.version, "*"))
}
