package sandbox

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// Home stands in for the user's home folder, for programs that keep settings or keys there.
type Home string

// NewHome makes one with a short path, as gpg-agent's socket needs. Remove it when done.
func NewHome() (Home, error) {
	dir, err := os.MkdirTemp("", "home-")
	return Home(dir), err
}

// Env is the whole environment of a program that lives there.
func (h Home) Env() []string {
	tools, _ := Tool("helm")
	env := append([]string{"HOME=" + string(h), "PATH=" + filepath.Dir(tools) + string(os.PathListSeparator) + os.Getenv("PATH")}, gitEnvironment...)
	// A program may run git config --global, which replaces that file. As root it would replace the null device.
	return slices.DeleteFunc(env, func(variable string) bool { return strings.HasPrefix(variable, "GIT_CONFIG_GLOBAL=") })
}

// Run runs a tool, or a program on PATH, in dir, and returns its standard output.
func (h Home) Run(ctx context.Context, dir, name string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "env", append([]string{name}, args...)...)
	var complaint strings.Builder
	cmd.Dir, cmd.Env, cmd.Stderr = dir, h.Env(), &complaint
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w: %s", name, strings.Join(args, " "), err, &complaint)
	}
	return string(output), nil
}

// NewPGPKey has gpg make a key for signing and encrypting, and returns its fingerprint.
func (h Home) NewPGPKey(ctx context.Context, name string) (string, error) {
	if _, err := h.Run(ctx, "", "gpg", "--batch", "--passphrase=", "--quick-generate-key", name+"@localhost", "future-default"); err != nil {
		return "", err
	}
	listing, err := h.Run(ctx, "", "gpg", "--with-colons", "--list-keys", "<"+name+"@localhost>")
	_, rest, _ := strings.Cut(listing, "\nfpr:")
	fingerprint, _, _ := strings.Cut(strings.TrimLeft(rest, ":"), ":")
	return fingerprint, err
}

// Remove also ends the gpg-agent that was started for this home.
func (h Home) Remove() {
	_, _ = h.Run(context.Background(), "", "gpgconf", "--kill", "all")
	_ = os.RemoveAll(string(h))
}
