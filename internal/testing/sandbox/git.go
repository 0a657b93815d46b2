package sandbox

import (
	"context"
	"fmt"
	"net/http"
	"net/http/cgi"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Repo is a work tree that the real git program manages, on the branch main.
type Repo struct {
	Dir string
}

var gitEnvironment = []string{
	"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1",
	"GIT_AUTHOR_NAME=sandbox", "GIT_AUTHOR_EMAIL=sandbox@localhost",
	"GIT_COMMITTER_NAME=sandbox", "GIT_COMMITTER_EMAIL=sandbox@localhost",
}

// NewRepo makes a repository in dir, which may already hold files.
func NewRepo(ctx context.Context, dir string) (Repo, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return Repo{}, err
	}
	_, err := Repo{dir}.Git(ctx, "init", "--quiet", "--initial-branch=main")
	return Repo{dir}, err
}

// Git runs a git command and returns its output.
func (r Repo) Git(ctx context.Context, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Dir, cmd.Env = r.Dir, append([]string{"PATH=" + os.Getenv("PATH")}, gitEnvironment...)
	output, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("git %s: %w: %s", strings.Join(args, " "), err, output)
	}
	return strings.TrimSpace(string(output)), nil
}

// Commit writes files, removes those whose content is empty, commits all that
// has changed, and returns the commit's hash.
func (r Repo) Commit(ctx context.Context, files map[string]string) (string, error) {
	for name, content := range files {
		if err := r.write(name, content); err != nil {
			return "", err
		}
	}
	for _, args := range [][]string{{"add", "--all"}, {"commit", "--quiet", "--allow-empty", "--message=Change"}} {
		if _, err := r.Git(ctx, args...); err != nil {
			return "", err
		}
	}
	return r.Git(ctx, "rev-parse", "HEAD")
}

func (r Repo) write(name, content string) error {
	path := filepath.Join(r.Dir, name)
	if content == "" {
		return os.RemoveAll(path)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(content), 0o600)
}

// Handler serves the repository at /repo.git through git http-backend, for fetches and pushes.
func (r Repo) Handler() (http.Handler, error) {
	git, err := exec.LookPath("git")
	return &cgi.Handler{
		Path: git, Args: []string{"http-backend"}, Root: "/repo.git",
		Env: append([]string{"GIT_PROJECT_ROOT=" + filepath.Join(r.Dir, ".git"), "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=sandbox"}, gitEnvironment...),
	}, err
}
