// Image packs Holdfast's binaries into an image for several architectures, with no container tool.
// It pushes that to a registry, or writes an OCI archive. make image runs it.
package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"encoding/pem"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"log"
	"os"
	"strings"
	"testing/fstest"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	specs "github.com/opencontainers/image-spec/specs-go/v1"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

func main() {
	log.SetFlags(0)
	reference := flag.String("push", "", "the image's name, with its registry and tag")
	archive := flag.String("archive", "", "the file to write if there is none")
	version := flag.String("version", "devel", "the version of the binaries")
	flag.Parse()
	index, err := indexOf(flag.Args(), *version)
	if err != nil {
		log.Fatal(err)
	}
	if *reference == "" {
		err = writeArchive(*archive, index, *version)
	} else {
		*archive, err = push(*reference, index)
	}
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(*archive)
}

// indexOf takes arguments of the form ARCHITECTURE=BINARY.
func indexOf(binaries []string, version string) (v1.ImageIndex, error) {
	index := mutate.IndexMediaType(empty.Index, types.OCIImageIndex)
	for _, arg := range binaries {
		architecture, file, _ := strings.Cut(arg, "=")
		image, err := imageOf(architecture, file, version)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", arg, err)
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: architecture}}})
	}
	return index, nil
}

// imageOf gives what the Dockerfile does. It has no time in it, so the same binary gives the same digest.
func imageOf(architecture, file, version string) (v1.Image, error) {
	binary, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	image, err := mutate.ConfigFile(mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON), &v1.ConfigFile{
		OS: "linux", Architecture: architecture, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{User: "65532:65532", Entrypoint: []string{"/holdfast"}, Labels: map[string]string{specs.AnnotationVersion: version}},
	})
	roots, rootsErr := layerOf(fstest.MapFS{"etc/ssl/certs/ca-certificates.crt": {Data: certificates(), Mode: 0o444}})
	program, programErr := layerOf(fstest.MapFS{"holdfast": {Data: binary, Mode: 0o555}})
	if err := errors.Join(err, rootsErr, programErr); err != nil {
		return nil, err
	}
	return mutate.AppendLayers(image, roots, program)
}

// certificates returns Mozilla's roots, less those that it trusts only in part, which a file cannot say.
func certificates() (all []byte) {
	for root := range bundle.Roots() {
		if root.Constraint == nil {
			all = append(all, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return all
}

func layerOf(files fs.FS) (v1.Layer, error) {
	var content bytes.Buffer
	if err := writeTar(&content, files); err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(content.Bytes())), nil }
	return tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer), tarball.WithCompressionLevel(gzip.DefaultCompression), tarball.WithCompressedCaching)
}

func writeTar(to io.Writer, files fs.FS) error {
	w := tar.NewWriter(to)
	return errors.Join(w.AddFS(files), w.Close())
}

// push logs in with the Docker configuration, which cosign login and crane write too, and returns the image's name with its digest.
func push(reference string, index v1.ImageIndex) (string, error) {
	tag, err := name.NewTag(reference, name.StrictValidation)
	if err != nil {
		return "", fmt.Errorf("IMAGE must be REGISTRY/NAME:TAG: %w", err)
	}
	if err := remote.WriteIndex(tag, index, remote.WithContext(context.Background()), remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
		return "", err
	}
	digest, err := index.Digest()
	return tag.Context().Digest(digest.String()).String(), err
}

func writeArchive(file string, index v1.ImageIndex, version string) error {
	dir, err := os.MkdirTemp("", "holdfast-image-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	path, err := layout.Write(dir, empty.Index)
	if err != nil {
		return err
	}
	// containerd names what it imports by the second.
	names := map[string]string{specs.AnnotationRefName: version, "io.containerd.image.name": "localhost/holdfast:" + version}
	if err := path.AppendIndex(index, layout.WithAnnotations(names)); err != nil {
		return err
	}
	out, err := os.Create(file)
	if err != nil {
		return err
	}
	return errors.Join(writeTar(out, os.DirFS(dir)), out.Close())
}
