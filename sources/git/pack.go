package git

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"

	"github.com/holdfast-gitops/holdfast/sources/wire"
)

var (
	errBadPack   = errors.New("the server's pack is cut short or damaged")
	errLacksBase = errors.New("the server's pack builds on an object that is not in the cache")
)

// objectSink takes the objects of a pack.
type objectSink interface {
	loader
	put(plumbing.Hash, plumbing.ObjectType, []byte) error
	// putLarge notes an object that is too large to keep. Its hash is zero if that cannot be known.
	putLarge(plumbing.Hash) error
}

// unpacking holds one object in memory at a time, and none over wire.MaxFileSize.
// go-git's own parser inflates whatever it is sent.
type unpacking struct {
	*packfile.Scanner
	sink        objectSink
	size, limit int64
	// hashAt has the zero hash for an object whose hash cannot be known.
	hashAt map[int64]plumbing.Hash
	// early are the deltas that came before their base.
	early     []delta
	earlySize int
}

type delta struct {
	head    *packfile.ObjectHeader
	content []byte
}

func unpack(pack io.Reader, sink objectSink, limit int64) error {
	u := &unpacking{Scanner: packfile.NewScanner(pack), sink: sink, limit: limit, hashAt: map[int64]plumbing.Hash{}}
	_, count, err := u.Header()
	if err != nil {
		return errBadPack
	}
	for range count {
		if err := u.next(); err != nil {
			return err
		}
	}
	for len(u.early) > 0 {
		waiting := u.early
		u.early, u.earlySize = nil, 0
		for _, d := range waiting {
			if err := u.patch(d); err != nil {
				return err
			}
		}
		if len(u.early) == len(waiting) {
			return errLacksBase
		}
	}
	return nil
}

func (u *unpacking) count(size int64) error {
	// Even an empty object takes room in the index.
	if u.size += min(size, u.limit) + 64; size < 0 || u.size > u.limit {
		return fmt.Errorf("the download unpacks to more than the limit of %d MiB", u.limit>>20)
	}
	return nil
}

func (u *unpacking) next() error {
	head, err := u.NextObjectHeader()
	if err != nil {
		return errBadPack
	}
	if err := u.count(head.Length); err != nil {
		return err
	}
	var content bytes.Buffer
	hasher := plumbing.NewHasher(head.Type, head.Length)
	to := &boundedWriter{Writer: hasher, left: head.Length}
	if head.Length <= wire.MaxFileSize {
		content.Grow(int(head.Length))
		to.Writer = io.MultiWriter(hasher, &content)
	}
	if _, _, err := u.NextObject(to); err != nil || to.left != 0 {
		return errBadPack
	}
	switch {
	case head.Length > wire.MaxFileSize && head.Type.IsDelta():
		return u.large(head, plumbing.ZeroHash)
	case head.Length > wire.MaxFileSize:
		return u.large(head, hasher.Sum())
	case head.Type.IsDelta():
		return u.patch(delta{head, content.Bytes()})
	default:
		u.hashAt[head.Offset] = hasher.Sum()
		return u.sink.put(hasher.Sum(), head.Type, content.Bytes())
	}
}

func (u *unpacking) large(head *packfile.ObjectHeader, hash plumbing.Hash) error {
	u.hashAt[head.Offset] = hash
	return u.sink.putLarge(hash)
}

func (u *unpacking) patch(d delta) error {
	baseHash, known := d.head.Reference, true
	if d.head.Type == plumbing.OFSDeltaObject {
		baseHash, known = u.hashAt[d.head.OffsetReference]
	}
	// A delta begins with the sizes of its base and of its result.
	baseSize, n := binary.Uvarint(d.content)
	size, _ := binary.Uvarint(d.content[max(n, 0):])
	if baseSize > wire.MaxFileSize || size > wire.MaxFileSize || known && baseHash.IsZero() {
		return u.large(d.head, plumbing.ZeroHash)
	}
	kind, base, err := u.sink.load(baseHash)
	if !known || err != nil {
		if u.early, u.earlySize = append(u.early, d), u.earlySize+len(d.content); u.earlySize > 2*wire.MaxFileSize {
			return errLacksBase
		}
		return nil
	}
	content, err := packfile.PatchDelta(base, d.content)
	if err != nil {
		return errBadPack
	}
	if err := u.count(int64(len(content))); err != nil {
		return err
	}
	u.hashAt[d.head.Offset] = plumbing.ComputeHash(kind, content)
	return u.sink.put(u.hashAt[d.head.Offset], kind, content)
}

// boundedWriter refuses more than an object's header has announced.
type boundedWriter struct {
	io.Writer
	left int64
}

func (w *boundedWriter) Write(p []byte) (int, error) {
	if w.left -= int64(len(p)); w.left < 0 {
		return 0, errBadPack
	}
	return w.Writer.Write(p)
}
