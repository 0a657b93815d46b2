//go:build corpus

package test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"k8s.io/client-go/util/cert"
	"oras.land/oras-go/v2"
	orasremote "oras.land/oras-go/v2/registry/remote"

	"github.com/holdfast-gitops/holdfast/internal/testing/sandbox"
	"github.com/holdfast-gitops/holdfast/internal/testing/sigstore"
)

// internet stands in for the hosts that a repository names. The agent reaches it as its proxy, so nothing leaves loopback.
type internet struct {
	*world
	hosts    *http.ServeMux
	registry string
}

func (w *world) standInForHosts() internet {
	registry, err := sandbox.StartRegistry(w.t.Context(), w.dir, "")
	w.must(err)
	w.t.Cleanup(registry.Kill)
	i := internet{world: w, hosts: http.NewServeMux(), registry: registry.Host}
	i.hosts.Handle("/v2/", httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: registry.Host}))

	certificate, key, err := cert.GenerateSelfSignedCertKey("github.com", nil, []string{"stefanprodan.github.io", "kubernetes-sigs.github.io", "quay.io", "ghcr.io", "registry-1.docker.io"})
	w.must(err)
	w.must(os.WriteFile(w.file("ca.pem"), certificate, 0o600))
	server := httptest.NewUnstartedServer(i.hosts)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{must(tls.X509KeyPair(certificate, key))}}
	server.Config.ErrorLog = log.New(io.Discard, "", 0) // Any other host is refused by its name.
	server.StartTLS()
	w.t.Cleanup(server.Close)

	proxy := httptest.NewServer(sandbox.TunnelTo(server.Listener.Addr().String()))
	w.t.Cleanup(proxy.Close)
	w.env = []string{"HTTPS_PROXY=" + proxy.URL, "HTTP_PROXY=" + proxy.URL, "NO_PROXY=", "no_proxy=", "SSL_CERT_FILE=" + w.file("ca.pem")}
	return i
}

// packageChart returns an archive that Helm has made.
func (i internet) packageChart(name, version string, manifests ...string) string {
	dir := i.file("charts/" + name)
	i.must(os.CopyFS(dir, fstest.MapFS{
		"Chart.yaml":         {Data: fmt.Appendf(nil, "{apiVersion: v2, name: %s, version: %s}", name, version)},
		"templates/all.yaml": {Data: []byte(documents(manifests...))},
	}))
	i.run("helm", "package", dir, "--destination="+i.file("served"))
	return i.file("served/" + name + "-" + version + ".tgz")
}

func (i internet) pushChart(archive, below string) {
	i.run("helm", "push", archive, "oci://"+i.registry+"/"+below, "--plain-http")
}

// serveChart serves a repository with one chart, below the chart's own name.
func (i internet) serveChart(host, name, version, manifest string) {
	i.packageChart(name, version, manifest)
	i.run("helm", "repo", "index", i.file("served"))
	i.hosts.Handle(host+"/"+name+"/", http.StripPrefix("/"+name, http.FileServer(http.Dir(i.file("served")))))
}

// servePodinfo serves a chart that shows its values.
func (i internet) servePodinfo() {
	i.serveChart("stefanprodan.github.io", "podinfo", "6.9.0", `{apiVersion: v1, kind: ConfigMap, metadata: {name: "{{ .Release.Name }}"}, data: {host: "{{ first .Values.httpRoute.hostnames }}"}}`)
}

func openCRD(group, kind, plural, scope string) string {
	return fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
  metadata: {name: %[3]s.%[1]s, annotations: {api-approved.kubernetes.io: unapproved}}, spec: {group: %[1]s, scope: %[4]s, names: {kind: %[2]s, plural: %[3]s},
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`, group, kind, plural, scope)
}

var readingProduction = []string{"--path=clusters/production", "--read=flux"}

func TestCorpusFluxExampleSyncsUnchanged(t *testing.T) {
	w := newIsolatedWorld(t)
	hosts := w.standInForHosts()
	hosts.servePodinfo()
	hosts.pushChart(hosts.packageChart("cert-manager", "1.19.0", openCRD("cert-manager.io", "ClusterIssuer", "clusterissuers", "Cluster")), "jetstack/charts")
	hosts.pushChart(hosts.packageChart("gateway-helm", "1.8.0", openCRD("gateway.networking.k8s.io", "GatewayClass", "gatewayclasses", "Cluster"),
		openCRD("gateway.networking.k8s.io", "Gateway", "gateways", "Namespaced")), "envoyproxy")
	w.must(os.CopyFS(w.repo.Dir, os.DirFS(filepath.Join(corpus(t), "flux-example"))))
	w.deploy(nil, readingProduction...)
	w.has("ConfigMap/podinfo/podinfo", "data/host", "podinfo.production")
	w.has("ClusterIssuer/letsencrypt", "spec/acme/server", "https://acme-v02.api.letsencrypt.org/directory")
	w.has("Gateway/envoy-gateway-system/envoy", unitLabel, "infra-configs")
	if strings.Contains(w.log(), "SyncFailed") {
		t.Errorf("the first attempt failed")
	}

	w.agent.Kill()
	since := w.tally()
	w.start(readingProduction...)
	w.sync().is("Synced")
	w.none("write after a restart", since.managedWrites())
}

func TestCorpusFluxTenantsSyncsUnchanged(t *testing.T) {
	w := newIsolatedWorld(t)
	hosts := w.standInForHosts()
	hosts.servePodinfo()
	kyverno := hosts.pushManifests("kyverno/manifests/kyverno", "v1.14.4", openCRD("kyverno.io", "ClusterPolicy", "clusterpolicies", "Cluster"))
	team := w.tenant()
	team.commit(files{"production/podinfo.yaml": documents(
		fluxObject("source.toolkit.fluxcd.io/v1", "HelmRepository", "apps/podinfo", "url: 'https://stefanprodan.github.io/podinfo'"),
		helmRelease("apps/podinfo", "serviceAccountName: dev-team, chart: {spec: {chart: podinfo, sourceRef: {kind: HelmRepository, name: podinfo}}}, values: {httpRoute: {hostnames: [team]}}"))})
	must(team.repo.Git(t.Context(), "branch", "dev-team"))
	hosts.hosts.HandleFunc("github.com/fluxcd/flux2-multi-tenancy/{rest...}", func(rw http.ResponseWriter, r *http.Request) {
		r.URL.Path = "/repo.git/" + r.PathValue("rest")
		team.gitHandler.ServeHTTP(rw, r)
	})
	w.must(os.CopyFS(w.repo.Dir, os.DirFS(filepath.Join(corpus(t), "flux-tenants"))))
	w.commit(nil)
	w.start(readingProduction...)
	w.await("kyverno-controller", "Failed").is("Failed", "sigstore-trusted-root")
	w.await("tenants", "Waiting")

	authority := sigstore.NewAuthority()
	w.create(secret("$NS-system/sigstore-trusted-root", fmt.Sprintf("trusted_root.json: %q", authority.Root())))
	w.awaitText("kyverno-controller", "message", "no signature")
	authority.SignAsCosign2(t.Context(), kyverno, "v1.14.4", "release@example.com")
	w.sync()
	w.await("", "Synced")
	w.has("ClusterPolicy/verify-flux-images", unitLabel, "kyverno-policies")
	w.has("ConfigMap/apps/podinfo", "data/host", "team")
	isTenants := func(r request) bool {
		return r.As.Username == "system:serviceaccount:apps:dev-team" && r.ObjectRef.Name == "podinfo"
	}
	if !slices.ContainsFunc(tally{w: w}.managedWrites(), isTenants) {
		t.Errorf("the tenant's chart was not applied as the tenant")
	}
}

// pushManifests pushes an artifact as flux push does.
func (i internet) pushManifests(name, tag, manifests string) *orasremote.Repository {
	var layer bytes.Buffer
	zipped := gzip.NewWriter(&layer)
	archive := tar.NewWriter(zipped)
	i.must(errors.Join(archive.AddFS(fstest.MapFS{"all.yaml": {Data: []byte(manifests)}}), archive.Close(), zipped.Close()))
	ctx, repository := i.t.Context(), must(orasremote.NewRepository(i.registry+"/"+name))
	repository.PlainHTTP = true
	layers := []ocispec.Descriptor{must(oras.PushBytes(ctx, repository, "application/vnd.cncf.flux.content.v1.tar+gzip", layer.Bytes()))}
	manifest := must(oras.PackManifest(ctx, repository, oras.PackManifestVersion1_0, "application/vnd.cncf.flux.config.v1+json", oras.PackManifestOptions{Layers: layers}))
	i.must(repository.Tag(ctx, manifest, tag))
	return repository
}
