package sources

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/content"
	orasremote "oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/credentials"

	"github.com/holdfast-gitops/holdfast/internal/below/address"
)

const (
	maxManifestSize = 4 << 20
	chartLayer      = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"
)

// registry is one repository in an OCI registry.
type registry struct {
	*orasremote.Repository
	loopback bool
}

func (s *Source) openRegistry(at address.Address) (*registry, error) {
	repository, err := orasremote.NewRepository(at.Host + at.Path)
	if err != nil {
		return nil, errors.New("it is not a valid OCI reference, such as oci://registry.example.com/team/app")
	}
	client := &auth.Client{Client: s.web.client(), Cache: s.web.tokens}
	if at.SameOrigin(s.address) {
		client.Credential = s.registryCredential
	}
	repository.Client = client
	return &registry{Repository: repository, loopback: at.IsLoopback()}, nil
}

func (s *Source) registryCredential(ctx context.Context, host string) (auth.Credential, error) {
	var store credentials.Store
	var err error
	switch c := s.web.credentials; {
	case c.has(keyUsername) || c.has(keyToken):
		return auth.Credential{Username: c.get(keyUsername), Password: c.get(keyPassword), AccessToken: c.get(keyToken)}, nil
	case c.has(keyDocker):
		store, err = credentials.NewMemoryStoreFromDockerConfig([]byte(c.get(keyDocker)))
	case s.options.Ambient:
		if store, err = credentials.NewStoreFromDocker(credentials.StoreOptions{}); err != nil {
			return auth.EmptyCredential, nil //nolint:nilerr // A pod has no home folder.
		}
	default:
		return auth.EmptyCredential, nil
	}
	if err != nil {
		return auth.EmptyCredential, fmt.Errorf("%s is not a Docker configuration", keyDocker)
	}
	// Docker Hub goes by several names.
	for _, name := range []string{host, credentials.ServerAddressFromHostname(host), s.address.Host} {
		if found, err := store.Get(ctx, name); err == nil && found != auth.EmptyCredential {
			return found, nil
		}
	}
	return auth.EmptyCredential, nil
}

// try falls back to plain HTTP on loopback, as Docker does.
func (r *registry) try(call func() error) error {
	err := call()
	if r.loopback && errors.Is(err, http.ErrSchemeMismatch) {
		r.PlainHTTP = true
		return call()
	}
	return err
}

func (r *registry) tags(ctx context.Context) (tags []string, err error) {
	err = r.try(func() error {
		return r.Tags(ctx, "", func(page []string) error {
			tags = append(tags, page...)
			return nil
		})
	})
	return tags, err
}

func (r *registry) resolve(ctx context.Context, reference string) (found ocispec.Descriptor, err error) {
	err = r.try(func() error {
		found, err = r.Resolve(ctx, reference)
		return err
	})
	return found, err
}

func (r *registry) layers(ctx context.Context, of ocispec.Descriptor) ([]ocispec.Descriptor, error) {
	if of.Size > maxManifestSize {
		return nil, errors.New("its manifest is too large")
	}
	encoded, err := content.FetchAll(ctx, r, of)
	if err != nil {
		return nil, err
	}
	var manifest ocispec.Manifest
	if json.Unmarshal(encoded, &manifest) != nil || len(manifest.Layers) == 0 {
		return nil, errors.New("it has no layers; an index of several manifests cannot be read")
	}
	for _, layer := range manifest.Layers {
		if layer.Digest.Validate() != nil {
			return nil, errors.New("a layer has no valid digest")
		}
	}
	return manifest.Layers, nil
}

// pollRegistryChart takes a tag or digest in the URL before the version.
func (s *Source) pollRegistryChart(ctx context.Context, at address.Address, version string) (Snapshot, error) {
	r, err := s.openRegistry(at)
	if err != nil {
		return Snapshot{}, err
	}
	tag := r.Reference.Reference
	if tag == "" {
		if tag, err = r.chartTag(ctx, version); err != nil {
			return Snapshot{}, err
		}
	}
	manifest, err := r.resolve(ctx, tag)
	if err != nil || s.archive.has(manifest.Digest.String()) {
		return s.archive.last, err
	}
	layers, err := r.layers(ctx, manifest)
	i := slices.IndexFunc(layers, func(l ocispec.Descriptor) bool {
		return l.MediaType == chartLayer || l.MediaType == "application/tar+gzip"
	})
	if err != nil {
		return Snapshot{}, err
	} else if i < 0 {
		return Snapshot{}, errors.New("it is not a Helm chart")
	}
	snapshot, err := s.oneFile("chart.tgz", layers[i].Digest.Encoded(), func() (io.ReadCloser, error) { return r.Fetch(ctx, layers[i]) })
	if err != nil {
		return Snapshot{}, err
	}
	if snapshot.Revision = manifest.Digest.String(); !strings.HasPrefix(tag, digestPrefix) {
		snapshot.Version = strings.ReplaceAll(tag, "_", "+")
	}
	return s.archive.advance(snapshot), nil
}

// chartTag writes "+" as "_", since a tag cannot have one.
func (r *registry) chartTag(ctx context.Context, version string) (string, error) {
	if _, err := parseTag(version); err != nil && !strings.HasPrefix(version, digestPrefix) {
		tags, err := r.tags(ctx)
		for i := range tags {
			tags[i] = strings.ReplaceAll(tags[i], "_", "+")
		}
		if err == nil {
			version, err = chartVersion(tags, version)
		}
		if err != nil {
			return "", err
		}
	}
	return strings.ReplaceAll(version, "+", "_"), nil
}
