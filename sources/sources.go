// Package sources turns a URL and a ref into a revision and a read-only file
// tree. It reads git repositories, OCI artifacts, Helm charts and single files.
// It knows nothing of Kubernetes and needs no git binary.
package sources

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/below/address"
)

// maxFileSize bounds what one Read may hold in memory.
const maxFileSize = 32 << 20

var (
	errFileTooLarge = fmt.Errorf("the file is larger than the limit of %d MiB", maxFileSize>>20)
	errNoFile       = errors.New("it is not a file")
)

// Tree is a read-only file tree, safe for concurrent use. Names are
// slash-separated and relative to its root, ".". No method follows a symbolic
// link. An error wraps fs.ErrNotExist only when the name is certainly absent:
// damage never looks like a deleted file.
type Tree interface {
	// Stat returns the type of name and, for a file or link, a hash of its
	// content. What has no content to read is fs.ModeIrregular.
	Stat(name string) (mode fs.FileMode, hash string, err error)
	// List returns the sorted names in a folder.
	List(name string) ([]string, error)
	// Read returns a file's content or a link's target.
	Read(name string) ([]byte, error)
}

// Snapshot is a source at one revision.
type Snapshot struct {
	// Revision is a full commit hash, or a digest such as "sha256:...".
	Revision string
	// Version is a chart's.
	Version string
	// Time is a commit's.
	Time time.Time
	Tree Tree
}

// Kind says what a URL is expected to hold.
type Kind string

// The tree of a File or a Chart has that one file.
const (
	// Repository is a git repository, or with oci:// an artifact.
	Repository Kind = ""
	File       Kind = "file"
	Chart      Kind = "chart"
)

// Options says what to follow.
type Options struct {
	Kind Kind
	// URL is https://, http://, ssh://, user@host:path, oci:// or a local path.
	URL string
	// Ref is a branch, a tag, a full ref, a commit, a digest or "semver:RANGE".
	// Empty means HEAD, or the tag latest. For a Chart it is a version or a range.
	Ref string
	// Chart is the chart's name, if URL is that of a chart repository.
	Chart string
	// Layer, if set, is the media type of the one layer of an artifact to read, or "*" for the first.
	Layer string

	// Credentials, if set, is called before each poll, so that they can rotate.
	// It takes precedence over credentials in the URL.
	Credentials func(context.Context) (Credentials, error)
	// Ambient allows the user's own ssh-agent, SSH files and Docker configuration.
	Ambient bool
	// Signers, if set, is called on each poll. Only what they have signed is returned.
	Signers func(context.Context) (Signers, error)

	// CacheDir is a folder for this Source alone. Its content is disposable.
	CacheDir string
	// Timeout bounds one poll. Zero means five minutes.
	Timeout time.Duration
	// MaxDownload bounds what one poll downloads, and what it unpacks. Zero means 1 GiB.
	MaxDownload int64
}

// Source follows one ref of one URL. It is not safe for concurrent use, but the
// trees that it returns are.
type Source struct {
	options Options
	address address.Address
	invalid error

	web     *web
	git     gitSource
	archive archiveSource
	// refusal is repeated without a request until the server's Retry-After.
	refusal *statusError
}

// New returns a Source. Faults in the options surface in Poll, like any other
// reason for which the source cannot be read.
func New(options Options) *Source {
	options.Timeout, options.MaxDownload = cmp.Or(options.Timeout, 5*time.Minute), cmp.Or(options.MaxDownload, 1<<30)
	s := &Source{options: options}
	s.address, s.invalid = address.Parse(options.URL)
	s.git.cache, s.git.modules, s.archive.blobs = cache{root: options.CacheDir, limit: options.MaxDownload}, newModules(s), blobsIn(options.CacheDir)
	return s
}

// Poll returns the newest snapshot, and fetches only if the ref has moved. A
// snapshot may become unreadable once a later one has been returned. It fetches
// a submodule when that is first read, for as long as ctx lasts.
func (s *Source) Poll(ctx context.Context) (snapshot Snapshot, err error) {
	s.git.modules.lastFor(ctx)
	err = s.converse(ctx, func(ctx context.Context) (err error) {
		snapshot, err = s.poll(ctx)
		return err
	})
	if err != nil {
		return Snapshot{}, fmt.Errorf("cannot read %s: %w", s, err)
	}
	if err := s.verify(ctx, snapshot); err != nil {
		return Snapshot{}, fmt.Errorf("cannot use %s: %w", s, err)
	}
	return snapshot, nil
}

// converse runs one exchange with the remote under the limits, and is the one
// way out for its errors.
func (s *Source) converse(ctx context.Context, exchange func(context.Context) error) error {
	if s.invalid != nil {
		return s.invalid
	}
	if s.refusal != nil && time.Now().Before(s.refusal.retryAt) {
		return s.refusal
	}
	ctx, stop := metered(ctx, s.options)
	defer stop()
	err := s.connect(ctx)
	if err == nil {
		err = exchange(ctx)
	}
	if err == nil {
		return nil
	}
	err = explain(cmp.Or(context.Cause(ctx), err))
	s.refusal, _ = errors.AsType[*statusError](err)
	return s.web.mask(err)
}

// connect takes up the current credentials.
func (s *Source) connect(ctx context.Context) (err error) {
	credentials := credentialsIn(s.address)
	if s.options.Credentials != nil {
		given, err := s.options.Credentials(ctx)
		if err != nil {
			return err
		}
		credentials = given.over(credentials)
	}
	if s.web == nil || !s.web.credentials.equal(credentials) {
		s.web.close()
		s.web, err = newWeb(s.address, credentials)
	}
	return err
}

func (s *Source) poll(ctx context.Context) (Snapshot, error) {
	switch kind, scheme := s.options.Kind, s.address.Scheme; {
	case scheme == address.OCI && kind == Repository:
		return s.pollArtifact(ctx)
	case scheme == address.OCI && kind == Chart:
		return s.pollRegistryChart(ctx, s.address, s.options.Ref)
	case kind == Repository:
		return s.pollGit(ctx)
	case scheme != address.HTTPS && scheme != address.HTTP:
		return Snapshot{}, fmt.Errorf("a %s cannot be fetched from this kind of URL", kind)
	case s.options.Chart != "":
		return s.pollIndexedChart(ctx)
	default:
		return s.pollFile(ctx, s.address.URL(), "")
	}
}

// Close ends the Source's idle connections.
func (s *Source) Close() {
	s.web.close()
	s.git.modules.close()
}

// String returns the URL without credentials.
func (s *Source) String() string { return address.Redact(s.options.URL) }
