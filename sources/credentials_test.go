package sources

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v4"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
	"k8s.io/client-go/util/cert"
)

func TestCredentialsAreUsedAndNeverShown(t *testing.T) {
	s := newServer(t)
	revision := s.commit(map[string]string{"file": "0"})
	s.password.Store("right")
	with := func(userinfo string) string { return strings.Replace(s.url, "//", "//"+userinfo+"@", 1) }
	s.expect(newSource(t, Options{URL: with("git:right")}), revision, "file", "0")
	s.expect(newSource(t, Options{URL: s.url, Credentials: secret{"bearerToken": "right\r\n"}.credentials}), revision, "file", "0")
	rotating := secret{"username": "git", "password": "right\n"}
	source := newSource(t, Options{URL: s.url, Credentials: rotating.credentials})
	s.expect(source, revision, "file", "0")
	credentials := must(rotating.credentials(t.Context()))
	if printed := fmt.Sprintf("%v %+v %#v %+v", credentials, credentials, &credentials, struct{ c Credentials }{credentials}); strings.Contains(printed, "right") {
		t.Errorf("credentials print as %s", printed)
	}
	s.password.Store("newer")
	fails(t, source, "(401)")
	rotating["password"] = "newer"
	s.expect(source, revision, "file", "0")

	for _, url := range []string{with("git:hunter2"), with("hunter2"), with("git:hunter2%"), with("git:a/hunter2"), with("127.0.0.1:1/hunter2"), s.url + "?token=hunter2", s.url + "?token=a@hunter2", "hunter2@example.invalid/repo.git", "ssh://git:hunter2@127.0.0.1:1/x", "oci://u:hunter2@127.0.0.1:1/x"} {
		if text := fails(t, newSource(t, Options{URL: url}), "cannot read"); strings.Contains(text, "hunter2") {
			t.Errorf("%s gives %s", url, text)
		}
	}
	for want, data := range map[string]secret{
		"none of the keys": {"token": "hunter2"}, "both username and password": {"password": "hunter2"}, "not an SSH private key": {"identity": "hunter2"},
		"no PEM certificate": {"ca.crt": "hunter2"}, "lacks the key tls.crt": {"tls.key": "hunter2"}, "lacks the key githubAppInstallationID": {"githubAppID": "1"},
	} {
		if text := fails(t, newSource(t, Options{URL: s.url, Credentials: data.credentials}), want); strings.Contains(text, "hunter2") {
			t.Errorf("the error quotes a value: %s", text)
		}
	}
}

func TestTLSWithOwnAuthorityAndClientCertificate(t *testing.T) {
	s := newServer(t)
	revision := s.commit(map[string]string{"file": "0"})
	var shown atomic.Bool
	secure := func(handler http.Handler, clients tls.ClientAuthType) *httptest.Server {
		listener := httptest.NewUnstartedServer(handler)
		listener.TLS, listener.Config.ErrorLog = &tls.Config{ClientAuth: clients}, log.New(io.Discard, "", 0)
		listener.StartTLS()
		t.Cleanup(listener.Close)
		return listener
	}
	other := secure(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		shown.CompareAndSwap(false, len(r.TLS.PeerCertificates) > 0 || r.Header.Get("Authorization") != "")
		s.backend.ServeHTTP(w, r)
	}), tls.RequestClientCert)
	mux := http.NewServeMux()
	mux.Handle("/repo.git/", s)
	for prefix, to := range map[string]string{"/renamed/": "/repo.git", "/moved/": other.URL + "/repo.git", "/plain/": s.url} {
		mux.Handle(prefix, http.RedirectHandler(to+"/info/refs?service=git-upload-pack", http.StatusMovedPermanently))
	}
	own := secure(mux, tls.RequireAnyClientCert)
	certificate, key, err := cert.GenerateSelfSignedCertKey("client", nil, nil)
	must(0, err)
	authority := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: own.Certificate().Raw}))
	full := secret{"ca.crt": authority, "tls.crt": string(certificate), "tls.key": string(key), "username": "git", "password": "right"}
	s.password.Store("right")

	fails(t, newSource(t, Options{URL: own.URL + "/repo.git"}), "ca.crt")
	fails(t, newSource(t, Options{URL: own.URL + "/repo.git", Credentials: secret{"ca.crt": authority}.credentials}), "cannot read")
	for _, path := range []string{"/repo.git", "/renamed", "/moved"} {
		s.expect(newSource(t, Options{URL: own.URL + path, Credentials: full.credentials}), revision, "file", "0")
	}
	if shown.Load() {
		t.Errorf("a redirect took the credentials to another server")
	}
	fails(t, newSource(t, Options{URL: own.URL + "/plain", Credentials: full.credentials}), "from https to http")
}

func TestProxyVariables(t *testing.T) {
	s := newServer(t)
	t.Setenv("HTTP_PROXY", strings.TrimSuffix(s.url, "/repo.git"))
	t.Setenv("NO_PROXY", "none.invalid")
	s.expect(newSource(t, Options{URL: "http://git.invalid/repo.git"}), s.commit(map[string]string{"file": "0"}), "file", "0")
}

// GitHub's API is imitated, by docs.github.com/rest/apps/apps.
func TestGitHubAppTokensAreKeptUntilTheyExpire(t *testing.T) {
	s := newServer(t)
	revision := s.commit(map[string]string{"file": "0"})
	var issued atomic.Int32
	var issuer atomic.Value
	api := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var claims jwt.RegisteredClaims
		_, _, _ = jwt.NewParser().ParseUnverified(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), &claims) // What is no token has no issuer.
		issuer.Store(claims.Issuer)
		// An owner is an organisation or a user, each with its own route.
		if r.URL.Path == "/users/someone/installation" && strings.HasPrefix(r.Header.Get("Authorization"), "Bearer ey") {
			_, _ = io.WriteString(w, `{"id": 2}`)
			return
		}
		if r.URL.Path != "/app/installations/2/access_tokens" || !strings.HasPrefix(r.Header.Get("Authorization"), "Bearer ey") {
			http.NotFound(w, r)
			return
		}
		// The first expires at once.
		n := issued.Add(1)
		_, _ = fmt.Fprintf(w, `{"token": "token-%d", "expires_at": %q}`, n, time.Now().Add(time.Duration(n-1)*time.Hour).Format(time.RFC3339))
	}))
	key := pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(must(rsa.GenerateKey(rand.Reader, 2048)))})
	app := secret{"githubAppID": "1", "githubAppInstallationID": "2", "githubAppPrivateKey": string(key), "githubAppBaseURL": api}
	source := newSource(t, Options{URL: s.url, Credentials: app.credentials})
	s.password.Store("token-2")
	fails(t, source, "(401)")
	s.expect(source, revision, "file", "0")
	s.expect(source, revision, "file", "0")
	s.password.Store("token-3")
	fails(t, source, "(401)")
	s.expect(source, revision, "file", "0")
	app["githubAppInstallationID"] = "3"
	fails(t, source, "cannot get a token for the GitHub App: not found (404)")
	app["githubAppInstallationOwner"] = "nobody"
	fails(t, source, "it has both")
	delete(app, "githubAppInstallationID")
	fails(t, source, `no organisation or user "nobody"`)
	app["githubAppInstallationOwner"] = "someone"
	s.password.Store("token-4")
	s.expect(source, revision, "file", "0")
	byNumber := issuer.Load()
	delete(app, "githubAppID")
	app["githubAppClientID"] = "Iv1.abc"
	s.password.Store("token-5")
	s.expect(source, revision, "file", "0")
	if byNumber != "1" || issuer.Load() != "Iv1.abc" {
		t.Errorf("the issuers were %q and %q", byNumber, issuer.Load())
	}
}

func TestSSH(t *testing.T) {
	s, host := newServer(t), newSSHServer(t)
	first := s.commit(map[string]string{"file": "0"})
	url := host.url(s.repo.Dir)
	with := func(data secret) *Source { return newSource(t, Options{URL: url, Credentials: data.credentials}) }
	for hostKey := range host.hostKeys {
		source := with(host.secret(hostKey))
		for _, content := range []string{"1", "2"} {
			s.expect(source, s.commit(map[string]string{"file": content}), "file", content)
		}
	}
	head, good := s.git("rev-parse", "HEAD"), host.secret(0)
	s.expect(newSource(t, Options{URL: url, Ref: first, Credentials: good.credentials}), first, "file", "0")
	locked := string(pem.EncodeToMemory(must(ssh.MarshalPrivateKeyWithPassphrase(host.key, "", []byte("phrase")))))
	s.expect(with(secret{"identity": locked, "password": "phrase", "known_hosts": good["known_hosts"] + "\r\n"}), head, "file", "2")

	_, strangeKey, _ := ed25519.GenerateKey(nil)
	stranger := (&sshServer{address: host.address, key: strangeKey, hostKeys: []ssh.Signer{must(ssh.NewSignerFromKey(strangeKey))}}).secret(0)
	fails(t, with(secret{"identity": good["identity"]}), "put it in the credentials as known_hosts")
	fails(t, with(secret{"identity": good["identity"], "known_hosts": stranger["known_hosts"]}), ssh.FingerprintSHA256(host.hostKeys[1].PublicKey()), "known_hosts does not have")
	fails(t, with(secret{"identity": stranger["identity"], "known_hosts": good["known_hosts"]}), "refused the SSH key")
	fails(t, newSource(t, Options{URL: host.url("/it's nowhere"), Credentials: good.credentials}), "the server says: ", "it's nowhere")
}

func TestTheUsersOwnAgentServesOnlyIfAllowed(t *testing.T) {
	s, host, home := newServer(t), newSSHServer(t), t.TempDir()
	revision, keys := s.commit(map[string]string{"file": "0"}), agent.NewKeyring()
	must(0, keys.Add(agent.AddedKey{PrivateKey: host.key}))
	must(0, os.Mkdir(filepath.Join(home, ".ssh"), 0o700))
	must(0, os.WriteFile(filepath.Join(home, ".ssh/known_hosts"), []byte(host.secret(1)["known_hosts"]), 0o600))
	socket := must(new(net.ListenConfig).Listen(t.Context(), "unix", filepath.Join(home, "s")))
	defer func() { _ = socket.Close() }()
	go func() {
		for conn, err := socket.Accept(); err == nil; conn, err = socket.Accept() {
			_ = agent.ServeAgent(keys, conn)
		}
	}()
	t.Setenv("HOME", home)
	t.Setenv("SSH_AUTH_SOCK", socket.Addr().String())
	s.expect(newSource(t, Options{URL: host.url(s.repo.Dir), Ambient: true}), revision, "file", "0")
	fails(t, newSource(t, Options{URL: host.url(s.repo.Dir), Credentials: secret{"known_hosts": host.secret(1)["known_hosts"]}.credentials}), "needs a private key")
}
