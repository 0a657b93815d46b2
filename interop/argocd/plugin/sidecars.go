package plugin

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/prose"
)

// longestCall is only for a sidecar that hangs. Its own limit on a command is far shorter.
const longestCall = 10 * time.Minute

// Sidecars implements render.Sidecars. It is safe for concurrent use.
type Sidecars struct {
	dir   string
	names []string

	mu sync.Mutex
	// described lets a sidecar that is down fail only the folders that it may claim.
	described map[string][]byte
}

// NewSidecars takes the folder below which their sockets lie.
func NewSidecars(dir string, names []string) *Sidecars {
	return &Sidecars{dir: dir, names: slices.Sorted(slices.Values(names)), described: map[string][]byte{}}
}

// Names implements render.Sidecars.
func (s *Sidecars) Names() []string { return s.names }

// Describe implements render.Sidecars.
func (s *Sidecars) Describe(ctx context.Context, plugin string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	description, err := s.Call(ctx, plugin, describe, nil)
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil {
		s.described[plugin] = description
	}
	if s.described[plugin] == nil {
		return nil, err
	}
	return s.described[plugin], nil
}

// Call implements render.Sidecars.
func (s *Sidecars) Call(ctx context.Context, plugin, operation string, body []byte) ([]byte, error) {
	client := http.Client{Timeout: longestCall, Transport: &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", socketOf(s.dir, plugin))
	}}}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://sidecar/"+operation, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	reply, err := client.Do(request)
	if err != nil {
		return nil, fmt.Errorf("the sidecar of the plugin %s does not answer: %w", plugin, errors.Unwrap(err))
	}
	defer func() { _ = reply.Body.Close() }()
	output, err := io.ReadAll(http.MaxBytesReader(nil, reply.Body, maxOutput))
	switch {
	case err != nil:
		return nil, fmt.Errorf("the answer of the plugin %s is cut short: %w", plugin, err)
	case reply.StatusCode != http.StatusOK:
		return nil, fmt.Errorf("the plugin %s: %s", plugin, prose.Line(string(output), 300))
	default:
		return output, nil
	}
}
