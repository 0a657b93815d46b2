package test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/holdfast-gitops/holdfast/internal/testing/sandbox"
)

// holdfast runs the binary without a home or a kubeconfig.
func holdfast(t tester, env []string, args ...string) (stdout, stderr string, code int) {
	t.Helper()
	var out, errOut strings.Builder
	cmd := exec.CommandContext(t.Context(), binary, args...)
	cmd.Stdout, cmd.Stderr, cmd.Env = &out, &errOut, slices.Concat(withoutCache(), env, []string{"GORACE=atexit_sleep_ms=0", "HOME=" + filepath.Join(scratch, "no-home")})
	if err := cmd.Run(); cmd.ProcessState == nil {
		t.Fatalf("%v", err)
	}
	return out.String(), errOut.String(), cmd.ProcessState.ExitCode()
}

// withoutCache names a folder that cannot be made. Tests would otherwise share the charts of servers that had the same port.
func withoutCache() []string { return []string{"XDG_CACHE_HOME=" + filepath.Join(binary, "cache")} }

func TestWhatCannotRunGetsOneSentence(t *testing.T) {
	t.Parallel()
	addresses, err := sandbox.FreeAddresses(t.Context(), 1)
	if err != nil {
		t.Fatal(err)
	}
	closed := filepath.Join(t.TempDir(), "kubeconfig")
	if err := sandbox.WriteKubeconfig(closed, &rest.Config{Host: "https://" + addresses[0], BearerToken: "x"}); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ env, args, want string }{
		{"", "run", "--repo is required"},
		{"", "run --rpeo x", "unknown flag: --rpeo"},
		{"", "run --repo x --interval 0s", "--interval must be positive"},
		{"", "run --repo x --resync TZ=UTC", "not a cron schedule"},
		{"", "run --repo x --name Upper", `--name "Upper" must be`},
		{"HOLDFAST_INTERVAL=soon", "run --repo x", `HOLDFAST_INTERVAL="soon" is not a valid duration`},
		{"HOLDFAST_REPO=x", "run", "no cluster is configured"},
		{"KUBECONFIG=" + closed, "run --repo x --context other", `"other"`},
		{"KUBECONFIG=" + closed, "run --repo x --once", "the cluster is unreachable: dial tcp " + addresses[0]},
		{"", "render /nowhere", "/nowhere is not a folder"},
		{"", "render -o xml", "must be yaml or json"},
	} {
		_, stderr, code := holdfast(t, strings.Fields(c.env), strings.Fields(c.args)...)
		if code != 2 || !strings.Contains(stderr, c.want) || strings.Count(stderr, "\n") != 1 {
			t.Errorf("%s: exit code %d and %q, want 2 and one line with %q", c.args, code, stderr, c.want)
		}
	}
}

func TestVersion(t *testing.T) {
	t.Parallel()
	if stdout, _, code := holdfast(t, nil, "version"); code != 0 || !strings.HasPrefix(stdout, "holdfast ") {
		t.Errorf("exit code %d and %q", code, stdout)
	}
}

func TestRenderPrintsObjectsAsWritten(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	write := func(name, content string) {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write("a.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}\n---\n{apiVersion: v1, kind: Namespace, metadata: {name: b}}")
	write("package.json", `{"name": "site"}`)
	stdout, stderr, code := holdfast(t, nil, "render", dir)
	want := "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n---\napiVersion: v1\nkind: Namespace\nmetadata:\n  name: b\n"
	if code != 0 || stdout != want || !strings.Contains(stderr, "package.json") {
		t.Errorf("exit code %d, %q and %q", code, stdout, stderr)
	}

	var list struct {
		Kind  string
		Items []json.RawMessage
	}
	stdout, _, _ = holdfast(t, nil, "render", "-o", "json", dir)
	if err := json.Unmarshal([]byte(stdout), &list); err != nil || list.Kind != "List" || len(list.Items) != 2 {
		t.Errorf("want a List of two, have %q", stdout)
	}

	write("b.yaml", "\nkind: ConfigMap\nmetadata: {name: c}")
	if stdout, stderr, code = holdfast(t, nil, "render", dir); code != 1 || stdout != "" || !strings.Contains(stderr, "b.yaml:2: apiVersion is missing") {
		t.Errorf("exit code %d, %q and %q", code, stdout, stderr)
	}
}
