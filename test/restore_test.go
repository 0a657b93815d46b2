package test

import (
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"

	"filippo.io/age"
	"github.com/go-logr/logr"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
)

const storeHead = "Secret/$NS-system/$NS.root.store"

func (w *world) storeSecrets() []object { return w.list("Secret", "$NS-system", "holdfast.dev/store") }

// noise returns n characters that do not compress well.
func noise(n int) string {
	content := make([]byte, n)
	_, _ = rand.Read(content)
	return base64.RawURLEncoding.EncodeToString(content)[:n]
}

// bulky returns n ConfigMaps that are too large for the head of a store.
func bulky(n int) string {
	manifests := make([]string, n)
	for i := range manifests {
		manifests[i] = configMap(fmt.Sprint("bulky", i), noise(200_000))
	}
	return documents(manifests...)
}

func TestEtcdIsRestoredUnderARunningAgent(t *testing.T) {
	w := newIsolatedWorld(t)
	w.deploy(files{"holdfast.yaml": units("{path: a}, {path: b}"), "a/a.yaml": configMap("a", "1"), "b/b.yaml": configMap("b", "1"), "b/k.yaml": kept})
	restore, err := w.cluster.CopyEtcd(t.Context())
	w.must(err)
	second := w.push(files{"a/a.yaml": configMap("a", "2")}).is("Synced").fields["applied-revision"]
	for i := range 300 {
		w.annotate("Namespace/$NS", "example.com/later", fmt.Sprint(i))
	}
	w.must(restore(t.Context()))

	w.ask("b", "suspend", "true")
	w.awaitField("ConfigMap/a", "data/key", "2")
	w.await("a", "Synced", "applied-revision", second)
	w.awaitEvent("$NS-system", "ClusterRewound")
	survived := w.survivors("ConfigMap/b")
	w.push(files{"b/b.yaml": ""}).is("Suspended")
	survived()
}

// This is why neither the agent's namespace nor the records that holdfast wait judges by are followed with such a cache.
func TestAnInformerMissesARestoreOfEtcd(t *testing.T) {
	w := newIsolatedWorld(t)
	ctrllog.SetLogger(logr.Discard())
	informers := must(cache.New(w.cluster.Config, cache.Options{DefaultNamespaces: map[string]cache.Config{w.name: {}}}))
	must(informers.GetInformer(t.Context(), &corev1.ConfigMap{}))
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() { _ = informers.Start(t.Context()) })
	cached := func(name string) (c corev1.ConfigMap, ok bool) {
		err := informers.Get(t.Context(), client.ObjectKey{Namespace: w.name, Name: name}, &c)
		return c, err == nil
	}
	churn := func(name string, n int) {
		w.create(configMap(name, "1"))
		w.eventually(func() string {
			for i := range n {
				w.annotate("ConfigMap/"+name, "example.com/n", fmt.Sprint(i))
			}
			_, ok := cached(name)
			return unless(ok, "the cache lacks %s", name)
		})
	}
	restore := must(w.cluster.CopyEtcd(t.Context()))
	churn("lost", 200)
	w.must(restore(t.Context()))
	churn("later", 200)
	w.absent("ConfigMap/lost")
	if _, ok := cached("lost"); !ok {
		t.Error("the cache has noticed the restore, and so could replace the agent's own")
	}
}

func TestDeletedStoreIsWrittenAgainAtOnce(t *testing.T) {
	w := newWorld(t)
	// The agent's own account goes with its namespace.
	admin := "--kubeconfig=" + w.cluster.Kubeconfig
	w.deploy(files{"a.yaml": bulky(2), "old.yaml": configMap("old", "1")}, admin)
	whole := func() string {
		return unless(len(w.storeSecrets()) == 2, "the store has %d Secrets", len(w.storeSecrets()))
	}
	w.eventually(whole)
	for i := range 2 {
		w.delete("Secret/$NS-system/" + w.storeSecrets()[i].GetName())
		w.eventually(whole)
	}
	uid := w.uid("Namespace/$NS-system")
	w.delete("Namespace/$NS-system")
	w.awaitRecreated("Namespace/$NS-system", uid)
	w.eventually(whole)

	w.agent.Kill()
	w.commit(files{"old.yaml": ""})
	w.start(admin)
	w.awaitGone("ConfigMap/old")
}

func TestOlderCopyOfTheStoreIsNotTrusted(t *testing.T) {
	for name, restored := range map[string][]string{
		"the store":             {storeHead},
		"the store and records": {storeHead, "ConfigMap/$NS-system/$NS.root", "ConfigMap/$NS-system/$NS"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			first := w.deploy(files{"a.yaml": configMap("a", "1"), "pruned.yaml": configMap("pruned", "1")}).fields["applied-revision"]
			copies := map[string]*object{}
			for _, ref := range restored {
				copies[ref] = w.get(ref)
			}
			w.push(files{"a.yaml": configMap("a", "2"), "pruned.yaml": ""}).is("Synced")
			w.stop()
			for ref, older := range copies {
				api, _ := w.locate(ref)
				older.SetResourceVersion("")
				_, err := api.Update(t.Context(), older, metav1.UpdateOptions{})
				w.must(err)
			}

			w.gitDown.Store(true)
			w.start(fastPolls)
			w.awaitText("root", "message", "older than the cluster")
			w.agent.Kill()
			w.start(fastPolls)
			w.settle()
			w.absent("ConfigMap/pruned")
			w.has("ConfigMap/a", "data/key", "2")

			w.run("git", "reset", "--hard", first)
			w.gitDown.Store(false)
			w.cli(0, "sync", "--wait")
			w.has("ConfigMap/a", "data/key", "1")
			w.has("ConfigMap/pruned", "data/key", "1")
		})
	}
}

func TestDeletingARecordWithdrawsNoSuspensionOrPin(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{"holdfast.yaml": units("{path: a}, {path: b}"), "a/a.yaml": configMap("a", "1"), "b/b.yaml": configMap("b", "1")})
	w.cli(0, "suspend", "a", "--reason", "a migration")
	w.cli(0, "rollback", "b")
	w.push(files{"a/a.yaml": configMap("a", "2"), "b/b.yaml": configMap("b", "2")})
	deleteRecords := func() {
		for _, unit := range []string{"a", "b"} {
			w.delete(w.record(unit))
		}
	}
	stillHeld := func() {
		t.Helper()
		w.await("a", "Suspended", "suspend", "true", "suspend-reason", "a migration")
		w.await("b", "Synced", "pin", "last-healthy")
		w.sync()
		w.has("ConfigMap/a", "data/key", "1")
		w.has("ConfigMap/b", "data/key", "1")
	}
	deleteRecords()
	stillHeld()
	w.awaitEvent("$NS-system", "RequestsKept", "suspend")
	w.restart(deleteRecords)
	stillHeld()

	w.cli(0, "suspend")
	w.ask("a", "suspend", "")
	w.cli(0, "unpin", "b")
	w.await("b", "Suspended")
	w.restart(func() { w.delete(w.record("")) }).is("Suspended")
	w.cli(0, "resume")
	w.awaitField("ConfigMap/a", "data/key", "2")
	w.awaitField("ConfigMap/b", "data/key", "2")
}

func TestUnitsSayThatTheirSettingsAreBroken(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{"holdfast.yaml": units("{path: a}"), "a/k.yaml": kept})
	w.push(files{"holdfast.yaml": units("{path: a, prun: false}")})
	w.await("a", "", "reason", "ConfigInvalid")
	w.awaitText("a", "message", "holdfast.yaml:3", "prun")
	w.push(files{"holdfast.yaml": units("{path: a}")})
	w.await("a", "Synced", "reason", "Applied", "message", "")
}

func TestSaveThatAQuotaRefusesLeavesRoomForTheRevert(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{"k.yaml": kept})
	w.create(`{apiVersion: v1, kind: ResourceQuota, metadata: {name: few, namespace: $NS-system}, spec: {hard: {secrets: "3"}}}`)
	w.awaitField("ResourceQuota/$NS-system/few", "status/used/secrets", "1")
	w.push(files{"a.yaml": bulky(12)}).is("Failed", "exceeded quota")
	w.push(files{"a.yaml": "", "k.yaml": configMap("kept", "2")}).is("Synced")
	if n := len(w.storeSecrets()); n != 1 {
		t.Errorf("the store has %d Secrets", n)
	}
}

func TestValuesOfSecretsLeaveTheStoreWithThem(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{"a.yaml": bulky(2), "pruned.yaml": secret("pruned", "a: pruned-value"), "rotated.yaml": secret("rotated", "a: rotated-value")})
	holds := func(value string) bool {
		list, err := w.cluster.Client.CoreV1().Secrets(w.system()).List(t.Context(), metav1.ListOptions{})
		w.must(err)
		return strings.Contains(unzipAll(w, list.Items), value)
	}
	if !holds("pruned-value") || !holds("rotated-value") {
		t.Fatal("the test cannot see into the store")
	}
	w.push(files{"pruned.yaml": ""})
	w.eventually(func() string { return unless(!holds("pruned-value"), "the store has the pruned value") })
	w.push(files{"rotated.yaml": secret("rotated", "a: new")})
	w.eventually(func() string { return unless(!holds("rotated-value"), "the store has the rotated value") })
}

func unzipAll(w *world, secrets []corev1.Secret) string {
	var all strings.Builder
	for _, s := range secrets {
		reader, err := gzip.NewReader(bytes.NewReader(append(s.Data["head"], s.Data["part"]...)))
		w.must(err)
		_, err = io.Copy(&all, reader)
		w.must(err)
	}
	return all.String()
}

func TestLargeInlineValuesAreSaved(t *testing.T) {
	w := newWorld(t)
	w.deploy(files{"holdfast.yaml": units(`{path: db, namespace: $NS, helm: {values: {blob: "` + noise(1_600_000) + `"}}}`),
		"db/Chart.yaml": chartFile, "db/templates/a.yaml": configMap("a", "{{ len .Values.blob }}")})
	w.gitDown.Store(true)
	w.restart(func() { w.edit("ConfigMap/a", "{data: {key: edited}}") })
	w.awaitField("ConfigMap/a", "data/key", "1600000")
}

func TestRepairsAndPinsMaskDecryptedValues(t *testing.T) {
	const value = "correct-horse"
	w := newWorld(t)
	identity, err := age.GenerateX25519Identity()
	w.must(err)
	w.create(secret("$NS-system/keys", "a.agekey: "+identity.String()))
	w.commit(files{"holdfast.yaml": units("{path: app, decryption: {secret: keys}}"), "app/k.yaml": kept, "app/sealed.yaml": configMap("sealed", value)})
	w.run("sops", "--encrypt", "--in-place", "--encrypted-regex=^data$", "--age="+identity.Recipient().String(), "app/sealed.yaml")
	first := w.deploy(nil).fields["applied-revision"]
	w.webhook(func(r *admissionv1.AdmissionRequest) verdict {
		if strings.Contains(string(r.Object.Raw), value) {
			return verdict{refusal: "policy forbids " + value}
		}
		return verdict{}
	})
	w.restart(func() { w.edit("ConfigMap/sealed", "{data: {key: edited}}") })
	w.awaitText("app", "message", "cannot repair", "policy forbids")
	seen := fmt.Sprint(w.status("app").fields)

	w.push(files{"app/sealed.yaml": configMap("sealed", "plain")}).is("Synced")
	w.ask("app", "pin", first)
	seen += fmt.Sprint(w.await("app", "Failed").is("Failed", "policy forbids").fields, w.log(), w.events("$NS-system", ""))
	if strings.Contains(seen, value) {
		t.Errorf("a decrypted value has leaked: %s", seen)
	}
}
