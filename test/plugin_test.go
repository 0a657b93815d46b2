package test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/holdfast-gitops/holdfast/internal/testing/sandbox"
)

func pluginFile(name, spec string) string {
	return "{apiVersion: argoproj.io/v1alpha1, kind: ConfigManagementPlugin, metadata: {name: " + name + "}, spec: {" + spec + "}}"
}

// sidecar runs the plugin "script", which runs the file render.sh of a folder. It has a login in LOGIN.
func (w *world) sidecar(flags ...string) *sandbox.Process {
	w.must(os.WriteFile(w.file("plugin.yaml"), []byte(pluginFile("script", "discover: {fileName: render.sh}, generate: {command: [sh, render.sh]}")), 0o600))
	for i := range flags {
		flags[i] = w.expand(flags[i])
	}
	p, err := sandbox.Start(w.file("plugin.log"), binary, []string{"PATH=" + os.Getenv("PATH"), "LOGIN=vault-hunter2", "GORACE=atexit_sleep_ms=0"},
		append([]string{"plugin", "--config", w.file("plugin.yaml"), "--plugin-dir", w.file("plugins")}, flags...)...)
	w.must(err)
	w.t.Cleanup(p.Kill)
	return p
}

func (w *world) withSidecar(flags ...string) []string {
	return append(flags, "--plugins=script", "--plugin-dir="+w.file("plugins"))
}

// prints is a script in which the shell expands the manifests.
func prints(manifests ...string) string { return "cat <<END\n" + documents(manifests...) + "\nEND\n" }

func TestAPluginThatFailsDeletesNothingAndTellsNoSecret(t *testing.T) {
	w := newWorld(t)
	sidecar := w.sidecar("--timeout=15s")
	good := prints(configMap("a", "$ARGOCD_ENV_COLOUR $PARAM_SIZE"), secret("login", "password: $LOGIN"))
	w.deploy(files{
		"holdfast.yaml": units("{path: keep}, {path: app, plugin: {name: script, env: {COLOUR: red}, parameters: [{name: size, string: '2'}]}}"),
		"keep/a.yaml":   kept, "app/render.sh": good,
	}, w.withSidecar()...)
	w.has("ConfigMap/a", "data/key", "red 2")
	if have := w.decoded("Secret/login", "password"); have != "vault-hunter2" {
		t.Errorf("the Secret has %q", have)
	}
	survived := w.survivors("ConfigMap/a", "Secret/login")
	for script, cause := range map[string]string{
		prints(configMap("a", "half")) + "echo refused $LOGIN >&2; exit 3": "its command generate fails",
		"echo \"password: [$LOGIN\"":                                       "has no valid manifest",
		"yes":                                                              "prints more than the limit",
		"sleep 600":                                                        "takes longer than the limit of 15s",
	} {
		said := w.push(files{"app/render.sh": script}).is("Failed", cause)
		w.neverSays(fmt.Sprint(said.fields, w.status("app").fields, w.log(), sidecar.Output()), "hunter2")
		survived()
	}
	w.says(sidecar.Output(), "refused")

	sidecar.Kill()
	w.push(files{"app/render.sh": prints(configMap("a", "back"), secret("login", "password: $LOGIN")), "keep/b.yaml": configMap("b", "1")}).is("Failed", "does not answer")
	w.has("ConfigMap/b", "data/key", "1")
	survived()
	w.sidecar()
	w.awaitField("ConfigMap/a", "data/key", "back")

	stdout, stderr, code := holdfast(t, nil, "check", w.repo.Dir)
	if w.says(stdout+stderr, "app", "script"); code != 0 {
		t.Errorf("check exits with %d: %s%s", code, stdout, stderr)
	}
}

func TestAPluginServesOnlyTheTenantsThatItNames(t *testing.T) {
	w := newWorld(t)
	team, sidecar := w.tenant(), w.sidecar()
	team.commit(files{"a/render.sh": prints(configMap("a", "$LOGIN"))})
	w.commit(files{"holdfast.yaml": units(fmt.Sprintf("{name: a, path: a, source: {url: %q}, serviceAccount: $NS/team, plugin: {name: script}}", team.url))})
	w.start(w.withSidecar()...)
	w.awaitText("a", "message", "does not serve", "--tenants")
	w.absent("ConfigMap/a")

	sidecar.Kill()
	w.sidecar("--tenants=$NS/*")
	w.eventually(func() string {
		w.sync()
		return unless(w.get("ConfigMap/a") != nil, "the unit says %s", w.status("a").fields["message"])
	})
}

func TestAPluginThatOnlyBuildsNeedsNoSidecar(t *testing.T) {
	w := newWorld(t)
	plugins := configMapWith("$NS-system/cmp", fmt.Sprintf("build.yaml: %q, vault.yaml: %q",
		pluginFile("build", "generate: {command: [sh, -c], args: [kustomize build --enable-helm]}"), pluginFile("vault", "generate: {command: [argocd-vault-plugin, generate, .]}")))
	w.commit(files{
		"cluster/all.yaml":         documents(plugins, w.application("built", "plugin: {name: build}", fullyAutomated), w.application("filled", "plugin: {name: vault}", fullyAutomated)),
		"built/kustomization.yaml": "{resources: [a.yaml], namePrefix: built-}", "built/a.yaml": configMap("a", "1"), "filled/b.yaml": configMap("b", "1"),
	})
	w.start(readingArgo...)
	w.awaitField("ConfigMap/built-a", "data/key", "1")
	w.await("filled", "Failed").is("Failed", "vault", "sidecar")
	w.absent("ConfigMap/b")

	plan, _, _ := holdfast(t, nil, "migrate", "plan", "--offline", "--repo", w.url, "--read=argocd", filepath.Join(w.repo.Dir, "cluster"))
	w.says(plan, "the plugin vault needs a sidecar", "name: plugin-vault", "subPath: vault.yaml")
	w.neverSays(plan, "plugin-build")
}
