// Package sources turns a repository's URL and ref into a revision and a
// read-only file tree. It knows nothing of Kubernetes and needs no git binary.
package sources

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"regexp"
	"strings"
	"time"
)

// maxFileSize bounds what one Read may hold in memory.
const maxFileSize = 32 << 20

var errFileTooLarge = fmt.Errorf("the file is larger than the limit of %d MiB", maxFileSize>>20)

// Tree is a read-only file tree, safe for concurrent use. Names are
// slash-separated and relative to its root, ".". No method follows a symbolic
// link. An error wraps fs.ErrNotExist only when the name is certainly absent:
// damage never looks like a deleted file.
type Tree interface {
	// Stat returns the type of name and, for a file or link, a hash of its
	// content. A submodule is fs.ModeIrregular.
	Stat(name string) (mode fs.FileMode, hash string, err error)
	// List returns the sorted names in a folder.
	List(name string) ([]string, error)
	// Read returns a file's content or a link's target.
	Read(name string) ([]byte, error)
}

// Snapshot is a repository at one revision.
type Snapshot struct {
	// Revision is the full commit hash.
	Revision string
	Tree     Tree
}

// Options says which repository to follow.
type Options struct {
	// URL is an http:// or https:// URL, or the path of a local repository.
	URL string
	// Ref is a branch, a tag, a full ref or a full commit hash. Empty means the repository's HEAD.
	Ref string
	// Credentials, if set, is called before each poll, so that they can rotate.
	// It takes precedence over credentials in the URL.
	Credentials func(context.Context) (Credentials, error)
	// CacheDir is a folder for this Source alone. Its content is disposable.
	CacheDir string
	// Timeout bounds one poll. Zero means five minutes.
	Timeout time.Duration
}

// Source follows one ref of one repository. It is not safe for concurrent use,
// but the trees that it returns are.
type Source struct {
	options Options
	cache   cache
	last    *gitTree
}

// New returns a Source. Faults in the options surface in Poll, like any other
// reason for which the repository cannot be read.
func New(options Options) *Source {
	if options.Timeout == 0 {
		options.Timeout = 5 * time.Minute
	}
	return &Source{options: options, cache: cache{root: options.CacheDir}}
}

// Poll returns the newest snapshot, and fetches only if the ref has moved. A
// snapshot may become unreadable once a later one has been returned.
func (s *Source) Poll(ctx context.Context) (Snapshot, error) {
	ctx, cancel := context.WithTimeout(ctx, s.options.Timeout)
	defer cancel()
	tree, err := s.poll(ctx)
	if err != nil {
		return Snapshot{}, fmt.Errorf("cannot read %s: %w", s, err)
	}
	s.last = tree
	return Snapshot{Revision: tree.commit.String(), Tree: tree}, nil
}

var scpLike = regexp.MustCompile(`^[^/@]+@[^/]+:`)

func (s *Source) poll(ctx context.Context) (*gitTree, error) {
	address := s.options.URL
	scheme, rest, hasScheme := strings.Cut(address, "://")
	switch scheme = strings.ToLower(scheme); {
	case !hasScheme && !scpLike.MatchString(address):
		return s.pollLocal(address)
	case scheme == "file":
		return s.pollLocal(rest)
	case scheme == "http" || scheme == "https":
		return s.pollRemote(ctx)
	default:
		return nil, errors.New("unsupported kind of URL: use https://, http:// or a local path")
	}
}

// String returns the repository's URL without credentials.
func (s *Source) String() string {
	scheme, rest, ok := strings.Cut(s.options.URL, "://")
	if !ok {
		return s.options.URL
	}
	if u, err := url.Parse(s.options.URL); err == nil && !strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") {
		return u.Scheme + "://" + u.Host + u.Path
	}
	// An unescaped password can hold anything, so drop all that might be one.
	rest, _, _ = strings.Cut(rest[strings.LastIndex(rest, "@")+1:], "?")
	return scheme + "://" + rest
}
