package pipeline_test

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

	"github.com/holdfast-gitops/holdfast/internal/testing/sandbox"
	"github.com/holdfast-gitops/holdfast/render"
)

const password = "correct-horse"

var secretManifest = "apiVersion: v1\nkind: Secret\nmetadata:\n  name: db\nstringData:\n  password: " + password + "\n"

// encrypt has the real program encrypt a file.
func encrypt(t *testing.T, home sandbox.Home, name, content string, flags ...string) string {
	return must(home.Run(t.Context(), write(t, files{name: content}), "sops", append(append([]string{"--encrypt"}, flags...), name)...))
}

func withKeys(name, key string) (render.Unit, render.Environment) {
	return render.Unit{Path: "app", Decryption: &render.Decryption{Secret: "keys"}}, render.Environment{Cluster: secrets{"keys": {name: []byte(key)}}}
}

func TestEncryptedFilesRenderAsTheirPlainText(t *testing.T) {
	home, identity := newHome(t), must(age.GenerateX25519Identity())
	fingerprint := must(home.NewPGPKey(t.Context(), "sops"))
	private := must(home.Run(t.Context(), "", "gpg", "--armor", "--export-secret-keys", fingerprint))
	for _, key := range [][3]string{{"a.agekey", "# made today\r\n" + identity.String() + "\r\n", "--age=" + identity.Recipient().String()}, {"a.asc", private, "--pgp=" + fingerprint}} {
		unit, env := withKeys(key[0], key[1])
		for _, c := range []struct{ sealed, open files }{
			{files{"a.yaml": secretManifest + "---\n" + configMap("b")}, nil},
			{files{"a.yaml": secretManifest}, files{"kustomization.yaml": "{resources: [a.yaml], namePrefix: x-}"}},
			{
				files{"a.env": "A=" + password + "\n", "b.json": "{\n\t\"b\": \"" + password + "\"\n}\n", "c.bin": "\xff\x00" + password},
				files{"kustomization.yaml": "secretGenerator: [{name: s, envs: [a.env], files: [b.json, c.bin]}]"},
			},
			{files{"values.yaml": "word: " + password}, files{"Chart.yaml": "{apiVersion: v2, name: c, version: 1.0.0}", "templates/a.yaml": configMap("a") + "data: {a: {{ .Values.word | b64enc }} }"}},
		} {
			sealed := files{}
			for name, content := range c.sealed {
				sealed[name] = strings.ReplaceAll(encrypt(t, home, name, content, key[2]), "\n", "\r\n")
			}
			same(t, key[0], objects(t, sealed.with(c.open).below("app"), unit, env), objects(t, c.sealed.with(c.open).below("app"), unit, env))
			result := must(renderer.Render(t.Context(), tree(t, sealed.with(c.open).below("app")), unit, env))
			if masked := string(result.Secrets.Mask(result.Manifests[0].JSON)); strings.Contains(masked, password) || strings.Contains(masked, "Y29ycmVj") || !strings.Contains(masked, "REDACTED") {
				t.Errorf("masked, it is %s", masked)
			}
			contains(t, objects(t, sealed.with(c.open).below("app"), render.Unit{Path: "app"}, env), "the unit has no decryption")
		}
	}
}

func TestWhatStaysEncryptedIsRefused(t *testing.T) {
	home, identity := newHome(t), must(age.GenerateX25519Identity())
	sealed := encrypt(t, home, "a.yaml", secretManifest, "--age="+identity.Recipient().String(), "--encrypted-regex=^stringData$")
	unit, env := withKeys("a.agekey", identity.String())
	_, stranger := withKeys("a.agekey", must(age.GenerateX25519Identity()).String())
	stripped, _, _ := strings.Cut(sealed, "sops:")
	contains(t, objects(t, files{"app/a.yaml": sealed}, unit, stranger), "app/a.yaml: no key decrypts it", identity.Recipient().String())
	contains(t, objects(t, files{"app/a.yaml": sealed}, unit, render.Environment{Cluster: secrets{}}), "Secret keys does not exist")
	contains(t, objects(t, files{"app/a.yaml": strings.Replace(sealed, "name: db", "name: other", 1)}, unit, env), "MAC does not match")
	contains(t, objects(t, files{"app/a.yaml": stripped}, unit, env), "app/a.yaml:", "encrypted")
	contains(t, objects(t, files{"app/a.txt": stripped, "app/kustomization.yaml": "secretGenerator: [{name: s, files: [a.txt]}]"}, unit, env), "encrypted")
	contains(t, objects(t, files{"app/a.yaml": sealed}, unit, render.Environment{Offline: render.Offline{Placeholders: true}}), `"password":"REDACTED`)
}

func TestAnEncryptedFileInASecretIsOpenedAndASopsSecretIsNot(t *testing.T) {
	home, identity := newHome(t), must(age.GenerateX25519Identity())
	recipient := "--age=" + identity.Recipient().String()
	unit, env := withKeys("a.agekey", identity.String())
	holding := func(content string) files {
		return files{"app/a.yaml": "{apiVersion: v1, kind: Secret, metadata: {name: a}, data: {a.env: " + base64.StdEncoding.EncodeToString([]byte(content)) + "}}"}
	}
	plain := "A=" + password + "\n"
	same(t, "in data", objects(t, holding(encrypt(t, home, "a.env", plain, recipient)), unit, env), objects(t, holding(plain), unit, env))

	forOperator := encrypt(t, home, "a.yaml", "apiVersion: isindir.github.com/v1alpha3\nkind: SopsSecret\nmetadata: {name: b}\nspec: {secretTemplates: [{name: "+password+"}]}",
		recipient, "--encrypted-suffix=Templates")
	same(t, "without keys", objects(t, files{"app/a.yaml": forOperator}, render.Unit{Path: "app"}, env), asObjects(forOperator))
	joined := files{"app/a.yaml": forOperator + "---\n" + encrypt(t, home, "a.yaml", secretManifest, recipient)}
	same(t, "beside a Secret", objects(t, joined, unit, env), asObjects(forOperator+"---\n"+secretManifest))
}

// The KMS is imitated: its ciphertext is the plain text.
func TestKMSIsAskedOnlyIfAllowed(t *testing.T) {
	kms := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request struct{ Plaintext, CiphertextBlob string }
		_ = json.NewDecoder(r.Body).Decode(&request)
		_, _ = fmt.Fprintf(w, `{"Plaintext": %q, "CiphertextBlob": %q}`, request.CiphertextBlob, request.Plaintext)
	}))
	defer kms.Close()
	home := newHome(t)
	variables := []string{"AWS_ENDPOINT_URL=" + kms.URL, "AWS_EC2_METADATA_DISABLED=true", "AWS_ACCESS_KEY_ID=id", "AWS_SECRET_ACCESS_KEY=key", "HOME=" + string(home)}
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	dir := write(t, files{"app/a.yaml": secretManifest})
	must(home.Run(t.Context(), dir, "env", append(variables, "sops", "--encrypt", "--in-place", "--kms=arn:aws:kms:eu-west-1:000000000000:key/k", "app/a.yaml")...))
	if strings.Contains(string(must(os.ReadFile(filepath.Join(dir, "app/a.yaml")))), password) {
		t.Fatal("the file is not encrypted")
	}
	unit, env := withKeys("a.agekey", must(age.GenerateX25519Identity()).String())
	contains(t, objectsIn(t, dir, unit, env), "only with decryption.kms: true")
	unit.Decryption.KMS = true
	contains(t, objectsIn(t, dir, unit, env), password)
}
