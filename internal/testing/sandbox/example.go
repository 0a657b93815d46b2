package sandbox

import (
	"context"
	"log"
	"os"
)

// An Example has no testing.T, so these end the program if they fail.

// ClusterForExample starts a control plane for an Example.
func ClusterForExample(ctx context.Context) (c *Cluster, stop func()) {
	dir := exampleDir()
	c, err := StartCluster(ctx, dir)
	if err != nil {
		log.Fatal(err)
	}
	return c, func() {
		c.Stop()
		_ = os.RemoveAll(dir)
	}
}

// RepoForExample makes a repository with one commit, and returns its folder.
func RepoForExample(ctx context.Context, files map[string]string) (dir string, remove func()) {
	dir = exampleDir()
	repo, err := NewRepo(ctx, dir)
	if err == nil {
		_, err = repo.Commit(ctx, files)
	}
	if err != nil {
		log.Fatal(err)
	}
	return dir, func() { _ = os.RemoveAll(dir) }
}

func exampleDir() string {
	dir, err := os.MkdirTemp("", "holdfast-example-")
	if err != nil {
		log.Fatal(err)
	}
	return dir
}
