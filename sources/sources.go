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
	"net/http"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/address"
	"github.com/holdfast-gitops/holdfast/sources/blobs"
	"github.com/holdfast-gitops/holdfast/sources/charts"
	"github.com/holdfast-gitops/holdfast/sources/git"
	"github.com/holdfast-gitops/holdfast/sources/oci"
	"github.com/holdfast-gitops/holdfast/sources/verify"
	"github.com/holdfast-gitops/holdfast/sources/wire"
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
	// Registry counts only for an oci:// URL.
	Registry Registry

	// Credentials, if set, is called before each poll, so that they can rotate.
	// It takes precedence over credentials in the URL.
	Credentials func(context.Context) (Credentials, error)
	// Provider is "aws", "azure" or "gcp", for the process's own identity at that cloud. It is used
	// if the credentials name nobody, and only for that cloud's registries and for Azure DevOps.
	Provider string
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

// Registry says how one is read.
type Registry = oci.Registry

// Source follows one ref of one URL. It is not safe for concurrent use, but the
// trees that it returns are.
type Source struct {
	options  Options
	endpoint *wire.Endpoint
	// The URL and the kind say which of these is polled.
	git      *git.Source
	registry *oci.Source
	charts   *charts.Source
}

// New returns a Source. Faults in the options surface in Poll, like any other
// reason for which the source cannot be read.
func New(options Options) *Source {
	endpoint := wire.NewEndpoint(wire.Options{
		URL: options.URL, Provider: options.Provider, Ambient: options.Ambient, CacheDir: options.CacheDir,
		Timeout: cmp.Or(options.Timeout, 5*time.Minute), MaxDownload: cmp.Or(options.MaxDownload, 1<<30),
	})
	if options.Credentials != nil {
		endpoint.Credentials = func(ctx context.Context) (wire.Credentials, error) {
			given, err := options.Credentials(ctx)
			return given.inner, err
		}
	}
	cache := blobs.NewCache(options.CacheDir)
	s := &Source{options: options, endpoint: endpoint, git: git.New(endpoint, options.Ref), registry: &oci.Source{Endpoint: endpoint, Cache: cache, Registry: options.Registry}}
	s.charts = &charts.Source{Endpoint: endpoint, Cache: cache, Chart: options.Chart, InRegistry: s.registry.PollChart}
	return s
}

// Poll returns the newest snapshot, and fetches only if the ref has moved. A
// snapshot may become unreadable once a later one has been returned. It fetches
// a submodule when that is first read, for as long as ctx lasts.
func (s *Source) Poll(ctx context.Context) (Snapshot, error) {
	poll := s.pollArchive
	if s.options.Kind == Repository && s.endpoint.Address.Scheme != address.OCI {
		poll = s.pollGit
	}
	found, err := poll(ctx)
	if _, isRefused := errors.AsType[verify.Refusal](err); isRefused {
		return Snapshot{}, fmt.Errorf("cannot use %s: %w", s, err)
	}
	if err != nil {
		return Snapshot{}, fmt.Errorf("cannot read %s: %w", s, err)
	}
	return Snapshot{Revision: found.Revision, Version: found.Version, Time: found.Time, Tree: found.Tree}, nil
}

func (s *Source) pollGit(ctx context.Context) (wire.Snapshot, error) {
	found, err := s.git.Poll(ctx)
	if err != nil || s.options.Signers == nil {
		return found, err
	}
	signers, err := s.options.Signers(ctx)
	if err == nil {
		err = s.git.Verify(signers.inner, signers.inGit)
	}
	if err != nil {
		return wire.Snapshot{}, verify.Refuse("%w", err)
	}
	return found, nil
}

func (s *Source) pollArchive(ctx context.Context) (found wire.Snapshot, err error) {
	var signers *verify.Signers
	if s.options.Signers != nil {
		given, err := s.options.Signers(ctx)
		if err != nil {
			return found, verify.Refuse("%w", err)
		}
		signers = &given.inner
	}
	err = s.endpoint.Converse(ctx, func(ctx context.Context) (err error) {
		found, err = s.fetchArchive(ctx, signers)
		return err
	})
	return found, err
}

func (s *Source) fetchArchive(ctx context.Context, signers *verify.Signers) (wire.Snapshot, error) {
	o, at := s.options, s.endpoint.Address
	switch {
	case at.Scheme == address.OCI && o.Kind == Repository:
		return s.registry.PollArtifact(ctx, o.Ref, o.Layer, signers)
	case at.Scheme == address.OCI && o.Kind == Chart:
		return s.registry.PollChart(ctx, at, o.Ref, "", signers)
	case at.Scheme != address.HTTPS && at.Scheme != address.HTTP:
		return wire.Snapshot{}, fmt.Errorf("a %s cannot be fetched from this kind of URL", o.Kind)
	case o.Chart != "":
		return s.charts.PollIndexed(ctx, o.Ref, signers)
	case o.Kind == Chart:
		return s.charts.PollFile(ctx, wire.AsStored(), signers)
	default:
		return s.charts.PollFile(ctx, http.Header{}, signers)
	}
}

// Close ends the Source's idle connections.
func (s *Source) Close() { s.git.Close() }

// String returns the URL without credentials.
func (s *Source) String() string { return s.endpoint.String() }

// IsOutOfReach reports whether a poll failed for want of a network, a server or
// credentials, and not because what it asked for is wrong.
func IsOutOfReach(err error) bool { return wire.IsOutOfReach(err) }
