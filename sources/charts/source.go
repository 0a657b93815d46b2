// Package charts reads Helm's chart repositories, and single files, over HTTP.
package charts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/address"
	"github.com/holdfast-gitops/holdfast/sources/blobs"
	"github.com/holdfast-gitops/holdfast/sources/verify"
	"github.com/holdfast-gitops/holdfast/sources/versions"
	"github.com/holdfast-gitops/holdfast/sources/wire"
)

// maxProvenanceSize is far above a chart's metadata.
const maxProvenanceSize = 1 << 20

var errNotModified = errors.New("the server says that it has not changed")

// Source polls within a conversation of its Endpoint. With signers, it returns only what they have signed.
type Source struct {
	*wire.Endpoint
	Cache *blobs.Cache
	// Chart is the name in the index, if the URL is that of a repository.
	Chart string
	// InRegistry polls a chart that an index has in one.
	InRegistry func(ctx context.Context, at address.Address, version, signedAs string, signers *verify.Signers) (wire.Snapshot, error)

	// etag and indexed belong to the last index or file that was downloaded.
	etag    string
	indexed []indexedChart
}

// PollIndexed takes a version or a range.
func (s *Source) PollIndexed(ctx context.Context, wanted string, signers *verify.Signers) (wire.Snapshot, error) {
	if err := s.readIndex(ctx); err != nil {
		return wire.Snapshot{}, err
	}
	var all []string
	for _, chart := range s.indexed {
		all = append(all, chart.Version)
	}
	version, err := versions.OfIndex(all, wanted)
	if err != nil {
		return wire.Snapshot{}, fmt.Errorf("the chart %s: %w", s.Chart, err)
	}
	chart := s.indexed[slices.Index(all, version)]
	from, err := s.Address.URL().JoinPath("/").Parse(append(chart.URLs, "")[0])
	if err != nil || len(chart.URLs) == 0 {
		return wire.Snapshot{}, fmt.Errorf("its index has no valid URL for %s %s", s.Chart, version)
	}
	// The index is not signed, so its name for the file proves nothing.
	signedAs := s.Chart + "-" + version + ".tgz"
	if from.Scheme == address.OCI {
		return s.InRegistry(ctx, address.Address{Scheme: address.OCI, Host: from.Host, Path: from.Path}, version, signedAs, signers)
	}
	if s.Web.IsOwn(from) {
		from.RawQuery = cmp.Or(from.RawQuery, s.Address.Query)
	}
	snapshot, _, err := s.download(ctx, from, strings.TrimPrefix(chart.Digest, blobs.DigestPrefix), wire.AsStored())
	if errors.Is(err, blobs.ErrOtherDigest) {
		err = fmt.Errorf("%w in the index, which may be stale: Helm does not check that, and helm repo index mends it", err)
	}
	if err == nil {
		err = s.checkProvenance(ctx, from, signedAs, snapshot, signers)
	}
	if err != nil {
		return wire.Snapshot{}, fmt.Errorf("%s %s: %w", s.Chart, version, wire.Explain(err))
	}
	snapshot.Version = version
	return s.Cache.Advance(snapshot), nil
}

// PollFile downloads the URL itself, with a header that it may change.
func (s *Source) PollFile(ctx context.Context, header http.Header, signers *verify.Signers) (wire.Snapshot, error) {
	from, isKnown := s.Address.URL(), s.etag != "" && s.Cache.Has(s.Cache.Last.Revision)
	if isKnown {
		header.Set("If-None-Match", s.etag)
	}
	snapshot, etag, err := s.download(ctx, from, "", header)
	if errors.Is(err, errNotModified) && isKnown {
		snapshot, etag, err = s.Cache.Last, s.etag, nil
	}
	if err == nil {
		err = s.checkProvenance(ctx, from, path.Base(from.Path), snapshot, signers)
	}
	if err != nil {
		s.etag = ""
		return wire.Snapshot{}, err
	}
	s.etag = etag
	return s.Cache.Advance(snapshot), nil
}

// download takes the SHA-256 that the file must have, if that is known.
func (s *Source) download(ctx context.Context, from *url.URL, hash string, header http.Header) (snapshot wire.Snapshot, etag string, err error) {
	snapshot, err = s.Cache.OneFile(path.Base(from.Path), hash, func() (io.ReadCloser, error) {
		reply, err := s.Web.Do(ctx, http.MethodGet, from, header, nil)
		if err != nil {
			return nil, err
		}
		if reply.StatusCode == http.StatusNotModified {
			return nil, errors.Join(errNotModified, reply.Body.Close())
		}
		etag = reply.Header.Get("ETag")
		return reply.Body, nil
	})
	return snapshot, etag, err
}

func (s *Source) checkProvenance(ctx context.Context, from *url.URL, name string, snapshot wire.Snapshot, signers *verify.Signers) (err error) {
	if signers == nil {
		return nil
	}
	defer func() {
		if err != nil {
			s.Cache.Tidy()
		}
	}()
	if !signers.HasKeyring() {
		return verify.Refuse("outside a registry it can only have a provenance file, and no keyring *.gpg or *.asc is given")
	}
	beside := *from
	beside.Path, beside.RawPath = from.Path+".prov", ""
	reply, err := s.Web.Do(ctx, http.MethodGet, &beside, http.Header{}, nil)
	if wire.IsNotFound(err) {
		return verify.Refuse("%s has no provenance file", name)
	}
	if err != nil {
		return err
	}
	defer func() { _ = reply.Body.Close() }()
	prov, provErr := wire.ReadAtMost(reply.Body, maxProvenanceSize)
	chart, chartErr := blobs.Content(snapshot)
	if err := cmp.Or(provErr, chartErr); err != nil {
		return err
	}
	return signers.CheckProvenance(name, chart, prov)
}
