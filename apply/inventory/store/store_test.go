package store

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/internal/testing/sandbox"
	"github.com/holdfast-gitops/holdfast/object"
)

// fixture is one agent's Secrets on a real API server.
type fixture struct {
	*testing.T
	secrets corev1client.SecretInterface
	agent   string
}

func TestStore(t *testing.T) {
	c, err := sandbox.StartCluster(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer c.Stop()
	for agent, test := range map[string]func(fixture){
		"sharded": testSharded, "oversized": testOversized, "damaged": testDamaged, "deleted": testHeadDeleted,
		"rival": testForeignWriter, "lazy": testLazy, "format-1": testFormat1,
	} {
		t.Run(agent, func(t *testing.T) { test(fixture{t, c.Client.CoreV1().Secrets("default"), agent}) })
	}
}

func (f fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f fixture) load() *Store {
	stores, err := Load(f.Context(), f.secrets, f.agent)
	f.must(err)
	return stores["unit"]
}

func (f fixture) list() []corev1.Secret {
	list, err := f.secrets.List(f.Context(), metav1.ListOptions{LabelSelector: Label + "=" + f.agent})
	f.must(err)
	return list.Items
}

// roundTrip saves s, and checks that loading gives the same.
func (f fixture) roundTrip(s *Store) *Store {
	f.Helper()
	f.must(s.Save(f.Context()))
	loaded := f.load()
	if loaded.Damage != "" || !reflect.DeepEqual(loaded.Entries(), s.Entries()) || !reflect.DeepEqual(loaded.Meta(), s.Meta()) {
		f.Fatalf("loaded %d of %d entries: %s", loaded.Len(), s.Len(), loaded.Damage)
	}
	return loaded
}

func id(i int) object.ID { return object.ID{Kind: "ConfigMap", Namespace: "n", Name: fmt.Sprint(i)} }

func version(content string) *inventory.Version {
	return &inventory.Version{APIVersion: "v1", Manifest: fmt.Appendf(nil, "%q", content), Digest: "d", Revision: "r", Source: "s"}
}

func (f fixture) filled(n int) *Store {
	s := New(f.secrets, f.agent, inventory.New("unit"))
	for i := range n {
		s.Update(id(i), func(e *inventory.Entry) { e.Applied = version(strings.Repeat("x", 600)) })
	}
	return s
}

func testSharded(f fixture) {
	s := f.roundTrip(f.filled(10))
	if n := len(f.list()); n != 1 {
		f.Errorf("a small unit has %d Secrets", n)
	}
	for i := range 3000 {
		s.Update(id(i), func(e *inventory.Entry) { e.Applied = version(strings.Repeat("y", 600)) })
	}
	s = f.roundTrip(s)
	before := f.list()
	s.Update(id(1), func(e *inventory.Entry) { e.Pending = version("new") })
	s.Delete(id(2))
	s = f.roundTrip(s)
	if after := f.list(); len(before) < 3 || !reflect.DeepEqual(after[1:], before[1:]) {
		f.Errorf("a small change to %d Secrets touched more than the head", len(before))
	}
	s.Update(id(3), func(e *inventory.Entry) { e.Pending = version(strings.Repeat("z", headBudget)) })
	if f.roundTrip(s); len(f.list()) != len(before) {
		f.Errorf("replaced shards were left behind")
	}
}

func testOversized(f fixture) {
	s := f.filled(1)
	s.Update(id(0), func(e *inventory.Entry) {
		for _, v := range []**inventory.Version{&e.Applied, &e.Pending} {
			noise := make([]byte, 1<<20)
			_, _ = rand.Read(noise)
			*v = version(fmt.Sprintf("%x", noise))
		}
	})
	f.roundTrip(s)
}

func testDamaged(f fixture) {
	f.roundTrip(f.filled(1000))
	f.must(f.secrets.Delete(f.Context(), f.list()[1].Name, metav1.DeleteOptions{}))
	s := f.load()
	if !strings.Contains(s.Damage, "missing") || s.Len() != 0 {
		f.Fatalf("a store without a shard has %d entries, and says %q", s.Len(), s.Damage)
	}
	s.Update(id(0), func(e *inventory.Entry) { e.Applied = version("new") })
	if f.roundTrip(s); len(f.list()) != 1 {
		f.Errorf("the old shards were left behind")
	}
}

func testHeadDeleted(f fixture) {
	s := f.roundTrip(f.filled(1000))
	f.must(f.secrets.DeleteCollection(f.Context(), metav1.DeleteOptions{}, metav1.ListOptions{LabelSelector: Label + "=" + f.agent}))
	s.Delete(id(0))
	f.roundTrip(s)
}

func testForeignWriter(f fixture) {
	first := f.filled(3)
	second := f.roundTrip(first)
	touched := f.list()[0]
	touched.Annotations = map[string]string{"backup": "done"}
	_, err := f.secrets.Update(f.Context(), &touched, metav1.UpdateOptions{})
	f.must(err)
	first.Delete(id(0))
	f.roundTrip(first)
	second.Delete(id(1))
	if err := second.Save(f.Context()); !errors.Is(err, ErrForeignWriter) {
		f.Errorf("saving over another process's save gives %v", err)
	}
}

func testLazy(f fixture) {
	s := f.roundTrip(f.filled(1))
	s.Update(id(0), func(e *inventory.Entry) { e.Fingerprint = "new" })
	f.must(s.Save(f.Context()))
	if e, _ := f.load().Get(id(0)); e.Fingerprint != "" {
		f.Errorf("a fingerprint alone caused a write")
	}
	s.Expedite()
	f.roundTrip(s)
}

// testFormat1 opens Secrets as format 1 wrote them. Neither file in testdata may
// ever change: a later format adds its own.
func testFormat1(f fixture) {
	var secrets []corev1.Secret
	var opened struct {
		Meta    inventory.Meta
		Entries []inventory.Entry
	}
	content, err := os.ReadFile("testdata/format-1-secrets.json")
	f.must(errors.Join(err, json.Unmarshal(content, &secrets)))
	for _, secret := range secrets {
		_, err := f.secrets.Create(f.Context(), &secret, metav1.CreateOptions{})
		f.must(err)
	}
	s := f.load()
	opened.Meta, opened.Entries = s.Meta(), s.Select(func(inventory.Entry) bool { return true })
	have, err := json.MarshalIndent(opened, "", " ")
	f.must(err)
	content, err = os.ReadFile("testdata/format-1-content.json")
	if f.must(err); string(have) != strings.TrimSpace(string(content)) {
		f.Errorf("format 1 opens as %s %s", s.Damage, have)
	}
}
