package sources

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	orasremote "oras.land/oras-go/v2/registry/remote"
	"sigs.k8s.io/yaml"

	"github.com/holdfast-gitops/holdfast/internal/testing/sandbox"
)

// workbench has the real helm and cosign, a registry without a password, and a chart repository.
type workbench struct {
	t         *testing.T
	home      sandbox.Home
	host      string
	dir, repo string
}

func newWorkbench(t *testing.T) *workbench {
	registry := must(sandbox.StartRegistry(t.Context(), t.TempDir(), ""))
	t.Cleanup(registry.Kill)
	b := &workbench{t: t, home: must(sandbox.NewHome()), host: registry.Host, dir: t.TempDir()}
	t.Cleanup(b.home.Remove)
	b.repo = serve(t, http.FileServer(http.Dir(b.dir)))
	return b
}

func (b *workbench) try(args ...string) (string, error) {
	return b.home.Run(b.t.Context(), b.dir, args[0], args[1:]...)
}

func (b *workbench) run(args ...string) string {
	b.t.Helper()
	output, err := b.try(args...)
	if err != nil {
		b.t.Fatal(err)
	}
	return output
}

func (b *workbench) read(name string) string {
	return string(must(os.ReadFile(filepath.Join(b.dir, name))))
}

func (b *workbench) write(name, content string) {
	must(0, os.MkdirAll(filepath.Dir(filepath.Join(b.dir, name)), 0o700))
	must(0, os.WriteFile(filepath.Join(b.dir, name), []byte(content), 0o600))
}

// publish puts a version of the chart app into both the registry and the repository.
func (b *workbench) publish(version string, flags ...string) {
	b.write("app/Chart.yaml", fmt.Sprintf("{apiVersion: v2, name: app, version: %q}", version))
	b.run(append([]string{"helm", "package", "app"}, flags...)...)
	b.run("helm", "push", "app-"+version+".tgz", "oci://"+b.host+"/charts", "--plain-http")
	b.run("helm", "repo", "index", ".")
}

func (b *workbench) chart() string { return "oci://" + b.host + "/charts/app" }

func (b *workbench) artifacts(name string) *artifacts {
	a := &artifacts{t: b.t, url: "oci://" + b.host + "/" + name, repository: must(orasremote.NewRepository(b.host + "/" + name))}
	a.repository.PlainHTTP = true
	return a
}

func (a *artifacts) resolve(ref string) ocispec.Descriptor {
	return must(a.repository.Resolve(a.t.Context(), ref))
}

func TestAChartIsChosenAsHelmChoosesIt(t *testing.T) {
	t.Parallel()
	b := newWorkbench(t)
	for _, version := range []string{"1.0.0", "1.2", "1.2.5+a", "1.2.5+b", "2.0.0", "2.1.0-rc.1", "v3.0.0", "4815162"} {
		b.publish(version)
	}
	for _, wanted := range []string{"", ">=1.0.0", "<2.0.0", "1.2.x", "1.2", "1.2.5+b", "v3.0.0", "~2.1.0-0", "^0.1"} {
		for _, from := range []struct {
			options Options
			helm    []string
		}{
			{Options{Kind: Chart, URL: b.chart(), Ref: wanted}, []string{b.chart(), "--plain-http"}},
			{Options{Kind: Chart, URL: b.repo, Chart: "app", Ref: wanted}, []string{"app", "--repo", b.repo}},
		} {
			shown, helmErr := b.try(append([]string{"helm", "show", "chart", "--version=" + wanted}, from.helm...)...)
			var want struct{ Version string }
			_, metadata, _ := strings.Cut(shown, "apiVersion")
			must(0, yaml.Unmarshal([]byte("apiVersion"+cmp.Or(metadata, ": v2")), &want))
			snapshot, err := newSource(t, from.options).Poll(t.Context())
			if snapshot.Version != want.Version {
				t.Errorf("%q at %s is %q (%v), and for Helm %q (%v)", wanted, from.options.URL, snapshot.Version, err, want.Version, helmErr)
			}
		}
	}
	// These are the two ways past Helm's rule: a range that only a v meets, and that of Flux's OCIRepository.
	for _, wanted := range []string{"3.x", "semver:>=1.0.0"} {
		if snapshot, err := newSource(t, Options{Kind: Chart, URL: b.chart(), Ref: wanted}).Poll(t.Context()); snapshot.Version != "v3.0.0" {
			t.Errorf("%q is %q (%v)", wanted, snapshot.Version, err)
		}
	}
}

// Apache's AddEncoding x-gzip .tgz labels a chart so, and Helm's getter, which sets DisableCompression, takes its bytes as they come.
func TestAChartThatIsServedWithAContentEncoding(t *testing.T) {
	t.Parallel()
	b := newWorkbench(t)
	b.publish("1.0.0")
	url := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, ".tgz") {
			w.Header().Set("Content-Encoding", "gzip")
		}
		_, _ = io.WriteString(w, b.read(r.URL.Path))
	}))
	b.run("helm", "show", "chart", "app", "--repo", url)
	chart := b.read("app-1.0.0.tgz")
	for _, options := range []Options{{Kind: Chart, URL: url, Chart: "app"}, {Kind: Chart, URL: url + "/app-1.0.0.tgz"}} {
		expect(t, newSource(t, options), fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(chart))), "app-1.0.0.tgz", chart)
	}
	b.write("app-1.0.0.tgz", chart+"\x00")
	fails(t, newSource(t, Options{Kind: Chart, URL: url, Chart: "app"}), "digest in the index", "helm repo index")
}

func TestAChartsProvenance(t *testing.T) {
	t.Parallel()
	b := newWorkbench(t)
	sign := func(name string) []string {
		b.run("gpg", "--batch", "--passphrase=", "--quick-generate-key", name+"@localhost", "rsa2048")
		b.write(name+".secret", b.run("gpg", "--export-secret-keys", name+"@localhost"))
		return []string{"--sign", "--key=" + name, "--keyring=" + name + ".secret"}
	}
	b.publish("1.0.0", sign("trusted")...)
	b.publish("2.0.0", sign("other")...)
	b.publish("3.0.0")
	// An old release is offered as a new one.
	charts := b.artifacts("charts/app")
	must(0, charts.repository.Tag(t.Context(), charts.resolve("1.0.0"), "4.0.0"))
	offers := "  - {version: 4.0.0, urls: [app-1.0.0.tgz]}\n  - {version: 5.0.0, urls: ['" + b.chart() + ":1.0.0']}\n"
	b.write("index.yaml", strings.Replace(b.read("index.yaml"), "  app:\n", "  app:\n"+offers, 1))

	for _, keys := range []secret{{"pubring.gpg": b.run("gpg", "--export", "trusted@localhost")}, {"a.asc": b.run("gpg", "--armor", "--export", "trusted@localhost")}} {
		for _, options := range []Options{{URL: b.chart()}, {URL: b.repo, Chart: "app"}} {
			at := func(version string) *Source {
				options.Kind, options.Ref, options.Signers = Chart, version, keys.signers
				return newSource(t, options)
			}
			must(at("1.x").Poll(t.Context()))
			fails(t, at("2.0.0"), "cannot use", "not trusted")
			fails(t, at("3.0.0"), "has no provenance file")
			fails(t, at("4.0.0"), "app-4.0.0.tgz", "not valid")
		}
		fails(t, newSource(t, Options{Kind: Chart, URL: b.repo, Chart: "app", Ref: "5.0.0", Signers: keys.signers}), "app-5.0.0.tgz", "not valid")
		must(newSource(t, Options{Kind: Chart, URL: b.chart() + "@" + charts.resolve("1.0.0").Digest.String(), Signers: keys.signers}).Poll(t.Context()))
		must(newSource(t, Options{Kind: Chart, URL: b.repo + "/app-1.0.0.tgz", Signers: keys.signers}).Poll(t.Context()))
	}
	b.write("app-1.0.0.tgz", b.read("app-3.0.0.tgz"))
	keys := secret{"a.gpg": b.run("gpg", "--export", "trusted@localhost")}
	fails(t, newSource(t, Options{Kind: Chart, URL: b.repo + "/app-1.0.0.tgz", Signers: keys.signers}), "does not match")
}
