package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/internal/kube"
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
	// the stamp of the save that this process began from, and stamp the newest.
	writer, loaded, stamp string
	count                 int

	changes int
	// version is the head's resource version, or empty if there is none.
	version string
	shards  []shard
	// recent holds the objects whose entry may differ from the shards.
	recent map[object.ID]inventory.Touch
	// parts holds each part that may exist. listed are those that the head needs, and
	// doubtful those of a later head whose reply was lost.
	parts            map[string]bool
	listed, doubtful []string
	// rebuild is set when what the cluster holds cannot be relied on.
	rebuild bool
}

// Save writes all changes, unless none is due. Concurrent calls share a write.
func (s *Store) Save(ctx context.Context) error {
	if s.Refused != nil {
		return s.Refused
	}
	due := s.Due()
	s.saving.Lock()
	defer s.saving.Unlock()
	if s.saved.changes >= due && !s.saved.rebuild {
		return nil
	}
	return s.saveNow(ctx)
}

func (s *Store) saveNow(ctx context.Context) error {
	err := s.save(ctx)
	if errors.Is(err, errHeadGone) {
		err = s.save(ctx)
	}
	// This also follows a failure, whose parts might fill a quota. The other writer of
	// a store may have listed the same ones. What stays is tried again after the next save.
	if !errors.Is(err, ErrForeignWriter) {
		_ = s.saved.deleteUnlisted(ctx)
	}
	if err != nil {
		return fmt.Errorf("cannot save the store in Secret %s: %w", s.saved.name(""), kube.Explain(err))
	}
	return nil
}

func (s *Store) save(ctx context.Context) error {
	var next layout
	s.Snapshot(func(inv inventory.Snapshot) { next = s.saved.layOut(inv) })
	for i, entries := range next.rewrite {
		content, err := encode(entries)
		if err == nil {
			next.head.Shards[i], err = s.saved.writeParts(ctx, content)
		}
		if err != nil {
			return err
		}
	}
	if err := s.saved.writeHead(ctx, next.head); err != nil {
		return err
	}
	if next.rewrite != nil {
		clear(s.saved.recent)
	}
	s.saved.changes, s.saved.shards, s.saved.rebuild = next.changes, next.head.Shards, false
	s.NoteSaved(next.head.Meta)
	return nil
}

func (s *saved) writeParts(ctx context.Context, content []byte) (hashes []string, err error) {
	for part := range slices.Chunk(content, partSize) {
		hash := contentHash(part)
		hashes, s.parts[hash] = append(hashes, hash), true
		if slices.Contains(s.listed, hash) && !s.rebuild {
			continue
		}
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
	stamp, listed := fmt.Sprintf("%s/%d", s.writer, s.count), slices.Concat(h.Shards...)
	data := map[string][]byte{keyFormat: []byte(strconv.Itoa(format)), keyStamp: []byte(stamp), keyHead: content}
	// A unit's settings are in the head, with its inline values.
	if len(content) > partSize {
		overflow, err := s.writeParts(ctx, content)
		if err != nil {
			return err
		}
		delete(data, keyHead)
		data[keyOverflow], listed = []byte(strings.Join(overflow, " ")), append(listed, overflow...)
	}
	err = s.replaceHead(ctx, s.secret("", data))
	switch {
	case err == nil:
		s.stamp, s.listed, s.doubtful = stamp, listed, nil
	case !kube.IsRefusal(err):
		s.doubtful = append(s.doubtful, listed...)
	}
	return err
}

func (s *saved) replaceHead(ctx context.Context, secret *corev1.Secret) error {
	err := s.put(ctx, secret)
	if !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) && !apierrors.IsNotFound(err) {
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
	case !s.isOwn(string(live.Data[keyStamp])):
		return ErrForeignWriter
	}
	s.version = live.ResourceVersion
	return s.put(ctx, secret)
}

// isOwn reports whether this process has written a head, or began from it.
func (s *saved) isOwn(stamp string) bool {
	return stamp == s.loaded || strings.HasPrefix(stamp, s.writer)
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
	for hash := range s.parts {
		if slices.Contains(s.listed, hash) || slices.Contains(s.doubtful, hash) {
			continue
		}
		if err := unlessNotFound(s.secrets.Delete(ctx, s.name(hash), metav1.DeleteOptions{})); err != nil {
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
