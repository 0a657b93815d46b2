package test

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/holdfast-gitops/holdfast/internal/testing/sandbox"
	"github.com/holdfast-gitops/holdfast/internal/webhook"
)

func (w *world) privateRepo(token string) (sandbox.Repo, string) {
	repo, err := sandbox.NewRepo(w.t.Context(), w.file("private"))
	w.must(err)
	backend, err := repo.Handler()
	w.must(err)
	server := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+token {
			rw.WriteHeader(http.StatusUnauthorized)
			return
		}
		backend.ServeHTTP(rw, r)
	}))
	w.t.Cleanup(server.Close)
	return repo, server.URL + "/repo.git"
}

func (w *world) freeAddress() string {
	addresses, err := sandbox.FreeAddresses(w.t.Context(), 1)
	w.must(err)
	return addresses[0]
}

func TestCredentialsRotateAndComeFromFiles(t *testing.T) {
	w := newWorld(t)
	w.repo, w.url = w.privateRepo("right-token")
	w.create(secret("$NS-system/git", "bearerToken: right-token"))
	w.deploy(files{"a.yaml": configMap("a", "1")}, "--secret=git")
	w.edit("Secret/$NS-system/git", "{stringData: {bearerToken: wrong-token}}")
	w.awaitText("", "message", "(401)", "last good fetch: 20")
	w.commit(files{"a.yaml": configMap("a", "2")})
	w.edit("Secret/$NS-system/git", "{stringData: {bearerToken: right-token}}")
	w.awaitField("ConfigMap/a", "data/key", "2")
	w.stop()

	dir := t.TempDir()
	w.must(os.WriteFile(dir+"/bearerToken", []byte("right-token\n"), 0o600))
	if code := w.once("--secret-dir=" + dir); code != 0 || strings.Contains(w.log(), "-token") {
		t.Errorf("exit code %d, or a token in the log", code)
	}
}

func TestAnUnsignedCommitIsUsedForNothing(t *testing.T) {
	w := newWorld(t)
	w.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", w.file("key"))
	public, err := os.ReadFile(w.file("key.pub"))
	w.must(err)
	w.create(secret("$NS-system/signers", fmt.Sprintf("a.sshpub: %q", public)))
	sign := func() {
		w.run("git", "-c", "gpg.format=ssh", "-c", "user.signingKey="+w.file("key"), "commit", "--allow-empty", "--gpg-sign", "--message=Signed")
	}
	w.commit(files{"a.yaml": documents(configMap("a", "1"), configMap("b", "1"))})
	sign()
	w.start("--verify-secret=signers")
	applied, survived := w.sync().is("Synced").fields["applied-revision"], w.survivors("ConfigMap/a", "ConfigMap/b")

	unsigned := w.commit(files{"a.yaml": configMap("a", "2"), "holdfast.yaml": settings("defaults: {drift: report}")})
	w.sync().is("Failed", unsigned[:7], "sandbox@localhost", "is not signed")
	w.edit("ConfigMap/a", "{data: {key: edited}}")
	w.awaitField("ConfigMap/a", "data/key", "1")
	w.ask("root", "pin", unsigned)
	w.awaitText("root", "message", "cannot follow", "is not signed")
	w.await("", "Failed", "applied-revision", applied)
	survived()

	w.ask("root", "pin", "")
	sign()
	w.sync().is("Synced")
	w.has("ConfigMap/a", "data/key", "2")
}

func (w *world) callWebhook(address, token string) int {
	return w.post("http://"+address+"/", http.Header{"X-Hub-Signature-256": {webhook.Sign([]byte(token), []byte("{}"))}})
}

func (w *world) post(url string, header http.Header) int {
	request, err := http.NewRequestWithContext(w.t.Context(), http.MethodPost, url, strings.NewReader("{}"))
	w.must(err)
	maps.Copy(request.Header, header)
	reply, err := http.DefaultClient.Do(request)
	w.must(err)
	w.must(reply.Body.Close())
	return reply.StatusCode
}

func TestAWebhookTriggersAPollAndBurstsCollapse(t *testing.T) {
	w := newWorld(t)
	address := w.freeAddress()
	w.create(secret("$NS-system/hook", "token: shared"))
	w.deploy(files{"a.yaml": configMap("a", "1")}, "--webhook-listen="+address, "--webhook-secret=hook")
	if code := w.callWebhook(address, "guessed"); code != http.StatusUnauthorized {
		t.Errorf("a wrong secret gives %d", code)
	}
	before := w.polls.Load()
	for range 200 {
		w.callWebhook(address, "shared")
	}
	w.commit(files{"a.yaml": configMap("a", "2")})
	w.callWebhook(address, "shared")
	w.awaitField("ConfigMap/a", "data/key", "2")
	if n := w.polls.Load() - before; n > 50 {
		t.Errorf("201 calls made %d polls", n)
	}
}
