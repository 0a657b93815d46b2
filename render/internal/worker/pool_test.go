package worker

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"testing"
	"time"
)

func TestMain(m *testing.M) {
	ServeIfChild()
	m.Run()
}

// flat is a folder of files.
type flat map[string]string

func (f flat) Resolve(name string) (string, bool, error) { return name, name == ".", nil }

func (f flat) Read(name string) ([]byte, error) {
	if content, ok := f[name]; ok {
		return []byte(content), nil
	}
	return nil, fs.ErrNotExist
}

func withResource(data string) flat {
	return flat{"kustomization.yaml": "resources: [a.yaml]", "a.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n" + data}
}

func TestARunawayBuildCostsOneWorker(t *testing.T) {
	var bomb strings.Builder
	bomb.WriteString("x0: &x0 [a]\n")
	for i := 1; i < 12; i++ {
		fmt.Fprintf(&bomb, "x%d: &x%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*x%d,", i-1), 9))
	}
	for want, c := range map[string]struct {
		limits Limits
		files  flat
	}{
		"limit of 32 MiB": {Limits{Memory: 32 << 20}, withResource(bomb.String())},
		"limit of 1ms":    {Limits{Time: time.Millisecond}, withResource(bomb.String())},
		"crashed":         {Limits{}, withResource("data: &a {a: *a}")},
	} {
		pool := NewPool(c.limits)
		if _, err := pool.Kustomize(t.Context(), ".", c.files); !errors.Is(err, ErrAborted) || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, have %v", want, err)
		}
		pool.limits.Time = time.Minute
		if objects, err := pool.Kustomize(t.Context(), ".", withResource("")); len(objects) != 1 {
			t.Errorf("after %q the next build gives %v", want, err)
		}
		pool.Close()
	}
}

func TestAWorkerIsReusedUnlessItsSchemaChanged(t *testing.T) {
	pool := NewPool(Limits{})
	defer pool.Close()
	custom := withResource("")
	custom["kustomization.yaml"], custom["schema.json"] = "{resources: [a.yaml], openapi: {path: schema.json}}", `{"definitions": {}}`
	for i, c := range []struct {
		files flat
		idle  int
	}{{withResource(""), 1}, {withResource(""), 1}, {custom, 0}} {
		if _, err := pool.Kustomize(t.Context(), ".", c.files); err != nil || len(pool.idle) != c.idle {
			t.Errorf("build %d: %v, with %d idle workers", i, err, len(pool.idle))
		}
	}
}
