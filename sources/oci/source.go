// Package oci reads artifacts and charts from OCI registries.
package oci

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/holdfast-gitops/holdfast/internal/address"
	"github.com/holdfast-gitops/holdfast/sources/blobs"
	"github.com/holdfast-gitops/holdfast/sources/verify"
	"github.com/holdfast-gitops/holdfast/sources/versions"
	"github.com/holdfast-gitops/holdfast/sources/wire"
)

const provenanceLayer = "application/vnd.cncf.helm.chart.provenance.v1.prov"

var chartLayers = []string{"application/vnd.cncf.helm.chart.content.v1.tar+gzip", "application/tar+gzip"}

// Registry says how one is read.
type Registry struct {
	// IsPlain has it reached without TLS.
	IsPlain bool
	// TagFilter is a regular expression. A range counts only the tags in which it is found.
	TagFilter string
}

// Source polls within a conversation of its Endpoint. With signers, it reads only what they have signed.
type Source struct {
	*wire.Endpoint
	Cache    *blobs.Cache
	Registry Registry
	// verified is the last signature that held, which an idle poll need not fetch again.
	verified approval
}

// PollArtifact takes the media type of the one layer to read, or "*" for the first, or "" for all.
func (s *Source) PollArtifact(ctx context.Context, ref, layer string, signers *verify.Signers) (wire.Snapshot, error) {
	r, err := s.open(s.Address)
	if err != nil {
		return wire.Snapshot{}, err
	}
	found, _, err := r.find(ctx, cmp.Or(ref, r.Reference.Reference, "latest"))
	if err == nil {
		err = s.approve(found, signers, func() error { return r.checkCosign(ctx, found, *signers) })
	}
	if err != nil || s.Cache.Has(found.Digest.String()) {
		return s.Cache.Last, err
	}
	manifest, err := r.manifest(ctx, found)
	layers := manifest.Layers
	if err == nil && layer != "" {
		layers, err = oneLayer(layers, layer)
	}
	unpacker := s.Cache.NewUnpacker(s.MaxDownload)
	for i := 0; err == nil && i < len(layers); i++ {
		err = r.unpack(ctx, layers[i], unpacker)
	}
	if err != nil {
		s.Cache.Tidy()
		return wire.Snapshot{}, err
	}
	return s.Cache.Advance(wire.Snapshot{Revision: found.Digest.String(), Tree: unpacker.Tree()}), nil
}

// find takes a tag, a digest or a range.
func (r *repository) find(ctx context.Context, ref string) (found ocispec.Descriptor, tag string, err error) {
	if constraint, isRange := strings.CutPrefix(ref, versions.RangePrefix); isRange {
		tags, err := r.versions(ctx)
		if err == nil {
			tags, err = versions.Highest(tags, constraint)
		}
		if err != nil {
			return found, "", err
		}
		ref = tagOf(tags[0])
	}
	if revision, isLoose := strings.CutPrefix(ref, versions.RevisionPrefix); isLoose {
		tags, err := r.versions(ctx)
		if err != nil {
			return found, "", err
		}
		ref = tagOf(versions.OfRevision(tags, revision))
	}
	found, err = r.resolve(ctx, ref)
	return found, ref, err
}

// tagOf writes "+" as "_", since a tag cannot have one.
func tagOf(version string) string { return strings.ReplaceAll(version, "+", "_") }

func versionOf(tag string) string { return strings.ReplaceAll(tag, "_", "+") }

func (r *repository) versions(ctx context.Context) ([]string, error) {
	tags, err := r.tags(ctx)
	tags = slices.DeleteFunc(tags, func(tag string) bool { return !r.filter.MatchString(tag) })
	for i := range tags {
		tags[i] = versionOf(tags[i])
	}
	return tags, err
}

func oneLayer(layers []ocispec.Descriptor, mediaType string) ([]ocispec.Descriptor, error) {
	for i, layer := range layers {
		if mediaType == "*" || layer.MediaType == mediaType {
			return layers[i : i+1], nil
		}
	}
	return nil, fmt.Errorf("it has no layer of the type %.100q", mediaType)
}

func (r *repository) unpack(ctx context.Context, layer ocispec.Descriptor, into *blobs.Unpacker) error {
	stream, err := r.Fetch(ctx, layer)
	if err != nil {
		return err
	}
	defer func() { _ = stream.Close() }()
	return into.AddLayer(layer, stream)
}

// PollChart takes a tag or digest in the URL before the version. A version that begins with semver: is chosen as for an artifact.
// signedAs is the file that a provenance must name, or "" for the one that the URL implies.
func (s *Source) PollChart(ctx context.Context, at address.Address, version, signedAs string, signers *verify.Signers) (wire.Snapshot, error) {
	r, err := s.open(at)
	if err != nil {
		return wire.Snapshot{}, err
	}
	ref, err := r.chartRef(ctx, version)
	if err != nil {
		return wire.Snapshot{}, err
	}
	found, tag, err := r.find(ctx, ref)
	if err == nil {
		err = s.approve(found, signers, func() error { return s.checkChart(ctx, r, found, tag, signedAs, *signers) })
	}
	if err != nil || s.Cache.Has(found.Digest.String()) {
		return s.Cache.Last, err
	}
	snapshot, _, err := s.fetchChart(ctx, r, found)
	if err != nil {
		return wire.Snapshot{}, err
	}
	snapshot.Revision = found.Digest.String()
	if !strings.HasPrefix(tag, blobs.DigestPrefix) {
		snapshot.Version = versionOf(tag)
	}
	return s.Cache.Advance(snapshot), nil
}

func (r *repository) chartRef(ctx context.Context, version string) (string, error) {
	switch {
	case r.Reference.Reference != "":
		return r.Reference.Reference, nil
	case strings.HasPrefix(version, versions.RangePrefix):
		return version, nil
	case versions.IsExact(version), strings.HasPrefix(version, blobs.DigestPrefix):
		return tagOf(version), nil
	}
	all, err := r.versions(ctx)
	if err != nil {
		return "", err
	}
	version, err = versions.OfRegistry(all, version)
	return tagOf(version), err
}

func (s *Source) fetchChart(ctx context.Context, r *repository, found ocispec.Descriptor) (wire.Snapshot, ocispec.Manifest, error) {
	manifest, err := r.manifest(ctx, found)
	if err != nil {
		return wire.Snapshot{}, manifest, err
	}
	i := slices.IndexFunc(manifest.Layers, func(l ocispec.Descriptor) bool { return slices.Contains(chartLayers, l.MediaType) })
	if i < 0 {
		return wire.Snapshot{}, manifest, errors.New("it is not a Helm chart")
	}
	layer := manifest.Layers[i]
	snapshot, err := s.Cache.OneFile("chart.tgz", layer.Digest.Encoded(), func() (io.ReadCloser, error) { return r.Fetch(ctx, layer) })
	return snapshot, manifest, err
}
