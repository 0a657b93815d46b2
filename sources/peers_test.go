package sources

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"go.uber.org/goleak"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
	"oras.land/oras-go/v2"
	orasremote "oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"

	"github.com/holdfast-gitops/holdfast/internal/testing/sandbox"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// secret is the data of one.
type secret map[string]string

func (s secret) data() map[string][]byte {
	data := map[string][]byte{}
	for key, value := range s {
		data[key] = []byte(value)
	}
	return data
}

func (s secret) credentials(context.Context) (Credentials, error) { return ParseCredentials(s.data()) }
func (s secret) signers(context.Context) (Signers, error)         { return ParseSigners(s.data()) }

func newSource(t *testing.T, options Options) *Source {
	if options.CacheDir == "" {
		options.CacheDir = t.TempDir()
	}
	source := New(options)
	t.Cleanup(source.Close)
	return source
}

func fails(t *testing.T, source *Source, parts ...string) string {
	t.Helper()
	_, err := source.Poll(t.Context())
	for _, part := range parts {
		if !strings.Contains(fmt.Sprint(err), part) {
			t.Errorf("want an error with %q, have %v", part, err)
		}
	}
	return fmt.Sprint(err)
}

// server is a real repository behind git http-backend.
type server struct {
	t       *testing.T
	repo    sandbox.Repo
	backend http.Handler
	url     string
	// packBytes counts what fetches have downloaded.
	packBytes atomic.Int64
	// password, once set, is demanded, and fault, once set, answers instead.
	password atomic.Value
	fault    atomic.Pointer[http.HandlerFunc]
}

type countingWriter struct {
	http.ResponseWriter
	n *atomic.Int64
}

func (w countingWriter) Write(p []byte) (int, error) {
	w.n.Add(int64(len(p)))
	return w.ResponseWriter.Write(p)
}

type counter struct{ n *atomic.Int64 }

func (c counter) Write(p []byte) (int, error) {
	c.n.Add(int64(len(p)))
	return len(p), nil
}

func newServer(t *testing.T) *server {
	s := &server{t: t, repo: must(sandbox.NewRepo(t.Context(), t.TempDir()))}
	s.backend = must(s.repo.Handler())
	s.url = serve(t, s) + "/repo.git"
	return s
}

func serve(t *testing.T, handler http.Handler) string {
	listener := httptest.NewServer(handler)
	t.Cleanup(listener.Close)
	return listener.URL
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	_, password, _ := r.BasicAuth()
	password += strings.TrimPrefix(strings.Split(r.Header.Get("Authorization"), "Basic ")[0], "Bearer ")
	if r.Method == http.MethodPost && !asksForRefs(r) {
		w = countingWriter{w, &s.packBytes}
	}
	switch fault := s.fault.Load(); {
	case s.password.Load() != nil && s.password.Load() != password:
		http.Error(w, "wrong password "+password, http.StatusUnauthorized)
	case fault != nil:
		(*fault)(w, r)
	default:
		s.backend.ServeHTTP(w, r)
	}
}

func asksForRefs(r *http.Request) bool {
	body := must(io.ReadAll(r.Body))
	r.Body = io.NopCloser(bytes.NewReader(body))
	return bytes.Contains(body, []byte("command=ls-refs"))
}

func (s *server) commit(files map[string]string) string {
	return must(s.repo.Commit(s.t.Context(), files))
}
func (s *server) git(args ...string) string { return must(s.repo.Git(s.t.Context(), args...)) }

func (s *server) expect(source *Source, revision, name, content string) {
	s.t.Helper()
	expect(s.t, source, revision, name, content)
}

func expect(t *testing.T, source *Source, revision, name, content string) {
	t.Helper()
	snapshot, err := source.Poll(t.Context())
	if err != nil || snapshot.Revision != revision {
		t.Fatalf("polled %s, %v; want %s", snapshot.Revision, err, revision)
	}
	if have, err := snapshot.Tree.Read(name); string(have) != content {
		t.Fatalf("%s has %.40q, %v; want %.40q", name, have, err, content)
	}
}

// sshServer runs the real git-upload-pack for one client key.
type sshServer struct {
	address  string
	hostKeys []ssh.Signer
	key      ed25519.PrivateKey
	// refusesEnv is as sshd without AcceptEnv. sent counts what the commands have printed.
	refusesEnv atomic.Bool
	sent       atomic.Int64
}

func newSSHServer(t *testing.T) *sshServer {
	_, hostKey, _ := ed25519.GenerateKey(nil)
	_, key, _ := ed25519.GenerateKey(nil)
	listener := must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))
	s := &sshServer{address: listener.Addr().String(), key: key, hostKeys: []ssh.Signer{
		must(ssh.NewSignerFromKey(must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)))), must(ssh.NewSignerFromKey(hostKey)),
	}}
	config := &ssh.ServerConfig{PublicKeyCallback: func(_ ssh.ConnMetadata, offered ssh.PublicKey) (*ssh.Permissions, error) {
		if !bytes.Equal(offered.Marshal(), must(ssh.NewPublicKey(key.Public())).Marshal()) {
			return nil, errors.New("unknown key")
		}
		return &ssh.Permissions{}, nil
	}}
	for _, hostKey := range s.hostKeys {
		config.AddHostKey(hostKey)
	}
	var running sync.WaitGroup
	t.Cleanup(func() { _ = listener.Close(); running.Wait() })
	running.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			running.Go(func() {
				if _, channels, requests, err := ssh.NewServerConn(conn, config); err == nil {
					running.Go(func() { ssh.DiscardRequests(requests) })
					for channel := range channels {
						running.Go(func() { s.runCommand(t.Context(), channel) })
					}
				}
			})
		}
	})
	return s
}

func (s *sshServer) runCommand(ctx context.Context, offered ssh.NewChannel) {
	channel, requests, err := offered.Accept()
	if err != nil {
		return
	}
	defer func() { _ = channel.Close() }()
	request, env := <-requests, os.Environ()
	for ; request != nil && request.Type == "env"; request = <-requests {
		var variable struct{ Name, Value string }
		if ssh.Unmarshal(request.Payload, &variable) == nil && !s.refusesEnv.Load() {
			env = append(env, variable.Name+"="+variable.Value)
		}
	}
	if request == nil || request.Reply(true, nil) != nil {
		return
	}
	cmd := exec.CommandContext(ctx, "sh", "-c", strings.Replace(string(request.Payload[4:]), "git-", "git ", 1))
	cmd.Env, cmd.Stdout, cmd.Stderr = env, io.MultiWriter(counter{&s.sent}, channel), channel.Stderr()
	stdin := must(cmd.StdinPipe())
	go func() { _, _ = io.Copy(stdin, channel); _ = stdin.Close() }()
	_ = cmd.Run()
	_, _ = channel.SendRequest("exit-status", false, []byte{0, 0, 0, byte(cmd.ProcessState.ExitCode())})
}

func (s *sshServer) url(dir string) string { return "ssh://git@" + s.address + dir }

func (s *sshServer) secret(hostKey int) secret {
	return secret{
		"identity":    string(pem.EncodeToMemory(must(ssh.MarshalPrivateKey(s.key, "")))),
		"known_hosts": knownhosts.Line([]string{s.address}, s.hostKeys[hostKey].PublicKey()),
	}
}

const (
	registryPassword = "registry-password"
	fluxLayer        = "application/vnd.cncf.flux.content.v1.tar+gzip"
)

// artifacts is one repository in a real registry.
type artifacts struct {
	t          *testing.T
	url        string
	repository *orasremote.Repository
	secret     secret
}

func newArtifacts(t *testing.T) *artifacts {
	r := must(sandbox.StartRegistry(t.Context(), t.TempDir(), registryPassword))
	t.Cleanup(r.Kill)
	a := &artifacts{t: t, url: "oci://" + r.Host + "/team/app", repository: must(orasremote.NewRepository(r.Host + "/team/app"))}
	a.repository.PlainHTTP = true
	a.repository.Client = &auth.Client{Credential: auth.StaticCredential(r.Host, auth.Credential{Username: "user", Password: registryPassword})}
	a.secret = secret{".dockerconfigjson": fmt.Sprintf(`{"auths": {%q: {"username": "user", "password": %q}}}`, r.Host, registryPassword)}
	return a
}

func (a *artifacts) push(tag, mediaType string, layers ...[]byte) (digest string) {
	ctx := a.t.Context()
	var described []ocispec.Descriptor
	for _, layer := range layers {
		described = append(described, must(oras.PushBytes(ctx, a.repository, mediaType, layer)))
	}
	manifest := must(oras.PackManifest(ctx, a.repository, oras.PackManifestVersion1_0, "application/vnd.cncf.flux.config.v1+json", oras.PackManifestOptions{Layers: described}))
	return must(manifest, a.repository.Tag(ctx, manifest, tag)).Digest.String()
}

// archive takes pairs of name and content. Content that begins with "-> " is a link.
func archive(pairs ...string) []byte {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for i := 0; i < len(pairs); i += 2 {
		if target, isLink := strings.CutPrefix(pairs[i+1], "-> "); isLink {
			must(0, w.WriteHeader(&tar.Header{Name: pairs[i], Typeflag: tar.TypeSymlink, Linkname: target}))
		} else {
			must(0, w.WriteHeader(&tar.Header{Name: pairs[i], Size: int64(len(pairs[i+1]))}))
			must(io.WriteString(w, pairs[i+1]))
		}
	}
	must(0, w.Close())
	return out.Bytes()
}

func compressed(content []byte) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	must(w.Write(content))
	must(0, w.Close())
	return out.Bytes()
}
