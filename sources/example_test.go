package sources_test

import (
	"context"
	"fmt"
	"log"
	"path/filepath"

	"github.com/holdfast-gitops/holdfast/internal/testonly/sandbox"
	"github.com/holdfast-gitops/holdfast/sources"
)

func ExampleSource_Poll() {
	ctx := context.Background()
	repo, remove := sandbox.RepoForExample(ctx, map[string]string{"greeting.txt": "hello"})
	defer remove()

	source := sources.New(sources.Options{URL: repo, Ref: "main", CacheDir: filepath.Join(repo, "cache")})
	defer source.Close()
	snapshot, err := source.Poll(ctx)
	if err != nil {
		log.Print(err)
		return
	}
	content, err := snapshot.Tree.Read("greeting.txt")
	fmt.Println(string(content), err)
	// Output: hello <nil>
}
