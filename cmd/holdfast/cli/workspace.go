package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-gitops/holdfast/agent"

	"github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/spf13/pflag"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/explore"
	"github.com/holdfast-gitops/holdfast/agent/remotes"
	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/agent/units/declared"
	"github.com/holdfast-gitops/holdfast/internal/address"
	"github.com/holdfast-gitops/holdfast/internal/memo"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/render/pipeline"
	"github.com/holdfast-gitops/holdfast/sources"
)

var errNoNetwork = errors.New("is not fetched by this command")

// standIns are the flags that stand in for a cluster.
type standIns struct {
	vars, apiVersions   []string
	kubeVersion         string
	read                []string
	repo, cluster, root string
}

func (s *standIns) addFlags(f *pflag.FlagSet) {
	f.StringArrayVar(&s.vars, "var", nil, "NAME=VALUE, for a variable that units take from the cluster")
	f.StringVar(&s.kubeVersion, "kube-version", "", "the Kubernetes version that charts see (default: Helm's)")
	f.StringSliceVar(&s.apiVersions, "api-versions", nil, "APIs that charts see beside the built-in ones, as group/version or group/version/Kind")
	f.StringSliceVar(&s.read, "read", nil, readUsage)
	f.StringVar(&s.cluster, "cluster", "", clusterUsage)
	f.StringVar(&s.repo, "repo", "", "the URL by which declarations name this checkout (default: its origin)")
	f.StringVar(&s.root, "root", "", "the folder that is the root of the agent's source, as for an artifact that is pushed from one (default: the top of the checkout)")
}

func (s standIns) forRenders() (render.Offline, error) {
	offline := render.Offline{KubeVersion: s.kubeVersion, APIVersions: s.apiVersions, Vars: map[string]string{}, OwnKeys: true}
	for _, pair := range s.vars {
		name, value, ok := strings.Cut(pair, "=")
		if offline.Vars[name] = value; !ok {
			return offline, errors.New("--var must be NAME=VALUE")
		}
	}
	return offline, config.CheckTools(s.read)
}

// workspace renders units on the user's machine, with the user's own keys.
type workspace struct {
	// answer, if set, gives other tools' settings in a cluster.
	answer func([]declared.Question) []declared.Answer
	// agent is the name of the one that the units are for.
	agent string
	standIns
	offline  render.Offline
	renderer *pipeline.Renderer
	remotes  *remotes.Pool
	// isOffNetwork is set if nothing is fetched.
	isOffNetwork bool
	others       otherSources
	// cache is private, since two commands may run at once.
	cache string
	// shelf is empty unless charts are kept between runs.
	shelf    sources.Shelf
	began    time.Time
	progress *progress
	// memos is set if units are rendered for two trees. Its keys are a folder and a name.
	memos *memo.Map[[2]string, *render.Memo]
}

func newWorkspace(ctx context.Context, s standIns) (*workspace, error) {
	offline, err := s.forRenders()
	if err != nil {
		return nil, err
	}
	cache, err := os.MkdirTemp("", "holdfast-")
	if err != nil {
		return nil, err
	}
	return &workspace{agent: agent.Defaults().Name, standIns: s, offline: offline, renderer: pipeline.New(), remotes: remotes.New(ctx, cache, nil), cache: cache, began: time.Now(), progress: newProgress(os.Stderr)}, nil
}

// keepCharts is for a command that asks no cluster. One that does must see a chart as the agent would now.
func (w *workspace) keepCharts() {
	if dir, err := os.UserCacheDir(); err == nil {
		w.shelf = sources.Shelf(filepath.Join(dir, "holdfast", "charts"))
	}
}

func (w *workspace) close() {
	w.renderer.Close()
	w.remotes.Close()
	w.others.close()
	_ = os.RemoveAll(w.cache) // It is a temporary folder.
}

// fetcher is the workspace, for one unit.
type fetcher struct {
	*workspace
	unit config.Unit
}

func (w fetcher) Fetch(ctx context.Context, remote render.Remote) (render.Fetched, error) {
	if w.isOffNetwork {
		return render.Fetched{}, fmt.Errorf("%s %w", address.Redact(remote.URL), errNoNetwork)
	}
	agents := w.unit.AccessTo(remote, config.Source{})
	access := config.Access{IsArtifact: agents.IsArtifact, Registry: agents.Registry, IsAmbient: !agents.Registry.IsPlain}
	key := remotes.Key{Remote: remote, Access: access}
	if remote.Kind != render.RemoteChart || !sources.IsPinned(remote.URL, remote.Ref) || w.shelf == "" {
		return w.remotes.Fetch(ctx, key, w.began)
	}
	name := fmt.Sprintf("%#v", key)
	if kept, isKept := w.shelf.Get(name); isKept {
		return render.Fetched{Tree: kept.Tree, Revision: kept.Revision, Version: kept.Version}, nil
	}
	fetched, err := w.remotes.Fetch(ctx, key, w.began)
	if err == nil {
		_ = w.shelf.Put(name, sources.Snapshot{Tree: fetched.Tree, Revision: fetched.Revision, Version: fetched.Version}) // The next run fetches it again.
	}
	return fetched, err
}

// render gives a unit the tree of its source, which for most is own.
func (w *workspace) render(ctx context.Context, own render.Tree, home declared.Home, spec units.Spec, env render.Environment) explore.Outcome {
	defer w.progress.begin(spec.Name)()
	tree := own
	if spec.Source != nil {
		if !spec.IsDeclared() {
			return explore.Outcome{Skipped: "it has its own source"}
		}
		if w.isOffNetwork {
			return explore.Outcome{Skipped: fmt.Sprintf("its source %s %v; if that is this checkout, give --repo", address.Redact(spec.Source.URL), errNoNetwork)}
		}
		snapshot, err := w.poll(ctx, *spec.Source)
		if sources.IsOutOfReach(err) {
			return explore.Outcome{Skipped: err.Error()}
		}
		if err != nil {
			return explore.Outcome{Err: err}
		}
		tree = snapshot.Tree
	}
	rendered, err := w.renderTree(ctx, tree, spec.Unit, home, env)
	return explore.Outcome{Rendered: rendered, Err: err}
}

func (w *workspace) renderTree(ctx context.Context, tree render.Tree, unit config.Unit, home declared.Home, env render.Environment) (units.Rendered, error) {
	env.Fetcher = fetcher{w, unit}
	return units.Render(ctx, w.renderer, tree, unit, home, env)
}

func (w *workspace) poll(ctx context.Context, from config.Source) (sources.Snapshot, error) {
	return w.others.pollOf(ctx, sourceKey{from.URL, from.Ref, from.Layer, from.Registry}, w.cache)()
}

// explorer renders a tree without a cluster.
func (w *workspace) explorer(tree render.Tree, home declared.Home) explore.Explorer {
	return explore.Explorer{Home: home, Answer: w.answer, Render: func(ctx context.Context, spec units.Spec, home declared.Home, data explore.Data) explore.Outcome {
		offline := w.offline
		offline.Data = data
		env := render.Environment{Offline: offline}
		if w.memos != nil {
			env.Memo, _ = w.memos.Get([2]string{home.Path, spec.Name}, func() (*render.Memo, error) { return &render.Memo{}, nil })
		}
		return w.render(ctx, tree, home, spec, env)
	}}
}

// homeAt describes a checkout as the agent would know its repository.
func (w *workspace) homeAt(at place) declared.Home {
	home := declared.Home{Path: at.path, Read: w.read, URL: w.repo, Refs: slices.Clone(declared.UsualRefs), IsCheckout: true}
	home.Cluster.Name, home.Keys = w.cluster, w.agent+declared.KeysSuffix
	repository, err := at.repository()
	if err != nil {
		return home
	}
	if origin, err := repository.Remote(git.DefaultRemoteName); err == nil {
		home.URL = cmp.Or(home.URL, first(origin.Config().URLs))
	}
	if head, err := repository.Head(); err == nil {
		home.Refs = append(home.Refs, head.Name().Short())
	}
	if head, err := repository.Reference(plumbing.NewRemoteHEADReferenceName(git.DefaultRemoteName), false); err == nil {
		home.Refs = append(home.Refs, strings.TrimPrefix(head.Target().Short(), git.DefaultRemoteName+"/"))
	}
	return home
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

// locate is the function of that name, below the folder that --root gives.
func (s standIns) locate(dir string) (place, error) {
	at, err := locate(dir)
	if s.root == "" || err != nil {
		return at, err
	}
	top, err := locate(s.root)
	if err != nil {
		return at, fmt.Errorf("--root: %w", err)
	}
	root := filepath.Join(top.root, top.path)
	inner, err := filepath.Rel(root, filepath.Join(at.root, at.path))
	if err != nil || !filepath.IsLocal(inner) {
		return at, fmt.Errorf("%s is not within --root", dir)
	}
	return place{root: root, path: filepath.ToSlash(inner), inRepository: true}, nil
}

// wider moves the root up. Without a repository to bound it, a tree grows to hold
// the bases that it needs.
func (p place) wider() (place, bool) {
	parent := filepath.Dir(p.root)
	return place{root: parent, path: filepath.ToSlash(filepath.Join(filepath.Base(p.root), p.path))}, !p.inRepository && parent != p.root
}

func (p place) repository() (*git.Repository, error) {
	return sources.OpenCheckout(p.root)
}
