package git

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/holdfast-gitops/holdfast/internal/address"
	"github.com/holdfast-gitops/holdfast/sources/wire"
)

// The programs on a git server.
const (
	uploadPack  = "git-upload-pack"
	receivePack = "git-receive-pack"
)

// askForV2 is passed over by a server that speaks only version 0.
const askForV2 = "version=2"

// link carries the protocol of one of those. go-git's own transports ignore their
// context while they dial, and cannot fetch twice from a server that demands multi_ack.
type link interface {
	// advertise returns the stream that begins with the server's refs.
	advertise(context.Context) (io.ReadCloser, error)
	// ask sends a request of version 2 whose answer has its own end, so that another may follow.
	ask(ctx context.Context, request []byte) (io.ReadCloser, error)
	// exchange sends a last request and returns the answer. It may be called repeatedly.
	exchange(ctx context.Context, request []byte) (io.ReadCloser, error)
	close()
}

// remote is one conversation with a git server.
type remote struct {
	link
	advertisement
	// wanted is a full ref that is of interest beside branches and tags.
	wanted string
}

func (s *Source) dial(ctx context.Context, service string) (r *remote, err error) {
	r = &remote{link: &httpLink{web: s.Web, base: s.Address.URL(), service: service}, wanted: s.Ref}
	if s.Address.Scheme == address.SSH {
		if r.link, err = s.dialSSH(ctx, service); err != nil {
			return nil, err
		}
	}
	stream, err := r.advertise(ctx)
	if err == nil {
		r.advertisement, err = readAdvertisement(stream, s.Ref)
		err = errors.Join(err, stream.Close())
	}
	if err != nil {
		r.close()
		return nil, err
	}
	return r, nil
}

// list adds the refs that begin so. Version 0 has listed all of its own accord.
func (r *remote) list(ctx context.Context, prefixes ...string) error {
	if !r.isV2 {
		return nil
	}
	answer, err := r.ask(ctx, encodeListing(prefixes))
	if err != nil {
		return err
	}
	return errors.Join(r.readListing(answer, r.wanted), answer.Close())
}

// download passes receive a pack with the snapshot at want, without history.
// Given a commit that the caller has, the pack is thin: it leaves out all that
// the two snapshots share, whether or not one descends from the other.
func (r *remote) download(ctx context.Context, want, have plumbing.Hash, receive func(io.Reader) error) error {
	err := r.fetch(ctx, request{wants: []plumbing.Hash{want}, have: have, depth: 1, thin: true}, receive)
	// Some servers give out a commit that no ref points at only as part of the history. Each says so in other words.
	_, isRefused := errors.AsType[refusal](err)
	if !isRefused || ctx.Err() != nil || slices.Contains(r.refs.tips(), want) {
		return err
	}
	if !have.IsZero() {
		return errNoSuchCommit
	}
	if err := r.list(ctx, branchPrefix, tagPrefix); err != nil {
		return err
	}
	return r.fetch(ctx, request{wants: r.refs.tips()}, receive)
}

// refusal is an answer to a fetch that has no pack.
type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

func (r *remote) fetch(ctx context.Context, wanted request, receive func(io.Reader) error) error {
	answer, err := r.exchange(ctx, r.encode(wanted))
	if wire.IsRefusal(err) {
		return refusal{err}
	}
	if err != nil {
		return err
	}
	defer func() { _ = answer.Close() }()
	pack, err := packIn(answer)
	if err != nil {
		return refusal{err}
	}
	watched := &watchedReader{Reader: pack}
	if err = receive(watched); err != nil && watched.err != nil {
		return watched.err
	}
	return err
}

// fetchCommits returns commits and tags, and as little else as the server allows.
func (r *remote) fetchCommits(ctx context.Context, wanted request) (inMemory, error) {
	fetched := inMemory{}
	wanted.commitsOnly = true
	err := r.fetch(ctx, wanted, func(pack io.Reader) error { return unpack(pack, onlyCommits{fetched}, maxHistoryBytes) })
	if errors.Is(err, errPastCommits) {
		return fetched, nil
	}
	return fetched, err
}

var errPastCommits = errors.New("the rest of the pack is not needed")

// onlyCommits ends a download after its commits and tags, which come first, if the server has no filter.
type onlyCommits struct{ inMemory }

func (c onlyCommits) put(hash plumbing.Hash, kind plumbing.ObjectType, content []byte) error {
	if kind == plumbing.TreeObject || kind == plumbing.BlobObject {
		return errPastCommits
	}
	return c.inMemory.put(hash, kind, content)
}

// watchedReader keeps the cause that go-git's pack scanner would reword.
type watchedReader struct {
	io.Reader
	err error
}

func (w *watchedReader) Read(p []byte) (int, error) {
	n, err := w.Reader.Read(p)
	if err != nil && err != io.EOF {
		w.err = err
	}
	return n, err
}
