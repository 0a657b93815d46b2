package test

import (
	"encoding/base64"
	"strings"
	"testing"

	"filippo.io/age"

	"github.com/holdfast-gitops/holdfast/internal/testing/sandbox"
)

// run runs a real tool in the world's repository.
func (w *world) run(name string, args ...string) string {
	w.t.Helper()
	if w.home == "" {
		var err error
		w.home, err = sandbox.NewHome()
		w.must(err)
		w.t.Cleanup(w.home.Remove)
	}
	for i := range args {
		args[i] = w.expand(args[i])
	}
	output, err := w.home.Run(w.t.Context(), w.repo.Dir, name, args...)
	w.must(err)
	return output
}

func (w *world) decoded(ref, key string) string {
	plain, err := base64.StdEncoding.DecodeString(w.field(ref, "data/"+key))
	w.must(err)
	return string(plain)
}

const chartFile = "{apiVersion: v2, name: db, version: 1.0.0}"

var generatingChart = files{
	"db/Chart.yaml": chartFile, "db/values.yaml": "{host: one, note: a}",
	"db/templates/random.yaml": `{{ $p := randAlphaNum 20 }}{{ $ca := genCA "ca" 365 }}
apiVersion: v1
kind: Secret
metadata: {name: random}
stringData: {password: {{ $p | quote }}, url: "db://user:{{ $p }}@{{ .Values.host }}/x", ca: {{ $ca.Cert | quote }} }`,
	"db/templates/kept.yaml": `{{ $old := lookup "v1" "Secret" .Release.Namespace "kept" }}
apiVersion: v1
kind: Secret
metadata: {name: kept, labels: {note: {{ .Values.note }} } }
data: {password: {{ dig "data" "password" (randAlphaNum 20 | b64enc) $old | quote }} }`,
	"db/templates/app.yaml": `apiVersion: apps/v1
kind: Deployment
metadata: {name: app}
spec:
  selector: {matchLabels: {app: app}}
  template:
    metadata:
      labels: {app: app, by: {{ .Release.Service }}, release: {{ .Release.Name }} }
      annotations: {checksum: {{ include (print $.Template.BasePath "/random.yaml") . | sha256sum | quote }} }
    spec: {containers: [{name: main, image: "example.com/app:1"}]}`,
	"db/templates/hook.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: upgraded, annotations: {helm.sh/hook: pre-upgrade}}}",
}

func TestAdoptingAReleaseRestartsNoPodAndKeepsItsPasswords(t *testing.T) {
	w := newWorld(t)
	w.commit(generatingChart)
	w.run("helm", "install", "db", "db", "--namespace=$NS", "--kubeconfig="+w.cluster.Kubeconfig)
	password, kept, authority := w.decoded("Secret/random", "password"), w.decoded("Secret/kept", "password"), w.decoded("Secret/random", "ca")
	template, survived := w.field("Deployment/app", "spec/template"), w.survivors("Secret/random", "Secret/kept", "Deployment/app")
	unchanged := func(host string) {
		t.Helper()
		survived()
		have := []string{w.decoded("Secret/random", "password"), w.decoded("Secret/random", "url"), w.decoded("Secret/kept", "password"), w.decoded("Secret/random", "ca")}
		if want := []string{password, "db://user:" + password + "@" + host + "/x", kept, authority}; strings.Join(have, " ") != strings.Join(want, " ") {
			t.Fatalf("have %q, want %q", have, want)
		}
	}
	with := func(values string) files {
		return files{"holdfast.yaml": settings("units: [{path: db, namespace: $NS, helm: {values: {" + values + "}}}]")}
	}
	w.deploy(with(""))
	unchanged("one")
	w.has("Deployment/app", "spec/template", template)
	w.absent("ConfigMap/upgraded")

	w.push(with("note: b")).is("Synced")
	unchanged("one")
	w.has("Deployment/app", "spec/template", template)
	w.restart(func() { w.commit(with("host: two")) }).is("Synced")
	unchanged("two")
	if w.field("Deployment/app", "spec/template") == template {
		t.Errorf("the checksum did not follow its Secret")
	}
}

func TestAChecksumFollowsARotatedPasswordAndNothingElse(t *testing.T) {
	w := newWorld(t)
	with := func(note string) files {
		return files{"holdfast.yaml": settings("units: [{path: db, namespace: $NS, helm: {values: {unused: " + note + "}}}]")}
	}
	w.commit(generatingChart)
	w.commit(files{"db/templates/app.yaml": strings.Replace(generatingChart["db/templates/app.yaml"], "/random.yaml", "/kept.yaml", 1)})
	w.deploy(with("a"))
	template := w.field("Deployment/app", "spec/template")
	w.push(with("b")).is("Synced")
	w.has("Deployment/app", "spec/template", template)

	w.edit("Secret/kept", "{stringData: {password: rotated}}")
	w.push(with("c")).is("Synced")
	rolled := w.field("Deployment/app", "spec/template")
	if rolled == template {
		t.Errorf("the checksum did not follow the password")
	}
	w.push(with("d")).is("Synced")
	w.has("Deployment/app", "spec/template", rolled)
}

func TestWhatIsDerivedFromAPasswordFollowsTheLiveOne(t *testing.T) {
	w := newWorld(t)
	with := func(values string) files {
		return files{"kustomization.yaml": "{namePrefix: prod-, namespace: $NS, helmCharts: [{name: db, valuesInline: {" + values + "}}]}"}
	}
	w.commit(files{"charts/db/Chart.yaml": chartFile, "charts/db/values.yaml": "user: a", "charts/db/templates/a.yaml": `{{ $p := randAlphaNum 16 }}
apiVersion: v1
kind: Secret
metadata: {name: db, namespace: $NS}
stringData:
  password: {{ $p | quote }}
  htpasswd: {{ htpasswd .Values.user $p | quote }}
  opaque: {{ print .Values.user (randAlphaNum 9) | b64enc | quote }}
  {{ if .Values.more }}basic: {{ print .Values.user ":" $p | b64enc | quote }}{{ end }}
---
` + deployment("app", "", `args: [{{ if .Values.more }}--verbose, {{ end }}--token, "{{ randAlphaNum 12 }}", --port=80],`)})
	w.deploy(with("user: alice"))
	password, hashed, token := w.decoded("Secret/prod-db", "password"), w.decoded("Secret/prod-db", "htpasswd"), w.field("Deployment/prod-app", mainContainer+"args/1")
	w.push(with("user: alice, more: true")).is("Synced")
	w.await("root", "Synced", "data.notices", "")
	w.has("Deployment/prod-app", mainContainer+"args", `["--verbose","--token","`+token+`","--port=80"]`)
	if w.decoded("Secret/prod-db", "htpasswd") != hashed {
		t.Errorf("a hash changed without cause")
	}
	w.push(with("user: bobby, more: true")).is("Synced")
	w.awaitText("root", "data.notices", "data.opaque holds a generated secret")
	have := w.decoded("Secret/prod-db", "password") + " " + w.decoded("Secret/prod-db", "basic") + " " + w.decoded("Secret/prod-db", "htpasswd")
	if want := password + " " + base64.StdEncoding.EncodeToString([]byte("bobby:"+password)) + " bobby:"; !strings.HasPrefix(have, want) {
		t.Errorf("have %s, want %s", have, want)
	}
}

func TestChartsSeeTheClusterWithTheUnitsRights(t *testing.T) {
	w := newWorld(t)
	w.create(secret("$NS-system/private", "key: x"))
	w.deploy(files{
		"holdfast.yaml": settings("units: [{path: db, namespace: $NS}, {path: crds}]"), "db/Chart.yaml": chartFile, "crds/a.yaml": configMap("a", "1"),
		"db/templates/a.yaml": configMap("seen", `{{ .Capabilities.KubeVersion.Major }}.{{ .Capabilities.KubeVersion.Minor }} {{ .Capabilities.APIVersions.Has `+"`$NS.example.com/v1/Widget`"+` }}`),
	})
	server := must(w.cluster.Client.Discovery().ServerVersion())
	version := server.Major + "." + server.Minor
	w.has("ConfigMap/seen", "data/key", version+" false")
	w.push(files{"crds/crd.yaml": widgetCRD()})
	w.awaitField("ConfigMap/seen", "data/key", version+" true")

	w.create(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: weak, namespace: $NS}}`)
	w.push(files{
		"holdfast.yaml": settings("units: [{path: db, namespace: $NS}, {path: crds}, {path: spy, serviceAccount: $NS/weak}]"), "spy/Chart.yaml": chartFile,
		"spy/templates/a.yaml": `{{ lookup "v1" "Secret" "$NS-system" "private" | toJson | fail }}`,
	}).is("Failed", "spy/templates/a.yaml:1", "forbidden")
}

func TestAChartInAPrivateRegistryFollowsItsRange(t *testing.T) {
	w := newWorld(t)
	registry, err := sandbox.StartRegistry(t.Context(), t.TempDir(), "registry-password")
	w.must(err)
	defer registry.Kill()
	w.commit(files{"db/Chart.yaml": chartFile, "db/templates/a.yaml": configMap("a", "{{ .Chart.Version }} {{ .Values.word }}")})
	publish := func(version string) {
		w.run("helm", "package", "db", "--version="+version, "--destination="+w.dir)
		w.run("helm", "push", w.file("db-"+version+".tgz"), "oci://"+registry.Host, "--plain-http", "--username=user", "--password=registry-password")
	}
	publish("1.0.0")
	w.create(secret("$NS-system/registry", "username: user, password: registry-password"), secret("$NS-system/values", "word: one"))
	with := func(interval string) files {
		return files{"holdfast.yaml": settings(`units: [{name: db, helm: {chart: "oci://` + registry.Host + `/db", version: 1.x, secret: registry, interval: ` + interval +
			`, valuesFrom: [{secret: values, key: word, targetPath: word}]}}]`)}
	}
	w.deploy(with("1h"))
	w.awaitText("db", "data.fetched", `"version":"1.0.0"`, `"digest":"sha256:`)
	publish("1.1.0")
	w.sync().is("Synced")
	w.has("ConfigMap/a", "data/key", "1.1.0 one")
	w.agent.Kill()
	publish("1.2.0")
	if code := w.once(); code != 0 {
		t.Fatalf("exit code %d", code)
	}
	w.has("ConfigMap/a", "data/key", "1.2.0 one")

	w.start()
	w.push(with("200ms")).is("Synced")
	publish("1.3.0")
	w.awaitField("ConfigMap/a", "data/key", "1.3.0 one")
	registry.Kill()
	w.awaitText("db", "message", "its last render stays", "connection refused")
	w.edit("Secret/$NS-system/values", "{stringData: {word: two}}")
	w.awaitField("ConfigMap/a", "data/key", "1.3.0 two")
}

func TestSecretsAndVariablesFromTheCluster(t *testing.T) {
	w := newWorld(t)
	identity, err := age.GenerateX25519Identity()
	w.must(err)
	seal := func(manifest string) {
		w.commit(files{"app/sealed.yaml": manifest})
		w.run("sops", "--encrypt", "--in-place", "--age="+identity.Recipient().String(), "app/sealed.yaml")
	}
	seal(secret("db", "password: correct-horse"))
	w.commit(files{
		"holdfast.yaml": settings("units: [{path: app, decryption: {secret: keys}, varsFrom: [{configMap: vars}]}]"),
		"app/a.yaml":    configMap("a", "${key} ${kye}"),
	})
	w.start()
	w.sync().is("Failed", "ConfigMap vars does not exist")
	w.create(configMap("$NS-system/vars", "004"))
	w.awaitText("app", "message", "Secret keys does not exist")
	w.absent("Secret/db", "ConfigMap/a")
	w.create(secret("$NS-system/keys", "a.agekey: "+identity.String()))
	w.awaitField("ConfigMap/a", "data/key", "004 ${kye}")
	w.awaitField("Secret/db", "data/password", base64.StdEncoding.EncodeToString([]byte("correct-horse")))
	w.awaitText("app", "message", "did you mean ${key}?")
	w.edit("ConfigMap/$NS-system/vars", "{data: {key: 'yes'}}")
	w.awaitField("ConfigMap/a", "data/key", "yes ${kye}")
	w.restart(func() { w.edit("ConfigMap/$NS-system/vars", "{data: {key: later}}") })
	w.has("ConfigMap/a", "data/key", "later ${kye}")

	for flag, want := range map[string]string{"--output=yaml": "password: REDACTED", "--show-secrets": "password: correct-horse"} {
		if stdout, stderr, _ := holdfast(t, []string{"SOPS_AGE_KEY=" + identity.String()}, "render", w.repo.Dir, flag, "--var=key=given"); !containsAll(stdout, []string{want, "given"}) {
			t.Errorf("render %s gives %s%s", flag, stdout, stderr)
		}
	}
	seal(service("web", "type: correct-horse, ports: [{port: 80}]"))
	if s := w.push(nil).is("Failed", "spec.type"); strings.Contains(s.fields["message"]+w.log(), "correct-horse") {
		t.Errorf("the server's refusal shows a decrypted value")
	}
}

func TestAPrivateRemoteBase(t *testing.T) {
	w := newWorld(t)
	base, url := w.privateRepo("base-token")
	_, err := base.Commit(t.Context(), files{"kustomization.yaml": "resources: [a.yaml]", "a.yaml": w.expand(configMap("a", "1"))})
	w.must(err)
	w.create(secret("$NS-system/base", "bearerToken: base-token"))
	w.commit(files{"kustomization.yaml": "resources: ['" + url + "']"})
	w.start()
	w.sync().is("Failed", "kustomization.yaml:1", "allowRemote")
	w.push(files{"holdfast.yaml": settings("defaults: {allowRemote: ['" + url + "']}")}).is("Failed", "(401)")
	w.push(files{"holdfast.yaml": settings("defaults: {allowRemote: [{prefix: '" + url + "', secret: base}]}")}).is("Synced")
	_, err = base.Commit(t.Context(), files{"a.yaml": w.expand(configMap("a", "2"))})
	w.must(err)
	w.sync().is("Synced")
	w.has("ConfigMap/a", "data/key", "2")
}
