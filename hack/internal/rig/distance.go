package rig

import (
	"bytes"
	"context"
	"io"
	"net"
	"strings"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/testing/sandbox"
)

// Distance puts a round trip of that length between the subject and the API server, until ctx ends.
func (r *Rig) Distance(ctx context.Context, roundTrip time.Duration) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			far, err := new(net.Dialer).DialContext(ctx, "tcp", strings.TrimPrefix(r.Config.Host, "https://"))
			if err != nil {
				_ = near.Close()
				continue
			}
			go copyLate(far, near, roundTrip/2)
			go copyLate(near, far, roundTrip/2)
		}
	}()
	r.Subject.Host = "https://" + listener.Addr().String()
	return sandbox.WriteKubeconfig(r.SubjectKubeconfig, r.Subject)
}

// copyLate goes on reading while earlier bytes are under way, so that the delay does not limit the rate.
func copyLate(to io.WriteCloser, from io.Reader, delay time.Duration) {
	type packet struct {
		content []byte
		due     time.Time
	}
	underWay := make(chan packet, 4096)
	go func() {
		defer close(underWay)
		for buffer := make([]byte, 64<<10); ; {
			n, err := from.Read(buffer)
			if underWay <- (packet{bytes.Clone(buffer[:n]), time.Now().Add(delay)}); err != nil {
				return
			}
		}
	}()
	for p := range underWay {
		time.Sleep(time.Until(p.due))
		_, _ = to.Write(p.content) // The other direction's reader finds a connection that has ended.
	}
	_ = to.Close()
}
