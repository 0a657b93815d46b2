package oci

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/content"
	orasremote "oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/credentials"

	"github.com/holdfast-gitops/holdfast/internal/address"
	"github.com/holdfast-gitops/holdfast/sources/wire"
)

const maxManifestSize = 4 << 20

// dockerHub has its names. kubectl writes https://index.docker.io/v1/, of which oras keeps the host.
var dockerHub = []string{"index.docker.io", "docker.io", "registry-1.docker.io"}

// repository is one in an OCI registry.
type repository struct {
	*orasremote.Repository
	loopback bool
	filter   *regexp.Regexp
}

func (s *Source) open(at address.Address) (*repository, error) {
	remote, err := orasremote.NewRepository(at.Host + at.Path)
	if err != nil {
		return nil, errors.New("it is not a valid OCI reference, such as oci://registry.example.com/team/app")
	}
	filter, err := regexp.Compile(s.Registry.TagFilter)
	if err != nil {
		return nil, fmt.Errorf("the filter of its tags: %w", err)
	}
	client := &auth.Client{Client: s.Web.Client(), Cache: s.Web.Tokens, Header: wire.AsStored()}
	if at.SameOrigin(s.Address) {
		client.Credential = s.credential
		remote.PlainHTTP = s.Registry.IsPlain || s.Web.Credentials().Get(wire.KeyPlainHTTP) == "true"
	}
	remote.Client = client
	return &repository{Repository: remote, loopback: at.IsLoopback(), filter: filter}, nil
}

func (s *Source) credential(ctx context.Context, host string) (auth.Credential, error) {
	var store credentials.Store
	var err error
	switch c := s.Web.Credentials(); {
	case c.Has(wire.KeyUsername) || c.Has(wire.KeyToken):
		return auth.Credential{Username: c.Get(wire.KeyUsername), Password: c.Get(wire.KeyPassword), AccessToken: c.Get(wire.KeyToken)}, nil
	case c.Has(wire.KeyDocker):
		store, err = credentials.NewMemoryStoreFromDockerConfig([]byte(c.Get(wire.KeyDocker)))
	case s.Ambient:
		if store, err = credentials.NewStoreFromDocker(credentials.StoreOptions{}); err != nil {
			return auth.EmptyCredential, nil //nolint:nilerr // A pod has no home folder.
		}
	default:
		return auth.EmptyCredential, nil
	}
	if err != nil {
		return auth.EmptyCredential, fmt.Errorf("%s is not a Docker configuration", wire.KeyDocker)
	}
	names := []string{host, credentials.ServerAddressFromHostname(host), s.Address.Host}
	if slices.Contains(dockerHub, host) {
		names = append(names, dockerHub...)
	}
	for _, name := range names {
		if found, err := store.Get(ctx, name); err == nil && found != auth.EmptyCredential {
			return found, nil
		}
	}
	return auth.EmptyCredential, nil
}

// try falls back to plain HTTP on loopback, as Docker does.
func (r *repository) try(call func() error) error {
	err := call()
	if r.loopback && errors.Is(err, http.ErrSchemeMismatch) {
		r.PlainHTTP = true
		return call()
	}
	return err
}

func (r *repository) tags(ctx context.Context) (tags []string, err error) {
	err = r.try(func() error {
		return r.Tags(ctx, "", func(page []string) error {
			tags = append(tags, page...)
			return nil
		})
	})
	return tags, err
}

func (r *repository) resolve(ctx context.Context, reference string) (found ocispec.Descriptor, err error) {
	err = r.try(func() error {
		found, err = r.Resolve(ctx, reference)
		return err
	})
	return found, err
}

// small returns something that is needed whole, held against its digest.
func (r *repository) small(ctx context.Context, of ocispec.Descriptor) ([]byte, error) {
	if of.Size > maxManifestSize {
		return nil, errors.New("a manifest or a signature is too large")
	}
	return content.FetchAll(ctx, r, of)
}

var errNoLayers = errors.New("it has no layers; an index of several manifests cannot be read")

func (r *repository) manifest(ctx context.Context, of ocispec.Descriptor) (manifest ocispec.Manifest, err error) {
	encoded, err := r.small(ctx, of)
	if err != nil {
		return manifest, err
	}
	if json.Unmarshal(encoded, &manifest) != nil || len(manifest.Layers) == 0 {
		return manifest, errNoLayers
	}
	for _, layer := range manifest.Layers {
		if layer.Digest.Validate() != nil {
			return manifest, errors.New("a layer has no valid digest")
		}
	}
	return manifest, nil
}
