package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/holdfast-gitops/holdfast/internal/above/config"
	"github.com/holdfast-gitops/holdfast/internal/above/remotes"
	"github.com/holdfast-gitops/holdfast/render"
)

// standIns are the flags that stand in for a cluster.
type standIns struct {
	vars, apiVersions []string
	kubeVersion       string
}

func (s *standIns) addFlags(f *pflag.FlagSet) {
	f.StringArrayVar(&s.vars, "var", nil, "NAME=VALUE, for a variable that units take from the cluster")
	f.StringVar(&s.kubeVersion, "kube-version", "", "the Kubernetes version that charts see (default: Helm's)")
	f.StringSliceVar(&s.apiVersions, "api-versions", nil, "APIs that charts see beside the built-in ones, as group/version or group/version/Kind")
}

func (s standIns) offline() (render.Offline, error) {
	offline := render.Offline{KubeVersion: s.kubeVersion, APIVersions: s.apiVersions, Vars: map[string]string{}, OwnKeys: true}
	for _, pair := range s.vars {
		name, value, ok := strings.Cut(pair, "=")
		if offline.Vars[name] = value; !ok {
			return offline, errors.New("--var must be NAME=VALUE")
		}
	}
	return offline, nil
}

// workspace renders units on the user's machine, with the user's own keys.
type workspace struct {
	offline  render.Offline
	renderer *render.Renderer
	remotes  *remotes.Pool
	// cache is private, since two commands may run at once.
	cache string
	began time.Time
}

func newWorkspace(ctx context.Context, s standIns) (*workspace, error) {
	offline, err := s.offline()
	if err != nil {
		return nil, err
	}
	cache, err := os.MkdirTemp("", "holdfast-")
	if err != nil {
		return nil, err
	}
	return &workspace{offline: offline, renderer: render.New(), remotes: remotes.New(ctx, cache, nil), cache: cache, began: time.Now()}, nil
}

func (w *workspace) close() {
	w.renderer.Close()
	w.remotes.Close()
	_ = os.RemoveAll(w.cache) // It is a temporary folder.
}

func (w *workspace) Fetch(ctx context.Context, remote render.Remote) (render.Fetched, error) {
	return w.remotes.Fetch(ctx, remotes.Key{Remote: remote, Ambient: true}, w.began)
}

func (w *workspace) render(ctx context.Context, tree render.Tree, unit config.Unit) (render.Result, error) {
	return w.renderer.Render(ctx, tree, unit.Render(), render.Environment{Fetcher: w, Offline: w.offline})
}

// place is a folder within a repository on disk.
type place struct {
	root string
	// path is slash-separated and relative to root.
	path         string
	inRepository bool
}

// locate finds the top of the git work tree that holds dir. Without one, dir is the root.
func locate(dir string) (place, error) {
	absolute, err := filepath.Abs(dir)
	if err == nil {
		absolute, err = filepath.EvalSymlinks(absolute)
	}
	if info, statErr := os.Stat(absolute); err != nil || statErr != nil || !info.IsDir() {
		return place{}, fmt.Errorf("%s is not a folder", dir)
	}
	for p, ok := (place{root: absolute, path: "."}), true; ok; p, ok = p.wider() {
		if _, err := os.Lstat(filepath.Join(p.root, ".git")); err == nil {
			p.inRepository = true
			return p, nil
		}
	}
	return place{root: absolute, path: "."}, nil
}

// wider moves the root up. Without a repository to bound it, a tree grows to hold
// the bases that it needs.
func (p place) wider() (place, bool) {
	parent := filepath.Dir(p.root)
	return place{root: parent, path: filepath.ToSlash(filepath.Join(filepath.Base(p.root), p.path))}, !p.inRepository && parent != p.root
}
