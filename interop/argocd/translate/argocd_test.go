package translate

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/units/declared"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/internal/testing/manual"
	"github.com/holdfast-gitops/holdfast/object"
)

func TestTheManualHasEveryFieldsFate(t *testing.T) {
	const table = "\n#### %s\n\n%s"
	text := fmt.Sprintf(table, "Application", applicationFates.Table()) + fmt.Sprintf(table, "An Application's `source`, and each of `sources`", sourceFates.Table())
	for _, kind := range []string{ApplicationSet.Kind, AppProject.Kind} {
		text += fmt.Sprintf(table, kind, fates[kind].Table())
	}
	manual.Holds(t, "../../../docs/reference/compatibility.md", "argocd/translate -update -->", text)
}

func TestEveryTranslatedFieldIsRead(t *testing.T) {
	for kind, spec := range map[string]reflect.Type{Application.Kind: reflect.TypeFor[applicationSpec](), AppProject.Kind: reflect.TypeFor[projectSpec]()} {
		for _, field := range fates[kind] {
			for path := range strings.FieldsSeq(field.Paths) {
				if field.Fate == declared.Translated && !manual.Decodes(spec, strings.Split(path, ".")) {
					t.Errorf("%s: spec.%s is not read", kind, path)
				}
			}
		}
	}
}

// translate takes the fields of an Application, and the spec of its project p if it has one.
func translate(application, project string) (declared.Unit, error) {
	app, appErr := yaml.YAMLToJSON([]byte("{apiVersion: argoproj.io/v1alpha1, kind: Application, " + application + "}"))
	spec, projectErr := yaml.YAMLToJSON([]byte("{spec: {" + project + "}}"))
	if err := cmp.Or(appErr, projectErr); err != nil {
		return declared.Unit{}, err
	}
	id := object.ID{Group: Application.Group, Kind: Application.Kind, Namespace: "argocd", Name: "web"}
	home := declared.Home{URL: "https://example.com/fleet", Refs: []string{"main", declared.Head}, Cluster: config.Cluster{Name: "prod"}}
	return Translate(declared.Request{Declaration: desired.Declaration{ID: id, JSON: app}, Parent: config.Default(), Home: home, Notes: &declared.Notes{}, Find: func(id object.ID) (desired.Declaration, bool) {
		return desired.Declaration{ID: id, JSON: spec}, project != "" && id.Namespace == "argocd" && id.Name == "p"
	}, List: func(object.ID) []desired.Declaration { return nil }})
}

const (
	here     = "destination: {name: prod, namespace: shop}, "
	own      = "source: {repoURL: 'https://example.com/fleet.git', path: web}, "
	usual    = "spec: {" + here + own
	inP      = usual + "project: p}"
	anywhere = "sourceRepos: ['*'], destinations: [{server: '*', namespace: '*'}], "
	cascades = "metadata: {finalizers: [resources-finalizer.argocd.argoproj.io]}, "
)

// Each case has texts that the unit's JSON or its error must have, or with "!" must lack.
var translations = []struct {
	application, project string
	want                 []string
}{
	{usual + "}", "", []string{`"approval":"required"`, `"drift":"on-change"`, `"prune":"confirm"`, `"Removal":"keep"`, `!"source":`, "<nil>"}},
	{usual + "syncPolicy: {automated: {}}}", "", []string{`!"approval"`, `"drift":"on-change"`, `"prune":"confirm"`}},
	{usual + "syncPolicy: {automated: {enabled: false, prune: true, selfHeal: true}}}", "", []string{`"approval":"required"`, `"drift":"on-change"`, `"prune":"confirm"`}},
	{cascades + usual + "syncPolicy: {automated: {prune: true, selfHeal: true}}}", "", []string{`"drift":"repair"`, `"prune":true`, `"Removal":"delete"`}},
	{cascades + usual + "syncPolicy: {automated: {prune: true}, syncOptions: [Prune=false, Delete=false, Replace=true]}}", "", []string{`!"prune"`, `"Removal":"keep"`, "Replace=true is not honoured"}},
	{cascades + usual + "syncPolicy: {syncOptions: [Delete=confirm, Prune=confirm]}}", "", []string{`"NeedsConsent":true`, `"holdfast.dev/prune":"confirm"`}},
	{cascades + usual + "syncPolicy: {syncOptions: [PrunePropagationPolicy=orphan]}}", "", []string{`"NeedsConsent":false`, `"holdfast.dev/prune":"confirm"`}},
	{usual + "syncPolicy: {syncOptions: [CreateNamespace=true], managedNamespaceMetadata: {}}}", "", []string{`"holdfast.dev/prune":"never"`}},
	{usual + "syncPolicy: {preserveResourcesOnDeletion: true}}", "", []string{"has no such field", "<nil>"}},
	{"spec: {" + here + "source: {repoURL: 'https://example.com/fleet', targetRevision: 1.*}}", "", []string{`"ref":"revision:1.*"`, `"login":{"namespace":"argocd","project":"default","url":"https://example.com/fleet"}`}},
	{"spec: {" + here + "source: {repoURL: example.com/charts, chart: c, targetRevision: 1.0.0}}", "", []string{`"repo":"oci://example.com/charts"`, `"mode":"template"`}},
	{"spec: {" + here + "source: {repoURL: git@example.com/fleet}}", "", []string{`!"source":`, "<nil>"}},
	{"spec: {" + here + "source: {repoURL: git@example.com/team/a}}", "", []string{`"url":"git@example.com:team/a"`, "<nil>"}},
	{"spec: {" + here + "source: {repoURL: /etc}}", "", []string{"must be an https://"}},
	{"spec: {" + here + "source: {repoURL: 'https://example.com/a', tagPrefix: v}}", "", []string{"spec.source.tagPrefix cannot be honoured"}},
	{"spec: {" + own + "destination: {server: 'https://kubernetes.default.svc'}}", "", []string{"<nil>"}},
	{"spec: {" + own + "destination: {name: staging}}", "", []string{"is for another cluster, staging"}},

	{inP, "", []string{"its project p is not declared"}},
	{inP, anywhere + "clusterResourceWhitelist: [{group: '*', kind: '*'}]", []string{`!"limits"`, "<nil>"}},
	{inP, anywhere, []string{`"limits"`, "<nil>"}},
	{inP, "sourceRepos: ['https://EXAMPLE.com/*'], destinations: [{name: prod, namespace: 'sh*'}]", []string{"<nil>"}},
	{inP, "sourceRepos: ['https://*'], destinations: [{name: prod, namespace: '*'}]", []string{"does not permit the repository"}},
	{inP, "sourceRepos: ['*', '!https://example.com/fleet'], destinations: [{name: prod, namespace: '*'}]", []string{"does not permit the repository"}},
	{inP, "sourceRepos: ['*'], destinations: [{name: staging, namespace: '*'}]", []string{"does not permit the namespace"}},
	{inP, "sourceRepos: ['*'], destinations: [{server: '*', namespace: '*'}, {server: '*', namespace: '!shop'}]", []string{"does not permit the namespace"}},
	{inP, anywhere + "destinationServiceAccounts: [{server: '*', namespace: a, defaultServiceAccount: a}, {server: '*', namespace: '*', defaultServiceAccount: 'ci:b'}]", []string{`"serviceAccount":"ci/b"`}},
	{inP, anywhere + "destinationServiceAccounts: [{server: '*', namespace: a, defaultServiceAccount: a}]", []string{"has no service account"}},
	{usual + "project: p, syncPolicy: {syncOptions: [CreateNamespace=true]}}", anywhere, []string{"its namespace is not created", `!"createNamespace"`}},
	{inP, anywhere + "signatureKeys: [{keyID: A}]", []string{"spec.signatureKeys cannot be honoured"}},
	{inP, anywhere + "newLimit: a", []string{"spec.newLimit cannot be honoured"}},
	{inP, anywhere + `syncWindows: [{kind: deny, schedule: "1 * * * *", duration: 1h, applications: ["w*"], namespaces: [a]},
  {kind: deny, schedule: "2 * * * *", duration: 1h, applications: ["w*"], namespaces: [a], andOperator: true}]`, []string{`"1 * * * *"`, `!"2 * * * *"`}},
}

func TestTranslations(t *testing.T) {
	for _, c := range translations {
		unit, err := translate(c.application, c.project)
		encoded, _ := json.Marshal(unit)
		have := fmt.Sprintf("%v %s", err, encoded)
		for _, want := range c.want {
			if text, mustLack := strings.CutPrefix(want, "!"); strings.Contains(have, text) == mustLack {
				t.Errorf("%s in %s: want %s, have %s", c.application, c.project, want, have)
			}
		}
	}
}

func FuzzTranslate(f *testing.F) {
	for _, c := range translations {
		f.Add(c.application, c.project)
	}
	f.Fuzz(func(t *testing.T, application, project string) {
		unit, err := translate(application, project)
		if err == nil && unit.Prune == config.PruneAll && !strings.Contains(strings.ToLower(application), "automated") {
			t.Errorf("it prunes without a policy")
		}
	})
}

func TestCredentialsGoOnlyToTheirRepository(t *testing.T) {
	secret := func(kind, url, project, password string) corev1.Secret {
		data := map[string][]byte{"url": []byte(url), "project": []byte(project), "password": []byte(password)}
		return corev1.Secret{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{SecretTypeLabel: kind}}, Data: data}
	}
	secrets := []corev1.Secret{
		secret("repo-creds", "https://example.com", "", "host"), secret("repo-creds", "https://example.com/team/", "", "team"),
		secret("repository", "https://example.com/team/a.git", "", "a"), secret("repository", "https://example.com/team/a", "p", "a of p"),
		secret("repository", "https://other.example/b", "q", "b of q"), secret("repository", "registry.example/charts", "", "charts"),
	}
	for repository, want := range map[config.Login]string{
		{URL: "https://example.com/x"}: "host", {URL: "https://example.com/team/x"}: "team", {URL: "https://example.com.evil.example/x"}: "",
		{URL: "https://example.com/team/a"}: "a", {URL: "https://example.com/team/a", Project: "p"}: "a of p",
		{URL: "https://other.example/b", Project: "p"}: "", {URL: "oci://registry.example/charts/web"}: "charts",
	} {
		if have := string(Credentials(repository, secrets, Trust{})["password"]); have != want {
			t.Errorf("%v gets %q, want %q", repository, have, want)
		}
	}
}
