package sources

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/net/proxy"

	"github.com/holdfast-gitops/holdfast/internal/below/prose"
)

// sshLink runs one of git's programs over one SSH connection.
type sshLink struct {
	client  *ssh.Client
	command string
	meter   *meter
	unwatch func() bool
	// waiting is a command that has advertised its refs, and been asked nothing yet.
	waiting *sshCommand
}

func (s *Source) dialSSH(ctx context.Context, service string) (link, error) {
	path := s.address.Path
	if strings.HasPrefix(path, "/~") {
		path = path[1:]
	}
	if path == "" || path[0] == '-' {
		return nil, errors.New("the URL names no repository")
	}
	m := meterOf(ctx)
	defer m.waiting()()
	config, release, err := s.sshConfig(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	conn, err := proxy.Dial(ctx, "tcp", s.address.HostPort())
	if err != nil {
		return nil, err
	}
	// The handshake knows no context.
	unwatch := context.AfterFunc(ctx, func() { _ = conn.Close() })
	secured, channels, requests, err := ssh.NewClientConn(conn, s.address.HostPort(), config)
	if err != nil {
		unwatch()
		return nil, explainHandshake(err)
	}
	return &sshLink{
		client: ssh.NewClient(secured, channels, requests), meter: m, unwatch: unwatch,
		command: service + " '" + strings.ReplaceAll(path, "'", `'\''`) + "'",
	}, nil
}

func (l *sshLink) advertise(context.Context) (io.ReadCloser, error) {
	defer l.meter.waiting()()
	session, err := l.client.NewSession()
	if err != nil {
		return nil, err
	}
	c := &sshCommand{Session: session}
	session.Stderr = &c.complaint
	stdin, inErr := session.StdinPipe()
	stdout, outErr := session.StdoutPipe()
	c.stdin, c.stdout, l.waiting = stdin, stdout, c
	return io.NopCloser(download{c, l.meter}), cmp.Or(inErr, outErr, session.Start(l.command))
}

func (l *sshLink) exchange(ctx context.Context, request []byte) (io.ReadCloser, error) {
	if l.waiting == nil {
		stream, err := l.advertise(ctx)
		if err == nil {
			_, err = readAdvertisement(stream, "")
		}
		if err != nil {
			return nil, err
		}
	}
	c := l.waiting
	l.waiting = nil
	defer l.meter.waiting()()
	// If the server has hung up, its answer says why. Nothing follows a request.
	_, _ = c.stdin.Write(request)
	_ = c.stdin.Close()
	return download{c, l.meter}, nil
}

func (l *sshLink) close() {
	if l.waiting != nil && l.waiting.stdin != nil {
		_, _ = io.WriteString(l.waiting.stdin, "0000") // Nothing is wanted.
	}
	l.unwatch()
	_ = l.client.Close()
}

// sshCommand reads a command's output, and ends with its complaint if it fails.
type sshCommand struct {
	*ssh.Session
	stdin     io.WriteCloser
	stdout    io.Reader
	complaint beginning
	ended     error
}

func (c *sshCommand) Read(p []byte) (int, error) {
	if c.ended != nil {
		return 0, c.ended
	}
	n, err := c.stdout.Read(p)
	if c.ended = err; err == io.EOF && c.Wait() != nil && len(c.complaint) > 0 {
		c.ended = fmt.Errorf("the server says: %s", prose.Line(string(c.complaint), 200))
	}
	return n, c.ended
}

// beginning keeps the start of what is written to it.
type beginning []byte

func (b *beginning) Write(p []byte) (int, error) {
	*b = append(*b, p[:min(len(p), 1000-len(*b))]...)
	return len(p), nil
}
