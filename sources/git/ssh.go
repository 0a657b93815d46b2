package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/net/proxy"

	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/sources/wire"
)

// sshLink runs one of git's programs over one SSH connection.
type sshLink struct {
	client  *ssh.Client
	command string
	meter   *wire.Meter
	unwatch func() bool
	// waiting is a command that can take a request.
	waiting *sshCommand
}

func (s *Source) dialSSH(ctx context.Context, service string) (link, error) {
	path := s.Address.Path
	if strings.HasPrefix(path, "/~") {
		path = path[1:]
	}
	if path == "" || path[0] == '-' {
		return nil, errors.New("the URL names no repository")
	}
	m := wire.MeterOf(ctx)
	defer m.Waiting()()
	config, release, err := s.sshConfig(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	conn, err := proxy.Dial(ctx, "tcp", s.Address.HostPort())
	if err != nil {
		return nil, err
	}
	// The handshake knows no context.
	unwatch := context.AfterFunc(ctx, func() { _ = conn.Close() })
	secured, channels, requests, err := ssh.NewClientConn(conn, s.Address.HostPort(), config)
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
	defer l.meter.Waiting()()
	session, err := l.client.NewSession()
	if err != nil {
		return nil, err
	}
	// Like OpenSSH, this wants no reply: a server may well refuse the variable, and then speaks version 0.
	if strings.HasPrefix(l.command, uploadPack) {
		_, _ = session.SendRequest("env", false, ssh.Marshal(struct{ Name, Value string }{"GIT_PROTOCOL", askForV2}))
	}
	c := &sshCommand{Session: session}
	session.Stderr = &c.complaint
	stdin, inErr := session.StdinPipe()
	stdout, outErr := session.StdoutPipe()
	c.stdin, c.stdout, l.waiting = stdin, stdout, c
	return io.NopCloser(l.meter.Download(c)), cmp.Or(inErr, outErr, session.Start(l.command))
}

// send starts the command again if its last request has ended it.
func (l *sshLink) send(ctx context.Context, request []byte) (*sshCommand, error) {
	if l.waiting == nil {
		stream, err := l.advertise(ctx)
		if err == nil {
			_, err = readAdvertisement(stream, "")
		}
		if err != nil {
			return nil, err
		}
	}
	defer l.meter.Waiting()()
	_, _ = l.waiting.stdin.Write(request) // If the server has hung up, its answer says why.
	return l.waiting, nil
}

func (l *sshLink) ask(ctx context.Context, request []byte) (io.ReadCloser, error) {
	c, err := l.send(ctx, request)
	if err != nil {
		return nil, err
	}
	return io.NopCloser(l.meter.Download(c)), nil
}

func (l *sshLink) exchange(ctx context.Context, request []byte) (io.ReadCloser, error) {
	c, err := l.send(ctx, request)
	if err != nil {
		return nil, err
	}
	l.waiting = nil
	_ = c.stdin.Close()
	return l.meter.Download(c), nil
}

func (l *sshLink) close() {
	if l.waiting != nil && l.waiting.stdin != nil {
		_, _ = io.WriteString(l.waiting.stdin, flush) // Nothing is wanted.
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
