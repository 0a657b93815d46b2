// Package sandbox runs a real control plane and a real git server on loopback,
// for the tests and the demo. It never reads or writes the user's kubeconfig or
// git configuration.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
)

// Tool returns the path of a program that hack/tools.sh has installed.
func Tool(name string) (string, error) {
	dir, err := os.Getwd()
	for ; err == nil && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		path := filepath.Join(dir, ".tools", "bin", name)
		if _, err := os.Stat(path); err == nil {
			return path, nil
		}
	}
	return "", errors.Join(fmt.Errorf("%s is not installed; run make tools", name), err)
}

// Process is a child that writes its output to a file, and on Linux ends with
// its parent.
type Process struct {
	cmd  *exec.Cmd
	log  string
	done chan struct{}
}

// Start starts a program in an environment that holds only env.
func Start(log, path string, env []string, args ...string) (*Process, error) {
	output, err := os.OpenFile(log, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer func() { _ = output.Close() }()
	cmd := exec.CommandContext(context.Background(), path, args...)
	cmd.Stdout, cmd.Stderr, cmd.Env, cmd.SysProcAttr = output, output, append([]string{}, env...), childAttributes()
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &Process{cmd: cmd, log: log, done: make(chan struct{})}
	go func() {
		defer close(p.done)
		_ = cmd.Wait() // ExitCode has the news.
	}()
	return p, nil
}

// Done is closed when the process has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// ExitCode waits for the process to end.
func (p *Process) ExitCode() int {
	<-p.done
	return p.cmd.ProcessState.ExitCode()
}

// ID returns the process's id.
func (p *Process) ID() int { return p.cmd.Process.Pid }

// Send sends a signal, unless the process has ended.
func (p *Process) Send(signal os.Signal) { _ = p.cmd.Process.Signal(signal) }

// Signal sends a signal and waits for the process to end.
func (p *Process) Signal(signal os.Signal) {
	p.Send(signal)
	<-p.done
}

// Kill ends the process, which may be nil, without warning.
func (p *Process) Kill() {
	if p != nil {
		p.Signal(os.Kill)
	}
}

// Output returns all that has been written to the process's log.
func (p *Process) Output() string {
	output, _ := os.ReadFile(p.log)
	return string(output)
}

// ended returns an error with the last output if the process has ended.
func (p *Process) ended() error {
	select {
	case <-p.done:
		lines := strings.Split(p.Output(), "\n")
		return fmt.Errorf("%s ended:\n%s", filepath.Base(p.cmd.Path), strings.Join(lines[max(len(lines)-15, 0):], "\n"))
	default:
		return nil
	}
}

// ports hands out numbers below those that the kernel gives to outgoing
// connections, one of which could otherwise take a port before its server does.
var ports atomic.Int32

const firstPort, portCount = 10000, 20000

// FreeAddresses returns n loopback addresses that nothing listens on, and that
// this process has not been given before.
func FreeAddresses(ctx context.Context, n int) (addresses []string, err error) {
	for tries := 0; len(addresses) < n; tries++ {
		// Processes that run side by side start from different places.
		address := fmt.Sprintf("127.0.0.1:%d", firstPort+(os.Getpid()*97+int(ports.Add(1)))%portCount)
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
		if err == nil {
			addresses, err = append(addresses, address), listener.Close()
		}
		if err != nil && tries > 100 {
			return nil, err
		}
	}
	return addresses, nil
}
