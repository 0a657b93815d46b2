package proof

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Part is one thing that a render is made of, such as a file with its content. It has a Kind, a
// digest of the thing's name and a digest of its value, so clusters can compare parts and give nothing away.
type Part string

// Kind says how a Part is proved.
type Kind byte

// The values of Kind.
const (
	// File is a file or a folder's listing. Those that two clusters both read are proved together.
	File Kind = 'f'
	// Setting is one value among a unit's settings, or a ConfigMap or Secret that git declares for it.
	Setting Kind = 's'
	// Tag is a version of an image, a chart or a remote base. Each overlay may name its own, so it soaks by itself.
	Tag Kind = 't'
)

// Key is the same for all values of one thing.
type Key string

const (
	digestBytes = 4
	keyLength   = 1 + 2*digestBytes
	secretMark  = "!"
)

// NewPart returns the Part of a thing with a value.
func NewPart(kind Kind, name, value string) Part {
	return Part(fmt.Sprintf("%c%.*x%.*x", kind, digestBytes, sha256.Sum256([]byte(name)), digestBytes, sha256.Sum256([]byte(value))))
}

// Secret marks a Part whose value could be guessed from its digest. No report has that digest.
func (p Part) Secret() Part { return p + secretMark }

func (p Part) isSecret() bool { return strings.HasSuffix(string(p), secretMark) }

// Key takes any text, since a report is input from outside.
func (p Part) Key() Key { return Key(p[:min(len(p), keyLength)]) }

// Is reports whether the Key is of a kind.
func (k Key) Is(kind Kind) bool { return k != "" && Kind(k[0]) == kind }

// Content is the parts of one render, each with the words that a message has for it, such as "image shop:1.4.2".
type Content map[Part]string

// Keys returns one of the parts for each key.
func (c Content) Keys() map[Key]Part {
	keys := make(map[Key]Part, len(c))
	for part := range c {
		keys[part.Key()] = max(part, keys[part.Key()])
	}
	return keys
}

func (c Content) has(part Part) bool {
	_, has := c[part]
	return has
}

// Plain returns the parts that are not secret, in order.
func (c Content) Plain() []Part { return slices.DeleteFunc(slices.Sorted(maps.Keys(c)), Part.isSecret) }

// Tags returns the parts of that kind.
func (c Content) Tags() Content {
	tags := maps.Clone(c)
	maps.DeleteFunc(tags, func(part Part, _ string) bool { return !part.Key().Is(Tag) })
	return tags
}
