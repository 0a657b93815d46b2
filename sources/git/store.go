package git

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"sync"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/holdfast-gitops/holdfast/sources/wire"
)

// store is git objects in one file that only grows, with its index in memory.
// Each object follows a storeHeader. It may be read while one goroutine adds to it.
type store struct {
	path string

	mu    sync.RWMutex
	index map[plumbing.Hash]extent
	size  int64
	// file is open while objects are being added.
	file *os.File
}

type storeHeader struct {
	Hash plumbing.Hash
	// Kind is InvalidObject for an object that was too large to keep.
	Kind plumbing.ObjectType
	Size uint32
}

type extent struct {
	offset int64
	size   uint32
	kind   plumbing.ObjectType
}

var headerSize = int64(binary.Size(storeHeader{}))

// openStore indexes the first size bytes of a file.
func openStore(path string, size int64) (*store, error) {
	s := &store{path: path, index: map[plumbing.Hash]extent{}}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	for stream := bufio.NewReader(file); s.size < size; {
		var h storeHeader
		if err := binary.Read(stream, binary.BigEndian, &h); err != nil || h.Size > wire.MaxFileSize {
			return nil, io.ErrUnexpectedEOF
		}
		if _, err := stream.Discard(int(h.Size)); err != nil {
			return nil, err
		}
		s.note(h)
	}
	return s, nil
}

func (s *store) note(h storeHeader) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.index[h.Hash] = extent{offset: s.size + headerSize, size: h.Size, kind: h.Kind}
	s.size += headerSize + int64(h.Size)
}

func (s *store) find(hash plumbing.Hash) (extent, bool) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	e, ok := s.index[hash]
	return e, ok
}

func (s *store) load(hash plumbing.Hash) (plumbing.ObjectType, []byte, error) {
	e, ok := s.find(hash)
	if !ok {
		// It may be one of those whose hash could not be known.
		if e, ok = s.find(plumbing.ZeroHash); !ok {
			return 0, nil, plumbing.ErrObjectNotFound
		}
	}
	if e.kind == plumbing.InvalidObject {
		return 0, nil, wire.ErrFileTooLarge
	}
	file, err := os.Open(s.path)
	if err != nil {
		return 0, nil, err
	}
	content := make([]byte, e.size)
	_, err = file.ReadAt(content, e.offset)
	return e.kind, content, errors.Join(err, file.Close())
}

func (s *store) add(pack io.Reader, limit int64) (err error) {
	if s.file, err = os.OpenFile(s.path, os.O_WRONLY, 0); err != nil {
		return err
	}
	if err = unpack(pack, s, limit); err != nil {
		_ = s.file.Close()
		return err
	}
	return s.file.Close()
}

func (s *store) put(hash plumbing.Hash, kind plumbing.ObjectType, content []byte) error {
	if _, known := s.find(hash); known {
		return nil
	}
	h := storeHeader{Hash: hash, Kind: kind, Size: uint32(len(content))}
	encoded, _ := binary.Append(nil, binary.BigEndian, h) // Its size is fixed.
	_, err := s.file.WriteAt(encoded, s.size)
	if err == nil {
		_, err = s.file.WriteAt(content, s.size+headerSize)
	}
	if err == nil {
		s.note(h)
	}
	return err
}

func (s *store) putLarge(hash plumbing.Hash) error { return s.put(hash, plumbing.InvalidObject, nil) }
