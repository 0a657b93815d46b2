package sources

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/pktline"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/sideband"
	"github.com/go-git/go-git/v5/plumbing/transport"
	githttp "github.com/go-git/go-git/v5/plumbing/transport/http"
)

func (s *Source) pollRemote(ctx context.Context) (*gitTree, error) {
	remote, err := dial(ctx, s.options)
	if err != nil {
		return nil, explain(err)
	}
	defer func() { _ = remote.session.Close() }()
	tip, err := remote.refs().resolve(s.options.Ref)
	if err != nil {
		return nil, err
	}
	if s.last.isIntact(tip) {
		return s.last, nil
	}
	tree, err := s.cache.fetch(ctx, remote, tip)
	return tree, explain(err)
}

// remote is one conversation with a git server.
type remote struct {
	session    transport.UploadPackSession
	advertised *packp.AdvRefs
}

func dial(ctx context.Context, options Options) (*remote, error) {
	endpoint, auth, err := parseEndpoint(options.URL)
	if err != nil {
		return nil, err
	}
	if options.Credentials != nil {
		credentials, err := options.Credentials(ctx)
		if err != nil {
			return nil, err
		}
		auth = credentials.auth
	}
	session, err := githttp.DefaultClient.NewUploadPackSession(endpoint, auth)
	if err != nil {
		return nil, err
	}
	advertised, err := session.AdvertisedReferencesContext(ctx)
	if err != nil {
		return nil, errors.Join(err, session.Close())
	}
	return &remote{session: session, advertised: advertised}, nil
}

// parseEndpoint takes the credentials out of the URL, where errors would quote them.
func parseEndpoint(address string) (*transport.Endpoint, transport.AuthMethod, error) {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" {
		return nil, nil, errors.New("it is not a valid URL (percent-encode any special characters in a password)")
	}
	var auth transport.AuthMethod
	if u.User != nil {
		password, _ := u.User.Password()
		auth = &githttp.BasicAuth{Username: u.User.Username(), Password: password}
	}
	u.User, u.Path, u.RawPath = nil, strings.TrimRight(u.Path, "/"), ""
	endpoint, err := transport.NewEndpoint(u.String())
	return endpoint, auth, err
}

func (r *remote) refs() refs {
	all := refs(r.advertised.References)
	if r.advertised.Head != nil {
		all["HEAD"] = *r.advertised.Head
	}
	return all
}

// download passes receive a pack with the snapshot at want, without history.
// Given a commit that the caller has, the pack is thin: it leaves out all that
// the two snapshots share, whether or not one descends from the other.
func (r *remote) download(ctx context.Context, want, have plumbing.Hash, receive func(io.Reader) error) error {
	request, err := r.request(want, have)
	if err != nil {
		return err
	}
	response, err := r.session.UploadPack(ctx, request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Close() }()
	switch {
	case request.Capabilities.Supports(capability.Sideband64k):
		return receive(sideband.NewDemuxer(sideband.Sideband64k, response))
	case request.Capabilities.Supports(capability.Sideband):
		return receive(sideband.NewDemuxer(sideband.Sideband, response))
	default:
		return receive(response)
	}
}

func (r *remote) request(want, have plumbing.Hash) (*packp.UploadPackRequest, error) {
	request := packp.NewUploadPackRequestFromCapabilities(r.advertised.Capabilities)
	request.Wants = []plumbing.Hash{want}
	if !r.advertised.Capabilities.Supports(capability.Shallow) {
		return request, nil
	}
	request.Depth = packp.DepthCommits(1)
	err := request.Capabilities.Set(capability.Shallow)
	if have.IsZero() {
		return request, err
	}
	request.Haves, request.Shallows = []plumbing.Hash{have}, []plumbing.Hash{have}
	// go-git hides thin-pack from the advertisement. Git skips the files of a
	// shallow "have" only when it is set, and a server without it ignores it.
	return request, errors.Join(err, request.Capabilities.Set(capability.ThinPack))
}

// explain replaces go-git's errors, which can hold whole response bodies, by
// their cause.
func explain(err error) error {
	if unexpected, ok := errors.AsType[*plumbing.UnexpectedError](err); ok {
		err = unexpected.Err
	}
	if reply, ok := errors.AsType[*githttp.Err](err); ok {
		return fmt.Errorf("the server answered %d %s", reply.StatusCode(), http.StatusText(reply.StatusCode()))
	}
	_, garbled := errors.AsType[*packp.ErrUnexpectedData](err)
	switch {
	case errors.Is(err, transport.ErrAuthenticationRequired):
		return errors.New("the server wants credentials, or refused those given (401)")
	case errors.Is(err, transport.ErrAuthorizationFailed):
		return errors.New("the server denied access (403)")
	case errors.Is(err, transport.ErrRepositoryNotFound):
		return errors.New("repository not found (404)")
	case errors.Is(err, transport.ErrEmptyRemoteRepository):
		return errEmptyRepository
	case errors.Is(err, context.DeadlineExceeded):
		return errors.New("the server did not answer in time")
	case garbled, errors.Is(err, pktline.ErrInvalidPktLen), errors.Is(err, packp.ErrEmptyInput):
		return errors.New("the server's answer is not git's smart HTTP protocol; is this the clone URL?")
	}
	if request, ok := errors.AsType[*url.Error](err); ok {
		return request.Err
	}
	return err
}
