package pipeline_test

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/holdfast-gitops/holdfast/agent/remotes"
	"github.com/holdfast-gitops/holdfast/internal/testing/sandbox"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/sources"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (f files) with(more files) files {
	all := maps.Clone(f)
	maps.Copy(all, more)
	return all
}

func (f files) below(dir string) files {
	moved := files{}
	for name, content := range f {
		moved[dir+"/"+name] = content
	}
	return moved
}

func newHome(t *testing.T) sandbox.Home {
	home := must(sandbox.NewHome())
	t.Cleanup(home.Remove)
	return home
}

// objects returns a render as sorted lines of JSON, or its error.
func objects(t *testing.T, content files, unit render.Unit, env render.Environment) string {
	t.Helper()
	return objectsIn(t, write(t, content), unit, env)
}

func objectsIn(t *testing.T, dir string, unit render.Unit, env render.Environment) string {
	result, err := renderer.Render(t.Context(), sources.Folder(dir), unit, env)
	if err != nil {
		return err.Error()
	}
	var lines []string
	for _, m := range result.Manifests {
		lines = append(lines, string(m.JSON))
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

// asObjects returns a program's YAML stream in the form of objects.
func asObjects(stream string) string {
	var lines []string
	for document := range strings.SplitSeq("\n"+stream, "\n---\n") {
		if line := string(must(yaml.YAMLToJSON([]byte(document + "\n")))); line != "null" {
			lines = append(lines, line)
		}
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

func same(t *testing.T, what, have, want string) {
	t.Helper()
	if have != want || want == "" {
		t.Errorf("%s:\nhave %s\nwant %s", what, have, want)
	}
}

func contains(t *testing.T, have string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(have, part) {
			t.Errorf("want %q in %s", part, have)
		}
	}
}

// fetcher is the agent's own, and always asks the remote.
type fetcher struct{ *remotes.Pool }

func fetching(t *testing.T) render.Environment {
	pool := remotes.New(t.Context(), t.TempDir(), nil)
	t.Cleanup(pool.Close)
	return render.Environment{Fetcher: fetcher{pool}}
}

func (f fetcher) Fetch(ctx context.Context, remote render.Remote) (render.Fetched, error) {
	return f.Pool.Fetch(ctx, remotes.Key{Remote: remote}, time.Now())
}

// secrets gives a render the content of Secrets. What else it would ask of a
// cluster is tested on a real one.
type secrets map[string]map[string][]byte

func (s secrets) Data(_ context.Context, _, name string) (map[string][]byte, bool, error) {
	return s[name], s[name] != nil, nil
}

func (secrets) Capabilities(context.Context) (render.Capabilities, error) {
	return render.Capabilities{}, nil
}

func (secrets) Lookup(context.Context, string, string, string, string) (json.RawMessage, error) {
	return nil, nil
}
