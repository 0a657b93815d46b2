package oci

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"path"
	"strings"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/errdef"

	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/sources/blobs"
	"github.com/holdfast-gitops/holdfast/sources/verify"
	"github.com/holdfast-gitops/holdfast/sources/versions"
)

const (
	bundleLayer = "application/vnd.dev.sigstore.bundle"
	// maxSignatures bounds the work for one digest, since whoever may push can add any number.
	maxSignatures = 100
)

// approval is a digest that some signers have signed.
type approval struct {
	digest  string
	signers [sha256.Size]byte
}

// approve calls check unless there are no signers, or it has held for the same before.
func (s *Source) approve(found ocispec.Descriptor, signers *verify.Signers, check func() error) error {
	if signers == nil {
		return nil
	}
	wanted := approval{found.Digest.String(), signers.Digest()}
	if s.verified == wanted {
		return nil
	}
	if err := check(); err != nil {
		s.Cache.Tidy()
		return err
	}
	s.verified = wanted
	return nil
}

// checkChart is content with either kind of signature.
func (s *Source) checkChart(ctx context.Context, r *repository, found ocispec.Descriptor, tag, signedAs string, signers verify.Signers) error {
	if !signers.HasKeyring() {
		return r.checkCosign(ctx, found, signers)
	}
	if signers.HasCosign() && r.checkCosign(ctx, found, signers) == nil {
		return nil
	}
	snapshot, manifest, err := s.fetchChart(ctx, r, found)
	if err != nil {
		return err
	}
	version := versionOf(tag)
	if !versions.IsExact(version) {
		version = manifest.Annotations[ocispec.AnnotationVersion]
	}
	name := prose.Line(cmp.Or(signedAs, path.Base(r.Reference.Repository)+"-"+version+".tgz"), 200)
	layers, err := oneLayer(manifest.Layers, provenanceLayer)
	if err != nil {
		return verify.Refuse("%s has no provenance file", name)
	}
	prov, provErr := r.small(ctx, layers[0])
	chart, chartErr := blobs.Content(snapshot)
	if err := cmp.Or(provErr, chartErr); err != nil {
		return err
	}
	return signers.CheckProvenance(name, chart, prov)
}

// checkCosign looks for one good signature, where cosign 3 puts them and where cosign 2 does.
func (r *repository) checkCosign(ctx context.Context, found ocispec.Descriptor, signers verify.Signers) error {
	if !signers.HasCosign() {
		return verify.Refuse("it would need a signature of cosign, and no key *.pub or identity is given")
	}
	digest := found.Digest.String()
	layers, unread := r.signatureLayers(ctx, found)
	verdict := verify.ErrNoSignature
	for _, layer := range layers[:min(len(layers), maxSignatures)] {
		encoded, err := r.small(ctx, layer)
		switch {
		case err != nil:
			unread = err
			continue
		case strings.HasPrefix(layer.MediaType, bundleLayer):
			err = signers.CheckBundle(digest, encoded)
		default:
			err = signers.CheckLayer(digest, encoded, layer.Annotations)
		}
		if err == nil {
			return nil
		}
		if !errors.Is(err, verify.ErrNoSignature) {
			verdict = err
		}
	}
	return cmp.Or(unread, verify.Refuse("%.19s: %w", digest, verdict))
}

// signatureLayers returns all that it could list, also with an error.
func (r *repository) signatureLayers(ctx context.Context, of ocispec.Descriptor) (layers []ocispec.Descriptor, unread error) {
	tagged, err := r.resolve(ctx, strings.Replace(of.Digest.String(), ":", "-", 1)+".sig")
	if err == nil {
		var manifest ocispec.Manifest
		manifest, err = r.manifest(ctx, tagged)
		layers = manifest.Layers
	}
	if !errors.Is(err, errdef.ErrNotFound) {
		unread = err
	}
	// A registry without the referrers API lists them under a tag, where their type may be missing.
	var referrers []ocispec.Descriptor
	err = r.Referrers(ctx, of, "", func(page []ocispec.Descriptor) error {
		referrers = append(referrers, page...)
		return nil
	})
	unread = cmp.Or(unread, err)
	for _, referrer := range referrers[:min(len(referrers), maxSignatures)] {
		manifest, err := r.manifest(ctx, referrer)
		switch {
		case errors.Is(err, errNoLayers), errors.Is(err, errdef.ErrNotFound):
		case err != nil:
			unread = err
		case strings.HasPrefix(manifest.Layers[0].MediaType, bundleLayer):
			layers = append(layers, manifest.Layers[0])
		}
	}
	return layers, unread
}
