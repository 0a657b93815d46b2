package store

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"sync"

	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/object"
)

const (
	// format is the version of all in this file and in the types of package inventory. A release opens
	// every earlier format, and leaves a later one untouched.
	format = 1

	// SecretType is the type of every Secret of a store.
	SecretType = object.Prefix + "store"
	// Label is on every Secret of a store. Its value is the agent's name.
	Label = object.Prefix + "store"

	keyFormat = "format"
	keyStamp  = "stamp"
	keyHead   = "head"
	// keyOverflow stands in for keyHead, with the hashes of the parts that hold a head too large for it.
	keyOverflow = "overflow"
	keyPart     = "part"

	// headBudget and shardBudget are sizes before compression. They keep a
	// one-object change cheap, far below the 1 MiB that a Secret can hold.
	headBudget  = 128 << 10
	shardBudget = 512 << 10
	// partSize splits a shard that is too large all the same: one entry can hold
	// two versions of an incompressible 1 MiB Secret.
	partSize = 900 << 10
)

// head is the content of a unit's head Secret.
type head struct {
	Meta inventory.Meta `json:"meta"`
	// Entries and Removed override the shards.
	Entries []inventory.Entry `json:"entries,omitempty"`
	Removed []object.ID       `json:"removed,omitempty"`
	Shards  []shard           `json:"shards,omitempty"`
}

// shard lists the content hashes of the Secrets that, joined, hold its entries.
type shard []string

// pack returns the saved form of an entry.
func pack(e inventory.Entry) inventory.Entry {
	if e.Healthy != nil && e.Healthy == e.Applied {
		e.Healthy, e.AppliedIsHealthy = nil, true
	}
	return e
}

func unpack(e inventory.Entry) inventory.Entry {
	if e.AppliedIsHealthy {
		e.Healthy, e.AppliedIsHealthy = e.Applied, false
	}
	return e
}

// shardOf returns which of n shards holds an object.
func shardOf(id object.ID, n int) int {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", id.Group, id.Kind, id.Namespace, id.Name))
	return int(binary.BigEndian.Uint16(sum[:])) % n
}

// weight estimates an entry's size before compression.
func weight(e inventory.Entry) int {
	size := 400 + len(e.ID.Name) + len(e.Baseline)
	for _, version := range []*inventory.Version{e.Applied, e.Pending, pack(e).Healthy} {
		if version != nil {
			size += len(version.Manifest)
		}
	}
	return size
}

func contentHash(content []byte) string {
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:10])
}

// compressors are pooled because each holds about a megabyte.
var compressors = sync.Pool{New: func() any {
	w, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // The level is valid.
	return w
}}

func encode[T head | []inventory.Entry](value T) ([]byte, error) {
	var buffer bytes.Buffer
	w := compressors.Get().(*gzip.Writer)
	defer compressors.Put(w)
	w.Reset(&buffer)
	if err := json.NewEncoder(w).Encode(value); err != nil {
		return nil, err
	}
	err := w.Close()
	return buffer.Bytes(), err
}

func decode[T head | []inventory.Entry](content []byte) (value T, err error) {
	r, err := gzip.NewReader(bytes.NewReader(content))
	if err != nil {
		return value, err
	}
	// Reading to the end verifies the checksum.
	plain, err := io.ReadAll(r)
	if err != nil {
		return value, err
	}
	return value, json.Unmarshal(plain, &value)
}
