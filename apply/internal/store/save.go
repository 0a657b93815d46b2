package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/holdfast-gitops/holdfast/internal/below/cluster"
	"github.com/holdfast-gitops/holdfast/object"
)

// ErrForeignWriter means that another process has saved this store since it was
// loaded. What this process knows is out of date, and it must stop.
var ErrForeignWriter = errors.New("another process with this agent's name has written to it; run only one")

var errHeadGone = errors.New("its head was deleted")

// saved is what the cluster holds. Store.saving guards it.
type saved struct {
	secrets     corev1client.SecretInterface
	agent, unit string
	// Each save is stamped with this process's writer and a count. loaded is
	// the stamp of the save that this process began from.
	writer, loaded string
	count          int

	changes int
	// version is the head's resource version, or empty if there is none.
	version string
	shards  []shard
	// parts holds each part that may exist, listed by the head or not.
	parts map[string]bool
	// rebuild is set when the shards cannot be relied on.
	rebuild bool
}

// Save writes all changes, unless none is due. Concurrent calls share a write.
func (s *Store) Save(ctx context.Context) error {
	if s.Refused != nil {
		return s.Refused
	}
	s.mu.Lock()
	due := s.due
	s.mu.Unlock()
	s.saving.Lock()
	defer s.saving.Unlock()
	if s.saved.changes >= due {
		return nil
	}
	err := s.save(ctx)
	if errors.Is(err, errHeadGone) {
		err = s.save(ctx)
	}
	if err != nil {
		return fmt.Errorf("cannot save the store in Secret %s: %w", s.saved.name(""), cluster.Explain(err))
	}
	return nil
}

func (s *Store) save(ctx context.Context) error {
	next := s.snapshot()
	err := s.saved.write(ctx, next)
	if err != nil {
		s.mu.Lock()
		maps.Copy(s.recent, next.folded)
		s.mu.Unlock()
	}
	return err
}

// snapshot is one save: a head, and the shards to write before it.
type snapshot struct {
	changes int
	head    head
	rewrite map[int][]Entry
	// folded are the recent objects that move into those shards.
	folded map[object.ID]struct{}
}

func (s *Store) snapshot() snapshot {
	s.mu.Lock()
	defer s.mu.Unlock()
	next := snapshot{changes: s.changes, head: head{Meta: s.meta, Shards: slices.Clone(s.saved.shards)}}
	size := 0
	for _, id := range slices.SortedFunc(maps.Keys(s.recent), object.ID.Compare) {
		if e, ok := s.entries.all[id]; ok {
			next.head.Entries = append(next.head.Entries, pack(e))
			size += weight(e)
		} else if len(s.saved.shards) > 0 {
			next.head.Removed = append(next.head.Removed, id)
			size += weight(Entry{ID: id})
		} else {
			delete(s.recent, id)
		}
	}
	if size > headBudget || s.saved.rebuild && len(s.saved.shards) > 0 {
		s.fold(&next)
	}
	return next
}

// fold moves the recent entries into the shards, and adds shards as needed.
func (s *Store) fold(next *snapshot) {
	all, total := matching(s.entries.allEntries(), func(Entry) bool { return true }), 0
	for _, e := range all {
		total += weight(e)
	}
	n := max(len(s.saved.shards), 1)
	for total/n > shardBudget {
		n *= 2
	}
	next.rewrite = map[int][]Entry{}
	if n != len(s.saved.shards) || s.saved.rebuild {
		next.head.Shards = make([]shard, n)
		for i := range n {
			next.rewrite[i] = nil
		}
	}
	for id := range s.recent {
		next.rewrite[shardOf(id, n)] = nil
	}
	for _, e := range all {
		i := shardOf(e.ID, n)
		if entries, ok := next.rewrite[i]; ok {
			next.rewrite[i] = append(entries, pack(e))
		}
	}
	next.head.Entries, next.head.Removed = nil, nil
	next.folded, s.recent = s.recent, map[object.ID]struct{}{}
}

func (s *saved) write(ctx context.Context, next snapshot) error {
	for i, entries := range next.rewrite {
		var err error
		if next.head.Shards[i], err = s.writeShard(ctx, entries); err != nil {
			return err
		}
	}
	if err := s.writeHead(ctx, next.head); err != nil {
		return err
	}
	s.changes, s.shards, s.rebuild = next.changes, next.head.Shards, false
	// A part that cannot be deleted now is tried again after the next save.
	_ = s.deleteUnlisted(ctx)
	return nil
}

func (s *saved) writeShard(ctx context.Context, entries []Entry) (shard, error) {
	content, err := encode(entries)
	if err != nil {
		return nil, err
	}
	var hashes shard
	for part := range slices.Chunk(content, partSize) {
		hash := contentHash(part)
		hashes, s.parts[hash] = append(hashes, hash), true
		secret := s.secret(hash, map[string][]byte{keyPart: part})
		_, err := s.secrets.Create(ctx, secret, metav1.CreateOptions{})
		if apierrors.IsAlreadyExists(err) {
			_, err = s.secrets.Update(ctx, secret, metav1.UpdateOptions{})
		}
		if err != nil {
			return nil, err
		}
	}
	return hashes, nil
}

func (s *saved) writeHead(ctx context.Context, h head) error {
	content, err := encode(h)
	if err != nil {
		return err
	}
	s.count++
	stamp := fmt.Appendf(nil, "%s/%d", s.writer, s.count)
	secret := s.secret("", map[string][]byte{keyFormat: []byte(strconv.Itoa(format)), keyStamp: stamp, keyHead: content})
	if err = s.put(ctx, secret); !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) && !apierrors.IsNotFound(err) {
		return err
	}
	// The reply to an earlier save was lost, or someone else touched the head.
	live, getErr := s.secrets.Get(ctx, secret.Name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(getErr) && s.version != "":
		s.version, s.rebuild = "", true
		return errHeadGone
	case getErr != nil:
		return err
	case live.Type != SecretType:
		return errors.New("a Secret of that name is in the way")
	case string(live.Data[keyStamp]) != s.loaded && !bytes.HasPrefix(live.Data[keyStamp], []byte(s.writer)):
		return ErrForeignWriter
	}
	s.version = live.ResourceVersion
	return s.put(ctx, secret)
}

func (s *saved) put(ctx context.Context, secret *corev1.Secret) (err error) {
	if secret.ResourceVersion = s.version; s.version == "" {
		secret, err = s.secrets.Create(ctx, secret, metav1.CreateOptions{})
	} else {
		secret, err = s.secrets.Update(ctx, secret, metav1.UpdateOptions{})
	}
	if err == nil {
		s.version = secret.ResourceVersion
	}
	return err
}

func (s *saved) deleteUnlisted(ctx context.Context) error {
	listed := slices.Concat(s.shards...)
	for hash := range s.parts {
		if slices.Contains(listed, hash) {
			continue
		}
		if err := s.secrets.Delete(ctx, s.name(hash), metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
			return err
		}
		delete(s.parts, hash)
	}
	return nil
}

// name returns the name of a part, or of the head for an empty hash.
func (s *saved) name(hash string) string {
	name := s.agent + "." + s.unit + ".store"
	if hash != "" {
		name += "." + hash
	}
	return name
}

func (s *saved) secret(hash string, data map[string][]byte) *corev1.Secret {
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: s.name(hash), Labels: map[string]string{Label: s.agent}},
		Type:       SecretType,
		Data:       data,
	}
}

// Destroy deletes the store's Secrets, the head first.
func (s *Store) Destroy(ctx context.Context) error {
	s.saving.Lock()
	defer s.saving.Unlock()
	if err := s.saved.secrets.Delete(ctx, s.saved.name(""), metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
		return cluster.Explain(err)
	}
	s.mu.Lock()
	s.meta, s.saved.changes = Meta{Settings: s.meta.Settings}, s.changes
	s.entries = newTable()
	clear(s.recent)
	s.mu.Unlock()
	s.saved.version, s.saved.shards = "", nil
	return cluster.Explain(s.saved.deleteUnlisted(ctx))
}
