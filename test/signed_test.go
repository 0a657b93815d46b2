package test

import (
	"fmt"
	"os"
	"testing"
	"testing/fstest"

	"github.com/holdfast-gitops/holdfast/internal/testing/sandbox"
	"github.com/holdfast-gitops/holdfast/internal/testing/sigstore"
)

func TestAChartIsAppliedOnlyOnceItIsSigned(t *testing.T) {
	w := newWorld(t)
	registry := must(sandbox.StartRegistry(t.Context(), w.dir, ""))
	t.Cleanup(registry.Kill)
	w.run("COSIGN_PASSWORD=", "cosign", "generate-key-pair", "--output-key-prefix="+w.file("cosign"))
	publish := func(version string) {
		w.must(os.CopyFS(w.file(version), fstest.MapFS{
			"Chart.yaml":       {Data: []byte("{apiVersion: v2, name: db, version: " + version + "}")},
			"templates/a.yaml": {Data: []byte(`{apiVersion: v1, kind: ConfigMap, metadata: {name: "{{ .Release.Name }}"}, data: {key: "{{ .Chart.Version }}"}}`)},
		}))
		w.run("helm", "package", w.file(version), "--destination="+w.dir)
		w.run("helm", "push", w.file("db-"+version+".tgz"), "oci://"+registry.Host, "--plain-http")
	}
	sign := func(version string) {
		w.run("COSIGN_PASSWORD=", "cosign2", "sign", "--yes", "--allow-http-registry", "--tlog-upload=false", "--key="+w.file("cosign.key"), registry.Host+"/db:"+version)
	}
	w.create(secret("$NS-system/keys", fmt.Sprintf("cosign.pub: %q", must(os.ReadFile(w.file("cosign.pub"))))))
	publish("1.0.0")
	chart := "namespace: $NS, helm: {chart: 'oci://" + registry.Host + "/db', version: 1.x"
	w.commit(files{"holdfast.yaml": units("{name: lax, " + chart + "}}, {name: strict, " + chart + ", verify: {secret: keys}}}")})
	w.start()
	w.await("lax", "Synced")
	w.await("strict", "Failed").is("Failed", "no signature")
	w.absent("ConfigMap/strict")
	sign("1.0.0")
	w.sync().is("Synced")

	publish("1.1.0")
	w.sync()
	w.awaitField("ConfigMap/lax", "data/key", "1.1.0")
	w.awaitText("strict", "message", "no signature")
	w.has("ConfigMap/strict", "data/key", "1.0.0")
	sign("1.1.0")
	w.sync()
	w.awaitField("ConfigMap/strict", "data/key", "1.1.0")

	// A key that lies beside the trusted root is not that of a signer.
	w.create(secret("$NS-system/root", fmt.Sprintf("cosign.pub: %q, trusted_root.json: %q", must(os.ReadFile(w.file("cosign.pub"))), sigstore.NewAuthority().Root())))
	keyless := "{name: keyless, " + chart + ", verify: {trustedRoot: root, identities: [{issuer: a, subject: b}]}}}"
	w.push(files{"holdfast.yaml": units(keyless)})
	w.awaitText("keyless", "message", "no trusted key")
	w.absent("ConfigMap/keyless")

	w.push(files{"holdfast.yaml": units("{name: strict, serviceAccount: $NS/team, " + chart + ", provider: aws}}")}).is("Failed", "holdfast.yaml:", "is not lent")
}
