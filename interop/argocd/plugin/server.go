package plugin

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/internal/redact"
)

// The operations of a sidecar.
const (
	describe = "describe"
	discover = "discover"
	generate = "generate"
)

const (
	// maxOutput bounds what a command prints, and maxErrorOutput what is logged of its standard error.
	maxOutput      = 64 << 20
	maxErrorOutput = 16 << 10
	// runsAtOnce is how many requests are worked on. The others wait, and their time has not begun.
	runsAtOnce = 4
)

// tokenFile is where Kubernetes puts the token of the pod's account, which is the agent's.
const tokenFile = "/var/run/secrets/kubernetes.io/serviceaccount/token"

// Server runs one plugin.
type Server struct {
	// Config is the content of its plugin.yaml, and Dir the folder below which its socket lies.
	Config []byte
	Dir    string
	// Tenants are globs of the accounts and projects whose units it serves, beside the platform's.
	Tenants []string
	// Timeout bounds all the commands of one request.
	Timeout time.Duration
	Log     *slog.Logger

	file  File
	turns *semaphore.Weighted
}

func socketOf(dir, plugin string) string { return filepath.Join(dir, plugin, "socket") }

// Serve answers the agent until ctx ends.
func (s *Server) Serve(ctx context.Context) error {
	if _, err := os.Stat(tokenFile); err == nil {
		return fmt.Errorf("this container has the agent's token, which a plugin must not get; mount an empty volume at %s", filepath.Dir(tokenFile))
	}
	if err := s.load(); err != nil {
		return err
	}
	listener, err := s.listen(ctx)
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /"+describe, s.describe)
	mux.Handle("POST /"+discover, s.running(step{discover, s.file.Spec.Discover.Find.Command}))
	mux.Handle("POST /"+generate, s.running(step{"init", s.file.Spec.Init}, step{generate, s.file.Spec.Generate}))
	server := &http.Server{Handler: mux, ReadHeaderTimeout: time.Minute, BaseContext: func(net.Listener) context.Context { return ctx }}
	stopped := make(chan error, 1)
	context.AfterFunc(ctx, func() { stopped <- server.Shutdown(context.WithoutCancel(ctx)) })
	s.Log.Info("serving", "plugin", s.file.Name())
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return <-stopped
}

func (s *Server) load() (err error) {
	s.turns = semaphore.NewWeighted(runsAtOnce)
	switch s.file, err = Parse(prose.Decode(s.Config)); {
	case err != nil:
		return fmt.Errorf("its file: %w", err)
	case s.file.Metadata.Name == "" || !filepath.IsLocal(s.file.Name()) || strings.Contains(s.file.Name(), "/"):
		return errors.New("its file needs metadata.name, without a slash")
	case len(s.file.Spec.Generate.Command) == 0:
		return errors.New("its file needs spec.generate.command")
	default:
		return nil
	}
}

func (s *Server) listen(ctx context.Context) (net.Listener, error) {
	socket := socketOf(s.Dir, s.file.Name())
	if err := os.MkdirAll(filepath.Dir(socket), 0o755); err != nil {
		return nil, err
	}
	_ = os.Remove(socket) // A container that was killed has left it.
	listener, err := new(net.ListenConfig).Listen(ctx, "unix", socket)
	if err != nil {
		return nil, err
	}
	// The agent is another user. Only the two containers have the volume.
	return listener, os.Chmod(socket, 0o666)
}

func (s *Server) describe(w http.ResponseWriter, _ *http.Request) {
	d := s.file.Describe()
	d.Tenants, d.Digest = s.Tenants, fmt.Sprintf("%.16x", sha256.Sum256(s.Config))
	_ = json.NewEncoder(w).Encode(d) // The agent asks again.
}

// step is one of the file's commands, by its name there.
type step struct {
	name string
	Command
}

// running answers with the output of the last step.
func (s *Server) running(steps ...step) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		output, err := s.runAll(r.Context(), r.Body, steps)
		if err != nil {
			http.Error(w, err.Error(), http.StatusUnprocessableEntity)
			return
		}
		_, _ = w.Write(output) // The agent sees that it is cut short.
	}
}

// runAll gives each request a copy of the repository, so that nothing of one unit reaches the next by it.
func (s *Server) runAll(ctx context.Context, request io.Reader, steps []step) (output []byte, err error) {
	if err := s.turns.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer s.turns.Release(1)
	top, err := os.MkdirTemp("", "repository-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(top) }()
	o, err := unpack(request, top)
	ctx, cancel := context.WithTimeoutCause(ctx, s.Timeout, fmt.Errorf("takes longer than the limit of %s", s.Timeout))
	defer cancel()
	for _, step := range steps {
		if err == nil && len(step.Command.Command) > 0 {
			output, err = s.run(ctx, step, top, o)
		}
	}
	return output, err
}

// run returns an error without the command's own words, since nobody knows which of those are secret.
func (s *Server) run(ctx context.Context, step step, top string, o order) ([]byte, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	words := step.words()
	cmd := exec.CommandContext(ctx, words[0], words[1:]...)
	cmd.Dir, cmd.Env = filepath.Join(top, o.Dir), os.Environ()
	for name, value := range o.Variables {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	stdout := &capped{limit: maxOutput, full: func() { stop(fmt.Errorf("prints more than the limit of %d MiB", maxOutput>>20)) }}
	stderr := &capped{limit: maxErrorOutput, full: func() {}}
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = stdout, stderr, time.Second
	err := runAsGroup(cmd)
	if err == nil && ctx.Err() == nil {
		return stdout.content, nil
	}
	if err = context.Cause(ctx); err == nil {
		err = errors.New("fails")
	}
	s.Log.Warn(step.name+" "+err.Error(), "folder", o.Dir, "status", cmd.ProcessState.String(), "stderr", maskEnvironment(string(stderr.content)))
	return nil, fmt.Errorf("its command %s %w; the sidecar's log has what it said", step.name, err)
}

// runAsGroup leaves nothing of a command running.
func runAsGroup(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	if err := cmd.Start(); err != nil {
		_, _ = io.WriteString(cmd.Stderr, err.Error()) // It takes everything.
		return err
	}
	defer func() { _ = cmd.Cancel() }() // Usually nothing is left.
	return cmd.Wait()
}

// maskEnvironment hides the values of the sidecar's variables, among which are its logins.
func maskEnvironment(text string) string {
	const shortestLogin = 8
	values := redact.Values{}
	for _, variable := range os.Environ() {
		if _, value, _ := strings.Cut(variable, "="); len(value) >= shortestLogin {
			values.Add(value)
		}
	}
	return values.Text(text)
}

// capped keeps what is written up to a limit, and drops the rest.
type capped struct {
	content []byte
	limit   int
	full    func()
}

func (c *capped) Write(p []byte) (int, error) {
	room := c.limit - len(c.content)
	if c.content = append(c.content, p[:min(len(p), room)]...); len(p) > room {
		c.full()
	}
	return len(p), nil
}
