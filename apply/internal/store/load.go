package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
)

// Load returns all of an agent's stores, by unit.
func Load(ctx context.Context, secrets corev1client.SecretInterface, agent string) (map[string]*Store, error) {
	list, err := secrets.List(ctx, metav1.ListOptions{LabelSelector: Label + "=" + agent})
	if err != nil {
		return nil, err
	}
	// The name of a head is <agent>.<unit>.store. A part's adds "." and its hash.
	byUnit := map[string]map[string]corev1.Secret{}
	for _, secret := range list.Items {
		if name := append(strings.Split(secret.Name, "."), ""); len(name) > 3 && name[0] == agent {
			if byUnit[name[1]] == nil {
				byUnit[name[1]] = map[string]corev1.Secret{}
			}
			byUnit[name[1]][name[3]] = secret
		}
	}
	stores := map[string]*Store{}
	for unit, found := range byUnit {
		stores[unit] = New(secrets, agent, unit)
		stores[unit].open(found)
	}
	return stores, nil
}

// open reads a unit's Secrets, keyed by hash, with the head under "".
func (s *Store) open(found map[string]corev1.Secret) {
	for hash := range found {
		if hash != "" {
			s.saved.parts[hash] = true
		}
	}
	secret, ok := found[""]
	if !ok {
		return // A first save was cut short, or the head was lost.
	}
	s.saved.version, s.saved.loaded = secret.ResourceVersion, string(secret.Data[keyStamp])
	if n, err := strconv.Atoi(string(secret.Data[keyFormat])); err == nil && n > format {
		s.Refused = fmt.Errorf("the store in Secret %s has format %d and this release reads up to %d; upgrade Holdfast", secret.Name, n, format)
	} else if err := s.read(secret, found); err != nil {
		s.Damage = fmt.Sprintf("the store in Secret %s is unreadable (%v)", secret.Name, err)
		s.entries = newTable()
		clear(s.recent)
	}
}

func (s *Store) read(secret corev1.Secret, parts map[string]corev1.Secret) error {
	h, err := decode[head](secret.Data[keyHead])
	if err != nil {
		return errors.New("its head does not decode")
	}
	for _, hashes := range h.Shards {
		entries, err := readShard(hashes, parts)
		if err != nil {
			return err
		}
		for _, e := range entries {
			s.entries.set(unpack(e))
		}
	}
	for _, id := range h.Removed {
		s.entries.remove(id)
		s.recent[id] = struct{}{}
	}
	for _, e := range h.Entries {
		s.entries.set(unpack(e))
		s.recent[e.ID] = struct{}{}
	}
	if len(matching(s.entries.eventfulEntries(), Entry.isBlank)) > 0 {
		return errors.New("an entry has no manifest")
	}
	s.meta, s.saved.shards = h.Meta, h.Shards
	return nil
}

func readShard(hashes shard, parts map[string]corev1.Secret) ([]Entry, error) {
	contents := make([][]byte, len(hashes))
	for i, hash := range hashes {
		if contents[i] = parts[hash].Data[keyPart]; contentHash(contents[i]) != hash {
			return nil, fmt.Errorf("shard %s is missing or altered", hash)
		}
	}
	entries, err := decode[[]Entry](slices.Concat(contents...))
	if err != nil {
		return nil, errors.New("a shard does not decode")
	}
	return entries, nil
}
