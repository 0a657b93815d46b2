package sources

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"path"
)

const digestPrefix = "sha256:"

// pollFile downloads one file. If hash is given, it must have that SHA-256.
func (s *Source) pollFile(ctx context.Context, from *url.URL, hash string) (Snapshot, error) {
	a, header := &s.archive, http.Header{}
	if s.options.Chart == "" && a.etag != "" && a.has(a.last.Revision) {
		header.Set("If-None-Match", a.etag)
	}
	snapshot, err := s.oneFile(path.Base(from.Path), hash, func() (io.ReadCloser, error) {
		reply, err := s.web.do(ctx, http.MethodGet, from, header, nil)
		switch {
		case err != nil:
			return nil, err
		case reply.StatusCode == http.StatusNotModified:
			return nil, errors.Join(errNotModified, reply.Body.Close())
		case s.options.Chart == "":
			a.etag = reply.Header.Get("ETag")
		}
		return reply.Body, nil
	})
	switch {
	case s.options.Chart != "":
		return snapshot, err
	case errors.Is(err, errNotModified) && len(header) > 0:
		return a.last, nil
	case err != nil:
		a.etag = ""
		return Snapshot{}, err
	default:
		return a.advance(snapshot), nil
	}
}

var errNotModified = errors.New("the server says that it has not changed")

// oneFile returns a snapshot of one file, which it opens only if no cached file has the hash.
func (s *Source) oneFile(name, hash string, open func() (io.ReadCloser, error)) (Snapshot, error) {
	cache := s.archive.blobs
	if _, err := cache.read(hash); err != nil {
		stream, err := open()
		if err != nil {
			return Snapshot{}, err
		}
		defer func() { _ = stream.Close() }()
		have, size, err := cache.put(io.LimitReader(stream, maxFileSize+1))
		switch {
		case err != nil:
		case size > maxFileSize:
			err = errFileTooLarge
		case hash != "" && hash != have:
			err = errors.New("the download does not match its digest")
		}
		if hash = have; err != nil {
			cache.keepOnly(s.archive.last.Tree)
			return Snapshot{}, err
		}
	}
	if !fs.ValidPath(name) || name == "." {
		name = "file"
	}
	tree := cache.newTree()
	return Snapshot{Revision: digestPrefix + hash, Tree: tree}, tree.add(name, &node{hash: hash})
}
