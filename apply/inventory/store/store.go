// Package store keeps each unit's inventory in Secrets of the agent's namespace.
//
// A unit's store is a head Secret with the unit's own state and the entries
// that changed lately. When those outgrow the head they move into shards, which
// the head lists by content hash. Shards are written before the head that names
// them, so every save is atomic and a missing or altered shard is noticed.
package store

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/object"
)

// Store is one unit's store. Changes are made in its Inventory and reach the cluster
// with Save. It is safe for concurrent use.
type Store struct {
	*inventory.Inventory
	// Damage says why the saved store could not be read, so that this one began empty.
	Damage string
	// Refused is set if the saved store has a later format. Save then fails with it.
	Refused error

	saving sync.Mutex
	saved  saved
}

// New returns the store of a unit that has none saved.
func New(secrets corev1client.SecretInterface, agent string, inv *inventory.Inventory) *Store {
	return &Store{Inventory: inv, saved: saved{
		secrets: secrets, agent: agent, unit: inv.Name(), writer: rand.Text(),
		recent: map[object.ID]inventory.Touch{}, parts: map[string]bool{},
	}}
}

// parseName takes a Secret's name apart. That of a head is <agent>.<unit>.store,
// and a part's adds "." and its hash.
func parseName(secret string) (agent, unit, hash string, ok bool) {
	words := append(strings.Split(secret, "."), "")
	if len(words) < 4 {
		return "", "", "", false
	}
	return words[0], words[1], words[3], true
}

// UnitOf returns the unit of an agent to whose store a Secret belongs, or "".
func UnitOf(agent, secret string) string {
	owner, unit, _, _ := parseName(secret)
	if owner != agent {
		return ""
	}
	return unit
}

// Audit takes in the resource version that a watch saw of one of the store's
// Secrets, or none if that is gone. It writes back what was lost.
func (s *Store) Audit(ctx context.Context, secret, version string) error {
	if s.Refused != nil {
		return nil
	}
	s.saving.Lock()
	defer s.saving.Unlock()
	_, _, hash, _ := parseName(secret)
	lost, err := s.saved.isLost(ctx, hash, version)
	if err != nil {
		return kube.Explain(err)
	}
	s.saved.rebuild = s.saved.rebuild || lost
	if !s.saved.rebuild {
		return nil
	}
	return s.saveNow(ctx)
}

func (s *saved) isLost(ctx context.Context, hash, version string) (bool, error) {
	if s.version == "" {
		return false, nil
	}
	if version == "" {
		return hash == "" || slices.Contains(s.listed, hash), nil
	}
	// Most events are the echo of a save.
	if hash != "" || !kube.IsOlder(s.version, version) {
		return false, nil
	}
	live, err := s.secrets.Get(ctx, s.name(""), metav1.GetOptions{})
	if err != nil {
		return false, unlessNotFound(err)
	}
	// Another process's save is left for the next one of this process to find.
	stamp := string(live.Data[keyStamp])
	return s.isOwn(stamp) && stamp != s.stamp, nil
}

// Destroy deletes the store's Secrets, the head first.
func (s *Store) Destroy(ctx context.Context) error {
	s.saving.Lock()
	defer s.saving.Unlock()
	if err := unlessNotFound(s.saved.secrets.Delete(ctx, s.saved.name(""), metav1.DeleteOptions{})); err != nil {
		return kube.Explain(err)
	}
	s.Reset()
	s.saved.changes, s.saved.version, s.saved.rebuild = s.Due(), "", false
	s.saved.shards, s.saved.listed, s.saved.doubtful = nil, nil, nil
	clear(s.saved.recent)
	return kube.Explain(s.saved.deleteUnlisted(ctx))
}

func unlessNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
