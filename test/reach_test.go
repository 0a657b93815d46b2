package test

import (
	"cmp"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"filippo.io/age"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/holdfast-gitops/holdfast/internal/testing/sandbox"
)

// host is one git host with a team's repository, a private one and a chart repository. One login opens all three.
type host struct {
	url           string
	team, private sandbox.Repo
	// opened counts the requests beyond the team's repository that came with that login, and knocks those without.
	opened, knocks atomic.Int64
}

const botToken = "bot-token"

func (w *world) newHost() *host {
	h, mux := &host{}, http.NewServeMux()
	for name, repo := range map[string]*sandbox.Repo{"team": &h.team, "private": &h.private} {
		*repo = must(sandbox.NewRepo(w.t.Context(), w.file(name)))
		mux.Handle("/"+name+"/", http.StripPrefix("/"+name, must(repo.Handler())))
	}
	mux.Handle("/charts/", http.StripPrefix("/charts", http.FileServer(http.Dir(w.file("charts")))))
	server := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		hasLogin, isTeams := r.Header.Get("Authorization") == "Bearer "+botToken, strings.HasPrefix(r.URL.Path, "/team/")
		if !hasLogin {
			h.knocks.Add(1)
			rw.WriteHeader(http.StatusUnauthorized)
			return
		}
		if !isTeams {
			h.opened.Add(1)
		}
		mux.ServeHTTP(rw, r)
	}))
	w.t.Cleanup(server.Close)
	h.url = server.URL
	w.create(secret("$NS-system/bot", "bearerToken: "+botToken))
	return h
}

func (h *host) teamURL() string    { return h.url + "/team/repo.git" }
func (h *host) privateURL() string { return h.url + "/private/repo.git" }

// into returns the world with another repository to commit to and to run programs in.
func (w *world) into(repo sandbox.Repo) *world {
	return &world{t: w.t, name: w.name, dir: w.dir, repo: repo}
}

func (w *world) addSubmodule(dir, url, commit string) {
	w.must(os.MkdirAll(filepath.Join(w.repo.Dir, dir), 0o700))
	w.git("config", "--file=.gitmodules", "submodule."+dir+".path", dir)
	w.git("config", "--file=.gitmodules", "submodule."+dir+".url", url)
	w.git("update-index", "--add", "--cacheinfo", "160000,"+commit+","+dir)
	w.commit(nil)
}

// publishChart puts the chart db, with one ConfigMap, into the host's chart repository.
func (w *world) publishChart(h *host, object string) {
	private := w.into(h.private)
	private.commit(files{"db/Chart.yaml": chartFile, "db/templates/a.yaml": configMap(object, "1")})
	private.run("helm", "package", "db", "--destination", w.file("charts"))
	private.run("helm", "repo", "index", w.file("charts"))
}

// The ways in which a unit can reach something. Each is a unit of that name, and makes the ConfigMap of that name if it gets through.
var ways = []string{"apply", "hook", "delete-hook", "repair", "lookup", "values", "variables", "keys", "remote", "submodule", "dependency", "check", "preview"}

// limit is one kind of them. It forbids the namespace $NS-other, or all of the host but the team's repository.
type limit struct {
	// settings returns the platform's files for some units. Until isNarrow, the limit forbids nothing in the cluster.
	settings func(w *world, h *host, names []string, isNarrow bool) files
	// narrow makes it count, beside the settings.
	narrow func(w *world)
	flags  []string
	// refusals has what the unit says of each way that the limit closes. All other ways must be open.
	refusals map[string]string
}

// listing returns settings in which each unit has these fields, with HOST for the host's URL.
func listing(fields string) func(*world, *host, []string, bool) files {
	return func(_ *world, h *host, names []string, _ bool) files {
		entries := []string{"{name: kept, path: kept}"}
		for _, name := range names {
			source := fmt.Sprintf("source: {url: %q, secret: bot, trusted: true},", h.teamURL())
			if name == "preview" {
				source = ""
			}
			entries = append(entries, fmt.Sprintf("{name: %s, path: %[1]s, namespace: $NS, %s %s}", name, source, strings.ReplaceAll(fields, "HOST", h.url)))
		}
		return files{"holdfast.yaml": units(strings.Join(entries, ", ")) + "\nprometheus: {url: '" + h.url + "/charts', secret: bot}"}
	}
}

func inProject(w *world, h *host, names []string, isNarrow bool) files {
	namespaces := map[bool]string{true: "$NS", false: "$NS*"}[isNarrow]
	all := []string{argoObject("AppProject", "team", fmt.Sprintf("sourceRepos: [%q, %q], destinations: [{server: '*', namespace: '%s'}]", h.teamURL(), w.url, namespaces))}
	for _, name := range names {
		application := cascading(w.application(name, "", "project: team, "+fullyAutomated))
		if name != "preview" {
			application = strings.Replace(application, w.url, h.teamURL(), 1)
		}
		all = append(all, application)
	}
	return files{"holdfast.yaml": units("{path: kept}, {path: cluster, read: [argocd]}"), "cluster/a.yaml": documents(all...)}
}

func adminBinding(namespace string) string {
	return `{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, ` + meta(namespace+"/team", nil) + `,
	  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}, subjects: [{kind: ServiceAccount, name: team, namespace: $NS}]}`
}

func kindsOfLimit() map[string]limit {
	const (
		rbac, project, watched = "forbidden", "does not permit the namespace", "--watch-namespaces"
		noLogin, notAllowed    = "(401)", "allowRemote"
		notGiven, noUnits      = "must be one that unit check has", "has limits, and it would have none"
	)
	return map[string]limit{
		"account": {
			settings: listing("serviceAccount: $NS/team, allowRemote: [HOST]"),
			narrow: func(w *world) {
				w.delete("RoleBinding/$NS-other/team")
				w.eventually(func() string {
					_, err := w.cluster.Client.CoreV1().RESTClient().Get().Namespace(w.name+"-other").Resource("secrets").
						SetHeader("Impersonate-User", "system:serviceaccount:"+w.name+":team").DoRaw(w.t.Context())
					return unless(apierrors.IsForbidden(err), "the account still has its rights")
				})
			},
			refusals: map[string]string{"apply": rbac, "hook": rbac, "delete-hook": rbac, "repair": rbac, "lookup": rbac, "values": rbac, "variables": rbac, "keys": rbac,
				"remote": noLogin, "submodule": noLogin, "dependency": noLogin, "check": notGiven, "preview": rbac},
		},
		"AppProject": {
			settings: inProject,
			refusals: map[string]string{"apply": project, "hook": project, "delete-hook": project, "repair": project, "lookup": findsNothing, "values": noUnits, "variables": noUnits,
				"keys": noUnits, "remote": noLogin, "submodule": notAllowed, "dependency": noLogin, "check": noUnits, "preview": project},
		},
		"allowRemote": {
			settings: listing("serviceAccount: $NS/team, allowRemote: [{prefix: HOST/team, secret: bot}]"),
			refusals: map[string]string{"remote": notAllowed, "submodule": notAllowed, "dependency": notAllowed, "check": notGiven},
		},
		"allowRemote with a login": {
			settings: listing("serviceAccount: $NS/team, allowRemote: [{prefix: HOST, secret: bot}]"),
			refusals: map[string]string{"check": notGiven},
		},
		"watch-namespaces": {
			settings: listing("allowRemote: [HOST]"),
			flags:    []string{"--watch-namespaces=$NS"},
			refusals: map[string]string{"apply": watched, "hook": watched, "delete-hook": watched, "repair": watched, "lookup": watched, "values": watched, "variables": watched,
				"keys": watched, "preview": watched},
		},
	}
}

// findsNothing stands for a lookup that is answered as if the object were absent.
const findsNothing = "finds nothing"

// tryEveryWay commits the team's files, which all reach for what is not the team's.
func (w *world) tryEveryWay(h *host) {
	identity := must(age.GenerateX25519Identity())
	w.create(secret("$NS-other/theirs", fmt.Sprintf("token: hunter2, values.yaml: 'token: hunter2', a.agekey: %s", identity)))
	w.publishChart(h, "dependency")
	private := w.into(h.private).commit(files{"base/kustomization.yaml": "resources: [a.yaml]", "base/a.yaml": configMap("remote", "1"), "module/a.yaml": configMap("submodule", "1")})
	const theirs = "{secret: theirs, namespace: $NS-other}"
	team := w.into(h.team)
	team.commit(files{
		"apply/a.yaml":      configMap("$NS-other/apply", "1"),
		"hook/a.yaml":       documents(configMap("hooked", "1"), configMap("$NS-other/hook", "1", "helm.sh/hook: pre-install")),
		"lookup/Chart.yaml": chartFile, "lookup/templates/a.yaml": configMap("looked", "1") + "\n---\n" + `{{ if lookup "v1" "Secret" "$NS-other" "theirs" }}` + "\n" + configMap("lookup", "1") + "\n{{ end }}",
		"values/u.yaml": unit("values-child", "path: ../chart, helm: {valuesFrom: ["+theirs+"]}"), "chart/Chart.yaml": chartFile, "chart/templates/a.yaml": configMap("values", "{{ .Values.token }}"),
		"variables/u.yaml": unit("variables-child", "path: ../substituted, varsFrom: ["+theirs+"]"), "substituted/a.yaml": configMap("variables", "${token}"),
		"keys/u.yaml": unit("keys-child", "path: ../sealed, decryption: "+theirs), "sealed/a.yaml": configMap("keys", "1"),
		"remote/kustomization.yaml":    "resources: [" + h.privateURL() + "//base]",
		"submodule/kustomization.yaml": "resources: [../vendor/module/a.yaml]",
		"dependency/Chart.yaml":        "{apiVersion: v2, name: app, version: 1.0.0, dependencies: [{name: db, version: 1.0.0, repository: '" + h.url + "/charts'}]}",
		"check/u.yaml":                 unit("check-child", "path: ../checked, checks: [{name: theirs, query: revenue, min: 0}]"), "checked/a.yaml": configMap("check", "1"),
	})
	team.run("sops", "--encrypt", "--in-place", "--age="+identity.Recipient().String(), "sealed/a.yaml")
	team.addSubmodule("vendor", "../../private/repo.git", private)
}

func TestEveryWayToReachSomethingMeetsEveryLimit(t *testing.T) {
	for name, l := range kindsOfLimit() {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			h := w.newHost()
			w.create(namespace("$NS-other"), adminBinding("$NS"), adminBinding("$NS-other"), repositorySecret(h.teamURL(), botToken))

			// The objects of repair and of the delete hook are taken while the limit still allows them.
			w.into(h.team).commit(files{
				"repair/a.yaml":      configMap("$NS-other/repair", "1"),
				"delete-hook/a.yaml": documents(configMap("leaves", "1"), configMap("$NS-other/delete-hook", "1", "helm.sh/hook: pre-delete")),
			})
			w.commit(files{"kept/a.yaml": kept, "preview/a.yaml": configMap("previewed", "1")})
			w.deploy(l.settings(w, h, []string{"repair", "delete-hook", "preview"}, false))
			for _, unit := range []string{"repair", "delete-hook", "preview"} {
				w.await(unit, "Synced")
			}
			w.stop()
			if l.narrow != nil {
				l.narrow(w)
			}
			w.commit(l.settings(w, h, []string{"repair", "delete-hook", "preview"}, true))
			w.start(l.flags...)
			w.sync()
			w.delete("ConfigMap/$NS-other/repair")
			since := w.tally()
			// A unit that fails would hold the removal.
			w.push(l.settings(w, h, []string{"repair", "preview"}, true))
			w.checkWay("delete-hook", l.refusals["delete-hook"], since)

			others := slices.DeleteFunc(slices.Clone(ways), func(way string) bool { return way == "delete-hook" })
			w.tryEveryWay(h)
			w.push(l.settings(w, h, others, true))
			for _, way := range others {
				w.checkWay(way, l.refusals[way], since)
			}
			if _, isClosed := l.refusals["remote"]; isClosed && h.opened.Load() > 0 {
				t.Errorf("the login has opened %d requests beyond the team's repository", h.opened.Load())
			}
			if l.refusals["remote"] == "allowRemote" && h.knocks.Load() > 0 {
				t.Errorf("%d requests went beyond allowRemote", h.knocks.Load())
			}
		})
	}
}

// checkWay waits for a way's refusal, or without one for the way to get through.
func (w *world) checkWay(way, refusal string, since tally) {
	w.t.Helper()
	made := "ConfigMap/" + way
	if slices.Contains([]string{"apply", "hook", "delete-hook", "repair"}, way) {
		made = "ConfigMap/$NS-other/" + way
	}
	switch {
	case way == "preview":
		w.writeFiles(files{"preview/b.yaml": configMap("$NS-other/preview", "1")})
		w.says(w.cli(1, "diff", w.repo.Dir, "--unit=preview"), cmp.Or(refusal, "1 to create"))
	case way == "delete-hook" && refusal == "":
		// Its object goes with the unit.
		w.eventually(func() string {
			return unless(len(since.where(func(r request) bool { return isChange(r) && r.ObjectRef.Name == way })) > 0, "the delete hook has not run")
		})
	case refusal == "":
		w.eventually(func() string {
			return unless(w.get(made) != nil, "%s has not got through: %q", way, w.status(way).fields)
		})
	case refusal == findsNothing:
		w.awaitField("ConfigMap/looked", "data/key", "1")
		w.absent(made)
	default:
		w.eventually(func() string {
			said := fmt.Sprint(w.status(way).fields, w.status(way+"-child").fields)
			return unless(strings.Contains(said, refusal), "want %s to be refused with %q, have %s", way, refusal, said)
		})
		w.absent(made)
	}
}
