package sources

import (
	"context"
	"errors"
	"io"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/holdfast-gitops/holdfast/internal/below/address"
)

// gitSource is what a Source remembers of a git repository.
type gitSource struct {
	// head is the full name of the default branch, if the server has said it.
	head    string
	cache   cache
	modules *modules
	last    *gitTree
	// ref is the full name that the last poll chose.
	ref     string
	history history
}

// The programs on a git server.
const (
	uploadPack  = "git-upload-pack"
	receivePack = "git-receive-pack"
)

// link carries the protocol of one of those. go-git's own transports ignore their
// context while they dial, and cannot fetch twice from a server that demands multi_ack.
type link interface {
	// advertise returns the stream that begins with the server's refs.
	advertise(context.Context) (io.ReadCloser, error)
	// exchange sends a request and returns the answer. It may be called repeatedly.
	exchange(ctx context.Context, request []byte) (io.ReadCloser, error)
	close()
}

// remote is one conversation with a git server.
type remote struct {
	link
	advertisement
}

func (s *Source) pollGit(ctx context.Context) (Snapshot, error) {
	poll := s.pollRemote
	if s.address.IsLocal() {
		poll = s.pollLocal
	}
	tree, err := poll(ctx)
	if err != nil {
		return Snapshot{}, err
	}
	if tree != s.git.last {
		tree.modules, s.git.last = s.git.modules, tree
		s.git.modules.keepOnly(tree)
	}
	s.git.modules.rotate(s.web.credentials)
	return Snapshot{Revision: tree.commit.String(), Time: tree.time, Tree: tree}, nil
}

// DefaultBranch returns the full name of the branch that HEAD was at the last poll, if that is
// known. It is for the agent, and is no part of the stable API.
func (s *Source) DefaultBranch() string { return s.git.head }

func (s *Source) pollRemote(ctx context.Context) (*gitTree, error) {
	// A commit cannot move.
	if ref := s.options.Ref; plumbing.IsHash(ref) && s.git.last.isIntact(plumbing.NewHash(ref)) {
		return s.git.last, nil
	}
	r, err := s.dial(ctx, uploadPack)
	if err != nil {
		return nil, err
	}
	defer r.close()
	s.git.head = r.head()
	var tip plumbing.Hash
	if s.git.ref, tip, err = r.refs.resolve(s.options.Ref); err != nil {
		return nil, err
	}
	if s.git.last.isIntact(tip) {
		return s.git.last, nil
	}
	return s.git.cache.fetch(ctx, r, tip)
}

func (s *Source) dial(ctx context.Context, service string) (r *remote, err error) {
	r = &remote{link: &httpLink{web: s.web, base: s.address.URL(), service: service}}
	if s.address.Scheme == address.SSH {
		if r.link, err = s.dialSSH(ctx, service); err != nil {
			return nil, err
		}
	}
	stream, err := r.advertise(ctx)
	if err == nil {
		r.advertisement, err = readAdvertisement(stream, s.options.Ref)
		err = errors.Join(err, stream.Close())
	}
	if err != nil {
		r.close()
		return nil, err
	}
	return r, nil
}

// download passes receive a pack with the snapshot at want, without history.
// Given a commit that the caller has, the pack is thin: it leaves out all that
// the two snapshots share, whether or not one descends from the other.
func (r *remote) download(ctx context.Context, want, have plumbing.Hash, receive func(io.Reader) error) error {
	err := r.fetch(ctx, request{wants: []plumbing.Hash{want}, have: have, depth: 1, thin: true}, receive)
	// Some servers give out a commit that no ref points at only as part of the history.
	if tips := r.refs.tips(); errors.Is(err, errNotOurRef) && have.IsZero() && len(tips) > 0 {
		return r.fetch(ctx, request{wants: tips}, receive)
	}
	return err
}

func (r *remote) fetch(ctx context.Context, wanted request, receive func(io.Reader) error) error {
	answer, err := r.exchange(ctx, wanted.encode(r.capabilities))
	if err != nil {
		return err
	}
	defer func() { _ = answer.Close() }()
	pack, err := packIn(answer)
	if err != nil {
		return err
	}
	watched := &watchedReader{Reader: pack}
	if err = receive(watched); err != nil && watched.err != nil {
		return watched.err
	}
	return err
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
