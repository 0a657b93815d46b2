package test

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// The script runs in a copy, with a PATH that lacks micromamba, against a mirror on loopback.
func TestToolsScriptChecksDownloadsAndPrefersTheUsersProgram(t *testing.T) {
	t.Parallel()
	const program = "#!/bin/sh\necho mirrored\n"
	mirror := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case strings.HasSuffix(r.URL.Path, ".sha256"):
			_, _ = fmt.Fprintf(w, "%x", sha256.Sum256([]byte(program)))
		case strings.HasPrefix(r.URL.Path, "/honest/"):
			_, _ = fmt.Fprint(w, program)
		default:
			_, _ = fmt.Fprint(w, "tampered")
		}
	}))
	defer mirror.Close()
	root, bin := t.TempDir(), t.TempDir()
	if err := os.CopyFS(filepath.Join(root, "hack"), os.DirFS("../hack")); err != nil {
		t.Fatal(err)
	}
	for name := range strings.FieldsSeq("bash go git curl awk cut dirname tr mkdir mv rm chmod ln sha256sum shasum") {
		if path, err := exec.LookPath(name); err == nil {
			if err := os.Symlink(path, filepath.Join(bin, name)); err != nil {
				t.Fatal(err)
			}
		}
	}
	install := func(env string) (string, error) {
		cmd := exec.CommandContext(t.Context(), filepath.Join(root, "hack/tools.sh"), "kubectl")
		cmd.Env = []string{"PATH=" + bin, "HOME=" + root, "KUBERNETES_RELEASES=" + mirror.URL + "/tampered", env}
		output, err := cmd.CombinedOutput()
		return string(output), err
	}
	link := filepath.Join(root, ".tools/bin/kubectl")

	output, err := install("")
	if _, missing := os.Stat(link); err == nil || missing == nil || !strings.Contains(output, "does not match") {
		t.Errorf("a tampered download gave %v and %q", err, output)
	}
	output, err = install("KUBERNETES_RELEASES=" + mirror.URL + "/honest")
	if content, _ := os.ReadFile(link); err != nil || string(content) != program {
		t.Errorf("an honest download gave %v and %q", err, output)
	}
	output, err = install("KUBECTL=" + binary)
	if target, _ := os.Readlink(link); err != nil || target != binary {
		t.Errorf("pointing to a program gave %v and %q", err, output)
	}
}
