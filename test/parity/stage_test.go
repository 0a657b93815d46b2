package parity

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/holdfast-gitops/holdfast/internal/testing/sandbox"
)

// stage is where one scenario is played, by a real tool or by Holdfast.
type stage struct {
	t       *testing.T
	cluster *cluster
	suite   *suite
	// name stands for $NS.
	name        string
	dir         string
	repo, other sandbox.Repo
	home        sandbox.Home
	// variables has pairs of name and value.
	variables []string
	// commits are those of both repositories, oldest first.
	commits []string
}

func newStage(t *testing.T, c *cluster, of *suite, s scenario) *stage {
	st := &stage{t: t, cluster: c, suite: of, dir: t.TempDir(), name: fmt.Sprintf("s%.5x", sha256.Sum256([]byte(of.tool+s.Name)))}
	st.home = sandbox.Home(filepath.Join(st.dir, "home"))
	mux := http.NewServeMux()
	st.repo, st.other = st.serve(mux, "own"), st.serve(mux, "other")
	charts := http.FileServer(http.Dir(filepath.Join(st.dir, "charts")))
	mux.Handle("/charts/", http.StripPrefix("/charts", charts))
	mux.HandleFunc("/private/", func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user+":"+password != "u:p" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		http.StripPrefix("/private", charts).ServeHTTP(w, r)
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	st.variables = []string{
		"$URL", server.URL + "/own/repo.git", "$OTHER", server.URL + "/other/repo.git", "$CHARTS", server.URL + "/charts", "$PRIVATE", server.URL + "/private",
		"$REGISTRY", c.registry.Host + "/" + st.name, "$NS", st.name,
	}
	c.apply(t, namespace(st.name))
	st.write(of.root)
	return st
}

func (st *stage) serve(mux *http.ServeMux, name string) sandbox.Repo {
	repo, err := sandbox.NewRepo(st.t.Context(), filepath.Join(st.dir, name))
	must(st.t, err)
	backend, err := repo.Handler()
	must(st.t, err)
	mux.Handle("/"+name+"/", http.StripPrefix("/"+name, backend))
	return repo
}

func (st *stage) expand(text string) string {
	return strings.NewReplacer(st.variables...).Replace(text)
}

func (st *stage) write(changes files) {
	for name, content := range changes {
		path := filepath.Join(st.repo.Dir, st.expand(name))
		if content == "" {
			must(st.t, os.RemoveAll(path))
			continue
		}
		must(st.t, os.MkdirAll(filepath.Dir(path), 0o700))
		must(st.t, os.WriteFile(path, []byte(strings.ReplaceAll(st.expand(content), "\t", " ")), 0o600))
	}
}

// play does a step but for its Sync.
func (st *stage) play(s step) {
	st.write(s.Files)
	const ending = `
git add --all
git diff --cached --quiet || git commit --quiet --message=Change
echo COMMITS; git rev-list --all --reverse; git -C ../other rev-list --all --reverse`
	output, err := st.home.Run(st.t.Context(), st.repo.Dir, "KUBECONFIG="+st.cluster.Kubeconfig, "sh", "-c", st.expand(scriptFunctions+s.Run+ending))
	must(st.t, err)
	_, listed, _ := strings.Cut(output, "COMMITS")
	st.commits = strings.Fields(listed)
}

var (
	hash = regexp.MustCompile(`\b[0-9a-f]{7,40}\b`)
	// A packaged chart has the time in it, and so another digest each time.
	digestSuffix = regexp.MustCompile(`\+[0-9a-f]{12}\b`)
)

// observe returns the scenario's objects, with variables in place of what differs from run to run.
func (st *stage) observe() observation {
	var inverse []string
	for i := 0; i < len(st.variables); i += 2 {
		inverse = append(inverse, st.variables[i+1], st.variables[i])
	}
	general, all := strings.NewReplacer(inverse...), observation{}
	for key, line := range st.cluster.observer.of(st.name) {
		line = hash.ReplaceAllStringFunc(general.Replace(line), st.nameCommit)
		all[general.Replace(key)] = digestSuffix.ReplaceAllLiteralString(line, "+$DIGEST")
	}
	return all
}

func (st *stage) nameCommit(digits string) string {
	for i, commit := range st.commits {
		if strings.HasPrefix(commit, digits) {
			return fmt.Sprintf("$COMMIT%d[:%d]", i+1, len(digits))
		}
	}
	return digits
}
