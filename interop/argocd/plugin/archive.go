package plugin

import (
	"archive/tar"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/holdfast-gitops/holdfast/internal/files"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/render/space"
)

// A request is an archive. Its first file says what to run, and the others are the repository.

type order struct {
	// Dir is the folder within the repository.
	Dir       string
	Variables map[string]string
}

// pack reads through the job, so that every file counts as an input and against the limits on a render.
func pack(j *render.Job, root string, o order) ([]byte, error) {
	var request bytes.Buffer
	archive := tar.NewWriter(&request)
	add := func(header *tar.Header, content []byte) error {
		// A tree does not say which files are programs.
		header.Mode, header.Size = 0o755, int64(len(content))
		err := archive.WriteHeader(header)
		if err == nil {
			_, err = archive.Write(content)
		}
		return err
	}
	encoded, _ := json.Marshal(o) // The type always encodes.
	if err := add(&tar.Header{Name: "order"}, encoded); err != nil {
		return nil, err
	}
	err := j.Walk(root, func(name string, isDir bool) (bool, error) {
		header := &tar.Header{Name: space.Relative(root, name)}
		resolved, _, err := j.Files.Resolve(name)
		var content []byte
		switch {
		case errors.Is(err, files.ErrLinkOutside), errors.Is(err, fs.ErrNotExist):
			return false, nil // It is a link to nothing in the repository.
		case err != nil:
		case isDir:
			header.Typeflag = tar.TypeDir
		case resolved != name:
			header.Typeflag, header.Linkname = tar.TypeSymlink, space.Relative(path.Dir(name), resolved)
		default:
			content, err = j.Files.Read(name)
		}
		return true, cmp.Or(err, add(header, content))
	})
	err = cmp.Or(err, archive.Close())
	return request.Bytes(), err
}

// unpack writes nothing outside the folder.
func unpack(request io.Reader, into string) (o order, err error) {
	root, err := os.OpenRoot(into)
	if err != nil {
		return o, err
	}
	defer func() { _ = root.Close() }()
	archive := tar.NewReader(request)
	if _, err = archive.Next(); err == nil {
		err = json.NewDecoder(archive).Decode(&o)
	}
	if err != nil || !filepath.IsLocal(o.Dir) {
		return o, errors.New("the request is malformed")
	}
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return o, nil
		}
		if err == nil {
			err = create(root, header, archive)
		}
		if err != nil {
			return o, err
		}
	}
}

func create(root *os.Root, header *tar.Header, content io.Reader) error {
	switch header.Typeflag {
	case tar.TypeDir:
		return root.Mkdir(header.Name, 0o755)
	case tar.TypeSymlink:
		return root.Symlink(header.Linkname, header.Name)
	}
	file, err := root.OpenFile(header.Name, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o755)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return cmp.Or(err, file.Close())
}
