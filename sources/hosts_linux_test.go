package sources

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"k8s.io/client-go/util/cert"

	"github.com/holdfast-gitops/holdfast/internal/testing/sandbox"
)

const aloneVariable = "HOLDFAST_TEST_ALONE"

// isAlone runs the test again in a network namespace that has only loopback, so that no library can
// reach a real host or a metadata address. It reports whether this process is that run.
func isAlone(t *testing.T) bool {
	if os.Getenv(aloneVariable) != "" {
		must(exec.CommandContext(t.Context(), "ip", "link", "set", "lo", "up").Output())
		return true
	}
	t.Parallel()
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$", "-test.v")
	cmd.Env = []string{aloneVariable + "=1", "PATH=" + os.Getenv("PATH") + ":/usr/sbin", "HOME=" + t.TempDir()}
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	if output, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(output), "--- PASS") {
		t.Errorf("%v: %s", err, output)
	}
	return false
}

// hosts stands in for real ones, behind the proxy that the process is given.
type hosts struct {
	*http.ServeMux
	artifact string
	registry http.Handler
}

func newHosts(t *testing.T, names ...string) *hosts {
	b := newWorkbench(t)
	h := &hosts{ServeMux: http.NewServeMux(), registry: httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: b.host})}
	certificate, key, err := cert.GenerateSelfSignedCertKey(names[0], nil, names)
	must(0, err)
	b.write("ca.pem", string(certificate))
	server := httptest.NewUnstartedServer(h)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{must(tls.X509KeyPair(certificate, key))}}
	server.StartTLS()
	t.Cleanup(server.Close)
	t.Setenv("SSL_CERT_FILE", filepath.Join(b.dir, "ca.pem"))
	t.Setenv("HTTPS_PROXY", serve(t, sandbox.TunnelTo(server.Listener.Addr().String())))
	// Go reads those at its first request.
	h.artifact = b.artifacts("team/app").push("latest", fluxLayer, archive("file", "1"))
	return h
}

// serveRegistry demands a user's password, which must pass the check.
func (h *hosts) serveRegistry(host, user string, isValid func(password string) bool) {
	h.HandleFunc(host+"/v2/", func(w http.ResponseWriter, r *http.Request) {
		if name, password, _ := r.BasicAuth(); name != user || !isValid(password) {
			w.Header().Set("WWW-Authenticate", `Basic realm="registry"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		h.registry.ServeHTTP(w, r)
	})
}

// kubectl create secret docker-registry has https://index.docker.io/v1/ as its default server.
func TestDockerHubsCredentialsAreFound(t *testing.T) {
	if !isAlone(t) {
		return
	}
	h := newHosts(t, "registry-1.docker.io")
	h.serveRegistry("registry-1.docker.io", "user", func(password string) bool { return password == "right" })
	for _, server := range [][]string{nil, {"--docker-server=docker.io"}} {
		made := must(sandbox.Home(t.TempDir()).Run(t.Context(), "", "kubectl", append([]string{
			"create", "secret", "docker-registry", "hub", "--docker-username=user", "--docker-password=right", "--dry-run=client", "--output=json"}, server...)...))
		var stored struct{ Data map[string][]byte }
		must(0, json.Unmarshal([]byte(made), &stored))
		for _, host := range []string{"docker.io", "registry-1.docker.io"} {
			source := newSource(t, Options{URL: "oci://" + host + "/team/app", Credentials: func(context.Context) (Credentials, error) { return ParseCredentials(stored.Data) }})
			expect(t, source, h.artifact, "file", "1")
		}
	}
}

// mint hands out tokens. Its first has no life left, and each later one replaces the one before.
type mint struct {
	name   string
	issued atomic.Int64
}

func (m *mint) issue() (token string, life time.Duration) {
	n := m.issued.Add(1)
	return fmt.Sprint(m.name, n), min(time.Duration(n-1), 1) * time.Hour
}

func (m *mint) isValid(token string) bool { return token == fmt.Sprint(m.name, m.issued.Load()) }

const (
	ecr      = "123456789012.dkr.ecr.eu-west-1.amazonaws.com"
	gar      = "europe-west1-docker.pkg.dev"
	acr      = "team.azurecr.io"
	podToken = "the-pods-own-token"
)

// standInForAWS follows the API references of STS's AssumeRoleWithWebIdentity and ECR's GetAuthorizationToken.
func (h *hosts) standInForAWS(t *testing.T, tokenFile string) *mint {
	m := &mint{name: "ecr"}
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	t.Setenv("AWS_ROLE_ARN", "arn:aws:iam::123456789012:role/holdfast")
	t.Setenv("AWS_WEB_IDENTITY_TOKEN_FILE", tokenFile)
	h.HandleFunc("POST sts.eu-west-1.amazonaws.com/", func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("WebIdentityToken") == podToken {
			_, _ = io.WriteString(w, `<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult><Credentials><AccessKeyId>ASIAROLE</AccessKeyId>`+
				`<SecretAccessKey>s</SecretAccessKey><SessionToken>t</SessionToken><Expiration>2999-01-01T00:00:00Z</Expiration></Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>`)
		}
	})
	h.HandleFunc("POST api.ecr.eu-west-1.amazonaws.com/", func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.Header.Get("Authorization"), "Credential=ASIAROLE/") && strings.HasSuffix(r.Header.Get("X-Amz-Target"), ".GetAuthorizationToken") {
			token, life := m.issue()
			_, _ = fmt.Fprintf(w, `{"authorizationData": [{"authorizationToken": %q, "expiresAt": %d}]}`, base64.StdEncoding.EncodeToString([]byte("AWS:"+token)), time.Now().Add(life).Unix())
		}
	})
	h.serveRegistry(ecr, "AWS", m.isValid)
	return m
}

// standInForGoogle follows the documentation of GKE's metadata server, and is on loopback.
func (h *hosts) standInForGoogle(t *testing.T) *mint {
	m := &mint{name: "gar"}
	t.Setenv("GCE_METADATA_HOST", strings.TrimPrefix(serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/computeMetadata/v1/instance/service-accounts/default/token" || r.Header.Get("Metadata-Flavor") != "Google" {
			http.NotFound(w, r)
			return
		}
		token, life := m.issue()
		_, _ = fmt.Fprintf(w, `{"access_token": %q, "token_type": "Bearer", "expires_in": %d}`, token, cmp.Or(int(life.Seconds()), -1))
	})), "http://"))
	h.serveRegistry(gar, "oauth2accesstoken", m.isValid)
	return m
}

// standInForAzure follows Entra's client credentials flow with a federated token, and docs/AAD-OAuth.md of Azure/acr.
func (h *hosts) standInForAzure(t *testing.T, tokenFile string) *mint {
	const tenant = "https://login.microsoftonline.com/tenant"
	m := &mint{name: "acr"}
	for name, value := range map[string]string{"TENANT_ID": "tenant", "CLIENT_ID": "client", "FEDERATED_TOKEN_FILE": tokenFile, "TOKEN_CREDENTIALS": "WorkloadIdentityCredential"} {
		t.Setenv("AZURE_"+name, value)
	}
	h.HandleFunc("GET login.microsoftonline.com/", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, `{"tenant_discovery_endpoint": "%s/v2.0/.well-known/openid-configuration", "issuer": "%[1]s/v2.0",
			"token_endpoint": "%[1]s/oauth2/v2.0/token", "authorization_endpoint": "%[1]s/oauth2/v2.0/authorize"}`, tenant)
	})
	h.HandleFunc("POST login.microsoftonline.com/tenant/oauth2/v2.0/token", func(w http.ResponseWriter, r *http.Request) {
		if scope, _, _ := strings.Cut(r.FormValue("scope"), " "); r.FormValue("client_assertion") == podToken {
			life := map[bool]int{true: -1, false: 3600}[m.issued.Load() == 0]
			_, _ = fmt.Fprintf(w, `{"access_token": %q, "token_type": "Bearer", "expires_in": %d}`, "for-"+scope, life)
		}
	})
	h.HandleFunc("POST "+acr+"/oauth2/exchange", func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("grant_type") == "access_token" && r.FormValue("service") == acr && r.FormValue("access_token") == "for-https://containerregistry.azure.net/.default" {
			token, _ := m.issue()
			_, _ = fmt.Fprintf(w, `{"refresh_token": %q}`, token)
		}
	})
	h.serveRegistry(acr, "00000000-0000-0000-0000-000000000000", m.isValid)
	return m
}

func TestCloudIdentity(t *testing.T) {
	if !isAlone(t) {
		return
	}
	tokenFile := filepath.Join(t.TempDir(), "token")
	must(0, os.WriteFile(tokenFile, []byte(podToken), 0o600))
	h := newHosts(t, ecr, gar, acr, "sts.eu-west-1.amazonaws.com", "api.ecr.eu-west-1.amazonaws.com", "login.microsoftonline.com", "dev.azure.com")
	for _, c := range []struct {
		provider, host string
		mint           *mint
	}{{"aws", ecr, h.standInForAWS(t, tokenFile)}, {"gcp", gar, h.standInForGoogle(t)}, {"azure", acr, h.standInForAzure(t, tokenFile)}} {
		options := Options{URL: "oci://" + c.host + "/team/app", Provider: c.provider}
		source := newSource(t, options)
		for _, polled := range []*Source{source, source, source, newSource(t, options)} {
			expect(t, polled, h.artifact, "file", "1")
		}
		if n := c.mint.issued.Load(); n != 2 {
			t.Errorf("%s: %d tokens were asked for, want one and its renewal", c.provider, n)
		}
		fails(t, newSource(t, Options{URL: options.URL}), "(401)")
		for _, elsewhere := range []string{"oci://" + c.host + ".example.com/a", "oci://" + c.host + ":5000/a", "oci://example.com/" + c.host, "https://" + c.host + "/a", "http://dev.azure.com/a"} {
			fails(t, newSource(t, Options{URL: elsewhere, Provider: c.provider}), "go only to its own")
		}
	}
	fails(t, newSource(t, Options{URL: "oci://" + acr + "/team/app", Provider: "aws"}), "go only to its own")

	s := newServer(t)
	s.password.Store("for-499b84ac-1321-427f-aa17-267ca6975798/.default")
	h.Handle("dev.azure.com/", http.StripPrefix("/org/project/_git", s))
	s.expect(newSource(t, Options{URL: "https://org@dev.azure.com/org/project/_git/repo.git", Provider: "azure"}), s.commit(map[string]string{"file": "0"}), "file", "0")
}
