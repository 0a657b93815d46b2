package test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"filippo.io/age"
)

// seal commits files that sops has encrypted for a key.
func (w *world) seal(key *age.X25519Identity, plain files) {
	w.t.Helper()
	w.commit(plain)
	for name := range plain {
		w.run("sops", "--encrypt", "--in-place", "--age="+key.Recipient().String(), name)
	}
}

func ksops(fields string) string {
	return `{apiVersion: viaduct.ai/v1, kind: ksops, metadata: {name: secrets, annotations: {config.kubernetes.io/function: "exec: {path: ksops}"}}, ` + fields + "}"
}

func TestKSOPSAndHelmSecretsRunNoProgram(t *testing.T) {
	w := newWorld(t)
	key := must(age.GenerateX25519Identity())
	w.create(secret("$NS-system/keys", "a.agekey: "+key.String()))
	w.commit(chart(secret("chart", "password: '{{ .Values.password }}'")))
	w.seal(key, files{
		"base/whole.enc.yaml": secret("whole", "a: base-hunter2, b: kept-hunter2"), "base/vars.env": "TOKEN=env-hunter2\n", "base/cert.txt": "file-hunter2",
		"app/over.enc.yaml": strings.Replace(secret("whole", "a: over-hunter2"), "annotations: {", "annotations: {kustomize.config.k8s.io/behavior: merge", 1),
		"db/sealed.yaml":    "password: values-hunter2",
	})
	w.deploy(files{
		"holdfast.yaml": settings("defaults: {namespace: $NS, decryption: {secret: keys}}\n" +
			"units: [{path: app}, {path: db, helm: {valuesFiles: ['secrets://db/sealed.yaml']}}]"),
		"base/kustomization.yaml": "generators: [secrets.yaml]",
		"base/secrets.yaml":       ksops("files: [whole.enc.yaml], secretFrom: [{metadata: {name: made}, files: [cert=cert.txt], envs: [vars.env]}]"),
		"app/kustomization.yaml":  "{resources: [../base], generators: [secrets.yaml]}", "app/secrets.yaml": ksops("files: [./over.enc.yaml]"),
	})
	for at, want := range map[[2]string]string{{"whole", "a"}: "over", {"whole", "b"}: "kept", {"made", "cert"}: "file", {"made", "TOKEN"}: "env", {"chart", "password"}: "values"} {
		if have := w.decoded("Secret/"+at[0], at[1]); have != want+"-hunter2" {
			t.Errorf("%s has %q", at, have)
		}
	}
	survived := w.survivors("Secret/whole", "Secret/made")
	w.push(files{"app/secrets.yaml": ksops("files: [gone.yaml]")}).is("Failed", "gone.yaml")
	w.push(files{"app/secrets.yaml": strings.Replace(ksops("files: [./over.enc.yaml]"), "viaduct.ai/v1, kind: ksops", "example.com/v1, kind: other", 1)}).is("Failed")
	survived()
	w.neverSays(w.log(), "hunter2")
}

func TestALimitedProjectsRepositoryGetsOnlyItsOwnKeys(t *testing.T) {
	w := newWorld(t)
	team, platforms, teams := w.tenant(), must(age.GenerateX25519Identity()), must(age.GenerateX25519Identity())
	w.create(secret("$NS-system/$NS-sops", "a.agekey: "+platforms.String()), secret("$NS-system/teams", "a.agekey: "+teams.String()))
	team.seal(platforms, files{"copied/a.yaml": secret("copied", "a: hunter2")})
	team.seal(teams, files{"own/a.yaml": secret("own", "a: hunter2")})
	team.commit(nil)
	w.seal(platforms, files{"platform/a.yaml": secret("platform", "a: hunter2")})
	declaring := func(annotations ...string) files {
		return files{"cluster/all.yaml": documents(w.application("platform", "", fullyAutomated),
			argoObject("AppProject", "team", "sourceRepos: ['*'], destinations: [{server: '*', namespace: $NS}]", annotations...),
			team.application("copied", "", "project: team, "+fullyAutomated), team.application("own", "", "project: team, "+fullyAutomated))}
	}
	w.commit(declaring())
	w.start(readingArgo...)
	w.await("platform", "Synced")
	w.await("copied", "Failed")
	w.await("own", "Failed")

	w.push(declaring("holdfast.dev/decryption: teams"))
	w.await("own", "Synced")
	w.await("copied", "Failed")
	w.absent("Secret/copied")

	// The platform's own chart in that project has the platform's keys, but not for a file that the team serves.
	copied := httptest.NewServer(http.FileServer(http.Dir(team.repo.Dir)))
	defer copied.Close()
	w.commit(chart(configMap("printed", "{{ .Values.stringData.a }}")))
	printing := func(file string) files {
		return together(declaring(), files{"cluster/db.yaml": w.application("db", "helm: {valueFiles: ['"+file+"']}", "project: team, "+fullyAutomated)})
	}
	w.push(printing(copied.URL + "/copied/a.yaml"))
	w.await("db", "Failed").is("Failed", "open only the files of the platform's repository")
	w.absent("ConfigMap/printed")
	w.push(printing("secrets://../platform/a.yaml"))
	w.awaitValue("printed", "hunter2")
}

func TestTheFolderOfARootApplicationHasJsonnetAndKeys(t *testing.T) {
	w := newWorld(t)
	key := must(age.GenerateX25519Identity())
	w.create(secret("$NS-system/$NS-sops", "a.agekey: "+key.String()))
	w.seal(key, files{"cluster/sealed/a.yaml": strings.Replace(secret("sealed", "a: hunter2"), "annotations: {", "annotations: {kustomize.config.k8s.io/needs-hash: false", 1)})
	w.deploy(files{
		"cluster/main.jsonnet":              `[{apiVersion: "v1", kind: "ConfigMap", metadata: {name: "made", namespace: "$NS"}, data: {key: "" + (1 + 2)}}]`,
		"cluster/sealed/kustomization.yaml": "generators: [secrets.yaml]", "cluster/sealed/secrets.yaml": ksops("files: [a.yaml]"),
	}, readingArgo...)
	w.has("ConfigMap/made", "data/key", "3")
	w.has("Secret/sealed", "data/a", base64.StdEncoding.EncodeToString([]byte("hunter2")))
}

// The stand-in answers as AWS KMS's API reference says, with the plain text as the cipher text.
func TestAStaticLoginOpensACloudsKey(t *testing.T) {
	w := newWorld(t)
	const arn = "arn:aws:kms:eu-west-1:111122223333:key/1234abcd"
	kms := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		var request struct{ Plaintext, CiphertextBlob []byte }
		if json.NewDecoder(r.Body).Decode(&request) != nil || !strings.Contains(r.Header.Get("Authorization"), "Credential=TEAMSKEY/") {
			http.Error(rw, `{"__type": "AccessDeniedException"}`, http.StatusBadRequest)
			return
		}
		_, _ = fmt.Fprintf(rw, `{"KeyId": %q, "CiphertextBlob": %q, "Plaintext": %q}`, arn, base64.StdEncoding.EncodeToString(request.Plaintext), base64.StdEncoding.EncodeToString(request.CiphertextBlob))
	}))
	defer kms.Close()
	w.env = []string{"AWS_ENDPOINT_URL=" + kms.URL, "AWS_EC2_METADATA_DISABLED=true"}
	w.commit(files{"a.yaml": secret("a", "a: hunter2"), "holdfast.yaml": settings("defaults: {decryption: {secret: keys}}")})
	w.run("env", append(w.env, "AWS_ACCESS_KEY_ID=TEAMSKEY", "AWS_SECRET_ACCESS_KEY=s", "sops", "--encrypt", "--in-place", "--kms="+arn, "a.yaml")...)
	w.says(string(must(os.ReadFile(filepath.Join(w.repo.Dir, "a.yaml")))), arn)
	w.create(secret("$NS-system/keys", "sops.aws-kms: '{aws_access_key_id: ANOTHER, aws_secret_access_key: s}'"))
	w.commit(nil)
	w.start()
	w.await("root", "Failed")
	w.edit("Secret/$NS-system/keys", "{stringData: {sops.aws-kms: '{aws_access_key_id: TEAMSKEY, aws_secret_access_key: s}'}}")
	w.awaitField("Secret/a", "data/a", base64.StdEncoding.EncodeToString([]byte("hunter2")))
}
