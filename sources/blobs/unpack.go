package blobs

import (
	"archive/tar"
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/content"
)

const (
	maxEntries    = 200_000
	maxNameLength = 1024
)

// Unpacker builds a tree from layers, later ones winning.
type Unpacker struct {
	tree        *Tree
	limit, size int64
	entries     int
}

// NewUnpacker takes the most that all layers may unpack to.
func (c *Cache) NewUnpacker(limit int64) *Unpacker {
	return &Unpacker{tree: c.blobs.newTree(), limit: limit}
}

// Tree returns what has been unpacked.
func (u *Unpacker) Tree() *Tree { return u.tree }

// AddLayer holds the stream against the layer's digest.
func (u *Unpacker) AddLayer(layer ocispec.Descriptor, stream io.Reader) (err error) {
	verified := content.NewVerifyReader(stream, layer)
	buffered := bufio.NewReader(verified)
	start, _ := buffered.Peek(262)
	isGzip := bytes.HasPrefix(start, []byte("\x1f\x8b"))
	// oras pushes a single file as it is, under a title and with the type of a tar.
	switch title := layer.Annotations[ocispec.AnnotationTitle]; {
	case title != "" && !isGzip && !bytes.HasSuffix(start, []byte("ustar")) && !strings.HasSuffix(layer.MediaType, "zstd"):
		err = u.add(&tar.Header{Name: title, Typeflag: tar.TypeReg, Size: layer.Size}, buffered)
	case strings.Contains(layer.MediaType, "tar") && !strings.HasSuffix(layer.MediaType, "zstd"):
		err = u.addArchive(buffered, isGzip)
	default:
		err = fmt.Errorf("a layer has the type %.100q, and only tar and tar+gzip can be read", layer.MediaType)
	}
	if err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, verified)
	return cmp.Or(err, verified.Verify())
}

func (u *Unpacker) addArchive(stream io.Reader, isGzip bool) (err error) {
	if isGzip {
		if stream, err = gzip.NewReader(stream); err != nil {
			return err
		}
	}
	for archive := tar.NewReader(stream); ; {
		entry, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil && entry.Typeflag != tar.TypeXGlobalHeader {
			err = u.add(entry, archive)
		}
		if err != nil {
			return err
		}
	}
}

func (u *Unpacker) add(entry *tar.Header, data io.Reader) (err error) {
	name := path.Clean(entry.Name)
	u.entries, u.size = u.entries+1+strings.Count(name, "/")/8, u.size+min(entry.Size, u.limit+1)
	switch {
	case !fs.ValidPath(name) || len(name) > maxNameLength || len(entry.Linkname) > maxNameLength:
		return fmt.Errorf("the name %.100q leaves the artifact's root, or is not valid", entry.Name)
	case strings.HasPrefix(path.Base(name), ".wh."):
		return fmt.Errorf("a layer deletes %.100q, as only those of images do", entry.Name)
	case u.size > u.limit || u.entries > maxEntries:
		return fmt.Errorf("it unpacks to more than the limit of %d MiB or %d files", u.limit>>20, maxEntries)
	}
	n := &node{}
	switch entry.Typeflag {
	case tar.TypeDir:
		n = newFolder()
	case tar.TypeReg, tar.TypeGNUSparse:
		n.hash, n.size, err = u.tree.blobs.put(data)
	case tar.TypeSymlink:
		n.mode = fs.ModeSymlink
		n.hash, n.size, err = u.tree.blobs.put(strings.NewReader(entry.Linkname))
	case tar.TypeLink:
		if n, err = u.tree.find(path.Clean(entry.Linkname)); err != nil || n.mode.IsDir() {
			err = fmt.Errorf("%.100q is a hard link to no file of the artifact", entry.Name)
		}
	default:
		n.mode = fs.ModeIrregular
	}
	if err != nil {
		return err
	}
	return u.tree.add(name, n)
}
