package test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"
	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/holdfast-gitops/holdfast/internal/testing/sandbox"
)

const clientSecret = "a-secret-of-some-length"

type claims map[string]any

// provider follows OpenID Connect Core 3.1 and RFC 7636. Unlike a real one, it signs whichever claims it is told to.
type provider struct {
	*httptest.Server
	key   *rsa.PrivateKey
	codes sync.Map
}

func (w *world) newProvider() *provider {
	p := &provider{key: must(rsa.GenerateKey(rand.Reader, 2048))}
	keys, mux := &oidctest.Server{PublicKeys: []oidctest.PublicKey{{PublicKey: p.key.Public(), KeyID: "one", Algorithm: oidc.RS256}}}, http.NewServeMux()
	mux.Handle("/", keys)
	mux.HandleFunc("GET /auth", func(out http.ResponseWriter, r *http.Request) {
		asked, code := r.URL.Query(), rand.Text()
		asked.Set("claims", r.Header.Get("Claims"))
		p.codes.Store(code, asked)
		http.Redirect(out, r, asked.Get("redirect_uri")+"?"+url.Values{"code": {code}, "state": {asked.Get("state")}}.Encode(), http.StatusFound)
	})
	mux.HandleFunc("POST /token", p.token)
	p.Server = httptest.NewServer(mux)
	keys.SetIssuer(p.URL)
	w.t.Cleanup(p.Close)
	return p
}

func (p *provider) token(out http.ResponseWriter, r *http.Request) {
	out.Header().Set("Content-Type", "application/json")
	stored, _ := p.codes.LoadAndDelete(r.FormValue("code"))
	asked, _ := stored.(url.Values)
	challenge := sha256.Sum256([]byte(r.FormValue("code_verifier")))
	if _, secret, _ := r.BasicAuth(); secret != clientSecret || asked.Get("code_challenge_method") != "S256" || asked.Get("code_challenge") != base64.RawURLEncoding.EncodeToString(challenge[:]) {
		http.Error(out, `{"error": "invalid_grant"}`, http.StatusBadRequest)
		return
	}
	all := claims{"iss": p.URL, "aud": asked.Get("client_id"), "sub": "1", "exp": time.Now().Add(time.Hour).Unix(), "nonce": asked.Get("nonce")}
	_ = json.Unmarshal([]byte(asked.Get("claims")), &all)
	_ = json.NewEncoder(out).Encode(claims{"access_token": "unused", "token_type": "Bearer", "id_token": oidctest.SignIDToken(p.key, "one", oidc.RS256, string(must(json.Marshal(all))))})
}

// sharedPage is holdfast serve, with the account and the policy that an install gives it.
type sharedPage struct {
	*world
	url   string
	flags []string
}

func (w *world) servePage(address string, flags ...string) sharedPage {
	exported := w.cli(0, "install", "--export", "--repo=https://example.com/a.git", "--image=example.com/a", "--page",
		"--public-url=https://a.example.com", "--oidc-issuer=https://b.example.com", "--oidc-client-id=a", "--oidc-secret=a")
	for document := range strings.SplitSeq(exported, "\n---\n") {
		if obj, _ := w.parse(document); obj.GetKind() != "Deployment" && (strings.HasSuffix(obj.GetName(), "-page") || strings.HasPrefix(obj.GetKind(), "Validating")) {
			w.create(document)
		}
	}
	config := rest.CopyConfig(w.cluster.Config)
	config.BearerToken = must(w.cluster.Client.CoreV1().ServiceAccounts(w.system()).CreateToken(w.t.Context(), w.name+"-page", &authenticationv1.TokenRequest{}, metav1.CreateOptions{})).Status.Token
	w.must(sandbox.WriteKubeconfig(w.file("page.kubeconfig"), config))
	w.create(configMap("$NS-system/$NS.probe", "1"))
	// The policy is in force once it refuses what even an administrator may not do.
	w.eventually(func() string {
		obj, api := w.parse(configMap("$NS-system/$NS.probe", "1", "holdfast.dev/requested-by: another"))
		_, err := api.Update(w.t.Context(), obj, metav1.UpdateOptions{DryRun: []string{metav1.DryRunAll}})
		return unless(err != nil && strings.Contains(err.Error(), "your own name"), "the policy is not in force: %v", err)
	})
	p := sharedPage{w, "http://" + address, append([]string{"--public-url=http://" + address, "--claim-prefix=" + w.name + ":"}, flags...)}
	p.replica(address)
	return p
}

func (p sharedPage) replica(address string, more ...string) {
	p.awaitOutput(p.backgroundAs(p.file("page.kubeconfig"), append(append([]string{"serve", "--listen=" + address}, p.flags...), more...)...), "listens on "+address)
}

func (w *world) servePageWith(id *provider, flags ...string) sharedPage {
	w.must(os.WriteFile(w.file("client-secret"), []byte(clientSecret+"\n"), 0o600))
	return w.servePage(w.freeAddress(), append(flags, "--oidc-issuer="+id.URL, "--oidc-client-id=holdfast", "--oidc-secret="+w.file("client-secret"))...)
}

// user is a browser without a page.
type user struct {
	sharedPage
	*http.Client
}

func (p sharedPage) newUser() user { return user{p, &http.Client{Jar: must(cookiejar.New(nil))}} }

// request takes headers as pairs.
func (u user) request(method, path, body string, headers ...string) *http.Response {
	u.t.Helper()
	if !strings.HasPrefix(path, "http") {
		path = u.url + u.expand(path)
	}
	r := must(http.NewRequestWithContext(u.t.Context(), method, path, strings.NewReader(body)))
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	r.Host = strings.TrimPrefix(u.url, "http://")
	reply, err := u.Do(r)
	u.must(err)
	return reply
}

func (u user) call(method, path, body string, headers ...string) (status int, text string) {
	u.t.Helper()
	reply := u.request(method, path, body, headers...)
	defer func() { _ = reply.Body.Close() }()
	return reply.StatusCode, string(must(io.ReadAll(reply.Body)))
}

func (u user) logIn(as claims) (status int, text string) {
	return u.call(http.MethodGet, "/login", "", "Claims", string(must(json.Marshal(as))))
}

func person(name string, groups []string, more claims) claims {
	all := claims{"email": name + "@example.com", "email_verified": true, "groups": groups}
	maps.Copy(all, more)
	return all
}

func (p sharedPage) loggedIn(name string, groups ...string) user {
	p.t.Helper()
	u := p.newUser()
	if status, text := u.logIn(person(name, groups, nil)); status != http.StatusOK {
		p.t.Fatalf("%s cannot log in: %s", name, text)
	}
	return u
}

// bind gives a group a Role in the agent's namespace, or a ClusterRole in another.
func (w *world) bind(group, kind, role, namespace string) {
	w.create(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: "` + strings.ReplaceAll(group, ":", "-") + `", namespace: ` + namespace + `},
	  roleRef: {kind: ` + kind + `, name: ` + role + `}, subjects: [{kind: Group, name: "$NS:` + group + `"}]}`)
}

// bindOperators uses the role that is shipped.
func (w *world) bindOperators(group string) {
	role := strings.NewReplacer("holdfast-system", "$NS-system", "[holdfast]", "[$NS]").Replace(string(must(os.ReadFile("../deploy/roles/operator.yaml"))))
	w.create(role)
	w.bind(group, "Role", "holdfast-operator", "$NS-system")
	w.bind(group, "ClusterRole", "cluster-admin", "$NS")
}
