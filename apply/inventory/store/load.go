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

	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/object"
)

// Load returns all of an agent's stores, by unit.
func Load(ctx context.Context, secrets corev1client.SecretInterface, agent string) (map[string]*Store, error) {
	list, err := secrets.List(ctx, metav1.ListOptions{LabelSelector: Label + "=" + agent})
	if err != nil {
		return nil, err
	}
	byUnit := map[string]map[string]corev1.Secret{}
	for _, secret := range list.Items {
		owner, unit, hash, ok := parseName(secret.Name)
		if !ok || owner != agent {
			continue
		}
		if byUnit[unit] == nil {
			byUnit[unit] = map[string]corev1.Secret{}
		}
		byUnit[unit][hash] = secret
	}
	stores := map[string]*Store{}
	for unit, found := range byUnit {
		stores[unit] = New(secrets, agent, inventory.New(unit))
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
	s.saved.stamp = s.saved.loaded
	if n, err := strconv.Atoi(string(secret.Data[keyFormat])); err == nil && n > format {
		s.Refused = fmt.Errorf("the store in Secret %s has format %d and this release reads up to %d; upgrade Holdfast", secret.Name, n, format)
	} else if err := s.read(secret, found); err != nil {
		s.Damage = fmt.Sprintf("the store in Secret %s is unreadable (%v)", secret.Name, err)
	}
}

func (s *Store) read(secret corev1.Secret, parts map[string]corev1.Secret) error {
	overflow := strings.Fields(string(secret.Data[keyOverflow]))
	content, err := join(overflow, parts)
	if err != nil {
		return err
	}
	h, err := decode[head](append(content, secret.Data[keyHead]...))
	if err != nil {
		return errors.New("its head does not decode")
	}
	entries, err := readShards(h.Shards, parts)
	if err != nil {
		return err
	}
	recent := map[object.ID]inventory.Touch{}
	for _, id := range h.Removed {
		recent[id] = inventory.TouchOf(entries[id], inventory.Entry{})
		delete(entries, id)
	}
	for _, e := range h.Entries {
		entries[e.ID], recent[e.ID] = unpack(e), inventory.Changed
	}
	for _, e := range entries {
		if e.IsBlank() {
			return errors.New("an entry has no manifest")
		}
	}
	s.Load(h.Meta, entries)
	s.saved.recent, s.saved.shards, s.saved.listed = recent, h.Shards, append(slices.Concat(h.Shards...), overflow...)
	return nil
}

func readShards(shards []shard, parts map[string]corev1.Secret) (map[object.ID]inventory.Entry, error) {
	all := map[object.ID]inventory.Entry{}
	for _, hashes := range shards {
		content, err := join(hashes, parts)
		if err != nil {
			return nil, err
		}
		entries, err := decode[[]inventory.Entry](content)
		if err != nil {
			return nil, errors.New("a shard does not decode")
		}
		for _, e := range entries {
			all[e.ID] = unpack(e)
		}
	}
	return all, nil
}

func join(hashes []string, parts map[string]corev1.Secret) (content []byte, err error) {
	for _, hash := range hashes {
		part := parts[hash].Data[keyPart]
		if contentHash(part) != hash {
			return nil, fmt.Errorf("shard %s is missing or altered", hash)
		}
		content = append(content, part...)
	}
	return content, nil
}
