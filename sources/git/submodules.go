package git

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	gitconfig "github.com/go-git/go-git/v5/plumbing/format/config"

	"github.com/holdfast-gitops/holdfast/internal/address"
	"github.com/holdfast-gitops/holdfast/sources/wire"
)

const (
	modulesFile    = ".gitmodules"
	maxNesting     = 5
	maxModulesFile = 1 << 20
	// failureLife lets all readers of a submodule share one failed fetch.
	failureLife = 2 * time.Second
)

// modules fetches a repository's submodules as they are read, so that one which
// nobody reads costs nothing and cannot fail.
type modules struct {
	parent  address.Address
	options wire.Options
	depth   int

	mu          sync.Mutex
	ctx         context.Context
	credentials wire.Credentials
	byDir       map[string]*module
}

type module struct {
	mu      sync.Mutex
	source  *Source
	failure error
	failed  time.Time
}

func (m *modules) lastFor(ctx context.Context) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.ctx = ctx
}

func (m *modules) rotate(credentials wire.Credentials) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.credentials = credentials
}

// Submodules maps the path of each submodule to its URL as written.
func Submodules(tree wire.Tree) (map[string]string, error) {
	content, err := tree.Read(modulesFile)
	if err != nil {
		return nil, err
	}
	if len(content) > maxModulesFile {
		return nil, fmt.Errorf("it is larger than the limit of %d MiB", maxModulesFile>>20)
	}
	parsed, urls := gitconfig.New(), map[string]string{}
	if err := gitconfig.NewDecoder(strings.NewReader(string(content))).Decode(parsed); err != nil {
		return nil, errors.New("it is malformed")
	}
	for _, section := range parsed.Section("submodule").Subsections {
		urls[path.Clean(section.Option("path"))] = section.Option("url")
	}
	return urls, nil
}

func (m *modules) dirFor(name, url string) string {
	return filepath.Join(m.options.CacheDir, "modules", fmt.Sprintf("%.8x", sha256.Sum256([]byte(name+"\x00"+url))))
}

// keepOnly drops the caches of submodules that the newest tree no longer has.
func (m *modules) keepOnly(tree wire.Tree) {
	dirs, _ := filepath.Glob(filepath.Join(m.options.CacheDir, "modules", "*"))
	if len(dirs) == 0 || m.options.CacheDir == "" {
		return
	}
	urls, _ := Submodules(tree) // A cache that is dropped in error is fetched again.
	for name, url := range urls {
		dirs = slices.DeleteFunc(dirs, func(dir string) bool { return dir == m.dirFor(name, url) })
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, dir := range dirs {
		delete(m.byDir, dir)
		_ = os.RemoveAll(dir) // It is tried again with the next commit.
	}
}

// Opener returns the tree of one commit of a repository.
type Opener func(url, commit string) (wire.Tree, error)

// WithSubmodulesFrom returns a tree whose submodules come from an Opener, so that reading
// them uses neither the connection nor the credentials of the tree's own Source.
func WithSubmodulesFrom(tree wire.Tree, opener Opener) wire.Tree {
	commit, isGit := tree.(*commitTree)
	if !isGit {
		return tree
	}
	confined := *commit
	confined.opener = opener
	return &confined
}

// submodule returns a submodule's tree. Its errors never wrap fs.ErrNotExist.
func (t *commitTree) submodule(name, commit string) (tree wire.Tree, err error) {
	urls, err := t.urls()
	switch url := urls[name]; {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("%s: %w", modulesFile, err)
	case url == "":
		return nil, fmt.Errorf("the submodule %s has no URL in %s", name, modulesFile)
	case t.opener != nil && !t.modules.isCheckedOut(name):
		tree, err = t.opener(t.modules.locate(name, url), commit)
	default:
		tree, err = t.modules.open(name, url, commit)
	}
	if err != nil {
		return nil, fmt.Errorf("the submodule %s: %s", name, err.Error())
	}
	if t.opener != nil {
		tree = WithSubmodulesFrom(tree, t.opener)
	}
	return tree, nil
}

func (m *modules) open(name, url, commit string) (wire.Tree, error) {
	sub, ctx, err := m.module(name, url)
	if err != nil {
		return nil, err
	}
	return sub.at(ctx, commit)
}

// isCheckedOut reports whether a local repository has a submodule in its work tree.
func (m *modules) isCheckedOut(name string) bool {
	if !m.parent.IsLocal() {
		return false
	}
	_, err := os.Stat(filepath.Join(m.parent.Path, name, ".git"))
	return err == nil
}

func (m *modules) module(name, url string) (*module, context.Context, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	dir := m.dirFor(name, url)
	if m.byDir[dir] == nil {
		options := wire.Options{URL: m.locate(name, url), CacheDir: dir, Timeout: m.options.Timeout, MaxDownload: m.options.MaxDownload}
		source := New(wire.NewEndpoint(options), "")
		switch {
		case m.depth >= maxNesting:
			return nil, nil, fmt.Errorf("submodules are nested more than %d deep", maxNesting)
		case source.Address.Scheme == address.OCI, source.Invalid == nil && source.Address.IsLocal() && !m.parent.IsLocal():
			return nil, nil, errors.New("its URL must be relative, or that of a git server")
		}
		source.Ambient = m.options.Ambient && (m.parent.IsLocal() || source.Address.SameOrigin(m.parent))
		source.Credentials, source.modules.depth = m.credentialsFor(source.Address), m.depth+1
		m.byDir[dir] = &module{source: source}
	}
	return m.byDir[dir], m.ctx, nil
}

func (m *modules) credentialsFor(to address.Address) func(context.Context) (wire.Credentials, error) {
	return func(context.Context) (wire.Credentials, error) {
		m.mu.Lock()
		defer m.mu.Unlock()
		if to.SameOrigin(m.parent) {
			return m.credentials, nil
		}
		return m.credentials.Trust(), nil
	}
}

// locate resolves a relative URL as git does. A local repository's own checkout
// of the submodule comes first.
func (m *modules) locate(name, url string) string {
	base := m.parent
	if m.isCheckedOut(name) {
		return filepath.Join(base.Path, name)
	}
	if !strings.HasPrefix(url, "./") && !strings.HasPrefix(url, "../") {
		return url
	}
	switch joined := path.Join(base.Path, url); {
	case base.IsLocal():
		return joined
	case !strings.Contains(m.options.URL, "://"):
		return fmt.Sprintf("%s@%s:%s", base.User.Username(), base.Host, joined)
	default:
		located := address.Address{Scheme: base.Scheme, Host: base.Host, Path: joined}.URL()
		if base.Scheme == address.SSH {
			located.User = base.User
		}
		return located.String()
	}
}

func (m *module) at(ctx context.Context, commit string) (wire.Tree, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.source.Ref == commit && time.Since(m.failed) < failureLife {
		return nil, m.failure
	}
	m.source.Ref = commit
	snapshot, err := m.source.Poll(ctx)
	m.failure, m.failed = nil, time.Time{}
	if err != nil {
		m.failure, m.failed = fmt.Errorf("cannot read %s: %w", m.source, err), time.Now()
	}
	return snapshot.Tree, m.failure
}

func (m *modules) close() {
	m.mu.Lock()
	all := m.byDir
	m.byDir = map[string]*module{}
	m.mu.Unlock()
	for _, sub := range all {
		sub.mu.Lock()
		sub.source.Close()
		sub.mu.Unlock()
	}
}
